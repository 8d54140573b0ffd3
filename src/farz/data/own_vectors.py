"""Vectors that the user brings, as a function or as an array, and how they are joined to texts."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.data.columns import Columns
from farz.data.loading import Data, load_inputs
from farz.data.texts import Texts
from farz.errors import DataError

_SAME_VECTOR_TOLERANCE = 0.05
"""How far, as a share of their length, two vectors of one text may differ. Encoders in half precision vary a little."""

OwnVectors = Any
"""A function from a list of texts to an array, a `PrecomputedVectors`, or an array with one row for each data row."""


class PrecomputedVectors:
    """Vectors that were computed beforehand, looked up by their text.

    Args:
        texts: The texts, or a table that has them. Include every text that the model will be asked about. For
            rows with answers, training needs each question alone as well.
        vectors: An array with one row for each text.
    """

    def __init__(self, texts: Data, vectors: Any) -> None:
        parsed = load_inputs(texts, Columns()).texts
        self._vectors = _checked(vectors, len(parsed))
        self._row_of: dict[bytes, int] = {}
        first_rows = [self._row_of.setdefault(key, row) for row, key in enumerate(_keys(parsed))]
        distances = np.linalg.norm(self._vectors - self._vectors[first_rows], axis=1)
        differs = distances > _SAME_VECTOR_TOLERANCE * np.linalg.norm(self._vectors, axis=1)
        if len(conflicts := np.flatnonzero(differs & (parsed.word_counts > 0))):
            raise DataError(
                f"Rows {first_rows[conflicts[0]]} and {conflicts[0]} (counting from 0) have the same text and "
                "different vectors. Check that the vectors are in the order of the rows."
            )

    def vectors_of(self, texts: Texts, optional: Array) -> Array:
        rows = np.array([self._row_of.get(key, -1) for key in _keys(texts)], np.int64)
        if n_missing := int(((rows < 0) & ~optional).sum()):
            raise DataError(
                f"No precomputed vector was given for {n_missing} of the texts that are needed. Pass these rows' array "
                "as `vectors`. If you did, then farz needs more: the rows of a dev or test table, each answered "
                "question without its answer, or for an explanation each text without some of its words. "
                "Pass a function, or list those texts too in farz.PrecomputedVectors(texts, vectors)."
            )
        return self._vectors[rows] * (rows >= 0)[:, None]


@dataclass(frozen=True)
class VectorFunction:
    function: Callable[[list[str]], Any]

    def vectors_of(self, texts: Texts, optional: Array) -> Array:
        """The function may call a remote service, so it gets contact details masked, and no empty text."""
        rows = np.flatnonzero(texts.word_counts).tolist()
        given = [texts.normaliser.mask(texts.text(row)) for row in rows]
        computed = _checked(self.function(given), len(given))
        vectors = np.zeros((len(texts), computed.shape[1]), np.float32)
        vectors[rows] = computed
        return vectors


VectorSource = PrecomputedVectors | VectorFunction


def vector_source(vectors: OwnVectors, texts: Texts | None = None) -> VectorSource:
    """The `vectors` argument of a public function. A plain array is taken to be of the rows of `texts`."""
    if isinstance(vectors, VectorSource):
        return vectors
    if callable(vectors):
        return VectorFunction(vectors)
    if texts is None:
        raise DataError("An array does not say which texts it is of. Pass farz.PrecomputedVectors(texts, vectors).")
    return PrecomputedVectors(texts, vectors)


def attach_vectors(texts: Texts, source: VectorSource, optional_rows: Array | None = None) -> Texts:
    """The texts with their vectors. A row without words, or an optional one without a vector, gets zeros."""
    is_empty = texts.word_counts == 0
    if is_empty.all():
        return texts.with_own_vectors(np.zeros((len(texts), 0), np.float32))  # there is nothing to tell their width
    optional = is_empty.copy()
    if optional_rows is not None:
        optional[optional_rows] = True
    return texts.with_own_vectors(source.vectors_of(texts, optional) * ~is_empty[:, None])


def _keys(texts: Texts) -> Iterable[bytes]:
    """Hashes, so that a model that is pickled with its vectors still holds no text."""
    for row in zip(texts.questions, texts.answers, strict=True):
        yield hashlib.blake2b(repr(row).encode(errors="replace"), digest_size=16).digest()


def _checked(vectors: Any, n_texts: int) -> Array:
    if hasattr(vectors, "to_list"):  # a frame's column that holds an array in each cell
        vectors = vectors.to_list()
    try:
        array = np.asarray(vectors.toarray() if hasattr(vectors, "toarray") else vectors, np.float32)
    except (TypeError, ValueError):
        raise DataError(
            f"The vectors must be an array of numbers with one row for each text, not {type(vectors).__name__}."
        ) from None
    if array.ndim != 2 or len(array) != n_texts or not array.shape[1]:
        raise DataError(f"The vectors have the shape {array.shape}, for {n_texts} texts. Give one row for each text.")
    if not np.isfinite(array).all():
        raise DataError("The vectors hold NaN or infinity. Replace those values with numbers.")
    return array
