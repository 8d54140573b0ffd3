"""Retrieval: heads that keep training cases, as projected or encoded vectors and never as words."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, NamedTuple, Self, cast

import numpy as np

from farz.arrays import EPSILON, Array, balanced_sample, unit_length
from farz.components.base import NOT_A_CASE, Head, HeadData, HeadSettings, Trait
from farz.components.capabilities import OutOfScopeFeature
from farz.components.state import State
from farz.components.vectors import DenseVectors, Vectors
from farz.lazy import cached_property
from farz.settings import PositiveInt

NEAREST_CASE = OutOfScopeFeature("nearest_case", value_if_unknown=0.3, needs=Trait.COUNTS)
"""The cosine to the nearest case. On projected counts it reaches 0.3 by chance; on an encoder's vectors it is high for
any text, and so tells nothing."""
_QUERY_BLOCK = 512
"""How many texts are compared with the cases at once, which bounds memory."""
_NO_VOTES = 1e-6
"""The share of a class that no neighbour voted for, so that its logarithm is finite."""


@dataclass(frozen=True)
class _CaseMemory(Head):
    settings: Any
    vectors: Array
    y: Array
    cases: Array
    n_classes: int

    @staticmethod
    def _comparable(vectors: Vectors) -> Array:
        """The form of the vectors that this head stores and compares."""
        return vectors.embeddings

    def partial_fit(self, data: HeadData) -> Self:
        """New cases go first, so that they vote even where a class has more cases than voters."""
        new = self.fit(self.settings, data)
        return replace(
            new,
            vectors=np.concatenate([new.vectors, self.vectors]),
            y=np.concatenate([new.y, self.y]),
            cases=np.concatenate([new.cases, self.cases]),
        )

    def renumber_cases(self, new_numbers: Array) -> Self:
        kept = new_numbers[self.cases] != NOT_A_CASE
        return replace(self, vectors=self.vectors[kept], y=self.y[kept], cases=new_numbers[self.cases[kept]])

    def nearest_cases(self, vectors: Vectors, count: int) -> tuple[Array, Array]:
        similarity = unit_length(self.vectors.astype(np.float32)) @ unit_length(self._comparable(vectors)[0])
        order = np.argsort(-similarity, kind="stable")[:count]
        return self.cases[order], similarity[order]

    def state(self) -> State:
        return {"vectors": self.vectors, "classes": self.y, "case_numbers": self.cases, "n_classes": self.n_classes}

    @classmethod
    def from_state(cls, settings: Any, state: State) -> Self:
        return cls(settings, state["vectors"], state["classes"], state["case_numbers"], state["n_classes"])


class NeighboursSettings(HeadSettings, frozen=True, kw_only=True):
    voters: PositiveInt = 4000
    capacity: PositiveInt = 100_000


class _Voters(NamedTuple):
    """The cases that vote, sorted by class."""

    columns: Array
    inverse_lengths: Array
    classes: Array
    class_starts: Array


class NeighboursHead(_CaseMemory):
    """The cosine to each class's nearest case. A fixed number of cases vote, so a prediction's cost is bounded."""

    Settings = NeighboursSettings

    @classmethod
    def fit(cls, settings: NeighboursSettings, data: HeadData) -> Self:
        # The cases beyond the voters are there for `explain`, which a fold never serves.
        capacity = min(settings.voters, settings.capacity) if data.is_temporary else settings.capacity
        shuffled = np.random.default_rng(data.seed).permutation(np.flatnonzero(data.cases != NOT_A_CASE))
        rows = shuffled[balanced_sample(data.y[shuffled], capacity)]
        vectors = _quantised(data.vectors.embeddings_of(rows)).astype(np.int8)
        return cls(settings, vectors, data.y[rows], data.cases[rows], data.n_classes)

    @cached_property
    def _voters(self) -> _Voters:
        rows = balanced_sample(self.y, self.settings.voters)
        vectors = self.vectors[rows].astype(np.float32)
        classes, class_starts = np.unique(self.y[rows], return_index=True)
        return _Voters(np.ascontiguousarray(vectors.T), _inverse_lengths(vectors), classes, class_starts)

    def scores(self, vectors: Vectors) -> Array:
        voters = self._voters
        cosines = np.zeros((len(vectors), self.n_classes), np.float32)
        if not len(voters.classes):
            return cosines
        for start in range(0, len(vectors), _QUERY_BLOCK):
            block = slice(start, start + _QUERY_BLOCK)
            queries = _quantised(vectors.embeddings[block])
            products = queries @ voters.columns
            products *= voters.inverse_lengths
            best_by_class = np.maximum.reduceat(products, voters.class_starts, axis=1)
            cosines[block, voters.classes] = best_by_class * _inverse_lengths(queries)[:, None]
        return cosines

    @classmethod
    def out_of_scope_features(cls) -> Sequence[OutOfScopeFeature]:
        return (NEAREST_CASE,)

    def measure_out_of_scope(self, vectors: Vectors, scores: Array) -> dict[str, Array]:
        return {NEAREST_CASE.name: scores.max(axis=1)}


def _quantised(rows: Array) -> Array:
    """Whole numbers that fit in a byte. Their products add up exactly, in whatever order a library takes them."""
    largest = np.maximum(np.abs(rows).max(axis=1, keepdims=True), EPSILON)
    return np.rint(rows * (np.iinfo(np.int8).max / largest))


def _inverse_lengths(rows: Array) -> Array:
    return 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1))


class VoteSettings(HeadSettings, frozen=True, kw_only=True):
    k: PositiveInt = 10


class VoteHead(_CaseMemory):
    """HybridMed's retrieval: the shares of the classes among the k nearest cases by L2 distance."""

    Settings = VoteSettings

    @classmethod
    def needs(cls, settings: VoteSettings) -> set[Trait]:
        return {Trait.DENSE}

    @classmethod
    def fit(cls, settings: VoteSettings, data: HeadData) -> Self:
        rows = data.cases != NOT_A_CASE
        return cls(settings, cls._comparable(data.vectors)[rows], data.y[rows], data.cases[rows], data.n_classes)

    @staticmethod
    def _comparable(vectors: Vectors) -> Array:
        return cast(DenseVectors, vectors).raw

    def scores(self, vectors: Vectors) -> Array:
        shares = np.full((len(vectors), self.n_classes), _NO_VOTES, np.float32)
        if k := min(self.settings.k, len(self.y)):
            nearest = search(self.vectors, self._comparable(vectors), k)
            np.add.at(shares, (np.arange(len(vectors))[:, None], self.y[nearest]), 1 / k)
        return np.log(shares)


def search(stored: Array, queries: Array, k: int) -> Array:
    """The k nearest stored rows for each query, exactly.

    On macOS, FAISS and PyTorch each bring an OpenMP runtime and crash in one process (pytorch issue 149201).
    There, and in an exported model's light installation, NumPy does the same search.
    """
    if sys.platform != "darwin" and find_spec("faiss"):
        import faiss

        return faiss.knn(queries, stored, k)[1]
    half_squared_lengths = (stored**2).sum(axis=1) / 2
    nearest = []
    for start in range(0, len(queries), _QUERY_BLOCK):
        ranking = half_squared_lengths - queries[start : start + _QUERY_BLOCK] @ stored.T  # orders as the distance does
        nearest.append(np.argpartition(ranking, k - 1, axis=1)[:, :k])
    return np.vstack(nearest)
