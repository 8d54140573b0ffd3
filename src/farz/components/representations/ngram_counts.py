"""Count hashed words, word pairs and character n-grams. Nothing here is learned."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.vectors import without_empty_columns
from farz.data.texts import Texts
from farz.text.grams import PAIR, STEP, WORD, distinct_keys, feature_keys, word_parts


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
        pair_keys, pair_ids = distinct_keys(feature_keys(hashes[starts] * STEP + hashes[starts + 1], PAIR))
        word_keys = feature_keys(words.hashes, WORD)
        parts, part_keys = word_parts(words, word_keys, gram_sizes)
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
