"""From how held-out rows fared to the threshold for a precision target and the cutoffs for a coverage target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from farz.arrays import Array
from farz.metrics.scores import TAIL_UNDER

MIN_CALIBRATION_ROWS = 30
"""A threshold must rest on at least this many held-out rows, since a share of fewer says too little."""
ALREADY_COVERED = 2.0
"""The conformity score of a row that was predicted correctly. Being above any probability, it is always covered."""
_CLASS_SLACK = 0.3
"""A class falls clearly short once it makes this share more errors than the target allows."""
_CLASS_PRIOR_ROWS = 10
"""How many decisions' worth of evidence say that a class is right as often as its confidence claims."""
_ROUNDING = 1e-6
"""Slack for sums of weights that would be whole numbers but for rounding."""


@dataclass(frozen=True)
class CalibrationSet:
    """The held-out rows, most confident first. Any target can be set from them without retraining."""

    confidence: Array
    correct: Array
    weights: Array
    """They restate the rows for the class mix that is expected in use."""
    eligible: Array
    """Whether the row could be decided automatically at all."""
    conformity_scores: Array
    """The probability of the row's true class, or `ALREADY_COVERED`."""
    in_tail: Array
    predicted: Array = field(default_factory=lambda: np.zeros(0, int))
    """Each row's predicted class. It is empty in a model of format 1, which has one threshold for all classes."""
    has_no_more_context: Array = field(default_factory=lambda: np.zeros(0, bool))
    """Whether the row came without the context that its view does not read. The others had it taken away."""

    def _where(self, rows: Array) -> "CalibrationSet":
        return CalibrationSet(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))

    @cached_property
    def _assured_precision(self) -> tuple[Array, Array]:
        """Each possible threshold, and the precision that it assures: Wilson's bound at one standard error."""
        confidence, correct, weights = (
            values[self.eligible] for values in (self.confidence, self.correct, self.weights)
        )
        total_weight = np.cumsum(weights)
        precision = np.cumsum(weights * correct) / total_weight
        n_effective = total_weight**2 / np.cumsum(weights**2)
        margin = np.sqrt(np.maximum(precision * (1 - precision), 0) / n_effective + 1 / (4 * n_effective**2))
        lower_bound = (precision + 1 / (2 * n_effective) - margin) / (1 + 1 / n_effective)
        is_last_of_its_value = np.diff(confidence, append=-1) != 0
        usable = (n_effective >= MIN_CALIBRATION_ROWS - _ROUNDING) & is_last_of_its_value
        return confidence[usable], lower_bound[usable]

    def threshold(self, precision: float) -> float:
        """The least confidence that is decided automatically; infinite where the target cannot be met.

        It is never under half the target, even where easy rows would make up for such guesses on average.
        """
        thresholds, assured = self._assured_precision
        sufficient = thresholds[assured >= precision]
        return max(float(sufficient[-1]), precision / 2) if len(sufficient) else np.inf

    def class_thresholds(self, precision: float, class_sizes: Array, own_targets: Mapping[int, float]) -> Array:
        """The threshold for decisions into each class. `own_targets` has the precision of some, by position.

        The common threshold meets the target on average, by letting sure decisions make up for doubtful ones. Rare
        classes have few sure ones. So each of their decisions must meet the target by itself, unless the held-out
        rows assure it for these classes together at a lower threshold.
        """
        thresholds = self._class_thresholds(precision, class_sizes, own_targets)
        if self.has_no_more_context.all() or not self.has_no_more_context.any():
            return thresholds
        # Rows that come without an age may be another kind of row, such as those of another channel.
        own = self._where(self.has_no_more_context)
        correct = own.correct[own.eligible & (own.confidence >= thresholds[own.predicted])]
        if not len(correct) or correct.mean() + np.sqrt(precision * (1 - precision) / len(correct)) >= precision:
            return thresholds
        return np.maximum(thresholds, own._class_thresholds(precision, class_sizes, own_targets))

    def _class_thresholds(self, precision: float, class_sizes: Array, own_targets: Mapping[int, float]) -> Array:
        thresholds, is_rare = np.full(len(class_sizes), self.threshold(precision)), class_sizes < TAIL_UNDER
        if not len(self.predicted):
            for position, target in own_targets.items():
                thresholds[position] = max(thresholds[position], target)
            return thresholds
        rare_threshold = min(self._where(is_rare[self.predicted]).threshold(precision), precision)
        thresholds[is_rare] = np.maximum(thresholds[is_rare], rare_threshold)
        least_precision = np.full(len(class_sizes), 1 - (1 - precision) * (1 + _CLASS_SLACK))
        for position, target in own_targets.items():
            own = min(self._where(self.predicted == position).threshold(target), target)
            thresholds[position] = max(thresholds[position], own) if target >= precision else own
            least_precision[position] = target
        is_decided = self.eligible & (self.confidence >= thresholds[self.predicted])
        for position in np.unique(self.predicted[is_decided]):
            decided = self._where(is_decided & (self.predicted == position))
            thresholds[position] = max(thresholds[position], decided._threshold_if_short(least_precision[position]))
        return thresholds

    def _threshold_if_short(self, precision: float) -> float:
        """For one class's decisions, which may be few: their mean confidence, less what it has proved to overstate."""
        n_effective = self.weights.sum() ** 2 / (self.weights**2).sum()
        overstated = max(np.average(self.confidence - self.correct, weights=self.weights), 0)
        overstated *= n_effective / (n_effective + _CLASS_PRIOR_ROWS)
        expected = np.cumsum(self.weights * self.confidence) / np.cumsum(self.weights) - overstated
        if expected[-1] >= precision:
            return 0.0
        return float(self.confidence[expected >= precision].min(initial=np.inf))

    def why_no_threshold(self, precision: float) -> str | None:
        if np.isfinite(self.threshold(precision)):
            return None
        _, assured = self._assured_precision
        if not len(assured):
            n_eligible = int(self.eligible.sum())
            return f"too few held-out rows to measure a precision ({n_eligible}; it takes {MIN_CALIBRATION_ROWS})"
        return f"even the most confident held-out rows assure only {assured.max():.0%} precision, under {precision:.0%}"

    @cached_property
    def _pools(self) -> list[tuple[Array, Array]]:
        """For the rows outside the tail, those in it, and all: falling conformity scores and their running weight."""
        order = np.argsort(-self.conformity_scores, kind="stable")
        pools = [order[~self.in_tail[order]], order[self.in_tail[order]], order]
        return [(self.conformity_scores[pool], np.cumsum(self.weights[pool])) for pool in pools]

    def cutoffs(self, coverage: float) -> tuple[float, float]:
        """The least probability of a candidate outside the tail and in it, by split conformal prediction.

        A pool too small for the coverage borrows the cutoff of all rows. If those are too few as well, every class is
        a candidate.
        """
        outside_tail, in_tail, overall = (_conformal_quantile(*pool, coverage) for pool in self._pools)
        fallback = overall or 0.0
        return (fallback if outside_tail is None else outside_tail), (fallback if in_tail is None else in_tail)


def _conformal_quantile(scores: Array, running_weight: Array, coverage: float) -> float | None:
    n_rows = len(scores)
    if not n_rows:
        return None
    weight_to_cover = coverage * running_weight[-1] * (1 + 1 / n_rows)
    position = np.searchsorted(running_weight, weight_to_cover - 1e-9)  # an exact tie must not be lost to rounding
    return float(scores[position]) if position < n_rows else None
