"""Components as another package would write them. This folder is laid out as if pip had installed it."""

import zlib
from dataclasses import dataclass

import numpy as np

from farz.components import (
    DenseVectors,
    Files,
    Head,
    HeadSettings,
    OutOfScopeFeature,
    PositiveFloat,
    PositiveInt,
    Representation,
    RepresentationSettings,
    Trait,
)


@dataclass(frozen=True)
class ClassMean(Head):
    class Settings(HeadSettings):
        scale: PositiveFloat = 10.0
        note: str | None = None

    scale: float
    means: np.ndarray

    @classmethod
    def fit(cls, settings, data):
        sums = data.vectors.class_sums(data.y, data.n_classes).toarray()
        return cls(settings.scale, sums / np.linalg.norm(sums, axis=0))

    def scores(self, vectors):
        return self.scale * (vectors.matrix() @ self.means)

    def state(self):
        return {"means": self.means}

    @classmethod
    def from_state(cls, settings, state):
        return cls(settings.scale, state["means"])


def trigrams(texts, size):
    counts = np.zeros((len(texts), size))
    for row, text in enumerate(texts.normalised()):
        for start in range(len(text) - 2):
            counts[row, zlib.crc32(text[start : start + 3].encode()) % size] += 1
    return counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1)


@dataclass(frozen=True)
class Trigrams(Representation):
    """It also writes a file of its own, and helps the out-of-scope guard."""

    class Settings(RepresentationSettings):
        size: PositiveInt = 256

    mean: np.ndarray

    @classmethod
    def traits(cls, settings):
        return {Trait.DENSE}

    @classmethod
    def fit(cls, settings, data):
        return cls(trigrams(data.inputs, settings.size).mean(axis=0))

    def transform(self, texts):
        return DenseVectors(trigrams(texts, len(self.mean)) - self.mean)

    def state(self):
        return {"tables": Files(lambda folder: np.savetxt(folder / "mean.txt", self.mean))}

    @classmethod
    def from_state(cls, settings, state):
        return cls(np.loadtxt(state["tables"] / "mean.txt"))

    @classmethod
    def out_of_scope_features(cls):
        return [OutOfScopeFeature("usual_letters")]

    def measure_out_of_scope(self, vectors, scores):
        return {"usual_letters": (vectors.matrix() + self.mean) @ self.mean}


class Age(Representation):
    """Child, adult or unknown, from an example's context."""

    @classmethod
    def fit(cls, settings, data):
        return cls()

    def transform(self, texts):
        kinds = [2 if age is None else int(age >= 18) for age in texts.context_values("age")]
        return DenseVectors(np.eye(3)[kinds])

    def state(self):
        return {}

    @classmethod
    def from_state(cls, settings, state):
        return cls()
