"""One weight for each feature and class."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from farz.arrays import Array
from farz.components.base import Head, HeadData, HeadSettings, Trait
from farz.components.heads.svm import Solver
from farz.components.state import State
from farz.components.vectors import Vectors
from farz.data.labels import Label
from farz.settings import PositiveFloat, PositiveInt, Share

_BLOCK_CELLS = 12_000_000
"""Classes are solved in blocks of at most this many scores, which bounds memory."""
_MIN_BLOCK_CLASSES, _MAX_BLOCK_CLASSES = 16, 48
"""Narrower blocks would spend their time walking the sparse rows again, and wider ones would not fit in the cache."""
_LANES = 4
"""A processor adds this many numbers at once. A block is filled up to a multiple, since a remainder is slow."""
_NEGLIGIBLE_SHARE = 1e-3
"""Of the greatest weight."""
_LOGISTIC_STEPS_PER_ITERATION = 5
"""Brings the default of `iterations` near to scikit-learn's own limit of 100 steps for L-BFGS."""


class LinearSettings(HeadSettings, frozen=True, kw_only=True):
    solver: Literal["hinge", "svc", "sgd", "logistic", "complement"] = "hinge"
    penalty: PositiveFloat = 1.0
    balance: Share = 0.5
    iterations: PositiveInt = 16
    tolerance: Share = 0.02
    oversample_classes: list[Label] = []
    oversample_times: PositiveInt = 2

    def named_classes(self) -> Sequence[Label]:
        return self.oversample_classes


@dataclass(frozen=True)
class LinearHead(Head):
    Settings = LinearSettings

    weights: Array
    """Features by classes."""
    bias: Array

    @classmethod
    def needs(cls, settings: LinearSettings) -> set[Trait]:
        return {Trait.COUNTS} if settings.solver == "complement" else set()

    @classmethod
    def fit(cls, settings: LinearSettings, data: HeadData) -> Self:
        solve = _fit_svms if settings.solver == "hinge" else _fit_with_scikit_learn
        return cls(*solve(settings, data))

    def scores(self, vectors: Vectors) -> Array:
        return vectors.active_dot(self.weights.take(vectors.active_features, axis=0).astype(np.float32)) + self.bias

    def state(self) -> State:
        return {"weights": self.weights, "bias": self.bias}

    @classmethod
    def from_state(cls, settings: LinearSettings, state: State) -> Self:
        return cls(state["weights"], state["bias"])


def _row_weights(settings: LinearSettings, data: HeadData) -> Array:
    """Weights with a mean of one. Counting a row several times is what oversampling means to a linear model."""
    is_oversampled = np.isin(data.y, data.classes.require(settings.oversample_classes, "oversample_classes"))
    weights = np.where(is_oversampled, settings.oversample_times, 1) * data.class_sizes[data.y] ** -settings.balance
    return (weights / weights.mean()).astype(np.float32)


def _fit_svms(settings: LinearSettings, data: HeadData) -> tuple[Array, Array]:
    """One class against the rest. The weights are kept in half precision, since they are most of a model's size."""
    vectors, n_classes, row_weights = data.vectors, data.n_classes, _row_weights(settings, data)
    weights, bias = np.zeros((vectors.n_features, n_classes), np.float16), np.zeros(n_classes, np.float32)
    solver = Solver.of(vectors, row_weights, settings.penalty, settings.tolerance, n_classes)
    n_fitting = _BLOCK_CELLS // max(len(vectors), vectors.n_features)
    n_blocks = math.ceil(n_classes / np.clip(n_fitting, _MIN_BLOCK_CLASSES, _MAX_BLOCK_CLASSES))
    width = math.ceil(n_classes / n_blocks / _LANES) * _LANES
    for start in range(0, n_classes, width):
        block = slice(start, end := min(start + width, n_classes))
        repeated = np.resize(np.arange(start, end), math.ceil((end - start) / _LANES) * _LANES)
        signs = np.where(data.y[:, None] == repeated, np.float32(1), np.float32(-1))
        coefficients = solver.fit(signs, settings.iterations)[:, : end - start]
        weights[vectors.active_features, block] = _without_negligible(vectors.active_transposed_dot(coefficients))
        bias[block] = coefficients.sum(axis=0)
    return weights, bias


def _without_negligible(weights: Array) -> Array:
    """Among many classes, most weights would be subnormal numbers in half precision, which are very slow to convert."""
    sizes = np.abs(weights)
    return weights * (sizes >= min(np.finfo(np.float16).smallest_normal, _NEGLIGIBLE_SHARE * sizes.max(initial=0)))


def _fit_with_scikit_learn(settings: LinearSettings, data: HeadData) -> tuple[Array, Array]:
    from sklearn.linear_model import LogisticRegression, SGDClassifier
    from sklearn.naive_bayes import ComplementNB
    from sklearn.svm import LinearSVC

    penalty, iterations, vectors = settings.penalty, settings.iterations, data.vectors
    estimator = {
        "svc": LinearSVC(C=1 / (2 * penalty), random_state=data.seed),
        "logistic": LogisticRegression(C=1 / penalty, max_iter=_LOGISTIC_STEPS_PER_ITERATION * iterations),
        "sgd": SGDClassifier("log_loss", alpha=penalty / len(vectors), max_iter=iterations, random_state=data.seed),
        "complement": ComplementNB(alpha=penalty),
    }[settings.solver]
    with warnings.catch_warnings(action="ignore"):  # the number of iterations is a setting, not a surprise
        estimator.fit(vectors.active_matrix(), data.y, sample_weight=_row_weights(settings, data))
    coefficients = estimator.feature_log_prob_ if settings.solver == "complement" else estimator.coef_
    intercept = getattr(estimator, "intercept_", 0.0)
    if len(coefficients) == 1:  # of two classes, scikit-learn scores only the second
        coefficients, intercept = np.vstack([-coefficients, coefficients]) / 2, np.r_[-intercept, intercept] / 2
    weights = np.zeros((vectors.n_features, data.n_classes), np.float32)
    weights[vectors.active_features] = (coefficients - coefficients.mean(axis=0)).T
    return weights, np.full(data.n_classes, intercept, np.float32)
