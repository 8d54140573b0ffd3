"""Count hashed words, word pairs and character n-grams. Nothing here is learned."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farz.arrays import Array, offsets_of, ranges, scramble
from farz.components.vectors import without_empty_columns
from farz.data.texts import Texts
from farz.text.words import Words

# A feature's key is a 32-bit hash whose lowest two bits say what it is.
GRAM, WORD, PAIR = 0, 1, 2
_STEP = np.uint64(0x100000001B3F5A7)
"""The multiplier of the rolling hash. Any large odd number would do, but saved models depend on this one."""


def _keys(hashes: Array, kind: int) -> Array:
    return (scramble(hashes).astype(np.uint32) & np.uint32(0xFFFFFFFC)) | np.uint32(kind)


def feature_kinds(keys: Array) -> Array:
    return keys & 3


def _distinct(keys: Array) -> tuple[Array, Array]:
    """The sorted distinct keys and the place of each key among them, from one plain sort and no argsort."""
    packed = (keys.astype(np.uint64) << np.uint64(32)) | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    ordered = (packed >> np.uint64(32)).astype(np.uint32)
    first = np.ones(len(keys), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    places = np.empty(len(keys), np.int32)
    places[packed.astype(np.uint32)] = np.cumsum(first, dtype=np.int32) - 1
    return ordered[first], places


def row_of_each_value(matrix: sparse.csr_array) -> Array:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _tally(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """1 + log(count) for each cell that is named at least once."""
    packed = (rows.astype(np.int64) << 32) | columns
    packed.sort()
    starts = np.flatnonzero(np.diff(packed, prepend=-1))
    cells, counts = packed[starts], np.diff(starts, append=len(packed)).astype(np.float32)
    indptr = np.searchsorted(cells, np.arange(shape[0] + 1) << 32)
    return sparse.csr_array((1 + np.log(counts), cells.astype(np.int32), indptr.astype(np.int32)), shape)


@dataclass(frozen=True)
class NgramCounts:
    words: sparse.csr_array
    """Texts by distinct words."""
    parts: sparse.csr_array
    """Distinct words by what they are made of: their character n-grams and the word itself."""
    pairs: sparse.csr_array
    """Texts by word pairs."""
    part_keys: Array
    pair_keys: Array
    word_keys: Array

    @classmethod
    def of(cls, texts: Texts, gram_sizes: range) -> "NgramCounts":
        words, n_distinct_words = texts.words, len(texts.words.hashes)
        # Each text is two segments, its question and its answer. No pair spans two segments.
        segment = np.repeat(np.arange(2 * len(texts), dtype=np.int32), words.lengths)
        starts = np.flatnonzero(segment[1:] == segment[:-1])
        hashes = words.hashes[words.ids]
        pair_keys, pair_ids = _distinct(_keys(hashes[starts] * _STEP + hashes[starts + 1], PAIR))
        word_keys = _keys(words.hashes, WORD)
        parts, part_keys = _parts(words, word_keys, gram_sizes)
        return cls(
            _tally(segment >> 1, words.ids, (len(texts), n_distinct_words)),
            parts,
            _tally(segment[starts] >> 1, pair_ids, (len(texts), len(pair_keys))),
            part_keys,
            pair_keys,
            word_keys,
        )

    def take(self, rows: Array) -> "NgramCounts":
        words, used_words = without_empty_columns(self.words[rows])
        parts, used_parts = without_empty_columns(self.parts[used_words])
        pairs, used_pairs = without_empty_columns(self.pairs[rows])
        return NgramCounts(
            words, parts, pairs, self.part_keys[used_parts], self.pair_keys[used_pairs], self.word_keys[used_words]
        )


def _parts(words: Words, word_keys: Array, gram_sizes: range) -> tuple[sparse.csr_array, Array]:
    """Distinct words by their parts, and the key of each part."""
    letters, lengths = words.letters.astype(np.uint64), np.diff(words.bounds)
    grams = [np.maximum(lengths - size + 1, 0) for size in gram_sizes]
    indptr = offsets_of(sum(grams, np.ones_like(lengths)))
    keys = np.empty(indptr[-1], np.uint32)
    keys[indptr[:-1]] = word_keys
    filled = indptr[:-1] + 1
    rolling = np.zeros(len(letters) + 1, np.uint64)
    for size in range(1, gram_sizes.stop):
        rolling = rolling[:-1] * _STEP + letters[size - 1 :]
        if size in gram_sizes:
            count = grams[size - gram_sizes.start]
            keys[ranges(filled, count)] = _keys(rolling[ranges(words.bounds[:-1], count)], GRAM)
            filled = filled + count
    distinct, places = _distinct(keys)
    shape = len(lengths), len(distinct)
    return sparse.csr_array((np.ones(len(keys), np.float32), places, indptr.astype(np.int32)), shape), distinct
