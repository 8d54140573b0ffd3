"""Shapley values: each player's mean contribution over all the orders in which the players could join."""

from collections.abc import Callable

import numpy as np
from scipy.special import comb

from farz.arrays import Array

_END_WEIGHT = 1e6
"""Holds the fit to the values of no players and of all, so that the shares add up to their difference."""


def shapley_values(value_of: Callable[[Array], Array], n_players: int, budget: int) -> Array:
    """By KernelSHAP (Lundberg and Lee, 2017), with each sampled coalition paired with its complement.

    `value_of` takes coalitions by players, as booleans, and is asked about `budget` of them. The result is exact if
    that is all of them, and also if the players' contributions simply add up. Every player alone is among them.
    """
    coalitions, weights = _all(n_players) if 2**n_players <= budget else _sampled(n_players, budget)
    roots = np.sqrt(weights)
    design = np.column_stack([np.ones(len(coalitions)), coalitions])
    return np.linalg.lstsq(design * roots[:, None], value_of(coalitions) * roots)[0][1:]


def _all(n_players: int) -> tuple[Array, Array]:
    coalitions = (np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1).astype(bool)
    sizes = coalitions.sum(axis=1)
    divisors = comb(n_players, sizes) * sizes * (n_players - sizes)
    return coalitions, np.where(divisors > 0, 1 / np.maximum(divisors, 1), _END_WEIGHT)


def _sampled(n_players: int, budget: int) -> tuple[Array, Array]:
    """The smallest and the largest coalitions weigh most, so they are all taken. The others are drawn by weight."""
    rng, sizes = np.random.default_rng(0), np.arange(2, n_players - 1)
    weight_of_size = 1 / (sizes * (n_players - sizes))
    n_draws = max(budget // 2 - n_players - 1, 1)
    drawn_sizes = rng.choice(sizes, n_draws, p=weight_of_size / weight_of_size.sum())
    drawn = rng.random((n_draws, n_players)).argsort(axis=1) < drawn_sizes[:, None]
    half = np.vstack([np.zeros(n_players, bool), np.eye(n_players, dtype=bool), drawn])
    weights = np.r_[
        _END_WEIGHT,
        np.full(n_players, 1 / (n_players * (n_players - 1))),
        np.full(n_draws, weight_of_size.sum() / (2 * n_draws)),
    ]
    return np.vstack([half, ~half]), np.tile(weights, 2)
