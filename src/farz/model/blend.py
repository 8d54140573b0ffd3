"""Join the members' scores into one logit for each class. A member missing from the scores is switched off."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array, padded_to
from farz.model.ensemble import MemberScores
from farz.probabilities import softmax

_MIN_PROBABILITY = 1e-30
"""Keeps the logarithm finite for a class that every member rules out."""
_LEAD_SCALE = 4
"""Brings a squared lead to about the size of the blend's other terms, so that one L2 strength suits them all."""


def log_size(class_sizes: Array, typical: float = 0) -> Array:
    """The log of each class's size, less the typical one."""
    return (np.log(np.maximum(class_sizes, 1)) - typical).astype(np.float32)


def centred(scores: Array) -> Array:
    return scores - scores.mean(axis=-1, keepdims=True)


def cross_class_terms(total: Array, class_means: Array, correlations: Array) -> tuple[Array, Array]:
    """From the members' weighted sum: what each class's related classes score, and the square of its own lead."""
    # Double precision keeps the order in which a matrix library adds, and so the batch, out of the result.
    from_related_classes = ((total - class_means).astype(float) @ correlations).astype(np.float32)
    return from_related_classes, np.maximum(total, 0) ** 2 / _LEAD_SCALE


@dataclass(frozen=True)
class CrossClass:
    """A correction that looks across classes, so that a small class can lean on those that resemble it."""

    member_weights: Array
    class_means: Array
    """The weighted sum's mean in each class."""
    correlations: Array
    """Classes by classes: how far their sums rise and fall together."""
    term_weights: Array

    def logits(self, scores_by_position: dict[int, Array]) -> Array:
        weighted = (scores * self.member_weights[member] for member, scores in scores_by_position.items())
        related, lead = cross_class_terms(centred(np.asarray(sum(weighted))), self.class_means, self.correlations)
        return self.term_weights[0] * related + self.term_weights[1] * lead


@dataclass(frozen=True)
class LearnedBlend:
    """A weight for each member that shifts with the class's size, and one for the size itself."""

    members: list[str]
    weights: Array
    """Members by two: the weight at a typical class size, and its change with the log of the size."""
    size_weight: float
    typical_log_size: float
    offsets: Array
    cross_class: CrossClass | None = None

    def logits(self, scores: MemberScores, class_sizes: Array) -> Array:
        size = log_size(class_sizes, self.typical_log_size)
        scores_by_position = dict(_present(self.members, scores, len(class_sizes)))
        total = self.size_weight * size + padded_to(self.offsets, len(class_sizes))
        for member, member_scores in scores_by_position.items():
            weight, slope = self.weights[member]
            total = total + centred(member_scores) * (weight + slope * size)
        return total + self.cross_class.logits(scores_by_position) if self.cross_class else total


@dataclass(frozen=True)
class MixedBlend:
    """A weighted mean of the members' probabilities."""

    members: list[str]
    weights: Array

    def logits(self, scores: MemberScores, class_sizes: Array) -> Array:
        present = _present(self.members, scores, len(class_sizes))
        mean = sum(self.weights[member] * softmax(member_scores) for member, member_scores in present)
        return np.log(mean + _MIN_PROBABILITY)


@dataclass(frozen=True)
class StackedBlend:
    """A logistic regression over every member's probability for every class."""

    members: list[str]
    weights: Array
    """Members by classes by classes."""
    bias: Array

    def logits(self, scores: MemberScores, class_sizes: Array) -> Array:
        present = _present(self.members, scores, len(class_sizes))
        return sum(softmax(member_scores) @ self.weights[member] for member, member_scores in present) + self.bias


Blend = LearnedBlend | MixedBlend | StackedBlend


def _present(members: list[str], scores: MemberScores, n_classes: int) -> Iterator[tuple[int, Array]]:
    """The position of each member that has scores, and its scores for the first `n_classes`."""
    return ((position, scores[name][:, :n_classes]) for position, name in enumerate(members) if name in scores)
