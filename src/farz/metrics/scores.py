"""F1 and its relatives. Classes are positions from 0; a prediction of -1 means that none was made."""

from typing import Any

import numpy as np

from farz.arrays import Array

TAIL_UNDER, HEAD_OVER = 50, 100
BANDS = ("head", "medium", "tail")
RESAMPLES = 1000


def bands(sizes: Array) -> Array:
    """Head, medium or tail for each class, by its training rows."""
    return np.where(sizes > HEAD_OVER, "head", np.where(sizes < TAIL_UNDER, "tail", "medium"))


def tallies(y: Array, chosen: Array, classes: int, weights: Array | None = None) -> tuple[Array, Array, Array]:
    """For each class: the rows rightly given it, the rows that have it, and the rows given it."""
    weights = np.ones(len(y)) if weights is None else weights
    return (
        np.bincount(y, weights * (y == chosen), classes),
        np.bincount(y, weights, classes),
        np.bincount(chosen + 1, weights, classes + 1)[1:],
    )


def f1(right: Array, actual: Array, given: Array) -> Array:
    """F1 for each class; NaN for one without rows."""
    return np.where(actual > 0, 2 * right / np.maximum(actual + given, 1e-12), np.nan)


def macro_f1(y: Array, chosen: Array, weights: Array | None = None) -> float:
    """The mean F1 over the classes that occur in `y`."""
    return float(np.nanmean(f1(*tallies(y, chosen, int(max(y.max(), chosen.max())) + 1, weights))))


def resampled_f1(y: Array, runs: Array, classes: int, resamples: int = RESAMPLES) -> Array:
    """F1 by resample, run and class, for `runs` of predictions on the same rows.

    This is the Bayesian bootstrap: rows get random weights and are never dropped, so that a class with one row
    stays in every resample. Rows that agree in label and in every prediction share one draw.
    """
    patterns, counts = np.unique(np.vstack([y, runs]), axis=1, return_counts=True)
    draws = np.random.default_rng(0)
    result = np.empty((resamples, len(runs), classes))
    for resample in result:
        weights = draws.gamma(counts)
        resample[:] = [f1(*tallies(patterns[0], chosen, classes, weights)) for chosen in patterns[1:]]
    return result


def interval(samples: Array) -> list[float]:
    """The central 95% of the samples."""
    return [float(bound) for bound in np.quantile(samples, [0.025, 0.975])]


def share_interval(hits: int, rows: int) -> list[float]:
    """Wilson's 95% interval for a share."""
    z = 1.96
    margin = z * np.sqrt(hits * (rows - hits) / rows + z**2 / 4)
    return [float((hits + z**2 / 2 + sign * margin) / (rows + z**2)) for sign in (-1, 1)]


def paired_difference(y: Array, first: Array, second: Array, among: Array | None = None) -> dict[str, Any]:
    """Macro-F1 of `first` less that of `second`, each a mean over its runs (rows of the array), on the same rows.

    `among` marks the classes to average over; by default, all.
    """
    runs = np.vstack([first, second])
    among = np.ones(int(max(y.max(), runs.max())) + 1, bool) if among is None else among
    samples = np.nanmean(resampled_f1(y, runs, len(among))[:, :, among], axis=2)
    gaps = samples[:, : len(first)].mean(axis=1) - samples[:, len(first) :].mean(axis=1)
    scores = np.array([np.nanmean(f1(*tallies(y, chosen, len(among)))[among]) for chosen in runs])
    beyond = min((gaps <= 0).sum(), (gaps >= 0).sum())
    return {
        "difference": float(scores[: len(first)].mean() - scores[len(first) :].mean()),
        "interval": interval(gaps),
        "p_value": float(min(1, 2 * (beyond + 1) / (len(gaps) + 1))),
    }


def mean(values: Array) -> float | None:
    return float(np.mean(values)) if len(values) else None


def reliability(confidence: Array, right: Array, bins: int = 10) -> list[dict[str, float]]:
    """Mean confidence against the share that was right, in equal-width bins."""
    place = np.minimum((confidence * bins).astype(int), bins - 1)
    return [
        {
            "rows": int(inside.sum()),
            "confidence": float(confidence[inside].mean()),
            "right": float(right[inside].mean()),
        }
        for inside in (place == index for index in range(bins))
        if inside.any()
    ]


def calibration_error(confidence: Array, right: Array) -> float:
    found = reliability(confidence, right)
    return sum(one["rows"] * abs(one["confidence"] - one["right"]) for one in found) / max(len(right), 1)


def precision_by_share(confidence: Array, right: Array, steps: int = 10) -> list[dict[str, float]]:
    """The precision reached by deciding only the most confident share of the rows."""
    hits = np.cumsum(right[np.argsort(-confidence, kind="stable")])
    counts = np.ceil(np.arange(1, steps + 1) * len(right) / steps).astype(int)
    return [
        {"share": (step + 1) / steps, "precision": float(hits[count - 1] / count)}
        for step, count in enumerate(counts)
        if count
    ]
