"""Tell from texts without labels whether the mix of classes has changed, and what it has become."""

import numpy as np

from farz.arrays import Array

FEWEST_ROWS = 50
"""Fewer texts than this say too little about the mix."""
CLEAR_DEVIATIONS = 4.0
"""A difference is clear at this many standard errors. A service asks again and again, so chance must rarely pass."""
_SMALLEST_CHANGE = 0.08
"""The share of the texts that must have moved to other classes. A large file makes even a harmless change clear."""
_MIN_DISPERSION = 0.2
"""Keeps a file of nearly equal texts from making every difference clear."""
_STEPS = 30
_MARGIN = 0.2


def with_margin(precision: float) -> float:
    """The target to aim at under estimated shares. They are less sure than counted ones, so it allows fewer errors."""
    return 1 - (1 - precision) * (1 - _MARGIN)


def has_changed(probabilities: Array, expected: Array, n_expected: int) -> bool:
    """A chi-squared test of the mean probabilities against those of the `n_expected` calibration rows."""
    if len(probabilities) < FEWEST_ROWS:
        return False
    observed, spread = probabilities.mean(axis=0, dtype=float), probabilities.var(axis=0).sum()
    return _differ(observed, len(probabilities), expected, n_expected, spread)


def counts_have_changed(counts: Array, expected: Array, n_expected: int) -> bool:
    """The same test, for how often each label was given."""
    n_rows = int(counts.sum())
    return n_rows >= FEWEST_ROWS and _differ(counts / n_rows, n_rows, expected, n_expected, None)


def _differ(observed: Array, n_rows: int, expected: Array, n_expected: int, spread: float | None) -> bool:
    if not n_expected or np.abs(observed - expected).sum() / 2 < _SMALLEST_CHANGE:
        return False
    pooled = (n_rows * observed + n_expected * expected) / (n_rows + n_expected)
    # Probabilities vary less than labels would.
    dispersion = 1 if spread is None else max(spread / (1 - (pooled**2).sum()), _MIN_DISPERSION)
    occurs = pooled > 0
    chi_squared = ((observed - expected)[occurs] ** 2 / pooled[occurs]).sum() / (1 / n_rows + 1 / n_expected)
    freedom = occurs.sum() - 1
    variance = 2 / (9 * freedom)  # of the cube root, which is nearly normal (Wilson and Hilferty)
    return bool(np.cbrt(chi_squared / dispersion / freedom) - (1 - variance) > CLEAR_DEVIATIONS * np.sqrt(variance))


def estimate_shares(probabilities: Array, expected: Array) -> Array:
    """By expectation-maximisation (Saerens, Latinne and Decaestecker, 2002).

    Two made-up rows for each class, half spread evenly and half as expected, steady the shares of the rare ones.
    """
    probabilities, n_classes = probabilities.astype(float), len(expected)
    shares, made_up = expected, n_classes * expected + 1
    for _ in range(_STEPS):
        ratios = shares / expected
        counts = ratios * (probabilities.T @ (1 / (probabilities @ ratios)))
        shares = (counts + made_up) / (len(probabilities) + made_up.sum())
    return shares
