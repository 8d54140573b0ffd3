"""How the desk and its model have done over the last days."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sqlalchemy as sa

from farz.data.labels import Classes, Label
from farz.desk import drift
from farz.desk.database import Database
from farz.desk.listing import Counts, counts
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


def report(database: Database | None, tally: Tally, model: Model, fingerprint: str, n_days: int) -> Report:
    """The last day is today, in UTC. Without a store there is only what the volumes tell."""
    start = (time.time() // DAY - n_days + 1) * DAY
    volume = tally.since(day_of(start))
    decided = _decided_since(database, start) if database else []
    spot_checks = [row for row in decided if row.priority == Priority.SPOT_CHECK]
    reviews = [row for row in decided if row.priority != Priority.SPOT_CHECK]
    class_mix, measured_drift = drift.measure(model, volume)
    return Report(
        model=fingerprint,
        days=_days(start, n_days, volume, reviews),
        queue=counts(database) if database else None,
        waits=_waits(reviews),
        urgent_waits=_waits(_urgent(reviews)),
        live_precision=_precision(spot_checks, model.policy.precision),
        live_precision_of_model=_precision(
            [row for row in spot_checks if row.model == fingerprint], model.policy.precision
        ),
        agreement=_agreement(spot_checks, reviews, model.classes),
        class_mix=class_mix,
        drift=measured_drift,
    )


def _decided_since(database: Database, start: float) -> Sequence[sa.Row]:
    names = ("priority", "model", "predicted", "label", "received_at", "decided_at")
    query = sa.select(*(questions.c[name] for name in names)).where(questions.c.decided_at >= start)
    with database.connection() as connection:
        return connection.execute(query).all()


def _urgent(rows: Sequence[sa.Row]) -> list[sa.Row]:
    return [row for row in rows if row.priority == Priority.URGENT]


def _waits(rows: Sequence[sa.Row]) -> Waits:
    if not rows:
        return Waits(0, None, None)
    seconds = np.maximum([row.decided_at - row.received_at for row in rows], 0)
    return Waits(len(rows), *np.quantile(seconds, [0.5, 0.9]).round(1).tolist())


def _days(start: float, n_days: int, volume: Mapping[Cell, int], reviews: Sequence[sa.Row]) -> list[Day]:
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in volume.items():
        outcomes[cell.day][cell.outcome] += count
    decided = defaultdict(list)
    for row in reviews:
        decided[int((row.decided_at - start) // DAY)].append(row)
    days = []
    for offset in range(n_days):
        texts, rows = outcomes[day := day_of(start + offset * DAY)], decided[offset]
        waits = _waits(rows), _waits(_urgent(rows))
        days.append(Day(day, texts.total(), texts[AUTOMATIC], texts["urgent"], texts["unfamiliar"], *waits))
    return days


def _precision(spot_checks: Sequence[sa.Row], target: float) -> Precision:
    if not spot_checks:
        return Precision(0, 0, None, None, target, "unsure")
    n_checked, n_right = len(spot_checks), sum(row.label == row.predicted for row in spot_checks)
    low, high = share_interval(n_right, n_checked)
    verdict: Verdict = "met" if low >= target else "missed" if high < target else "unsure"
    return Precision(n_checked, n_right, n_right / n_checked, [low, high], target, verdict)


def _agreement(spot_checks: Sequence[sa.Row], reviews: Sequence[sa.Row], classes: Classes) -> list[Agreement]:
    checked, reviewed = (
        Counter((row.predicted, row.label == row.predicted) for row in rows) for rows in (spot_checks, reviews)
    )
    agreement = []
    for label in sorted({label for label, _ in checked + reviewed}):
        at = classes.find(label)  # an earlier model may have had other classes
        agreement.append(
            Agreement(
                label if at < 0 else classes.labels[at],
                None if at < 0 else classes.names[at],
                spot_checks=checked[label, True] + checked[label, False],
                spot_checks_agreed=checked[label, True],
                reviews=reviewed[label, True] + reviewed[label, False],
                reviews_agreed=reviewed[label, True],
            )
        )
    return agreement
