"""Texts as vectors. A head that uses only what `Vectors` offers works on n-grams and on encoders alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from farz.arrays import Array, scramble, unit_length
from farz.errors import ComponentError
from farz.lazy import cached_property

EMBEDDING_SIZE = 256
"""Sparse vectors are projected to this many numbers for retrieval: enough to rank cases, too few to read words from."""


class Vectors(ABC):
    """A matrix of rows by features. `matrix()` is all that most heads need."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    def matrix(self) -> Any:
        """The rows as scikit-learn takes them: a NumPy array, or a SciPy CSR matrix."""
        return self.active_matrix()

    @property
    @abstractmethod
    def embeddings(self) -> Array:
        """Short, dense unit vectors whose dot products stand for the rows' similarity."""

    def embeddings_of(self, rows: Array) -> Array:
        return self.embeddings[rows]

    def class_sums(self, y: Array, n_classes: int) -> sparse.csr_array:
        """The sum of each class's rows: features by classes."""
        return sparse.csr_array((class_membership(y, n_classes) @ self.matrix()).T)

    @abstractmethod
    def first_features(self, count: int) -> "Vectors":
        """The same rows without the features that were added after the first `count`."""

    # A batch of texts uses few of a million n-grams. The methods below work on those alone, which is far quicker.

    @property
    def active_features(self) -> Array:
        """The features that the `active_` methods work on, in the order of their columns. They are not sorted."""
        return np.arange(self.n_features)

    @abstractmethod
    def active_matrix(self) -> Any:
        """Rows by active features."""

    def active_dot(self, weights: Array) -> Array:
        """`active_matrix() @ weights`"""
        return self.active_matrix() @ weights

    def active_sparse_dot(self, weights: sparse.csr_array) -> Array:
        """`active_dot`, for weights that are mostly zeros."""
        return self.active_dot(weights.toarray())

    def active_transposed_dot(self, values: Array) -> Array:
        """`active_matrix().T @ values`"""
        return self.active_matrix().T @ values

    def gram_dot(self, values: Array) -> Array:
        """`matrix() @ matrix().T @ values`, without ever forming the square matrix."""
        return self.active_dot(self.active_transposed_dot(values))


@dataclass(frozen=True)
class DenseVectors(Vectors):
    """Vectors in a NumPy array. The built-in heads do best where each row has a length of about one."""

    values: Array
    """Rows by features."""
    unscaled: Array | None = None
    """The vectors before they were centred and scaled, if they were."""
    logits: Array | None = None
    """From a classification layer that was tuned with the encoder: rows by passes by classes."""

    def __post_init__(self) -> None:
        if sparse.issparse(self.values) or np.ndim(self.values) != 2:
            raise ComponentError("DenseVectors takes an array of rows by features. SparseVectors takes a sparse one.")
        object.__setattr__(self, "values", np.asarray(self.values, np.float32))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    @property
    def raw(self) -> Array:
        """The vectors as their source gave them, which is what the papers' heads read."""
        return self.values if self.unscaled is None else self.unscaled

    @cached_property
    def embeddings(self) -> Array:
        return unit_length(self.values) if self.unscaled is None else self.values

    def active_matrix(self) -> Array:
        return self.values

    def active_dot(self, weights: Array) -> Array:
        # Double precision keeps the order in which a matrix library adds, and so the batch, out of the result.
        return (self.values.astype(float) @ weights).astype(np.float32)

    def gram_dot(self, values: Array) -> Array:
        return self.values @ (self.values.T @ values)

    def first_features(self, count: int) -> "DenseVectors":
        return DenseVectors(self.values[:, :count])

    def take(self, rows: Array) -> "DenseVectors":
        return DenseVectors(self.values[rows], None if self.unscaled is None else self.unscaled[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, for a head to learn from. Their logits are not kept."""
        unscaled = None if parts[0].unscaled is None else np.concatenate([part.raw for part in parts])
        return cls(np.concatenate([part.values for part in parts]), unscaled)


class SparseVectors(Vectors):
    """Vectors in a SciPy sparse matrix, such as scikit-learn's vectorisers give."""

    def __init__(self, values: Any) -> None:
        self.values = for_scikit_learn(sparse.csr_array(values, dtype=np.float32))

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    @cached_property
    def _compacted(self) -> tuple[sparse.csr_array, Array]:
        return without_empty_columns(self.values)

    @cached_property
    def embeddings(self) -> Array:
        return unit_length(random_projection(*self._compacted).toarray())

    def matrix(self) -> Any:
        return self.values

    @property
    def active_features(self) -> Array:
        return self._compacted[1]

    def active_matrix(self) -> Any:
        return for_scikit_learn(self._compacted[0])

    def first_features(self, count: int) -> "SparseVectors":
        return SparseVectors(self.values[:, :count])


def class_membership(y: Array, n_classes: int) -> sparse.csr_array:
    """Classes by rows, with a one where the row has the class."""
    cells = y.astype(np.int32), np.arange(len(y), dtype=np.int32)  # or else SciPy would widen a product's other factor
    return sparse.csr_array((np.ones(len(y), np.float32), cells), shape=(n_classes, len(y)))


def without_empty_columns(matrix: sparse.csr_array) -> tuple[sparse.csr_array, Array]:
    """The matrix without its empty columns, and the columns that stay."""
    is_used = np.zeros(matrix.shape[1], bool)
    is_used[matrix.indices] = True
    kept = np.flatnonzero(is_used)
    indices = (np.cumsum(is_used, dtype=np.int32) - 1)[matrix.indices]
    return sparse.csr_array((matrix.data, indices, matrix.indptr), (matrix.shape[0], len(kept))), kept


def for_scikit_learn(matrix: sparse.csr_array) -> sparse.csr_matrix:
    """Its linear solvers take 32-bit indices only."""
    indices, indptr = (part.astype(np.int32, copy=False) for part in (matrix.indices, matrix.indptr))
    return sparse.csr_matrix((matrix.data, indices, indptr), matrix.shape)


def random_projection(rows: sparse.csr_array, keys: Array, weights: Array | float = 1.0) -> sparse.csr_array:
    """Send each column, by its key and with a sign, to one of a few dimensions. Hundreds share each of them."""
    hashes = scramble(keys.astype(np.uint64))
    signed = np.where(hashes >> np.uint64(63), weights, -weights).astype(np.float32)
    dimensions = (hashes % np.uint64(EMBEDDING_SIZE)).astype(np.int32)
    return sparse.csr_array(
        (rows.data * signed[rows.indices], dimensions[rows.indices], rows.indptr), (rows.shape[0], EMBEDDING_SIZE)
    )
