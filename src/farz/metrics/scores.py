"""F1 and its relatives, with intervals. Classes are positions from 0; a prediction of -1 means that none was made."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from farz.arrays import EPSILON, Array
from farz.results import Record

TAIL_UNDER, HEAD_OVER = 50, 100
"""The numbers of training rows that part tail, medium and head classes, as in the HybridMed paper."""
BANDS = ("head", "medium", "tail")
RESAMPLES = 1000
"""Enough rounds of the bootstrap to place the ends of a 95% interval."""


def bands(class_sizes: Array) -> Array:
    """Head, medium or tail for each class, by its training rows."""
    return np.where(class_sizes > HEAD_OVER, "head", np.where(class_sizes < TAIL_UNDER, "tail", "medium"))


class ClassCounts(NamedTuple):
    """For each class, how many rows were rightly given it, how many have it, and how many were given it."""

    true_positives: Array
    actual: Array
    predicted: Array

    @classmethod
    def of(cls, y: Array, predicted: Array, n_classes: int, weights: Array | None = None) -> "ClassCounts":
        weights = np.ones(len(y)) if weights is None else weights
        return cls(
            np.bincount(y, weights * (y == predicted), n_classes),
            np.bincount(y, weights, n_classes),
            np.bincount(predicted + 1, weights, n_classes + 1)[1:],  # the shift makes room for -1
        )


def class_f1(y: Array, predicted: Array, n_classes: int, weights: Array | None = None) -> Array:
    """F1 for each class; NaN for one without rows."""
    counts = ClassCounts.of(y, predicted, n_classes, weights)
    f1 = 2 * counts.true_positives / np.maximum(counts.actual + counts.predicted, EPSILON)
    return np.where(counts.actual > 0, f1, np.nan)


def macro_f1(y: Array, predicted: Array, weights: Array | None = None) -> float:
    """The mean F1 over the classes that occur in `y`."""
    n_classes = int(max(y.max(), predicted.max())) + 1
    return float(np.nanmean(class_f1(y, predicted, n_classes, weights)))


def resampled_f1(y: Array, runs: Array, n_classes: int, resamples: int = RESAMPLES) -> Array:
    """F1 by resample, run and class, for `runs` of predictions on the same rows.

    This is the Bayesian bootstrap: rows get random weights and are never dropped, so that a class with one row
    stays in every resample. Rows that agree in label and in every prediction share one draw.
    """
    patterns, counts = np.unique(np.vstack([y, runs]), axis=1, return_counts=True)
    rng = np.random.default_rng(0)
    result = np.empty((resamples, len(runs), n_classes))
    for resample in result:
        weights = rng.gamma(counts)
        resample[:] = [class_f1(patterns[0], predicted, n_classes, weights) for predicted in patterns[1:]]
    return result


def interval(samples: Array) -> list[float]:
    """The central 95% of the samples."""
    return [float(bound) for bound in np.quantile(samples, [0.025, 0.975])]


def share_interval(hits: int, rows: int) -> list[float]:
    """Wilson's 95% interval for a share."""
    from scipy.stats import binomtest

    return [float(bound) for bound in binomtest(hits, rows).proportion_ci(method="wilson")]


@dataclass(frozen=True)
class PairedDifference(Record):
    """One system's macro-F1 less another's on the same rows, with its 95% interval and its two-sided p-value."""

    difference: float
    interval: list[float]
    p_value: float


def paired_difference(y: Array, first: Array, second: Array, among: Array | None = None) -> PairedDifference:
    """Macro-F1 of `first` less that of `second`, on the same rows.

    Args:
        y: Each row's class, as a position.
        first: One system's predictions, runs by rows. Its score is the mean over its runs.
        second: The other system's predictions, likewise.
        among: Marks the classes to average over. By default, all of them count.
    """
    runs = np.vstack([first, second])
    among = np.ones(int(max(y.max(), runs.max())) + 1, bool) if among is None else among
    samples = np.nanmean(resampled_f1(y, runs, len(among))[:, :, among], axis=2)
    gaps = samples[:, : len(first)].mean(axis=1) - samples[:, len(first) :].mean(axis=1)
    scores = np.array([np.nanmean(class_f1(y, predicted, len(among))[among]) for predicted in runs])
    on_the_rarer_side = min((gaps <= 0).sum(), (gaps >= 0).sum())
    return PairedDifference(
        difference=float(scores[: len(first)].mean() - scores[len(first) :].mean()),
        interval=interval(gaps),
        p_value=float(min(1, 2 * (on_the_rarer_side + 1) / (len(gaps) + 1))),
    )


def mean_or_none(values: Array) -> float | None:
    return float(np.mean(values)) if len(values) else None
