"""Many linear SVMs at once, on vectors that are never written out as one matrix.

The method is preconditioned nonlinear conjugate gradient on the primal objective with the squared hinge loss. It is
carried out on one coefficient for each row, so that a step costs one `gram_dot` however many features there are. The
weights are `matrix.T @ coefficients`, and the bias is the coefficients' sum.
"""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.components.vectors import Vectors

_TINY = 1e-20
"""Keeps a class that has converged from dividing by zero."""
_STEEP_DIRECTIONS, _POWER_STEPS = 8, 2
_LEAST_SQUARED_LENGTH = 1e-6
"""As a share of the greatest. A shorter direction is only rounding, as where there are very few features."""
_CELLS_FOR_FULL_TOLERANCE = 500_000
"""The dearer a step is, by its rows times classes, the more it must gain. A small fit therefore runs to its end."""


@dataclass(frozen=True)
class _Preconditioner:
    """What all texts share, such as the bias, makes the objective far steeper in a few directions than in the rest.
    With those damped, a fit needs about half as many steps. They are the same for every class."""

    directions: Array
    """Rows by directions, as coefficients."""
    effects: Array
    """What each direction does to each row's score."""
    damping: Array

    @classmethod
    def of(cls, vectors: Vectors, row_weights: Array, penalty: float) -> "_Preconditioner":
        """The power method finds the space of the directions, and the Rayleigh-Ritz method finds them within it."""
        weights = row_weights[:, None]
        basis = np.random.default_rng(0).standard_normal((len(vectors), _STEEP_DIRECTIONS), np.float32)
        basis[:, 0] = row_weights
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(weights * _effect(vectors, basis))[0]
        effects = _effect(vectors, basis).astype(float)
        squared_lengths, axes = np.linalg.eigh(basis.T @ effects)
        is_real = squared_lengths > _LEAST_SQUARED_LENGTH * squared_lengths.max()
        axes = axes[:, is_real] / np.sqrt(squared_lengths[is_real])
        curvatures, rotation = np.linalg.eigh(axes.T @ (effects.T @ (weights * effects)) @ axes)
        damping = 1 - (curvatures.min() + penalty) / (curvatures + penalty)
        parts = basis @ axes @ rotation, effects @ axes @ rotation, damping[:, None]
        return cls(*(part.astype(np.float32) for part in parts))

    def apply(self, gradient: Array, effect: Array) -> tuple[Array, Array]:
        """The damped gradient and its effect."""
        excess = self.damping * (self.effects.T @ gradient)
        return gradient - self.directions @ excess, effect - self.effects @ excess


@dataclass(frozen=True)
class Solver:
    vectors: Vectors
    row_weights: Array
    penalty: float
    preconditioner: _Preconditioner
    tolerance: float
    """A fit ends once two steps in a row each lower the classes' objectives by less than this share, on average."""

    @classmethod
    def of(cls, vectors: Vectors, row_weights: Array, penalty: float, tolerance: float, n_classes: int) -> "Solver":
        tolerance *= min(len(vectors) * n_classes / _CELLS_FOR_FULL_TOLERANCE, 1)
        return cls(vectors, row_weights, penalty, _Preconditioner.of(vectors, row_weights, penalty), tolerance)

    def fit(self, signs: Array, iterations: int) -> Array:
        """Fit one SVM for each column of `signs`, in at most so many iterations. Returns the rows' coefficients."""
        coefficients, direction, direction_effect, last_gradient = (np.zeros_like(signs) for _ in range(4))
        residuals, weights = signs.copy(), self.row_weights[:, None]
        last_norm: Array = np.full(signs.shape[1], np.inf, np.float32)
        last_objective, gains = last_norm, []
        for _ in range(iterations):
            in_margin = (residuals * signs > 0) * weights
            gradient: Array = in_margin * residuals
            objective = _column_dots(gradient, residuals) + self.penalty * _column_dots(coefficients, signs - residuals)
            gains.append(np.mean(np.abs(last_objective - objective) / (objective + _TINY)))
            if max(gains[-2:]) < self.tolerance:
                break
            gradient -= self.penalty * coefficients
            damped, damped_effect = self.preconditioner.apply(gradient, _effect(self.vectors, gradient))
            norm = _column_dots(gradient, damped_effect)
            polak_ribiere = np.maximum(0, (norm - _column_dots(last_gradient, damped_effect)) / (last_norm + _TINY))
            direction = damped + polak_ribiere * direction
            direction_effect = damped_effect + polak_ribiere * direction_effect
            del damped, damped_effect  # on a large file, the next step needs their memory
            last_gradient, last_norm, last_objective = gradient, norm, objective

            # Newton's method along the direction. Its second round sees the rows that crossed the margin.
            curvature = self.penalty * _column_dots(direction, direction_effect) + _TINY
            slope = self.penalty * _column_dots(coefficients, direction_effect)
            in_margin *= direction_effect
            length = _step_length(in_margin, residuals, direction_effect, slope, curvature)
            in_margin = ((residuals - length * direction_effect) * signs > 0) * weights * direction_effect
            length = _step_length(in_margin, residuals, direction_effect, slope, curvature)
            coefficients += length * direction
            residuals -= length * direction_effect
        return coefficients


def _effect(vectors: Vectors, coefficients: Array) -> Array:
    """The rows' scores under these coefficients. The sum is the bias, which is a constant feature."""
    return vectors.gram_dot(coefficients) + coefficients.sum(axis=0)


def _step_length(weighted_effect: Array, residuals: Array, effect: Array, slope: Array, curvature: Array) -> Array:
    return (_column_dots(weighted_effect, residuals) - slope) / (_column_dots(weighted_effect, effect) + curvature)


def _column_dots(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->j", first, second)
