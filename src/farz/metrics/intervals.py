"""95% intervals that also hold where classes have only a few rows.

A bootstrap of the rows takes a class whose one row is right to be always right. And F1 on a few rows is too low on
average, so that many such classes move macro-F1 away from its true value. Both are allowed for here.
"""

import numpy as np

from farz.arrays import Array
from farz.metrics.randomisation import seed_noise
from farz.metrics.scores import ClassCounts, macro_f1

_DRAWS = 1000
_Z = 1.959964
_PRIOR_ROWS = 10
"""How many rows' worth of evidence say that a class is found as often as the others of about its size."""
_TAILS = (0.0125, 0.9875)
"""Nominally 97.5%. Simulations on long-tailed labels need that much to keep 90% where most classes are tiny."""
_SIZE_BINS_PER_DOUBLING = 4


def share_interval(hits: float, rows: float) -> list[float]:
    """Wilson's interval for a share."""
    centre = (hits + _Z**2 / 2) / (rows + _Z**2)
    margin = _Z * np.sqrt(hits * (rows - hits) / rows + _Z**2 / 4) / (rows + _Z**2)
    return [0.0 if hits == 0 else float(centre - margin), 1.0 if hits == rows else float(centre + margin)]


def f1_interval(hits: float, n_rows: float, n_predicted: float) -> list[float]:
    """For one class. F1 rises with the share of hits among the rows that have the class or were given it."""
    return [2 * share / (1 + share) for share in share_interval(hits, n_rows + n_predicted - hits)]


def macro_f1_interval(y: Array, runs: Array) -> list[float]:
    """For the mean macro-F1 of `runs` of predictions. It covers the choice of rows, and of seeds if there are several.

    Plausible systems are drawn from what the rows show, and each is scored on a new sample of rows. How far that
    score lies from the system's own is how far the observed one may lie from the truth.
    """
    rng, by_run = np.random.default_rng(0), np.array([macro_f1(y, predicted) for predicted in runs])
    n_classes = int(max(y.max(), runs.max())) + 1
    hits, n_rows, n_predicted = np.mean([ClassCounts.of(y, predicted, n_classes) for predicted in runs], axis=0)
    hits, n_rows, false_alarms = (values[n_rows > 0] for values in (hits, n_rows, n_predicted - hits))

    usual_recall = _among_like_sized(hits / n_rows, n_rows)
    shape = (_DRAWS, len(n_rows))
    recall = rng.beta(hits + _PRIOR_ROWS * usual_recall, n_rows - hits + _PRIOR_ROWS * (1 - usual_recall), shape)
    # Where the misses go: to each class, or else to no class that is scored.
    elsewhere = max((n_rows - hits).sum() - false_alarms.sum(), 0)
    prior_alarms = np.minimum(_among_like_sized(false_alarms, n_rows), 1)
    destinations = rng.dirichlet(np.r_[false_alarms + prior_alarms, elsewhere + 1e-9], _DRAWS)
    sizes = rng.gamma(n_rows + 0.5, size=shape) * n_rows.sum() / (n_rows + 0.5).sum()
    expected_alarms = (n_rows * (1 - recall)).sum(axis=1, keepdims=True) * destinations[:, :-1]
    true_scores = (2 * sizes * recall / (sizes * (1 + recall) + expected_alarms)).mean(axis=1)

    new_hits = rng.binomial(n_rows.round().astype(int), recall)
    new_alarms = rng.multinomial((n_rows - new_hits).sum(axis=1).round().astype(int), destinations)[:, :-1]
    errors = (2 * new_hits / (n_rows + new_hits + new_alarms)).mean(axis=1) - true_scores + seed_noise([by_run], _DRAWS)

    # The rows cannot tell whether tiny classes are alike, which decides the bias. So it is taken with and without.
    score = by_run.mean()
    plausible = (score - errors, score - errors + errors.mean(), true_scores)
    bounds = np.r_[score, np.quantile(plausible, _TAILS, axis=1).ravel()].clip(0, 1)
    return [float(bounds.min()), float(bounds.max())]


def _among_like_sized(values: Array, sizes: Array) -> Array:
    """For each class, the mean over the classes of about its size, and over one more with the value one half."""
    bins, bin_of_class = np.unique((np.log2(sizes) * _SIZE_BINS_PER_DOUBLING).round(), return_inverse=True)
    log_sizes = bins / _SIZE_BINS_PER_DOUBLING * np.log(2)
    nearness = np.exp(-((log_sizes[:, None] - log_sizes) ** 2) / 2)
    return ((nearness @ np.bincount(bin_of_class, values) + 0.5) / (nearness @ np.bincount(bin_of_class) + 1))[
        bin_of_class
    ]
