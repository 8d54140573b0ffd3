"""From logits to a label, a confidence, a review flag and candidates."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from farz.arrays import Array, entropy, softmax
from farz.errors import RecipeError
from farz.metrics.scores import TAIL_UNDER
from farz.model.blend import size_feature, widened
from farz.model.rules import Rules

REASONS = (None, "uncertain", "unfamiliar", "rule", "empty")
"""A later reason overrides an earlier one."""
AUTOMATIC, UNCERTAIN, UNFAMILIAR, RULE, EMPTY = range(len(REASONS))
FEWEST_DECIDED = 30
"""A threshold must rest on at least this many held-out rows."""
FEW_ROWS = 500
"""With fewer training rows, genuine texts are mostly new words too, and familiarity alone misses other subjects."""


@dataclass(frozen=True)
class Policy:
    precision: float = 0.9
    coverage: float = 0.9
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        for name in ("precision", "coverage"):
            if not 0 < getattr(self, name) < 1:
                raise RecipeError(f"The {name} is a share between 0 and 1, such as 0.9, not {getattr(self, name)}.")


@dataclass(frozen=True)
class Verdicts:
    """Decisions for many rows, as arrays. Classes are positions."""

    probabilities: Array
    chosen: Array
    confidence: Array
    reasons: Array
    candidates: Array

    def take(self, rows: Array) -> "Verdicts":
        return Verdicts(*(values[rows] for values in vars(self).values()))

    @classmethod
    def gather(cls, pieces: "list[tuple[Array, Verdicts]]", rows: int, classes: int) -> "Verdicts":
        """Put each piece's verdicts at its rows. The rows left over count as empty texts."""
        table = np.zeros((rows, classes), np.float32)
        whole = cls(table, np.full(rows, -1), np.zeros(rows), np.full(rows, EMPTY), table.astype(bool))
        for places, piece in pieces:
            for name, values in vars(piece).items():
                getattr(whole, name)[places] = values
        return whole


@dataclass(frozen=True)
class Scale:
    """Turns a blend's logits into probabilities for the class mix expected in use."""

    sharpness: float
    size_weight: float
    offsets: Array
    by_probability: bool
    """Whether the label is the likeliest class. Otherwise it is the blend's own choice."""

    def apply(self, logits: Array, sizes: Array) -> tuple[Array, Array]:
        offsets = self.size_weight * size_feature(sizes, 0) + widened(self.offsets, len(sizes))
        probabilities = softmax(self.sharpness * logits + offsets)
        return probabilities, (probabilities if self.by_probability else logits).argmax(axis=1)


def confidence_features(probabilities: Array, chosen: Array, sizes: Array, familiarity: Array) -> Array:
    own = probabilities[np.arange(len(chosen)), chosen].astype(np.float64).clip(1e-5, 1 - 1e-5)
    size = np.log(np.maximum(sizes, 1))
    spread = entropy(probabilities) / np.log(len(sizes))
    return np.column_stack(
        [np.log(own / (1 - own)), np.ones(len(own)), spread, size[chosen] - size.mean(), familiarity.clip(-3, 3)]
    )


def sigmoid(values: Array) -> Array:
    return 1 / (1 + np.exp(-values.clip(-30, 30)))


@dataclass(frozen=True)
class Familiarity:
    """How usual a text is, in standard deviations from the held-out rows, over several signals."""

    centre: Array
    weights: Array
    floor: float

    def of(self, signals: Array) -> Array:
        return (signals - self.centre) @ self.weights


@dataclass(frozen=True)
class Evidence:
    """How the held-out rows fared, most confident first. Any target can be set from it without retraining."""

    confidence: Array
    right: Array
    weights: Array
    eligible: Array
    """Whether the row could be decided automatically at all."""
    needed: Array
    """The probability of the row's true class; above 1 where the label itself was right."""
    tail: Array

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        """Each possible threshold, and the precision that it assures: Wilson's bound at one standard error."""
        confidence, right, weights = (part[self.eligible] for part in (self.confidence, self.right, self.weights))
        total = np.cumsum(weights)
        share, rows = np.cumsum(weights * right) / total, total**2 / np.cumsum(weights**2)
        margin = np.sqrt(np.maximum(share * (1 - share), 0) / rows + 1 / (4 * rows**2))
        assured = (share + 1 / (2 * rows) - margin) / (1 + 1 / rows)
        usable = (rows >= FEWEST_DECIDED - 1e-6) & (np.diff(confidence, append=-1) != 0)
        return confidence[usable], assured[usable]

    def threshold(self, precision: float) -> float:
        """The least confidence that is decided automatically; infinite where the target cannot be met.

        It is never under half the target, even where easy rows would make up for such guesses on average.
        """
        thresholds, assured = self._curve
        good = thresholds[assured >= precision]
        return max(float(good[-1]), precision / 2) if len(good) else np.inf

    def why_none(self, precision: float) -> str | None:
        if np.isfinite(self.threshold(precision)):
            return None
        assured = self._curve[1]
        if not len(assured):
            return (
                f"too few held-out rows to measure a precision ({int(self.eligible.sum())}; it takes {FEWEST_DECIDED})"
            )
        return f"even the most confident held-out rows assure only {assured.max():.0%} precision, under {precision:.0%}"

    @cached_property
    def _pools(self) -> list[tuple[Array, Array]]:
        order = np.argsort(-self.needed, kind="stable")
        pools = [order[~self.tail[order]], order[self.tail[order]], order]
        return [(self.needed[pool], np.cumsum(self.weights[pool])) for pool in pools]

    def cutoffs(self, coverage: float) -> tuple[float, float]:
        """The least probability of a candidate among the other classes and in the tail, by split conformal prediction.

        A pool too small for the coverage borrows the cutoff of all rows.
        If those are too few as well, every class is a candidate.
        """

        def cutoff(needed: Array, total: Array) -> float | None:
            at = np.searchsorted(total, coverage * total[-1] * (1 + 1 / len(total)) - 1e-9) if len(total) else 0
            return float(needed[at]) if at < len(total) else None

        others, tail, overall = (cutoff(*pool) for pool in self._pools)
        return (others if others is not None else overall or 0.0), (tail if tail is not None else overall or 0.0)


@dataclass(frozen=True)
class Calibration:
    scale: Scale
    familiarity: Familiarity
    confidence_weights: Array
    evidence: Evidence
    trusted: Array
    """The classes that were among the rows that all this was fitted on."""

    def decide(self, logits: Array, signals: Array, sizes: Array, policy: Policy) -> Verdicts:
        probabilities, chosen = self.scale.apply(logits, sizes)
        familiarity = self.familiarity.of(signals)
        confidence = sigmoid(confidence_features(probabilities, chosen, sizes, familiarity) @ self.confidence_weights)
        others, tail = self.evidence.cutoffs(policy.coverage)
        candidates = probabilities >= np.where(sizes < TAIL_UNDER, tail, others)
        candidates[np.arange(len(chosen)), chosen] = True
        sure = (confidence >= self.evidence.threshold(policy.precision)) & widened(self.trusted, len(sizes))[chosen]
        if sizes.sum() < FEW_ROWS:
            sure &= (familiarity >= 0) | (confidence >= policy.precision)
        reasons = np.where(familiarity < self.familiarity.floor, UNFAMILIAR, np.where(sure, AUTOMATIC, UNCERTAIN))
        return Verdicts(probabilities, chosen, confidence, reasons, candidates)
