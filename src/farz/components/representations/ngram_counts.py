"""Count hashed words, word pairs and character n-grams. Nothing here is learned."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farz.arrays import Array, offsets_of
from farz.components.vectors import without_empty_columns
from farz.data.texts import Texts
from farz.text.grams import PAIR, STEP, WORD, distinct_keys, feature_keys, word_parts
from farz.text.words import Words


def row_of_each_value(matrix: sparse.csr_array) -> Array:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def commonest_first(matrix: sparse.csr_array) -> Array:
    """The columns in an order that makes products quicker, since the common ones then share the processor's cache.

    Taking columns keeps the order of each row's values, and so a row's sums still do not depend on its batch.
    """
    doublings = np.log2(matrix.T @ np.ones(matrix.shape[0], np.float32) + 1).astype(np.int8)
    return np.argsort(-doublings, kind="stable")


def _tally(columns: Array, offsets: Array, n_columns: int) -> sparse.csr_array:
    """1 + log(count) for each column that a row names. `offsets` says where each row lies in `columns`."""
    layout = np.ones(len(columns), np.float32), columns.copy(), offsets.astype(np.int32)
    counts = sparse.csr_array(layout, (len(offsets) - 1, n_columns))
    counts.sum_duplicates()
    counts.data = 1 + np.log(counts.data)
    return counts


def _pair_keys(words: Words) -> Array:
    """For each word that follows another in its text. A question and its answer are two texts."""
    hashes = (words.hashes * STEP)[words.ids[:-1]]
    hashes += words.hashes[words.ids[1:]]
    return feature_keys(hashes, PAIR)[~words.starts_a_text[1:]]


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
        words = texts.words
        pair_keys, pair_ids = distinct_keys(_pair_keys(words))
        pair_offsets = offsets_of(np.maximum(words.lengths - 1, 0))
        word_keys = feature_keys(words.hashes, WORD)
        parts, part_keys = word_parts(words, word_keys, gram_sizes)
        word_counts = _tally(words.ids, words.offsets[::2], len(words.hashes))
        order = commonest_first(word_counts)
        return cls(
            word_counts[:, order],
            parts[order],
            _tally(pair_ids, pair_offsets[::2], len(pair_keys)),
            part_keys,
            pair_keys,
            word_keys[order],
        )

    def take(self, rows: Array) -> "NgramCounts":
        words, used_words = without_empty_columns(self.words[rows])
        parts, used_parts = without_empty_columns(self.parts[used_words])
        pairs, used_pairs = without_empty_columns(self.pairs[rows])
        return NgramCounts(
            words, parts, pairs, self.part_keys[used_parts], self.pair_keys[used_pairs], self.word_keys[used_words]
        )
