"""From logits to a label, a confidence, a review flag and candidates."""

from dataclasses import dataclass, field

import numpy as np

from farz.arrays import EPSILON, Array, padded_to
from farz.data.labels import Classes
from farz.metrics.scores import TAIL_UNDER
from farz.model.blend import log_size
from farz.model.class_mix import with_margin
from farz.model.decisions import NO_CLASS, Decisions, Reason
from farz.model.out_of_scope import Guard, SpecialtyGuard
from farz.model.thresholds import CalibrationSet
from farz.probabilities import entropy, expit, softmax
from farz.recipes.policy import Policy

SMALL_MODEL_ROWS = 500
"""With fewer training rows, genuine texts are mostly new words too, and familiarity alone misses other subjects."""
CORRECTION_LEAD = 4.0
"""By how many logits the label that a person gave to an added case leads, when that very text comes again."""
_NEAR_MISSES = 4
"""Without calibration, the share of rows that may go uncovered is taken to lie in this many classes."""
_PROBABILITY_LIMIT = 1e-5
"""How near to 0 or 1 a probability may come before its log odds are taken."""
_FAMILIARITY_LIMIT = 3
"""Past this many standard deviations, more or less familiarity no longer changes the confidence."""


@dataclass(frozen=True)
class TemperatureScaling:
    """Turns a blend's logits into probabilities for the class mix that is expected in use."""

    inverse_temperature: float
    size_weight: float
    offsets: Array
    predicts_likeliest: bool
    """Whether the label is the likeliest class. Otherwise it is the blend's own choice, which serves macro-F1."""
    label_offsets: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    """What the blend's choice is moved by, once the model has been adapted to another class mix."""

    def apply(self, logits: Array, class_sizes: Array, corrections: Array | None = None) -> tuple[Array, Array]:
        """The probabilities and the predicted classes. No class mix outweighs the `corrections` that people made."""
        offsets = self.size_weight * log_size(class_sizes) + padded_to(self.offsets, len(class_sizes))
        scaled = self.inverse_temperature * logits + offsets
        choice = scaled if self.predicts_likeliest else logits + padded_to(self.label_offsets, len(class_sizes))
        if corrections is not None:
            give_lead(choice, np.where(choice.argmax(axis=1) != corrections, corrections, NO_CLASS))
        return softmax(scaled), choice.argmax(axis=1)


def give_lead(logits: Array, corrections: Array) -> None:
    """Put each row's corrected class, where it has one, well ahead of the others."""
    rows = np.flatnonzero(corrections != NO_CLASS)
    logits[rows, corrections[rows]] = logits[rows].max(axis=1) + CORRECTION_LEAD


def likeliest_classes(decisions: Decisions, coverage: float) -> Array:
    """Candidates where no rows say how likely one must be. They promise no coverage."""
    candidates = decisions.probabilities >= (1 - coverage) / _NEAR_MISSES
    candidates[np.arange(len(candidates)), decisions.predicted] = True
    return candidates


def log_odds(probabilities: Array) -> Array:
    clipped = probabilities.astype(np.float64).clip(_PROBABILITY_LIMIT, 1 - _PROBABILITY_LIMIT)
    return np.log(clipped / (1 - clipped))


def confidence_features(probabilities: Array, predicted: Array, class_sizes: Array, familiarity: Array) -> Array:
    """The inputs of the logistic regression that gives the confidence. The label's own log odds come first."""
    log_sizes = np.log(np.maximum(class_sizes, 1))
    return np.column_stack(
        [
            log_odds(probabilities[np.arange(len(predicted)), predicted]),
            np.ones(len(predicted)),
            entropy(probabilities) / np.log(len(class_sizes)),
            log_sizes[predicted] - log_sizes.mean(),
            familiarity.clip(-_FAMILIARITY_LIMIT, _FAMILIARITY_LIMIT),
        ]
    )


@dataclass(frozen=True)
class Calibration:
    scaling: TemperatureScaling
    guard: Guard
    confidence_weights: Array
    calibration_set: CalibrationSet
    is_calibrated: Array
    """For each class, whether it was among the rows that all this was fitted on. Any other always goes to review."""
    expected_shares: Array
    """The class mix that it is for, as those rows' mean probabilities."""
    specialty_guard: SpecialtyGuard | None = None
    has_estimated_shares: bool = False
    """Whether it was adapted to texts without labels."""

    def thresholds(self, policy: Policy, classes: Classes, class_sizes: Array) -> Array:
        """For each class, the least confidence that is decided automatically."""
        own = policy.rules.class_precision
        own_targets = dict(zip(classes.require(own, "the rules"), own.values(), strict=True))
        precision = with_margin(policy.precision) if self.has_estimated_shares else policy.precision
        thresholds = self.calibration_set.class_thresholds(
            precision, class_sizes, {at: target for at, target in own_targets.items() if at < len(class_sizes)}
        )
        return np.where(padded_to(self.is_calibrated, len(class_sizes)), thresholds, np.inf)

    def decide(
        self,
        logits: Array,
        out_of_scope: Array,
        class_sizes: Array,
        policy: Policy,
        thresholds: Array,
        corrections: Array | None = None,
    ) -> Decisions:
        probabilities, predicted = self.scaling.apply(logits, class_sizes, corrections)
        familiarity = self.guard.familiarity(out_of_scope)
        features = confidence_features(probabilities, predicted, class_sizes, familiarity)
        confidence = expit(features @ self.confidence_weights)

        cutoff, tail_cutoff = self.calibration_set.cutoffs(policy.coverage)
        candidates = probabilities >= np.where(class_sizes < TAIL_UNDER, tail_cutoff, cutoff)
        candidates[np.arange(len(predicted)), predicted] = True

        is_sure = confidence >= thresholds[predicted]
        if class_sizes.sum() < SMALL_MODEL_ROWS:
            is_sure &= (familiarity >= 0) | (confidence >= policy.precision)
        reasons = np.where(is_sure, Reason.AUTOMATIC.value, Reason.UNCERTAIN.value)
        reasons[familiarity < self.guard.threshold] = Reason.UNFAMILIAR
        missing_share = np.zeros(len(predicted))
        if self.specialty_guard:
            missing_share = out_of_scope[:, self.specialty_guard.column]
            reasons[is_sure & (missing_share > self.specialty_guard.limit)] = Reason.UNFAMILIAR
        return Decisions.of(
            probabilities, predicted, confidence, reasons, candidates=candidates, missing_share=missing_share
        )

    def expected_shares_beside(self, probabilities: Array) -> Array:
        """Nothing is expected of a class that was added since, so it gets the share that these texts give it."""
        shares, observed = padded_to(self.expected_shares, probabilities.shape[1]), probabilities.mean(axis=0)
        is_added, least = shares < EPSILON, 1 / (len(self.calibration_set.confidence) + 1)
        shares = np.where(is_added, observed, shares * observed[~is_added].sum()).clip(min=least)
        return shares / shares.sum()

    def reweighted_confidence(self, decisions: Decisions, ratios: Array) -> Array:
        """How often each label is right, once each class's share has changed by its ratio."""
        own = decisions.probabilities[np.arange(len(decisions)), decisions.predicted]
        reweighted = own * ratios[decisions.predicted] / (decisions.probabilities @ ratios)
        change = self.confidence_weights[0] * (log_odds(reweighted) - log_odds(own))
        return expit(log_odds(decisions.confidence) + change)
