"""Centre dense vectors, whiten them if asked, and bring them to unit length."""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array, unit_length
from farz.components.state import State
from farz.components.vectors import DenseVectors

_VARIANCE_FLOOR = 0.5
"""Added to each variance, as a share of their mean, so that whitening does not blow up the faintest directions."""
_TINY_VARIANCE = 1e-9
"""Keeps identical vectors from dividing by zero."""


@dataclass(frozen=True)
class Standardiser:
    mean: Array
    whitening: Array | None

    @classmethod
    def fit(cls, raw: Array, whiten: bool) -> "Standardiser":
        """Whitening shrinks the few directions in which all texts vary most, which would drown a cosine."""
        mean = raw.mean(axis=0)
        if not whiten:
            return cls(mean, None)
        variances, directions = np.linalg.eigh((raw - mean).T @ (raw - mean))
        return cls(mean, directions / np.sqrt(variances / (variances.mean() + _TINY_VARIANCE) + _VARIANCE_FLOOR))

    def vectors(self, raw: Array, logits: Array | None = None) -> DenseVectors:
        """A row of zeros stands for a text without words, and stays zero."""
        centred = (raw - self.mean) * raw.any(axis=1, keepdims=True)
        return DenseVectors(unit_length(centred if self.whitening is None else centred @ self.whitening), raw, logits)

    def state(self) -> State:
        return {"mean": self.mean, "whitening": self.whitening}

    @classmethod
    def from_state(cls, state: State) -> "Standardiser":
        return cls(state["mean"], state["whitening"])
