"""Many linear SVMs at once, on vectors that are never written out as one matrix."""

import numpy as np

from farz.arrays import Array
from farz.components.vectors import Vectors

_TINY = 1e-20
"""Keeps a class that has converged from dividing by zero."""


def fit_squared_hinge(vectors: Vectors, signs: Array, row_weights: Array, penalty: float, iterations: int) -> Array:
    """Fit one SVM for each column of `signs`, and return the rows' coefficients.

    The weights are `matrix.T @ coefficients`, and the bias is their sum. This is nonlinear conjugate gradient on the
    primal objective, carried out on the coefficients, so that a step costs one `gram_dot` however many features
    there are.
    """
    coefficients, direction, direction_effect, last_gradient = (np.zeros_like(signs) for _ in range(4))
    residuals, weights = signs.copy(), row_weights[:, None]
    last_norm = np.full(signs.shape[1], np.inf, np.float32)
    for _ in range(iterations):
        in_margin = (residuals * signs > 0) * weights
        gradient = in_margin * residuals - penalty * coefficients
        gradient_effect = vectors.gram_dot(gradient) + gradient.sum(axis=0)  # the sum is the bias: a constant feature
        norm = _column_dots(gradient, gradient_effect)
        polak_ribiere = np.maximum(0, (norm - _column_dots(last_gradient, gradient_effect)) / (last_norm + _TINY))
        direction = gradient + polak_ribiere * direction
        direction_effect = gradient_effect + polak_ribiere * direction_effect
        last_gradient, last_norm = gradient, norm

        # Newton's method along the direction. Its second round sees the rows that crossed the margin.
        curvature = penalty * _column_dots(direction, direction_effect) + _TINY
        slope = penalty * _column_dots(coefficients, direction_effect)
        in_margin *= direction_effect
        length = _step_length(in_margin, residuals, direction_effect, slope, curvature)
        in_margin = ((residuals - length * direction_effect) * signs > 0) * weights * direction_effect
        length = _step_length(in_margin, residuals, direction_effect, slope, curvature)
        coefficients += length * direction
        residuals -= length * direction_effect
    return coefficients


def _step_length(weighted_effect: Array, residuals: Array, effect: Array, slope: Array, curvature: Array) -> Array:
    return (_column_dots(weighted_effect, residuals) - slope) / (_column_dots(weighted_effect, effect) + curvature)


def _column_dots(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->j", first, second)
