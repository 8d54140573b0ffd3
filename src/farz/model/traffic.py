"""Keep the precision target when the traffic changes.

A threshold is measured on rows like the training file's. Where recent texts clearly differ from those, some decisions
that it would let through go to review after all. No label and no confidence changes.
"""

import logging
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from farz.arrays import Array, padded_to
from farz.model.calibration import Calibration
from farz.model.class_mix import counts_have_changed, estimate_shares, has_changed, with_margin
from farz.model.decisions import Decisions, Reason
from farz.model.views import View

log = logging.getLogger(__name__)
RECENT_ROWS = 2000
"""How many of the latest texts a small batch is judged with."""
_ROWS_BETWEEN_CHECKS = 25
"""Single requests come too often to judge the traffic anew after each."""
MIX_CHANGED = (
    "The mix of classes in these texts clearly differs from the one that the model was calibrated for, so more of them "
    "go to review. To adapt the model, give `farz calibrate` a few hundred of them; they need no labels."
)
SPECIALTY_MISSING = (
    "Many of these texts seem to belong to a specialty that the model has no class for, so more of them go to review. "
    "Add that class, with `farz add` or `farz train --classes`."
)


@dataclass(frozen=True)
class _Reweighting:
    """How far each class's share has risen or fallen, and the confidence that the target takes under those shares."""

    ratios: Array
    threshold: float


@dataclass
class _ViewTraffic:
    calibration: Calibration
    thresholds: Array
    """By class."""
    precision: float
    recent: Decisions | None = None
    n_unchecked: int = 0
    reweighting: _Reweighting | None = None
    lacks_a_specialty: bool = False

    def reasons(self, decisions: Decisions) -> Array:
        self._take_in(decisions)
        reasons = decisions.reasons.copy()
        if self.reweighting:
            confidence = self.calibration.reweighted_confidence(decisions, self.reweighting.ratios)
            is_unsure = confidence < np.maximum(self.thresholds[decisions.predicted], self.reweighting.threshold)
            reasons = np.maximum(reasons, Reason.UNCERTAIN.value * is_unsure)
        if self.lacks_a_specialty and (guard := self.calibration.specialty_guard):
            reasons = np.maximum(reasons, Reason.UNFAMILIAR.value * (decisions.missing_share > guard.strict_limit))
        return reasons

    def _take_in(self, decisions: Decisions) -> None:
        joined = decisions if self.recent is None else self.recent + decisions
        # A text that comes again has the same confidence, and is no further evidence.
        _, from_the_end = np.unique(joined.confidence[::-1], return_index=True)
        distinct = len(joined) - 1 - np.sort(from_the_end)[::-1]
        self.recent = joined.take(distinct[-RECENT_ROWS:])
        self.n_unchecked += len(decisions)
        if self.n_unchecked >= _ROWS_BETWEEN_CHECKS:
            self.n_unchecked = 0
            self._judge(joined.take(distinct[-max(RECENT_ROWS, len(decisions)) :]))

    def _judge(self, recent: Decisions) -> None:
        calibration, guard = self.calibration, self.calibration.specialty_guard
        n_calibrated = len(calibration.calibration_set.confidence)
        self.lacks_a_specialty = guard is not None and guard.is_exceeded_by(recent.missing_share, n_calibrated)
        self.reweighting = None
        expected = calibration.expected_shares_beside(recent.probabilities)
        if has_changed(recent.probabilities, expected, n_calibrated):
            ratios = estimate_shares(recent.probabilities, expected) / expected
            confidence = calibration.reweighted_confidence(recent, ratios)
            confidence = confidence[recent.is_automatic & (confidence >= self.thresholds[recent.predicted])]
            self.reweighting = _Reweighting(ratios, _threshold(confidence, with_margin(self.precision)))


def _threshold(confidence: Array, precision: float) -> float:
    """The least confidence above which the mean is at least the precision."""
    falling = np.sort(confidence)[::-1]
    is_enough = np.cumsum(falling) >= precision * np.arange(1, len(falling) + 1)
    if not is_enough.any():
        return precision
    return 0.0 if is_enough.all() else float(falling[is_enough][-1])


@dataclass
class Traffic:
    """Follows one file or one service. It keeps the latest texts' scores, and none of their words."""

    views: dict[int, _ViewTraffic]
    """By their places among the model's views."""
    notices: list[str] = field(default_factory=list)
    """How the traffic differs now."""
    opinions: dict[str, deque[int]] = field(default_factory=dict)
    """A language model's latest, by view."""

    @classmethod
    def of(
        cls, views: Mapping[str, View], thresholds: Mapping[str, Array], precision: float, has_help: bool
    ) -> "Traffic":
        """A view that decides nothing, either alone or with a language model's help, has no target to keep."""
        deciding = [(at, name) for at, name in enumerate(views) if has_help or np.isfinite(thresholds[name]).any()]
        return cls({at: _ViewTraffic(views[name].calibration, thresholds[name], precision) for at, name in deciding})

    def take_in_opinions(self, view: str, opinions: Array, measured_counts: Array) -> bool:
        """Whether the traffic is still usual with them. Where farz can hardly tell the classes apart, only the
        opinions show that their mix has changed."""
        recent = self.opinions.setdefault(view, deque(maxlen=RECENT_ROWS))
        recent.extend(opinions.tolist())
        counts = np.bincount(opinions if len(opinions) > RECENT_ROWS else recent.copy(), minlength=len(measured_counts))
        expected, n_measured = padded_to(measured_counts, len(counts)) / measured_counts.sum(), measured_counts.sum()
        return not self.notices and not counts_have_changed(counts, expected, int(n_measured))

    def review(self, decisions: Decisions) -> Decisions:
        """The decisions, with more of them in review if the traffic up to and with these has changed."""
        reasons = decisions.reasons.copy()
        for place, view in self.views.items():
            if len(rows := np.flatnonzero((decisions.view == place) & (reasons != Reason.EMPTY))):
                reasons[rows] = view.reasons(decisions.take(rows))
        before = self.notices
        self.notices = [MIX_CHANGED] * any(view.reweighting for view in self.views.values())
        self.notices += [SPECIALTY_MISSING] * any(view.lacks_a_specialty for view in self.views.values())
        for notice in self.notices:
            if notice not in before:
                log.warning("%s", notice)
        return replace(decisions, reasons=reasons)
