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
from farz.errors import FarzError, require
from farz.probabilities import log_softmax
from farz.settings import PositiveFloat, PositiveInt

_THREADS = 1 if sys.platform == "darwin" else 0
"""On macOS its OpenMP runtime and PyTorch's clash once it starts threads. Elsewhere 0 means every core."""
_OLDEST_VERSION = [3, 2]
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
        _check_installed(_OLDEST_VERSION)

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
        return {"xgboost_ubjson": self.trees, "xgboost_version": _installed_version()}

    @classmethod
    def from_state(cls, settings: BoostedSettings, state: State) -> Self:
        cls.check(settings)
        _check_installed(state.get("xgboost_version", _OLDEST_VERSION))
        return cls(state["xgboost_ubjson"])


def _installed_version() -> list[int]:
    try:
        import xgboost
    except ValueError:  # its own error, for a library that it cannot load
        raise FarzError("XGBoost is installed, but cannot start. On macOS it needs: brew install libomp") from None
    return [int(part) for part in xgboost.__version__.split(".")[:2]]


def _check_installed(needed: list[int]) -> None:
    """An older XGBoost opens a newer one's trees without complaint, and gives other scores."""
    if _installed_version() < needed:
        raise FarzError(
            f"This needs XGBoost {needed[0]}.{needed[1]} or later, and an older one is installed. Upgrade it."
        )
