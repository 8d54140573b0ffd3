"""Heads that need only one summed vector for each class, and so can take in new cases."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.base import Head, HeadData, HeadSettings, Trait
from farz.components.state import State
from farz.components.vectors import Vectors
from farz.settings import PositiveFloat

_TINY_LENGTH = 1e-9
"""Keeps a class without a vector from dividing by zero."""
_ROUNDING_ERROR = 1e-6
"""What may be left of a sum, in single precision, once its rows are taken out again."""
_MIN_TEXT_MASS = 1e-3
"""Keeps a text without a known feature from dividing by zero."""


@dataclass(frozen=True)
class _ProfileHead(Head):
    """Scores by the cosine to each class's profile."""

    settings: Any
    sums: sparse.csr_array
    """Features by classes."""

    def state(self) -> State:
        return {"class_sums": self.sums}

    @classmethod
    def from_state(cls, settings: Any, state: State) -> Self:
        return cls(settings, state["class_sums"])

    def _resized(self, shape: tuple[int, int]) -> sparse.csr_array:
        """A copy of the sums, with room for new features and new classes."""
        sums = self.sums.copy()
        sums.resize(shape)
        return sums

    def _total_by_class(self, values: Array) -> Array:
        """`values` has one entry for each stored value of the sums."""
        return np.bincount(self.sums.indices, values, self.sums.shape[1]).astype(np.float32)

    @cached_property
    def _lengths(self) -> Array:
        return np.sqrt(self._total_by_class(self.sums.data**2)) + _TINY_LENGTH

    def scores(self, vectors: Vectors) -> Array:
        return vectors.active_sparse_dot(self.sums[vectors.active_features]) / self._lengths


class CentroidHead(_ProfileHead):
    """The cosine to each class's mean vector."""

    @classmethod
    def fit(cls, settings: HeadSettings, data: HeadData) -> Self:
        return cls(settings, data.class_sums)

    def partial_fit(self, data: HeadData) -> Self:
        return replace(self, sums=self._resized(data.class_sums.shape) + data.class_sums)

    def undo_partial_fit(self, data: HeadData) -> Self:
        sums = self.sums - data.class_sums
        # A row may have gained features since it was added. Counts must not fall below zero for that.
        holds_counts = not (self.sums.data < 0).any() and not (data.class_sums.data < 0).any()
        sums.data[(sums.data if holds_counts else np.abs(sums.data)) < _ROUNDING_ERROR] = 0
        sums.eliminate_zeros()
        return replace(self, sums=sums)


class NamesHead(_ProfileHead):
    """The cosine to each class's own name and description, which is most of what a class of one row has."""

    weight_without_rows = 1.5

    @classmethod
    def fit(cls, settings: HeadSettings, data: HeadData) -> Self:
        vectors = data.class_names.class_sums(np.arange(data.n_classes), data.n_classes)
        vectors.data *= data.has_name[vectors.indices]
        return cls(settings, vectors)

    def partial_fit(self, data: HeadData) -> Self:
        """A class that comes without a name keeps the vector that it has."""
        fresh = self.fit(self.settings, data)
        kept = self._resized(fresh.sums.shape)
        kept.data *= ~data.has_name[kept.indices]
        return replace(self, sums=kept + fresh.sums)


class BayesSettings(HeadSettings, frozen=True, kw_only=True):
    smoothing: PositiveFloat = 0.003


class BayesHead(CentroidHead):
    """Naive Bayes. Unlike a cosine, it holds it against a class that its rows never used a word of the text."""

    Settings = BayesSettings

    @classmethod
    def needs(cls, settings: BayesSettings) -> set[Trait]:
        return {Trait.COUNTS}

    @cached_property
    def _unseen_log_probability(self) -> Array:
        """The log probability, in each class, of a feature that it never had."""
        smoothing, n_features = self.settings.smoothing, max(self.sums.shape[0], 1)
        return np.log(smoothing / (self._total_by_class(self.sums.data) + smoothing * n_features))

    def scores(self, vectors: Vectors) -> Array:
        gain_over_unseen = self.sums[vectors.active_features]
        gain_over_unseen.data = np.log1p(gain_over_unseen.data / np.float32(self.settings.smoothing))
        mass = vectors.active_dot(np.ones((gain_over_unseen.shape[0], 1), np.float32))
        log_likelihood = vectors.active_sparse_dot(gain_over_unseen) + mass * self._unseen_log_probability
        # The root keeps long texts from being far surer than short ones.
        return log_likelihood / np.sqrt(np.maximum(mass, _MIN_TEXT_MASS))
