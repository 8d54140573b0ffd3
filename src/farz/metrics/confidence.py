"""How well a confidence tells right decisions from wrong ones."""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.results import Record

N_BINS = 10
"""The usual number of bins for the expected calibration error, and the steps of the precision curve."""


@dataclass(frozen=True)
class ReliabilityBin(Record):
    rows: int
    confidence: float
    right: float
    """The share of the bin's rows that were predicted correctly."""


@dataclass(frozen=True)
class PrecisionPoint(Record):
    share: float
    precision: float


def reliability(confidence: Array, correct: Array) -> list[ReliabilityBin]:
    """Mean confidence against accuracy, in bins of equal width. Empty bins are left out."""
    bin_of_row = np.minimum((confidence * N_BINS).astype(int), N_BINS - 1)
    bins = []
    for number in np.unique(bin_of_row):
        inside = bin_of_row == number
        bins.append(ReliabilityBin(int(inside.sum()), float(confidence[inside].mean()), float(correct[inside].mean())))
    return bins


def calibration_error(confidence: Array, correct: Array) -> float:
    """The expected calibration error: how far the confidence is from the accuracy, on average."""
    total = sum(bin.rows * abs(bin.confidence - bin.right) for bin in reliability(confidence, correct))
    return total / max(len(correct), 1)


def precision_by_share(confidence: Array, correct: Array) -> list[PrecisionPoint]:
    """The precision reached by deciding only the most confident tenth of the rows, two tenths, and so on."""
    hits = np.cumsum(correct[np.argsort(-confidence, kind="stable")])
    n_decided = np.ceil(np.arange(1, N_BINS + 1) * len(correct) / N_BINS).astype(int)
    return [
        PrecisionPoint(step / N_BINS, float(hits[count - 1] / count))
        for step, count in enumerate(n_decided, 1)
        if count
    ]
