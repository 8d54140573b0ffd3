"""Whether the latest texts differ from what the model was measured on. No label is needed for this."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array, padded_to
from farz.data.labels import Label
from farz.desk.volume import Cell
from farz.metrics.intervals import share_interval
from farz.model.class_mix import FEWEST_ROWS, counts_have_changed
from farz.model.model import Model
from farz.model.views import QUESTION

RECENT_TEXTS = 300
"""Drift is judged on as few of the latest days as hold this many texts."""
USUAL_UNFAMILIAR = 0.10
"""About the most that the guards call unfamiliar among questions like the training file's."""
_CLEAR_RISE = 0.05


@dataclass(frozen=True)
class ClassShare:
    label: Label
    name: str | None
    texts: int
    share: float | None
    expected: float | None
    """Its share of the labels that the model gave to held-out rows. None for a model that has had none."""


@dataclass(frozen=True)
class Drift:
    since: str | None
    texts: int
    class_mix_distance: float | None
    """The share of the texts that would have to move to other classes to give the expected mix."""
    class_mix_changed: bool
    unfamiliar_share: float | None
    unfamiliar_usual: float
    unfamiliar_rose: bool


def measure(model: Model, fingerprint: str, volume: Mapping[Cell, int]) -> tuple[list[ClassShare], Drift]:
    volume = {cell: count for cell, count in volume.items() if cell.outcome != "empty"}
    since = _first_recent_day(volume)
    recent = {cell: count for cell, count in volume.items() if since and cell.day >= since}
    earlier = {cell: count for cell, count in volume.items() if cell not in recent}
    classes, n_texts = model.classes, sum(recent.values())

    counts = np.zeros(len(classes), int)
    for cell, count in recent.items():
        if cell.model == fingerprint and (position := classes.find(cell.label)) >= 0:  # another leans otherwise
            counts[position] += count
    shares = counts / counts.sum() if counts.any() else None
    expected, n_expected = _expected_mix(model)
    mix = [
        ClassShare(label, name, int(counts[at]), _share_at(shares, at), _share_at(expected, at))
        for at, (label, name) in enumerate(zip(classes.labels, classes.names, strict=True))
    ]
    distance = None if shares is None or expected is None else float(np.abs(shares - expected).sum() / 2)

    n_unfamiliar, usual = _n_unfamiliar(recent), USUAL_UNFAMILIAR
    if (n_earlier := sum(earlier.values())) >= RECENT_TEXTS:
        usual = min(usual, _n_unfamiliar(earlier) / n_earlier)
    return mix, Drift(
        since=since,
        texts=n_texts,
        class_mix_distance=distance,
        class_mix_changed=expected is not None and counts_have_changed(counts, expected, n_expected),
        unfamiliar_share=n_unfamiliar / n_texts if n_texts else None,
        unfamiliar_usual=usual,
        unfamiliar_rose=n_texts >= FEWEST_ROWS and share_interval(n_unfamiliar, n_texts)[0] > usual + _CLEAR_RISE,
    )


def _first_recent_day(volume: Mapping[Cell, int]) -> str | None:
    by_day = Counter[str]()
    for cell, count in volume.items():
        by_day[cell.day] += count
    n_texts = 0
    for day in sorted(by_day, reverse=True):
        if (n_texts := n_texts + by_day[day]) >= RECENT_TEXTS:
            return day
    return min(by_day, default=None)


def _n_unfamiliar(volume: Mapping[Cell, int]) -> int:
    return sum(count for cell, count in volume.items() if cell.outcome == "unfamiliar")


def _share_at(shares: Array | None, position: int) -> float | None:
    return None if shares is None else float(shares[position])


def _expected_mix(model: Model) -> tuple[Array | None, int]:
    """And how many rows it rests on. A model of format 1 has only their mean probabilities."""
    calibration = model.views.get(QUESTION, next(iter(model.views.values()))).calibration
    held_out, n_classes = calibration.calibration_set, len(model.classes)
    if not len(held_out.confidence):
        return None, 0
    if len(held_out.predicted):
        weights = np.bincount(held_out.predicted, held_out.weights, n_classes)
    else:
        weights = padded_to(calibration.expected_shares, n_classes)
    return weights / weights.sum(), len(held_out.confidence)
