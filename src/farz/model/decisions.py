"""What a model decides about many texts, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from farz.arrays import Array

NO_CLASS = -1
"""The prediction for a text without words."""


class Reason(IntEnum):
    """Why a text goes to review. Where several apply, the highest is given."""

    AUTOMATIC = 0
    UNCERTAIN = 1
    UNFAMILIAR = 2
    RULE = 3
    EMPTY = 4


REASON_NAMES = [None if reason == Reason.AUTOMATIC else reason.name.lower() for reason in Reason]
"""How a prediction words each reason, by its number."""


@dataclass(frozen=True)
class Decisions:
    probabilities: Array
    """Rows by classes."""
    predicted: Array
    """Each row's class, as a position."""
    confidence: Array
    reasons: Array
    candidates: Array
    """Rows by classes: whether the class is in the row's conformal set."""

    @property
    def is_automatic(self) -> Array:
        return self.reasons == Reason.AUTOMATIC

    def take(self, rows: Array) -> "Decisions":
        return Decisions(*(values[rows] for values in vars(self).values()))

    @classmethod
    def assemble(cls, pieces: "Iterable[tuple[Array, Decisions]]", n_rows: int, n_classes: int) -> "Decisions":
        """Put each piece's decisions at its rows. The rows left over count as empty texts."""
        whole = cls(
            probabilities=np.zeros((n_rows, n_classes), np.float32),
            predicted=np.full(n_rows, NO_CLASS),
            confidence=np.zeros(n_rows),
            reasons=np.full(n_rows, Reason.EMPTY.value),
            candidates=np.zeros((n_rows, n_classes), bool),
        )
        for rows, piece in pieces:
            for name, values in vars(piece).items():
                getattr(whole, name)[rows] = values
        return whole
