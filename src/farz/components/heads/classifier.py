"""The classification layer that was tuned with an encoder."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from farz.arrays import Array
from farz.components.base import Head, HeadData, HeadSettings, Trait
from farz.components.state import State
from farz.components.vectors import DenseVectors, Vectors
from farz.probabilities import log_softmax
from farz.settings import NonNegativeFloat


class ClassifierSettings(HeadSettings, frozen=True, kw_only=True):
    adjust: NonNegativeFloat = 0.0


@dataclass(frozen=True)
class ClassifierHead(Head):
    Settings = ClassifierSettings
    learns_from_vectors = False

    settings: ClassifierSettings
    log_priors: Array

    @classmethod
    def needs(cls, settings: ClassifierSettings) -> set[Trait]:
        return {Trait.LOGITS}

    @classmethod
    def fit(cls, settings: ClassifierSettings, data: HeadData) -> Self:
        return cls(settings, np.log(np.maximum(data.class_sizes, 1) / len(data.y)).astype(np.float32))

    def scores(self, vectors: Vectors) -> Array:
        """The log of each class's mean probability over the passes."""
        logits = cast(DenseVectors, vectors).logits
        assert logits is not None
        by_pass = log_softmax(logits - self.settings.adjust * self.log_priors)
        return np.logaddexp.reduce(by_pass, axis=1) - np.log(np.float32(by_pass.shape[1]))

    def state(self) -> State:
        return {"log_priors": self.log_priors}

    @classmethod
    def from_state(cls, settings: ClassifierSettings, state: State) -> Self:
        return cls(settings, state["log_priors"])
