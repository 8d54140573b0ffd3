"""Softmax regressions whose few coefficients are shared by all the classes, which scikit-learn does not offer."""

import numpy as np
from scipy.special import log_softmax

from farz.arrays import Array, balanced_sample

_ENOUGH_CELLS, _ENOUGH_ROWS = 400_000, 2000
"""A handful of coefficients are settled once there are this many scores and this many rows."""
_MAX_CELLS, _MIN_ROWS = 2_000_000, 500
"""Among thousands of classes, fewer rows must do."""
_MAX_STEPS, _MAX_HALVINGS = 30, 20
"""Bounds on Newton's method and on its line search, so that a fit always ends."""
_CONVERGED_GAIN = 1e-4
"""The fit stops once a step lowers the loss by less than this for each row."""
_DAMPING = 1e-5
"""Keeps the Hessian invertible in single precision where two features are nearly the same."""
_MIN_LOG_PROBABILITY = -40
"""Smaller probabilities would be subnormal numbers, on which a processor is very slow."""


def weighted_sample(y: Array, class_weights: Array, seed: int) -> tuple[Array, Array]:
    """Enough rows to fit on, and their weights. Large classes are thinned, and weighted up to match."""
    class_sizes = np.bincount(y, minlength=len(class_weights))
    rng = np.random.default_rng(seed)
    shuffled = np.argsort(rng.random(len(y)), kind="stable")
    n_wanted = max(_ENOUGH_ROWS, _ENOUGH_CELLS // len(class_sizes))
    rows = np.sort(shuffled[balanced_sample(y[shuffled], n_wanted + 1)])
    sampled_sizes = np.maximum(np.bincount(y[rows], minlength=len(class_sizes)), 1)
    n_most = max(_MIN_ROWS, _MAX_CELLS // len(class_sizes))
    if len(rows) <= n_most:
        return rows, (class_weights * class_sizes / sampled_sizes)[y[rows]]
    # Not every class can have a row, so each row is drawn with a chance that goes by its weight.
    weights = class_weights[y]
    chances = np.minimum(n_most * weights / weights.sum(), 1)
    rows = np.flatnonzero(rng.random(len(y)) < chances)
    return rows, weights[rows] / chances[rows]


def fit_softmax(
    features: Array, y: Array, row_weights: Array, start: Array, l2_strength: Array | float, offsets: Array | float = 0
) -> Array:
    """The coefficients under which softmax(coefficients @ features + offsets) best predicts `y`, by Newton's method.

    `features` is coefficients by rows by classes. The L2 penalty pulls towards `start`, and its strength is in rows,
    so that a handful of rows cannot move the coefficients far.
    """
    if not len(y):
        return start
    flat_features, rows = features.reshape(len(features), -1), np.arange(len(y))
    row_weights = (row_weights / row_weights.mean()).astype(np.float32)
    observed = features[:, rows, y] @ row_weights

    def loss_at(coefficients: Array) -> tuple[float, Array]:
        logits = (coefficients.astype(np.float32) @ flat_features).reshape(len(y), -1) + offsets
        log_probabilities = log_softmax(logits, axis=1)
        log_loss = -(row_weights * log_probabilities[rows, y]).sum(dtype=float)
        return float(log_loss + (l2_strength * (coefficients - start) ** 2).sum() / 2), log_probabilities

    def newton_step(coefficients: Array, log_probabilities: Array) -> Array:
        probabilities = np.exp(log_probabilities.clip(min=_MIN_LOG_PROBABILITY), dtype=np.float32)
        expected = np.einsum("kij,ij->ki", features, probabilities)
        gradient = expected @ row_weights - observed + l2_strength * (coefficients - start)
        second_moments = (flat_features * (probabilities * row_weights[:, None]).ravel()) @ flat_features.T
        hessian = second_moments - (expected * row_weights) @ expected.T
        return np.linalg.solve(hessian + np.diag(l2_strength + _DAMPING * hessian.diagonal().clip(min=0)), gradient)

    coefficients = start.astype(float)
    loss, log_probabilities = loss_at(coefficients)
    for _ in range(_MAX_STEPS):
        step = newton_step(coefficients, log_probabilities)
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            new_loss, log_probabilities = loss_at(coefficients - length * step)
            if new_loss < loss:
                break
        else:
            break  # no step of any length helps
        coefficients, gain, loss = coefficients - length * step, loss - new_loss, new_loss
        if gain < _CONVERGED_GAIN * len(y):
            break
    return coefficients
