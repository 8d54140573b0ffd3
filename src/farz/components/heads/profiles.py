"""Heads that need only one summed vector for each class, and so can grow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.heads.base import Examples, Growable
from farz.components.vectors import Vectors


@dataclass(frozen=True)
class CentroidHead(Growable):
    """The cosine to each class's mean vector."""

    settings: Any
    sums: sparse.csr_array

    @classmethod
    def fit(cls, settings: Any, examples: Examples) -> Self:
        return cls(settings, examples.sums)

    def grown(self, examples: Examples) -> Self:
        sums = self.sums.copy()
        sums.resize(examples.sums.shape)
        return type(self)(self.settings, sums + examples.sums)

    def _by_class(self, values: Array) -> Array:
        return np.bincount(self.sums.indices, values, self.sums.shape[1]).astype(np.float32)

    @cached_property
    def _lengths(self) -> Array:
        return np.sqrt(self._by_class(self.sums.data**2)) + 1e-9

    def scores(self, vectors: Vectors) -> Array:
        return vectors.dot(self.sums[vectors.columns].toarray()) / self._lengths


class NamesHead(CentroidHead):
    """The cosine to each class's own name and description, which is most of what a class of one row has."""

    @classmethod
    def fit(cls, settings: Any, examples: Examples) -> Self:
        return cls(settings, examples.names.sums(np.arange(examples.classes), examples.classes))

    def grown(self, examples: Examples) -> Self:
        """A class that comes without a text keeps the vector that it has."""
        fresh, kept = self.fit(self.settings, examples), self.sums.copy()
        kept.resize(fresh.sums.shape)
        kept.data *= fresh._by_class(np.abs(fresh.sums.data))[kept.indices] == 0
        return type(self)(self.settings, kept + fresh.sums)


class BayesHead(CentroidHead):
    """Naive Bayes. Unlike a cosine, it holds it against a class that its rows never used a word of the text."""

    @cached_property
    def _unseen(self) -> Array:
        """The log probability, in each class, of a feature that it never had."""
        smoothing = self.settings.smoothing
        return np.log(smoothing / (self._by_class(self.sums.data) + smoothing * max(self.sums.shape[0], 1)))

    def scores(self, vectors: Vectors) -> Array:
        used = self.sums[vectors.columns]
        used.data = np.log1p(used.data / np.float32(self.settings.smoothing))
        mass = vectors.dot(np.ones((used.shape[0], 1), np.float32))
        # The root keeps long texts from being far surer than short ones.
        return (vectors.dot(used.toarray()) + mass * self._unseen) / np.sqrt(np.maximum(mass, 1e-3))
