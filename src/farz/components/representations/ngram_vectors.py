"""The n-gram matrix, kept as its factors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from farz.arrays import Array, unit_length
from farz.components.vectors import (
    Vectors,
    class_membership,
    for_scikit_learn,
    random_projection,
    without_empty_columns,
)
from farz.lazy import cached_property

_SPARSE_SHARE = 0.02
"""With fewer of the weights filled than this, a sparse product is the quicker. Both add in the same order."""


@dataclass(frozen=True)
class NgramVectors(Vectors):
    """The matrix `[words @ parts, pairs]`.

    Character n-grams depend only on the word, so they are cut, weighted and scored once for each distinct word
    and not once for each occurrence.
    """

    words: sparse.csr_array
    """Texts by distinct words."""
    parts: sparse.csr_array
    """Distinct words by their weighted features: their character n-grams and the word itself."""
    pairs: sparse.csr_array
    """Texts by weighted word pairs."""
    features: Array
    """The feature of each column of `parts`, and then of each column of `pairs`."""
    vocabulary_size: int
    projected_parts: sparse.csr_array
    pair_keys: Array
    """The key of each column of `pairs`."""
    known_words: Array
    """For each text, the share of its words that the vocabulary has."""
    known_pairs: Array

    def __len__(self) -> int:
        return self.words.shape[0]

    @property
    def n_features(self) -> int:
        return self.vocabulary_size

    @property
    def active_features(self) -> Array:
        return self.features

    def active_matrix(self) -> Any:
        return for_scikit_learn(sparse.hstack([self.words @ self.parts, self.pairs], format="csr"))

    def matrix(self) -> Any:
        return for_scikit_learn(self._with_every_feature(self.active_matrix())).sorted_indices()

    def _with_every_feature(self, active: sparse.csr_array) -> sparse.csr_array:
        shape = active.shape[0], self.n_features
        return sparse.csr_array((active.data, self.features[active.indices], active.indptr), shape)

    def active_dot(self, weights: Array) -> Array:
        n_parts = self.parts.shape[1]
        return self.words @ (self.parts @ weights[:n_parts]) + self.pairs @ weights[n_parts:]

    def active_sparse_dot(self, weights: sparse.csr_array) -> Array:
        if weights.nnz > _SPARSE_SHARE * weights.shape[0] * weights.shape[1]:
            return super().active_sparse_dot(weights)
        n_parts = self.parts.shape[1]
        return self.words @ (self.parts @ weights[:n_parts]).toarray() + (self.pairs @ weights[n_parts:]).toarray()

    def active_transposed_dot(self, values: Array) -> Array:
        return np.vstack([self.parts.T @ (self.words.T @ values), self.pairs.T @ values])

    def gram_dot(self, values: Array) -> Array:
        result = self.words @ (self.parts @ (self.parts.T @ (self.words.T @ values)))
        result += self.pairs @ (self.pairs.T @ values)
        return result

    def class_sums(self, y: Array, n_classes: int) -> sparse.csr_array:
        membership = class_membership(y, n_classes)
        active = sparse.hstack([(membership @ self.words) @ self.parts, membership @ self.pairs], format="csr")
        return self._with_every_feature(active).T.tocsr()

    @cached_property
    def embeddings(self) -> Array:
        of_pairs = random_projection(self.pairs, self.pair_keys).toarray()
        return unit_length(self.words @ self.projected_parts.toarray() + of_pairs)

    def embeddings_of(self, rows: Array) -> Array:
        words, used_words = without_empty_columns(self.words[rows])
        of_pairs = random_projection(self.pairs[rows], self.pair_keys).toarray()
        return unit_length(words @ self.projected_parts[used_words].toarray() + of_pairs)

    def first_features(self, count: int) -> "NgramVectors":
        keep = self.features < count
        keep_parts, keep_pairs = np.split(keep, [self.parts.shape[1]])
        return replace(
            self,
            parts=self.parts[:, keep_parts],
            pairs=self.pairs[:, keep_pairs],
            pair_keys=self.pair_keys[keep_pairs],
            features=self.features[keep],
            vocabulary_size=count,
        )
