"""How the desk and its model have done over the last days."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import sqlalchemy as sa

from farz.arrays import Array
from farz.data.labels import Classes, Label
from farz.desk import drift
from farz.desk.database import Database
from farz.desk.listing import IS_SPOT_CHECK, Counts, counts
from farz.desk.tables import Priority, questions
from farz.desk.values import DAY, day_of
from farz.desk.volume import AUTOMATIC, Cell, Tally
from farz.metrics.intervals import share_interval
from farz.model.model import Model

Verdict = Literal["met", "missed", "unsure"]


@dataclass(frozen=True)
class Precision:
    """How often a reviewer, who did not see the model's answer, gave the same one."""

    checked: int
    right: int
    precision: float | None
    interval: list[float] | None
    """Wilson's, at 95%."""
    target: float
    verdict: Verdict
    """Where the whole interval lies."""


@dataclass(frozen=True)
class Agreement:
    """For the questions that the model gave this label."""

    label: Label
    name: str | None
    spot_checks: int
    spot_checks_agreed: int
    reviews: int
    reviews_agreed: int


@dataclass(frozen=True)
class Waits:
    """From a question's arrival to its decision. Spot checks are left out."""

    decided: int
    median_seconds: float | None
    p90_seconds: float | None


@dataclass(frozen=True)
class Day:
    day: str
    texts: int
    automatic: int
    urgent: int
    unfamiliar: int
    waits: Waits
    urgent_waits: Waits


@dataclass(frozen=True)
class Report:
    model: str
    days: list[Day]
    queue: Counts | None
    waits: Waits
    urgent_waits: Waits
    live_precision: Precision
    """Of every model that has served in these days."""
    live_precision_of_model: Precision
    agreement: list[Agreement]
    class_mix: list[drift.ClassShare]
    drift: drift.Drift


class _Verdicts(NamedTuple):
    """So many decisions of one kind."""

    is_spot_check: bool
    model: str | None
    predicted: str
    agrees: bool
    size: int


@dataclass(frozen=True)
class _Reviews:
    """One entry for each question that waited for its decision."""

    day: Array
    """Counted from the period's first."""
    seconds: Array
    is_urgent: Array

    def waits(self, is_counted: Array | bool = True) -> Waits:
        seconds = self.seconds[np.broadcast_to(is_counted, len(self.seconds))]
        median, p90 = np.quantile(seconds, [0.5, 0.9]).round(1).tolist() if len(seconds) else (None, None)
        return Waits(len(seconds), median, p90)


def report(database: Database | None, tally: Tally, model: Model, fingerprint: str, n_days: int) -> Report:
    """The last day is today, in UTC. Without a store there is only what the volumes tell."""
    start = (time.time() // DAY - n_days + 1) * DAY
    volume, target = tally.since(day_of(start)), model.policy.precision
    verdicts, reviews = _verdicts_since(database, start) if database else [], _reviews_since(database, start)
    spot_checks = [group for group in verdicts if group.is_spot_check]
    class_mix, measured_drift = drift.measure(model, fingerprint, volume)
    return Report(
        model=fingerprint,
        days=_days(start, n_days, volume, reviews),
        queue=counts(database) if database else None,
        waits=reviews.waits(),
        urgent_waits=reviews.waits(reviews.is_urgent),
        live_precision=_precision(spot_checks, target),
        live_precision_of_model=_precision([group for group in spot_checks if group.model == fingerprint], target),
        agreement=_agreement(verdicts, model.classes),
        class_mix=class_mix,
        drift=measured_drift,
    )


def _verdicts_since(database: Database, start: float) -> list[_Verdicts]:
    columns = questions.c
    kind = columns.priority, columns.model, columns.predicted, columns.label == columns.predicted
    query = sa.select(*kind, sa.func.count()).where(columns.decided_at >= start).group_by(*kind)
    with database.connection() as connection:
        rows = connection.execute(query).all()
    return [_Verdicts._make([priority == Priority.SPOT_CHECK, *rest]) for priority, *rest in rows]


def _reviews_since(database: Database | None, start: float) -> _Reviews:
    columns, cells = questions.c, np.zeros(0)
    query = sa.select(columns.decided_at, columns.waited_seconds, columns.priority)
    if database:
        with database.connection() as connection:
            rows = connection.execute(query.where(columns.decided_at >= start, ~IS_SPOT_CHECK))
            cells = np.fromiter(chain.from_iterable(rows), float)
    decided_at, seconds, priorities = cells.reshape(-1, 3).T
    return _Reviews((decided_at - start) // DAY, seconds, priorities == Priority.URGENT)


def _days(start: float, n_days: int, volume: Mapping[Cell, int], reviews: _Reviews) -> list[Day]:
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in volume.items():
        outcomes[cell.day][cell.outcome] += count
    days = []
    for offset in range(n_days):
        texts, is_then = outcomes[day := day_of(start + offset * DAY)], reviews.day == offset
        waits = reviews.waits(is_then), reviews.waits(is_then & reviews.is_urgent)
        days.append(Day(day, texts.total(), texts[AUTOMATIC], texts["urgent"], texts["unfamiliar"], *waits))
    return days


def _sizes(verdicts: Sequence[_Verdicts]) -> tuple[int, int]:
    """How many decisions they are, and how many of those agree with the model."""
    return sum(group.size for group in verdicts), sum(group.size for group in verdicts if group.agrees)


def _precision(spot_checks: Sequence[_Verdicts], target: float) -> Precision:
    n_checked, n_right = _sizes(spot_checks)
    if not n_checked:
        return Precision(0, 0, None, None, target, "unsure")
    low, high = share_interval(n_right, n_checked)
    verdict: Verdict = "met" if low >= target else "missed" if high < target else "unsure"
    return Precision(n_checked, n_right, n_right / n_checked, [low, high], target, verdict)


def _agreement(verdicts: Sequence[_Verdicts], classes: Classes) -> list[Agreement]:
    by_kind = defaultdict(list)
    for group in verdicts:
        by_kind[group.predicted, group.is_spot_check].append(group)
    agreement = []
    for predicted in sorted({group.predicted for group in verdicts}):
        at = classes.find(predicted)  # an earlier model may have had other classes
        label, name = (predicted, None) if at < 0 else (classes.labels[at], classes.names[at])
        agreement.append(Agreement(label, name, *_sizes(by_kind[predicted, True]), *_sizes(by_kind[predicted, False])))
    return agreement
