"""The classification layer that was tuned with an encoder."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from farz.arrays import Array, log_softmax, softmax
from farz.components.heads.base import Examples, Head
from farz.components.vectors import Dense
from farz.recipes.settings import Classifier


@dataclass(frozen=True)
class ClassifierHead(Head):
    settings: Classifier
    log_priors: Array

    @classmethod
    def fit(cls, settings: Classifier, examples: Examples) -> Self:
        return cls(settings, np.log(np.maximum(examples.sizes, 1) / len(examples.y)).astype(np.float32))

    def scores(self, vectors: Dense) -> Array:
        assert vectors.layer is not None
        logits = vectors.passes @ vectors.layer[:-1] + vectors.layer[-1] - self.settings.adjust * self.log_priors
        return log_softmax(logits[:, 0]) if logits.shape[1] == 1 else np.log(softmax(logits).mean(axis=1) + 1e-30)
