"""Vectors that the user brings. `farz.data.own_vectors` attaches them to the texts."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from farz.arrays import Array
from farz.components.base import Representation, RepresentationData, RepresentationSettings, Trait
from farz.components.standardising import Standardiser
from farz.components.state import State
from farz.components.vectors import DenseVectors
from farz.data.texts import Texts
from farz.errors import DataError


class SuppliedSettings(RepresentationSettings, frozen=True, kw_only=True):
    kind: str = "supplied"
    whiten: bool = False


@dataclass(frozen=True)
class SuppliedVectors(Representation):
    Settings = SuppliedSettings
    reads_own_vectors = True

    standardiser: Standardiser

    @classmethod
    def traits(cls, settings: SuppliedSettings) -> set[Trait]:
        return {Trait.DENSE}

    @classmethod
    def fit(cls, settings: SuppliedSettings, data: RepresentationData) -> Self:
        return cls(Standardiser.fit(data.inputs.own_vectors, settings.whiten))

    def transform(self, texts: Texts) -> DenseVectors:
        width = len(self.standardiser.mean)
        raw = cast(Array, texts.own_vectors) if texts.word_counts.any() else np.zeros((len(texts), width), np.float32)
        if raw.shape[1] != width:
            raise DataError(
                f"These vectors have {raw.shape[1]} numbers each, and the model was trained on vectors of {width}. "
                "Make them in the same way as in training."
            )
        return self.standardiser.vectors(raw)

    def state(self) -> State:
        return self.standardiser.state()

    @classmethod
    def from_state(cls, settings: SuppliedSettings, state: State) -> Self:
        return cls(Standardiser.from_state(state))
