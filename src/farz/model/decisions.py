"""What a model decides about many texts, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import repeat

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
    URGENT = 4
    EMPTY = 5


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
    is_answered: Array
    """Whether the row was read with an answer."""
    view: Array
    """The place among the model's views of the one that decided the row."""
    missing_share: Array
    """The probability that the row belongs to a specialty which the model has no class for."""
    flags: Array
    """For each row, a tuple with the names of the red flags and the rules that fired."""
    entropy: Array
    """NaN unless the recipe makes several passes with dropout on."""
    opinion: Array
    """The class that a language model named, or `NO_CLASS`."""

    @classmethod
    def of(
        cls, probabilities: Array, predicted: Array, confidence: Array, reasons: Array, **known: Array
    ) -> "Decisions":
        """`known` gives any of the other fields."""
        n_rows = len(predicted)
        unknown = {
            "candidates": np.zeros(probabilities.shape, bool),
            "is_answered": np.zeros(n_rows, bool),
            "view": np.zeros(n_rows, int),
            "missing_share": np.zeros(n_rows),
            "flags": np.fromiter(repeat(()), object, n_rows),
            "entropy": np.full(n_rows, np.nan),
            "opinion": np.full(n_rows, NO_CLASS),
        }
        return cls(probabilities, predicted, confidence, reasons, **unknown | known)

    def __len__(self) -> int:
        return len(self.predicted)

    def __add__(self, other: "Decisions") -> "Decisions":
        return Decisions(*(np.concatenate([values, getattr(other, name)]) for name, values in vars(self).items()))

    @property
    def is_automatic(self) -> Array:
        return self.reasons == Reason.AUTOMATIC

    def take(self, rows: Array) -> "Decisions":
        return Decisions(*(values[rows] for values in vars(self).values()))

    def put(self, rows: Array, others: "Decisions") -> None:
        """Write the others over those rows."""
        for name, values in vars(others).items():
            getattr(self, name)[rows] = values

    @classmethod
    def assemble(cls, pieces: "Iterable[tuple[Array, Decisions]]", n_rows: int, n_classes: int) -> "Decisions":
        """Put each piece's decisions at its rows. The rows left over count as empty texts."""
        whole = cls.of(
            probabilities=np.zeros((n_rows, n_classes), np.float32),
            predicted=np.full(n_rows, NO_CLASS),
            confidence=np.zeros(n_rows),
            reasons=np.full(n_rows, Reason.EMPTY.value),
        )
        for rows, piece in pieces:
            whole.put(rows, piece)
        return whole
