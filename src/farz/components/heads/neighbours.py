"""Retrieval: heads that keep training cases, as projected or encoded vectors and never as words."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from farz.arrays import Array, offsets_of, unit
from farz.components.heads.base import Examples, Growable
from farz.components.vectors import Dense, Vectors
from farz.recipes.settings import Vote

_QUERIES = 512


@dataclass(frozen=True)
class Memory(Growable):
    settings: Any
    stored: Array
    y: Array
    cases: Array
    classes: int

    def grown(self, examples: Examples) -> Self:
        """New cases go first, so that they vote even where a class has more cases than voters."""
        new = self.fit(self.settings, examples)
        joined = {name: np.concatenate([getattr(new, name), getattr(self, name)]) for name in ("stored", "y", "cases")}
        return replace(new, **joined)  # type: ignore[arg-type]

    def renumbered(self, numbers: Array) -> Self:
        """With each case under its new number, and without those whose number is -1."""
        kept = numbers[self.cases] >= 0
        return replace(self, stored=self.stored[kept], y=self.y[kept], cases=numbers[self.cases[kept]])

    def nearest(self, vectors: Any, count: int) -> tuple[Array, Array]:
        """The `count` cases most like the first row, and their cosines."""
        similarity = unit(self.stored.astype(np.float32)) @ unit(self._view(vectors)[0])
        order = np.argsort(-similarity, kind="stable")[:count]
        return self.cases[order], similarity[order]

    @staticmethod
    def _view(vectors: Any) -> Array:
        return vectors.projected


def fair_share(y: Array, total: int) -> Array:
    """The first rows of each class, in class order: about `total` in all, with large classes giving way first."""
    order, sizes = np.argsort(y, kind="stable"), np.bincount(y)
    rank = np.arange(len(y)) - offsets_of(sizes)[y[order]]
    return order if len(y) <= total else order[rank <= np.partition(rank, total - 1)[total - 1]]


class NeighboursHead(Memory):
    """The cosine to each class's nearest case. A fixed number of cases vote, so a prediction's cost is bounded."""

    @classmethod
    def fit(cls, settings: Any, examples: Examples) -> Self:
        shuffled = np.random.default_rng(examples.seed).permutation(np.flatnonzero(examples.cases >= 0))
        rows = shuffled[fair_share(examples.y[shuffled], settings.capacity)]
        kept = _quantised(examples.vectors.project(rows)).astype(np.int8)
        return cls(settings, kept, examples.y[rows], examples.cases[rows], examples.classes)

    @cached_property
    def _voters(self) -> tuple[Array, Array, Array, Array]:
        rows = fair_share(self.y, self.settings.voters)
        voters = self.stored[rows].astype(np.float32)
        return np.ascontiguousarray(voters.T), _inverse_lengths(voters), *np.unique(self.y[rows], return_index=True)

    def scores(self, vectors: Vectors) -> Array:
        voters, scale, present, starts = self._voters
        result = np.zeros((len(vectors), self.classes), np.float32)
        for start in range(0, len(vectors) if len(present) else 0, _QUERIES):
            some = slice(start, start + _QUERIES)
            queries = _quantised(vectors.projected[some])
            products = queries @ voters
            products *= scale
            result[some, present] = np.maximum.reduceat(products, starts, axis=1) * _inverse_lengths(queries)[:, None]
        return result


def _quantised(rows: Array) -> Array:
    """Whole numbers up to 127. Their products add up exactly, in whatever order a matrix library takes them."""
    return np.rint(rows * (127 / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12)))


def _inverse_lengths(rows: Array) -> Array:
    return 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1))


class VoteHead(Memory):
    """HybridMed's retrieval: the shares of the classes among the k nearest cases by L2 distance."""

    @classmethod
    def fit(cls, settings: Vote, examples: Examples) -> Self:
        rows = examples.cases >= 0
        return cls(
            settings, cls._view(examples.vectors)[rows], examples.y[rows], examples.cases[rows], examples.classes
        )

    @staticmethod
    def _view(vectors: Any) -> Array:
        return vectors.raw

    def scores(self, vectors: Dense) -> Array:
        shares = np.full((len(vectors), self.classes), 1e-6, np.float32)
        if k := min(self.settings.k, len(self.y)):
            np.add.at(shares, (np.arange(len(vectors))[:, None], self.y[search(self.stored, vectors.raw, k)]), 1 / k)
        return np.log(shares)


def search(stored: Array, queries: Array, k: int) -> Array:
    """The k nearest stored rows for each query, exactly.

    On macOS, FAISS and PyTorch each bring an OpenMP runtime and crash in one process (pytorch issue 149201).
    There, and in an exported model's light installation, NumPy does the same search.
    """
    if sys.platform != "darwin" and find_spec("faiss"):
        import faiss

        return faiss.knn(queries, stored, k)[1]
    halves = (stored**2).sum(axis=1) / 2
    blocks = (halves - queries[start : start + _QUERIES] @ stored.T for start in range(0, len(queries), _QUERIES))
    return np.vstack([np.argpartition(block, k - 1, axis=1)[:, :k] for block in blocks])
