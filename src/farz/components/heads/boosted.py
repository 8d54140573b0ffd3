"""XGBoost on dense vectors."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from farz.arrays import Array
from farz.components.base import Head, HeadData, HeadSettings, Trait
from farz.components.state import State
from farz.components.vectors import DenseVectors, Vectors
from farz.errors import require
from farz.probabilities import log_softmax
from farz.settings import PositiveFloat, PositiveInt

_THREADS = 1 if sys.platform == "darwin" else 0
"""On macOS its OpenMP runtime and PyTorch's clash once it starts threads. Elsewhere 0 means every core."""
_HISTOGRAM_BINS = 64
"""A quarter of XGBoost's default, for speed: every class has trees of its own, over hundreds of dimensions."""


class BoostedSettings(HeadSettings, frozen=True, kw_only=True):
    trees: PositiveInt = 500
    depth: PositiveInt = 6
    shrinkage: PositiveFloat = 0.1


@dataclass(frozen=True)
class BoostedHead(Head):
    Settings = BoostedSettings

    trees: Array
    """The bytes of XGBoost's own UBJSON format."""

    @classmethod
    def check(cls, settings: BoostedSettings) -> None:
        require("encoders", "xgboost")

    @classmethod
    def needs(cls, settings: BoostedSettings) -> set[Trait]:
        return {Trait.DENSE}

    @classmethod
    def fit(cls, settings: BoostedSettings, data: HeadData) -> Self:
        import xgboost

        options = {
            "objective": "multi:softprob",
            "num_class": data.n_classes,
            "max_depth": settings.depth,
            "eta": settings.shrinkage,
            "max_bin": _HISTOGRAM_BINS,
            "seed": data.seed,
            "nthread": _THREADS,
        }
        rows = xgboost.DMatrix(cast(DenseVectors, data.vectors).raw, data.y, nthread=_THREADS)
        return cls(np.frombuffer(xgboost.train(options, rows, settings.trees).save_raw("ubj"), np.uint8))

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": _THREADS}, model_file=bytearray(self.trees))

    def scores(self, vectors: Vectors) -> Array:
        margins = self._booster.inplace_predict(cast(DenseVectors, vectors).raw, predict_type="margin")
        return log_softmax(margins.reshape(len(vectors), -1))

    def state(self) -> State:
        return {"xgboost_ubjson": self.trees}

    @classmethod
    def from_state(cls, settings: BoostedSettings, state: State) -> Self:
        cls.check(settings)
        return cls(state["xgboost_ubjson"])
