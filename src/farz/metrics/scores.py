"""F1 and its relatives, and paired tests. Classes are positions from 0; a prediction of -1 means that none was made."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from farz.arrays import EPSILON, Array
from farz.metrics.randomisation import seed_noise, swapped_differences
from farz.results import Record
from farz.wording import signed

TAIL_UNDER, HEAD_OVER = 50, 100
"""The numbers of training rows that part tail, medium and head classes, as in the HybridMed paper."""
BANDS = ("head", "medium", "tail")
SIGNIFICANCE = 0.05
_DRAWS, _DRAWS_PER_TEST = 2000, 400
"""Enough that twenty draws lie beyond the ends of an interval, also after a correction."""
_UNSEEN_ROWS = 3
"""The rule of three: what happens in no row of a sample may still happen in three of as many others."""
_DECIMALS = 10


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


@dataclass(frozen=True)
class PairedDifference(Record):
    """One system's macro-F1 less another's on the same rows, with its 95% interval and its two-sided p-value."""

    difference: float
    interval: list[float]
    p_value: float

    @property
    def is_significant(self) -> bool:
        """It is so exactly when the interval leaves out zero."""
        return self.p_value < SIGNIFICANCE

    def __str__(self) -> str:
        return f"{signed(self.difference)} ({signed(self.interval[0])} to {signed(self.interval[1])})"


def paired_difference(
    y: Array, first: Array, second: Array, among: Array | None = None, n_comparisons: int = 1
) -> PairedDifference:
    """Macro-F1 of `first` less that of `second`, by approximate randomisation. Several runs add their seeds' spread.

    Args:
        y: Each row's class, as a position.
        first: One system's predictions, runs by rows. Its score is the mean over its runs.
        second: The other system's predictions, likewise.
        among: Marks the classes to average over. By default, all of them count.
        n_comparisons: How many such tests are made together. The p-value and the interval get Bonferroni's correction.
    """
    among = np.ones(int(max(y.max(), first.max(), second.max())) + 1, bool) if among is None else among
    is_scored, n_draws = (
        among & (np.bincount(y, minlength=len(among)) > 0),
        max(_DRAWS, _DRAWS_PER_TEST * n_comparisons),
    )
    chunks = swapped_differences(y, first, second, len(among), n_draws)
    by_chance = np.concatenate([chunk[:, is_scored].mean(axis=1) for chunk in chunks])
    difference, by_chance = by_chance[0], np.tile(by_chance, math.ceil(n_draws / len(by_chance)))
    by_seed = [np.array([class_f1(y, run, len(among))[is_scored].mean() for run in runs]) for runs in (first, second)]
    by_chance[1:] += seed_noise(by_seed, len(by_chance) - 1)
    return _tested(difference, by_chance, int(is_scored[y].sum()), n_comparisons)


def class_differences(y: Array, first: Array, second: Array, n_classes: int) -> dict[int, PairedDifference]:
    """The same for each class that has rows, between two single runs, and with no correction."""
    by_chance = np.concatenate(list(swapped_differences(y, first[None], second[None], n_classes, _DRAWS)))
    return {at: _tested(by_chance[0, at], by_chance[:, at], int((y == at).sum())) for at in np.unique(y).tolist()}


def _tested(difference: float, by_chance: Array, n_rows: int, n_comparisons: int = 1) -> PairedDifference:
    """Rounding keeps equal differences equal. The interval is as wide as the differences that chance gives."""
    difference, sizes = float(np.round(difference, _DECIMALS)) + 0.0, np.sort(np.abs(by_chance).round(_DECIMALS))[::-1]
    margin = float(sizes[math.ceil(round(SIGNIFICANCE / n_comparisons * len(sizes), _DECIMALS)) - 1])
    if margin == sizes[0]:  # too few rows differ to show what chance can give
        margin += _UNSEEN_ROWS / max(n_rows, 1)
    p_value = min(float((sizes >= abs(difference)).mean()) * n_comparisons, 1.0)
    return PairedDifference(difference, [max(difference - margin, -1.0), min(difference + margin, 1.0)], p_value)


def mean_or_none(values: Array) -> float | None:
    return float(np.mean(values)) if len(values) else None
