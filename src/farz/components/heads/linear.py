"""One weight for each feature and class."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from farz.arrays import Array
from farz.components.heads.base import Examples, Head
from farz.components.vectors import Vectors
from farz.recipes.settings import Linear

_BLOCK_CELLS = 12_000_000
"""Classes are solved in blocks of at most this many scores, which bounds memory."""


@dataclass(frozen=True)
class LinearHead(Head):
    settings: Linear
    weights: Array
    bias: Array

    @classmethod
    def fit(cls, settings: Linear, examples: Examples) -> Self:
        vectors = examples.vectors
        if settings.solver != "hinge":
            return cls(settings, *_from_scikit_learn(settings, examples))
        weights, bias = np.zeros((vectors.width, examples.classes), np.float16), np.zeros(examples.classes, np.float32)
        blocks = -(-examples.classes * max(len(vectors), vectors.width) // _BLOCK_CELLS)
        for block in np.array_split(np.arange(examples.classes), min(blocks, -(-examples.classes // 16))):
            signs = np.where(examples.y[:, None] == block, np.float32(1), np.float32(-1))
            dual = squared_hinge(
                vectors, signs, _row_weights(settings, examples), settings.penalty, settings.iterations
            )
            weights[vectors.columns, block[0] : block[-1] + 1] = vectors.back(dual)
            bias[block] = dual.sum(axis=0)
        return cls(settings, weights, bias)

    def scores(self, vectors: Vectors) -> Array:
        if len(self.weights) == vectors.width:
            return vectors.dot(self.weights[vectors.columns].astype(np.float32)) + self.bias
        learned = vectors.columns < len(self.weights)  # the other features came with added cases
        weights = np.zeros((len(learned), len(self.bias)), np.float32)
        weights[learned] = self.weights[vectors.columns[learned]]
        return vectors.dot(weights) + self.bias


def _row_weights(settings: Linear, examples: Examples) -> Array:
    """Weights with a mean of one. Counting a row several times is what oversampling means to a linear model."""
    times = np.where(np.isin(examples.y, settings.oversample_classes), settings.oversample_times, 1)
    weights = times * examples.sizes[examples.y] ** -settings.balance
    return (weights / weights.mean()).astype(np.float32)


def squared_hinge(vectors: Vectors, signs: Array, row_weights: Array, penalty: float, iterations: int) -> Array:
    """Fit one SVM for each column of `signs`, all at once. The weights are rows.T @ the result.

    This is conjugate gradient on the primal objective, carried out on the rows' coefficients, so that a step
    costs one product with the factored rows however many features there are.
    """

    def dot(first: Array, second: Array) -> Array:
        return np.einsum("ij,ij->j", first, second)

    dual, step, moved, previous = (np.zeros_like(signs) for _ in range(4))
    residual, weights = signs.copy(), row_weights[:, None]
    last_norm = np.full(signs.shape[1], np.inf, np.float32)
    for _ in range(iterations):
        active = (residual * signs > 0) * weights
        gradient = active * residual - penalty * dual
        effect = vectors.gram(gradient) + gradient.sum(axis=0)  # the sum is the bias: a constant feature
        norm = dot(gradient, effect)
        momentum = np.maximum(0, (norm - dot(previous, effect)) / (last_norm + 1e-20))
        step, moved, previous, last_norm = gradient + momentum * step, effect + momentum * moved, gradient, norm
        # Newton's method along the step. Its second round sees the rows that crossed the margin.
        curvature, slope = penalty * dot(step, moved) + 1e-20, penalty * dot(dual, moved)
        active *= moved
        length = (dot(active, residual) - slope) / (dot(active, moved) + curvature)
        active = ((residual - length * moved) * signs > 0) * weights * moved
        length = (dot(active, residual) - slope) / (dot(active, moved) + curvature)
        dual += length * step
        residual -= length * moved
    return dual


def _from_scikit_learn(settings: Linear, examples: Examples) -> tuple[Array, Array]:
    from sklearn.linear_model import LogisticRegression, SGDClassifier
    from sklearn.naive_bayes import ComplementNB
    from sklearn.svm import LinearSVC

    penalty, seed, vectors = settings.penalty, examples.seed, examples.vectors
    estimator = {
        "svc": LinearSVC(C=0.5 / penalty, random_state=seed),
        "logistic": LogisticRegression(C=1 / penalty, max_iter=5 * settings.iterations),
        "sgd": SGDClassifier("log_loss", alpha=penalty / len(vectors), max_iter=settings.iterations, random_state=seed),
        "complement": ComplementNB(alpha=penalty),
    }[settings.solver]
    with warnings.catch_warnings(action="ignore"):  # the number of iterations is a setting, not a surprise
        estimator.fit(vectors.matrix(), examples.y, sample_weight=_row_weights(settings, examples))
    found = estimator.feature_log_prob_ if settings.solver == "complement" else estimator.coef_
    intercept = getattr(estimator, "intercept_", 0.0)
    if len(found) == 1:
        found, intercept = np.vstack([-found, found]) / 2, np.r_[-intercept, intercept] / 2
    weights, bias = np.zeros((vectors.width, examples.classes), np.float32), np.full(examples.classes, -30, np.float32)
    weights[np.ix_(vectors.columns, estimator.classes_)] = (found - found.mean(axis=0)).T
    bias[estimator.classes_] = intercept
    return weights, bias
