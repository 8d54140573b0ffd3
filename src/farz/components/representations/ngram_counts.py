"""Count hashed words, word pairs and character n-grams. Nothing here is learned."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farz.arrays import Array, offsets_of, ranges, scramble
from farz.data.texts import Texts
from farz.recipes.settings import Ngrams
from farz.text.words import Words

# A feature's key is a 32-bit hash whose lowest two bits say what it is.
GRAM, WORD, PAIR = 0, 1, 2
_STEP = np.uint64(0x100000001B3F5A7)


def _keys(hashes: Array, kind: int) -> Array:
    return (scramble(hashes).astype(np.uint32) & np.uint32(0xFFFFFFFC)) | np.uint32(kind)


def kinds(keys: Array) -> Array:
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


def rows_of(matrix: sparse.csr_array) -> Array:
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


def compact(matrix: sparse.csr_array) -> tuple[sparse.csr_array, Array]:
    """The matrix without its empty columns, and the columns that stay."""
    used = np.zeros(matrix.shape[1], bool)
    used[matrix.indices] = True
    kept = np.flatnonzero(used)
    indices = (np.cumsum(used, dtype=np.int32) - 1)[matrix.indices]
    return sparse.csr_array((matrix.data, indices, matrix.indptr), (matrix.shape[0], len(kept))), kept


@dataclass(frozen=True)
class Counts:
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
    def of(cls, texts: Texts, settings: Ngrams) -> "Counts":
        words, lexicon = texts.words, len(texts.words.hashes)
        segment = np.repeat(np.arange(2 * len(texts), dtype=np.int32), words.lengths)
        starts = np.flatnonzero(segment[1:] == segment[:-1])
        hashes = words.hashes[words.ids]
        pair_keys, pair_ids = _distinct(_keys(hashes[starts] * _STEP + hashes[starts + 1], PAIR))
        word_keys = _keys(words.hashes, WORD)
        parts, part_keys = _parts(words, word_keys, settings)
        return cls(
            _tally(segment >> 1, words.ids, (len(texts), lexicon)),
            parts,
            _tally(segment[starts] >> 1, pair_ids, (len(texts), len(pair_keys))),
            part_keys,
            pair_keys,
            word_keys,
        )

    def take(self, rows: Array) -> "Counts":
        words, lexicon = compact(self.words[rows])
        parts, used_parts = compact(self.parts[lexicon])
        pairs, used_pairs = compact(self.pairs[rows])
        return Counts(
            words, parts, pairs, self.part_keys[used_parts], self.pair_keys[used_pairs], self.word_keys[lexicon]
        )


def _parts(words: Words, word_keys: Array, settings: Ngrams) -> tuple[sparse.csr_array, Array]:
    letters, lengths = words.letters.astype(np.uint64), np.diff(words.bounds)
    sizes = range(settings.shortest, settings.longest + 1)
    grams = [np.maximum(lengths - size + 1, 0) for size in sizes]
    indptr = offsets_of(sum(grams, np.ones_like(lengths)))
    keys = np.empty(indptr[-1], np.uint32)
    keys[indptr[:-1]] = word_keys
    filled = indptr[:-1] + 1
    rolling = np.zeros(len(letters) + 1, np.uint64)
    for size in range(1, settings.longest + 1):
        rolling = rolling[:-1] * _STEP + letters[size - 1 :]
        if size in sizes:
            count = grams[size - settings.shortest]
            keys[ranges(filled, count)] = _keys(rolling[ranges(words.bounds[:-1], count)], GRAM)
            filled = filled + count
    distinct, places = _distinct(keys)
    shape = len(lengths), len(distinct)
    return sparse.csr_array((np.ones(len(keys), np.float32), places, indptr.astype(np.int32)), shape), distinct
