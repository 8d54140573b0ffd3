"""Texts as vectors. Heads use only what `Vectors` offers, so most work on n-grams and on encoders alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from farz.arrays import Array, scramble, unit
from farz.components.representations.ngram_counts import compact

PROJECTED = 256


class Vectors(Protocol):
    @property
    def columns(self) -> Array:
        """The model's features that these rows use. `dot` and `back` work on these alone."""

    @property
    def width(self) -> int:
        """How many features the model has."""

    def __len__(self) -> int: ...

    def dot(self, weights: Array) -> Array:
        """rows @ weights"""

    def back(self, values: Array) -> Array:
        """rows.T @ values"""

    def gram(self, values: Array) -> Array:
        """rows @ rows.T @ values, without ever forming the square matrix."""

    def matrix(self) -> Any:
        """The rows written out, for libraries that need them so."""

    def sums(self, y: Array, classes: int) -> sparse.csr_array:
        """The sum of each class's rows: the model's features by classes."""

    @property
    def projected(self) -> Array:
        """Short unit vectors whose dot products stand for the rows' similarity."""

    def project(self, rows: Array) -> Array:
        """`projected`, for these rows alone."""


def membership(y: Array, classes: int) -> sparse.csr_array:
    """Classes by rows, with a one where the row has the class."""
    return sparse.csr_array((np.ones(len(y), np.float32), (y, np.arange(len(y)))), shape=(classes, len(y)))


@dataclass(frozen=True)
class Factored:
    """The matrix [words @ parts, pairs], kept as its factors.

    Character n-grams depend only on the word, so they are cut, weighted and scored once for each distinct word
    and not once for each occurrence.
    """

    words: sparse.csr_array
    parts: sparse.csr_array
    pairs: sparse.csr_array
    columns: Array
    spread_parts: sparse.csr_array
    spread_pairs: sparse.csr_array
    width: int
    known: Array
    """For each row, the share of its words and of its word pairs that the model knows."""

    def __len__(self) -> int:
        return self.words.shape[0]

    def dot(self, weights: Array) -> Array:
        cut = self.parts.shape[1]
        return self.words @ (self.parts @ weights[:cut]) + self.pairs @ weights[cut:]

    @cached_property
    def _by_feature(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Stored this way round, a product walks its large operand in order and jumps only in the small one."""
        return self.words.T.tocsr(), self.pairs.T.tocsr()

    def back(self, values: Array) -> Array:
        words, pairs = self._by_feature
        return np.vstack([self.parts.T @ (words @ values), pairs @ values])

    def gram(self, values: Array) -> Array:
        words, pairs = self._by_feature
        result = words.T @ (self.parts @ (self.parts.T @ (words @ values)))
        result += pairs.T @ (pairs @ values)
        return result

    def matrix(self) -> Any:
        rows = sparse.hstack([self.words @ self.parts, self.pairs], format="csr")
        return sparse.csr_matrix((rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)), rows.shape)

    def sums(self, y: Array, classes: int) -> sparse.csr_array:
        rows = membership(y, classes)
        used = sparse.hstack([(rows @ self.words) @ self.parts, rows @ self.pairs], format="csr")
        return sparse.csr_array((used.data, self.columns[used.indices], used.indptr), (classes, self.width)).T.tocsr()

    @cached_property
    def projected(self) -> Array:
        return unit(self.words @ self.spread_parts.toarray() + self.spread_pairs.toarray())

    def project(self, rows: Array) -> Array:
        words, lexicon = compact(self.words[rows])
        return unit(words @ self.spread_parts[lexicon].toarray() + self.spread_pairs[rows].toarray())


def spread(rows: sparse.csr_array, keys: Array, weights: Array | float = 1.0) -> sparse.csr_array:
    """Send each column, by its key and with a sign, to one of a few dimensions. Hundreds share each of them."""
    mixed = scramble(keys.astype(np.uint64))
    signed = np.where(mixed >> np.uint64(63), weights, -weights).astype(np.float32)
    places = (mixed % np.uint64(PROJECTED)).astype(np.int32)
    return sparse.csr_array(
        (rows.data * signed[rows.indices], places[rows.indices], rows.indptr), (rows.shape[0], PROJECTED)
    )


@dataclass(frozen=True)
class Dense:
    """An encoder's vectors. Linear heads see them centred and at unit length, the papers' heads as they come."""

    passes: Array
    """Rows by passes by dimensions. There are several passes where dropout stays on."""
    centre: Array
    whitening: Array | None = None
    layer: Array | None = None
    """The classification layer that was tuned with the encoder: dimensions, then the bias, by classes."""

    @cached_property
    def raw(self) -> Array:
        return self.passes.mean(axis=1)

    @cached_property
    def projected(self) -> Array:
        centred = (self.raw - self.centre) * self.raw.any(axis=1, keepdims=True)
        return unit(centred if self.whitening is None else centred @ self.whitening)

    def project(self, rows: Array) -> Array:
        return self.projected[rows]

    @property
    def width(self) -> int:
        return self.passes.shape[2]

    @property
    def columns(self) -> Array:
        return np.arange(self.width)

    def __len__(self) -> int:
        return len(self.passes)

    def dot(self, weights: Array) -> Array:
        return self.projected @ weights

    def back(self, values: Array) -> Array:
        return self.projected.T @ values

    def gram(self, values: Array) -> Array:
        return self.dot(self.back(values))

    def matrix(self) -> Any:
        return self.projected

    def sums(self, y: Array, classes: int) -> sparse.csr_array:
        return sparse.csr_array((membership(y, classes) @ self.projected).T)
