"""The record of who did what and when, and the feed of decisions that is read from it. It holds no patient's text."""

import time
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from farz.data.labels import Label
from farz.desk.database import Database
from farz.desk.errors import Refusal
from farz.desk.identity import exported_id
from farz.desk.tables import Priority, events, questions
from farz.desk.values import timestamp, typed_label

DecisionAction = Literal["decided", "changed", "withdrawn"]
Action = Literal[DecisionAction, "erased", "exported", "reloaded", "reload_undone", "user_added", "user_removed"]
SERVICE_NAME = "farz"
"""How the record calls the service, for what it does by itself."""
_DECISION_ACTIONS = ("decided", "changed", "withdrawn")


@dataclass(frozen=True)
class Event:
    position: int
    at: str
    by: str
    action: Action
    number: int | None
    label: str | None
    """None once the question has been erased."""
    name: str | None
    details: dict[str, Any]


@dataclass(frozen=True)
class FeedEntry:
    id: int | str
    number: int
    label: Label | None
    """None where the decision was withdrawn."""
    name: str | None
    predicted: Label
    action: DecisionAction
    spot_check: bool
    urgent: bool
    decided_by: str
    decided_at: str


@dataclass(frozen=True)
class Feed:
    decisions: list[FeedEntry]
    next: int


def record(connection: sa.Connection, by: str, action: Action, **columns: Any) -> None:
    connection.execute(events.insert(), {"at": time.time(), "actor": by, "action": action, **columns})


def note(database: Database, by: str, action: Action, **details: Any) -> None:
    """Record something that changes nothing else in the store."""
    with database.transaction() as connection:
        record(connection, by, action, details=details)


def latest(database: Database, limit: int, before: int | None, number: int | None, routine: bool) -> list[Event]:
    """Newest first. `number` keeps those of one question. Decisions and expiries are `routine`."""
    query = sa.select(events).order_by(events.c.position.desc()).limit(limit)
    if before is not None:
        query = query.where(events.c.position < before)
    if number is not None:
        query = query.where(events.c.number == number)
    if not routine:
        query = query.where(events.c.action.not_in(_DECISION_ACTIONS), events.c.actor != SERVICE_NAME)
    with database.connection() as connection:
        rows = connection.execute(query).all()
    return [
        Event(
            row.position, timestamp(row.at), row.actor, row.action, row.number, row.label, row.name, row.details or {}
        )
        for row in rows
    ]


def feed(database: Database, after: int, limit: int) -> Feed:
    """Each decision, change and withdrawal once, in order. Those of erased questions are left out."""
    query = (
        sa.select(events, questions.c.prediction, questions.c.priority)
        .join(questions, questions.c.number == events.c.number)
        .where(events.c.position > after)
        .order_by(events.c.position)
        .limit(limit)
    )
    with database.connection() as connection:
        rows = connection.execute(query).all()
        if not rows and after > (connection.scalar(sa.select(sa.func.max(events.c.position))) or 0):
            raise Refusal("cursor_ahead", "This cursor is of another store, or from after its backup. Start from 0.")
    return Feed(list(map(_entry, rows)), rows[-1].position if rows else after)


def _entry(row: sa.Row) -> FeedEntry:
    id, predicted = row.prediction["id"], row.prediction["label"]
    return FeedEntry(
        id=exported_id(row.number) if id is None else id,
        number=row.number,
        label=None if row.label is None else typed_label(row.label, predicted),
        name=row.name,
        predicted=predicted,
        action=row.action,
        spot_check=row.priority == Priority.SPOT_CHECK,
        urgent=row.priority == Priority.URGENT,
        decided_by=row.actor,
        decided_at=timestamp(row.at),
    )
