"""A language model's opinions, and what they may change in a decision once their worth has been measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from farz.arrays import EPSILON, Array
from farz.data.labels import Classes
from farz.data.texts import Texts
from farz.model.calibration import log_odds
from farz.model.decisions import NO_CLASS, Decisions, Reason
from farz.model.thresholds import MIN_CALIBRATION_ROWS
from farz.probabilities import expit, log_softmax

ASKED_REASONS = [Reason.UNCERTAIN.value, Reason.UNFAMILIAR.value, Reason.RULE.value]
"""An urgent question never waits for an opinion."""


@dataclass(frozen=True)
class Questions:
    """All that a language model may be told."""

    texts: Texts
    candidates: list[list[int]]
    """Each one's likeliest classes."""
    classes: Classes
    descriptions: dict[str, str]
    """By label."""
    may_quote: Callable[[Texts], Array]
    """For examples. Once a model has had cases erased, only those that it still has may be shown."""


@dataclass(frozen=True)
class Opinions:
    classes: Array
    """`NO_CLASS` where there is none."""
    givers: list[str]
    """For each, a hash of what the server called its model, and of how it was asked."""


class Adviser(Protocol):
    @property
    def name(self) -> str:
        """Of the model and of the kind of prompt, which together are what a trust is measured for."""

    def opinions(self, questions: Questions) -> Opinions:
        """It never fails: a question without a usable reply has no opinion."""


def opinion_features(decisions: Decisions, opinions: Array, class_sizes: Array) -> Array:
    """Features by rows by classes: farz's log probability, its label, the opinion, and that by the class's size."""
    classes, log_sizes = np.arange(len(class_sizes)), np.log(np.maximum(class_sizes, 1))
    is_own, is_opinion = classes == decisions.predicted[:, None], classes == opinions[:, None]
    log_probabilities = np.log(np.maximum(decisions.probabilities, EPSILON))
    features = [log_probabilities, is_own, is_opinion, is_opinion * (log_sizes - log_sizes.mean())]
    return np.stack(features).astype(np.float32)


@dataclass(frozen=True)
class Weighed:
    """Rows on which farz's result and an opinion have been weighed together."""

    probabilities: Array
    predicted: Array
    confidence_features: Array

    @classmethod
    def of(cls, weights: Array, margin: float, decisions: Decisions, opinions: Array, class_sizes: Array) -> "Weighed":
        features, rows = opinion_features(decisions, opinions, class_sizes), np.arange(len(opinions))
        joined = log_softmax((weights[:, None, None] * features).sum(axis=0))
        takes_opinion = joined[rows, opinions] + margin > joined[rows, decisions.predicted]
        probabilities, predicted = np.exp(joined), np.where(takes_opinion, opinions, decisions.predicted)
        columns = [log_odds(probabilities[rows, predicted]), np.ones(len(rows)), opinions == decisions.predicted]
        return cls(probabilities.astype(np.float32), predicted, np.column_stack(columns))


@dataclass(frozen=True)
class Sample:
    """How the calibration rows that could be decided alone fared. Any target can be set from them."""

    own_predicted: Array
    own_confidence: Array
    own_correct: Array
    confidence: Array
    """With the opinion. It is NaN for a row that had none."""
    correct: Array

    def threshold(self, own_thresholds: Array, precision: float) -> float:
        """The least confidence at which the decisions with an opinion and farz's own keep the target together.

        A few hundred rows are a noisy measure, so each counts half as it turned out and half as it was expected to.
        """
        is_own = self.own_confidence >= own_thresholds[self.own_predicted]
        own_credit = ((self.own_confidence + self.own_correct)[is_own] / 2).sum()
        added = np.flatnonzero(~is_own & (self.confidence >= precision / 2))
        added = added[np.argsort(-self.confidence[added], kind="stable")]
        credit = own_credit + np.cumsum((self.confidence + self.correct)[added] / 2)
        n_decided = is_own.sum() + np.arange(1, len(added) + 1)
        keeps_target = (credit >= precision * n_decided) & (n_decided >= MIN_CALIBRATION_ROWS)
        return float(self.confidence[added[keeps_target]].min(initial=np.inf))


@dataclass(frozen=True)
class ViewTrust:
    weights: Array
    """Of `opinion_features`."""
    margin: float
    """By how many logits the opinion may trail farz's label and still replace it, which serves the rare classes."""
    confidence_weights: Array
    sample: Sample
    opinion_counts: Array
    """How often it named each class."""

    def joined(self, decisions: Decisions, opinions: Array, class_sizes: Array) -> Decisions:
        """With another label, other probabilities and another confidence. No reason changes."""
        weighed = Weighed.of(self.weights, self.margin, decisions, opinions, class_sizes)
        return replace(
            decisions,
            probabilities=weighed.probabilities,
            predicted=weighed.predicted,
            confidence=expit(weighed.confidence_features @ self.confidence_weights),
            candidates=decisions.candidates | (np.arange(len(class_sizes)) == opinions[:, None]),
        )


@dataclass(frozen=True)
class Trust:
    """What one language model's opinions have proved to be worth. It has no address and no key."""

    adviser: str
    givers: list[str]
    """Those of the opinions that were measured. Another means that the server now runs another model."""
    views: dict[str, ViewTrust]
    """For answered texts and for bare questions, where the opinions earned any trust."""

    def covers(self, opinions: Opinions) -> Array:
        return (opinions.classes != NO_CLASS) & np.isin(np.array(opinions.givers, str), self.givers)
