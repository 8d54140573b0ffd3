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
_TAILS = (0.025, 0.975)
_SIZE_BINS_PER_DOUBLING = 4
_TINY = 1e-9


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

    recall = _plausible_recalls(hits, n_rows, rng)
    destinations = _plausible_destinations(false_alarms, n_rows, n_misses=(n_rows - hits).sum(), rng=rng)
    true_scores = _true_macro_f1(recall, destinations, n_rows, rng)
    errors = _sampled_macro_f1(recall, destinations, n_rows, rng) - true_scores + seed_noise([by_run], _DRAWS)

    # The rows cannot tell whether tiny classes are alike, which decides the bias. So it is taken with and without.
    score = by_run.mean()
    plausible = (score - errors, score - errors + errors.mean(), true_scores)
    bounds = np.r_[score, np.quantile(plausible, _TAILS, axis=1).ravel()].clip(0, 1)
    return [float(bounds.min()), float(bounds.max())]


def _plausible_recalls(hits: Array, n_rows: Array, rng: np.random.Generator) -> Array:
    """Draws by classes. A class leans towards the usual recall at its size, which is itself uncertain."""
    found, missed = (_sum_among_like_sized(rows, n_rows) + 0.5 for rows in (hits, n_rows - hits))
    usual = rng.beta(found, missed, (_DRAWS, len(n_rows)))
    # Sorting makes a draw high or low for all the classes together.
    usual = rng.permutation(np.sort(usual, axis=0)).clip(_TINY, 1 - _TINY)
    return rng.beta(hits + _PRIOR_ROWS * usual, n_rows - hits + _PRIOR_ROWS * (1 - usual))


def _plausible_destinations(false_alarms: Array, n_rows: Array, n_misses: float, rng: np.random.Generator) -> Array:
    """For each draw, the share of the misses that goes to each class, and last to no class that is scored."""
    n_alike = _sum_among_like_sized(np.ones(len(n_rows)), n_rows)
    usual = np.minimum((_sum_among_like_sized(false_alarms, n_rows) + 0.5) / (n_alike + 1), 1)
    return rng.dirichlet(np.r_[false_alarms + usual, max(n_misses - false_alarms.sum(), _TINY)], _DRAWS)


def _true_macro_f1(recall: Array, destinations: Array, n_rows: Array, rng: np.random.Generator) -> Array:
    """What each drawn system would score on endless rows, whose class sizes are also drawn."""
    sizes = rng.gamma(n_rows + 0.5, size=recall.shape) * n_rows.sum() / (n_rows + 0.5).sum()
    false_alarms = (n_rows * (1 - recall)).sum(axis=1, keepdims=True) * destinations[:, :-1]
    return (2 * sizes * recall / (sizes * (1 + recall) + false_alarms)).mean(axis=1)


def _sampled_macro_f1(recall: Array, destinations: Array, n_rows: Array, rng: np.random.Generator) -> Array:
    """What each drawn system scores on a new sample of as many rows."""
    hits = rng.binomial(n_rows.round().astype(int), recall)
    false_alarms = rng.multinomial((n_rows - hits).sum(axis=1).round().astype(int), destinations)[:, :-1]
    return (2 * hits / (n_rows + hits + false_alarms)).mean(axis=1)


def _sum_among_like_sized(values: Array, sizes: Array) -> Array:
    """For each class, the sum over all classes, in which one counts less the further its size is from this one's."""
    bins, bin_of_class = np.unique((np.log2(sizes) * _SIZE_BINS_PER_DOUBLING).round(), return_inverse=True)
    log_sizes = bins / _SIZE_BINS_PER_DOUBLING * np.log(2)
    nearness = np.exp(-((log_sizes[:, None] - log_sizes) ** 2) / 2)
    return (nearness @ np.bincount(bin_of_class, values))[bin_of_class]
