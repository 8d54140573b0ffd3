"""From the knowledge's specialties to the user's classes.

The knowledge gives a text's probability for each specialty. This head learns which class takes the patients of each
specialty, from the classes' names and from their rows, and passes the probabilities on accordingly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from farz.arrays import Array
from farz.components.base import Head, HeadData, HeadSettings, Trait
from farz.components.capabilities import MISSING_SPECIALTY, OutOfScopeFeature
from farz.components.representations.knowledge import KnowledgeVectors
from farz.components.state import State
from farz.components.vectors import Vectors, class_membership

_CLAIM_POWER = 3
"""Sharpens the claims, so that the class that is nearest to a specialty gets nearly all of it."""
_FAINT_CLAIM = 0.2
"""A specialty on which no class has more of a claim than this mostly belongs to none."""
_NAME_ROWS, _PRIOR_ROWS = 5.0, 0.3
"""How many rows of a specialty the names are worth, and how many are spread evenly over the classes."""
_BALANCE = 0.5
"""Rows weigh their class's size to the minus this, as in the linear head."""
_BREADTH_POWER = 0.5
"""Every specialty gets some probability, so a class that takes many would win too often. Its sum is divided by their
number to this power."""
_ADULT_PENALTY = 12.0
"""What a children's class loses for a text about an adult. One word among many would not outweigh the symptoms."""
_TAKING_CLAIM, _MAIN_SHARE = 0.3, 0.25
"""A class takes a specialty on which it has such a claim, by its name or by what such a share of its rows is about."""
_MIN_BREADTH, _MIN_PROBABILITY = 0.1, 1e-3


class SpecialtiesSettings(HeadSettings, frozen=True, kw_only=True):
    learn_rows: bool = True


@dataclass(frozen=True)
class SpecialtiesHead(Head):
    Settings = SpecialtiesSettings
    weight_without_rows = 0.45

    settings: SpecialtiesSettings
    claims: Array
    """Classes by specialties, from the names."""
    sums: Array
    """Classes by specialties: the sum of the rows' probabilities."""

    @classmethod
    def needs(cls, settings: SpecialtiesSettings) -> set[Trait]:
        return {Trait.SPECIALTIES}

    @classmethod
    def fit(cls, settings: SpecialtiesSettings, data: HeadData) -> Self:
        return cls(settings, cast(KnowledgeVectors, data.class_names).claims(), _sums(data))

    def partial_fit(self, data: HeadData) -> Self:
        """A class that comes without a name keeps its claims."""
        new, n_old = self.fit(self.settings, data), len(self.claims)
        new.claims[:n_old] = np.where(data.has_name[:n_old, None], new.claims[:n_old], self.claims)
        new.sums[:n_old] += self.sums
        return new

    def undo_partial_fit(self, data: HeadData) -> Self:
        return replace(self, sums=np.maximum(self.sums - _sums(data), 0))

    @cached_property
    def _shares(self) -> Array:
        """Specialties by classes: the share of each specialty's patients that goes to each class."""
        claims = self.claims.astype(float).T ** _CLAIM_POWER
        shares = claims / (claims.sum(axis=1, keepdims=True) + _FAINT_CLAIM**_CLAIM_POWER)
        if not self.settings.learn_rows:
            return shares / (shares.sum(axis=0) + _MIN_BREADTH) ** _BREADTH_POWER
        sizes = np.maximum(self.sums.sum(axis=1), 1)
        row_weights = sizes**-_BALANCE * sizes.sum() / (sizes ** (1 - _BALANCE)).sum()
        counts = self.sums.T * row_weights + _NAME_ROWS * shares + _PRIOR_ROWS / len(sizes)
        return counts / counts.sum(axis=1, keepdims=True)

    @cached_property
    def _main_specialties(self) -> Array:
        """By each class's name, or else by its rows."""
        return np.where(self.names_a_topic(), self.claims.argmax(axis=1), self.sums.argmax(axis=1))

    def scores(self, vectors: Vectors) -> Array:
        vectors = cast(KnowledgeVectors, vectors)
        has_a_share = self._shares.any(axis=0)
        if not has_a_share.any():
            return np.zeros((len(vectors), len(self.claims)), np.float32)
        # Double precision keeps the order in which a matrix library adds, and so the batch, out of the result.
        probabilities = vectors.probabilities.astype(float) @ self._shares
        scores = np.log(probabilities / probabilities.sum(axis=1, keepdims=True) + _MIN_PROBABILITY)
        # Of a class whose name says nothing, the names can say neither yes nor no.
        scores[:, ~has_a_share] = scores[:, has_a_share].mean(axis=1, keepdims=True)
        is_for_children = np.isin(self._main_specialties, vectors.childrens_specialties)
        scores -= _ADULT_PENALTY * np.outer(vectors.is_adult, is_for_children)
        return scores.astype(np.float32)

    @classmethod
    def out_of_scope_features(cls) -> Sequence[OutOfScopeFeature]:
        return (MISSING_SPECIALTY,)

    def measure_out_of_scope(self, vectors: Vectors, scores: Array) -> dict[str, Array]:
        vectors = cast(KnowledgeVectors, vectors)
        is_main = (self.sums >= _MAIN_SHARE * np.maximum(self.sums.sum(axis=1, keepdims=True), 1)).any(axis=0)
        claims = np.vstack([self.claims, vectors.nearness[is_main]]).max(axis=0)
        # Only itself is near a specialty that cuts across the clinics, such as radiology. Any class may take its texts.
        is_missing = (claims < _TAKING_CLAIM) & (np.count_nonzero(vectors.nearness, axis=0) > 1)
        return {
            MISSING_SPECIALTY.name: vectors.probabilities[:, is_missing].sum(axis=1, dtype=float).astype(np.float32)
        }

    def topics(self, vectors: Vectors) -> Array:
        return cast(KnowledgeVectors, vectors).probabilities

    def topic_sizes(self) -> Array:
        return self.sums.sum(axis=0)

    def names_a_topic(self) -> Array:
        return np.any(self.claims > 0, axis=1)

    def state(self) -> State:
        return {"claims": self.claims, "probability_sums": self.sums}

    @classmethod
    def from_state(cls, settings: SpecialtiesSettings, state: State) -> Self:
        return cls(settings, state["claims"], state["probability_sums"])


def _sums(data: HeadData) -> Array:
    return class_membership(data.y, data.n_classes) @ cast(KnowledgeVectors, data.vectors).probabilities
