"""From logits to a label, a confidence, a review flag and candidates."""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array, padded_to
from farz.metrics.scores import TAIL_UNDER
from farz.model.blend import log_size
from farz.model.decisions import NO_CLASS, Decisions, Reason
from farz.model.out_of_scope import Guard
from farz.model.policy import Policy
from farz.model.thresholds import CalibrationSet
from farz.probabilities import entropy, expit, softmax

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

    def apply(self, logits: Array, class_sizes: Array, corrections: Array | None = None) -> tuple[Array, Array]:
        """The probabilities and the predicted classes. No class mix outweighs the `corrections` that people made."""
        offsets = self.size_weight * log_size(class_sizes) + padded_to(self.offsets, len(class_sizes))
        scaled = self.inverse_temperature * logits + offsets
        if self.predicts_likeliest and corrections is not None:
            overruled = scaled.argmax(axis=1) != corrections
            give_lead(scaled, np.where(overruled, corrections, NO_CLASS))
        return softmax(scaled), (scaled if self.predicts_likeliest else logits).argmax(axis=1)


def give_lead(logits: Array, corrections: Array) -> None:
    """Put each row's corrected class, where it has one, well ahead of the others."""
    rows = np.flatnonzero(corrections != NO_CLASS)
    logits[rows, corrections[rows]] = logits[rows].max(axis=1) + CORRECTION_LEAD


def likeliest_classes(decisions: Decisions, coverage: float) -> Array:
    """Candidates where no rows say how likely one must be. They promise no coverage."""
    candidates = decisions.probabilities >= (1 - coverage) / _NEAR_MISSES
    candidates[np.arange(len(candidates)), decisions.predicted] = True
    return candidates


def confidence_features(probabilities: Array, predicted: Array, class_sizes: Array, familiarity: Array) -> Array:
    """The inputs of the logistic regression that gives the confidence. The label's own log odds come first."""
    label_probability = probabilities[np.arange(len(predicted)), predicted].astype(np.float64)
    label_probability = label_probability.clip(_PROBABILITY_LIMIT, 1 - _PROBABILITY_LIMIT)
    log_sizes = np.log(np.maximum(class_sizes, 1))
    return np.column_stack(
        [
            np.log(label_probability / (1 - label_probability)),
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

    def decide(
        self, logits: Array, out_of_scope: Array, class_sizes: Array, policy: Policy, corrections: Array | None = None
    ) -> Decisions:
        probabilities, predicted = self.scaling.apply(logits, class_sizes, corrections)
        familiarity = self.guard.familiarity(out_of_scope)
        features = confidence_features(probabilities, predicted, class_sizes, familiarity)
        confidence = expit(features @ self.confidence_weights)

        cutoff, tail_cutoff = self.calibration_set.cutoffs(policy.coverage)
        candidates = probabilities >= np.where(class_sizes < TAIL_UNDER, tail_cutoff, cutoff)
        candidates[np.arange(len(predicted)), predicted] = True

        is_sure = confidence >= self.calibration_set.threshold(policy.precision)
        is_sure &= padded_to(self.is_calibrated, len(class_sizes))[predicted]
        if class_sizes.sum() < SMALL_MODEL_ROWS:
            is_sure &= (familiarity >= 0) | (confidence >= policy.precision)
        reasons = np.where(is_sure, Reason.AUTOMATIC.value, Reason.UNCERTAIN.value)
        reasons[familiarity < self.guard.threshold] = Reason.UNFAMILIAR
        return Decisions(probabilities, predicted, confidence, reasons, candidates)
