"""XGBoost on an encoder's vectors."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from farz.arrays import Array, log_softmax
from farz.components.heads.base import Examples, Head
from farz.components.vectors import Dense
from farz.errors import require
from farz.recipes.settings import Boosted

require("encoders", "xgboost")
import xgboost  # noqa: E402

# On macOS its OpenMP runtime and PyTorch's clash once it starts threads. Elsewhere 0 means every core.
_THREADS = 1 if sys.platform == "darwin" else 0


@dataclass(frozen=True)
class BoostedHead(Head):
    settings: Boosted
    trees: Array
    """The bytes of XGBoost's own UBJSON format."""

    @classmethod
    def fit(cls, settings: Boosted, examples: Examples) -> Self:
        assert isinstance(examples.vectors, Dense)
        options = {
            "objective": "multi:softprob",
            "num_class": examples.classes,
            "max_depth": settings.depth,
            "eta": settings.shrinkage,
            "max_bin": 64,
            "seed": examples.seed,
            "nthread": _THREADS,
        }
        booster = xgboost.train(
            options, xgboost.DMatrix(examples.vectors.raw, examples.y, nthread=_THREADS), settings.trees
        )
        return cls(settings, np.frombuffer(booster.save_raw("ubj"), np.uint8))

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster({"nthread": _THREADS}, model_file=bytearray(self.trees))

    def scores(self, vectors: Dense) -> Array:
        return log_softmax(self._booster.inplace_predict(vectors.raw, predict_type="margin").reshape(len(vectors), -1))
