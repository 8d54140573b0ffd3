"""The n-gram matrix, kept as its factors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from farz.arrays import Array, unit_length
from farz.components.vectors import Vectors, class_membership, for_scikit_learn, without_empty_columns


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
    projected_pairs: sparse.csr_array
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

    @cached_property
    def _transposed(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Stored this way round, a product walks its large operand in order and jumps only in the small one."""
        return self.words.T.tocsr(), self.pairs.T.tocsr()

    def active_transposed_dot(self, values: Array) -> Array:
        words, pairs = self._transposed
        return np.vstack([self.parts.T @ (words @ values), pairs @ values])

    def gram_dot(self, values: Array) -> Array:
        words, pairs = self._transposed
        result = words.T @ (self.parts @ (self.parts.T @ (words @ values)))
        result += pairs.T @ (pairs @ values)
        return result

    def class_sums(self, y: Array, n_classes: int) -> sparse.csr_array:
        membership = class_membership(y, n_classes)
        active = sparse.hstack([(membership @ self.words) @ self.parts, membership @ self.pairs], format="csr")
        return self._with_every_feature(active).T.tocsr()

    @cached_property
    def embeddings(self) -> Array:
        return unit_length(self.words @ self.projected_parts.toarray() + self.projected_pairs.toarray())

    def embeddings_of(self, rows: Array) -> Array:
        words, used_words = without_empty_columns(self.words[rows])
        return unit_length(words @ self.projected_parts[used_words].toarray() + self.projected_pairs[rows].toarray())

    def first_features(self, count: int) -> "NgramVectors":
        keep = self.features < count
        keep_parts, keep_pairs = np.split(keep, [self.parts.shape[1]])
        return replace(
            self,
            parts=self.parts[:, keep_parts],
            pairs=self.pairs[:, keep_pairs],
            features=self.features[keep],
            vocabulary_size=count,
        )
