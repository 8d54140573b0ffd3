"""A prediction, with the same fields in files, JSON and Python."""

from dataclasses import dataclass
from typing import Any

from farz.data.examples import Id
from farz.data.labels import Label

FIELDS = ("id", "label", "name", "confidence", "review", "reason", "candidates")


@dataclass(frozen=True)
class Prediction:
    id: Id
    label: Label | None
    name: str | None
    confidence: float
    review: bool
    reason: str | None
    candidates: list[Label]
    department: str | None = None
    """Where the operator's rules map the class to one."""
    entropy: float | None = None
    """Of the mean over passes with dropout on, in nats, for recipes that make several passes."""
    probabilities: dict[Label, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in FIELDS or value is not None}
