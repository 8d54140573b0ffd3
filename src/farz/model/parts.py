"""The fitted pieces that a model is made of."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farz.arrays import Array, log_softmax
from farz.components.encoders.encoder import Encoder
from farz.components.heads.base import Head
from farz.components.representations.ngrams import Vocabulary
from farz.components.vectors import Factored, Vectors
from farz.data.examples import Id
from farz.model.blend import Blend, Learned, Scores
from farz.model.calibration import Calibration

ANSWERED, QUESTION = "answered", "question"


@dataclass(frozen=True)
class Branch:
    """One fitted representation and its heads. A k-fold ensemble has k branches under the same name."""

    name: str
    representation: Vocabulary | Encoder
    heads: dict[str, Head]

    def read(self, vectors: Vectors) -> tuple[Scores, Array | None]:
        """Each head's scores and, from a memory of cases on n-grams, the signals of familiarity."""
        scores = {name: head.scores(vectors).astype(np.float32, copy=False) for name, head in self.heads.items()}
        nearest = [scores[name] for name, head in self.heads.items() if head.settings.head == "neighbours"]
        if not nearest or not isinstance(vectors, Factored):
            return scores, None
        return scores, np.column_stack([vectors.known, nearest[0].max(axis=1)])


@dataclass(frozen=True)
class View:
    """The blend and the calibration for one kind of input: answered texts, or bare questions."""

    blend: Blend
    newcomers: Learned
    """A blend of the growable members alone. It shares out the probability between old and added classes."""
    calibration: Calibration
    trained_sizes: Array

    def logits(self, scores: Scores, sizes: Array) -> Array:
        logits, old = log_softmax(self.blend.logits(scores, self.trained_sizes)), len(self.trained_sizes)
        if len(sizes) == old:
            return logits
        shares = log_softmax(self.newcomers.logits(scores, sizes))
        return np.hstack([logits + np.logaddexp.reduce(shares[:, :old], axis=1, keepdims=True), shares[:, old:]])


@dataclass(frozen=True)
class Cases:
    """The rows that the model learned from: a hash of each one's content, its class and its id."""

    keys: Array
    question_keys: Array
    y: Array
    added: Array
    packed_ids: Array

    @staticmethod
    def pack(ids: Sequence[Id]) -> Array:
        return np.frombuffer(json.dumps(ids).encode(), np.uint8)

    @cached_property
    def ids(self) -> list[Id]:
        return json.loads(self.packed_ids.tobytes())


@dataclass(frozen=True)
class HeldOut:
    """One view's scores for rows that the members had not seen."""

    keys: Array
    """The content hash of each whole row, answer included, in either view."""
    y: Array
    logits: Array
    signals: Array
    without_retrieval: Array
    """The class chosen with the retrieval members switched off."""

    def take(self, rows: Array) -> "HeldOut":
        return HeldOut(*(values[rows] for values in vars(self).values()))
