"""A stored question, as a reviewer gets it."""

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from farz.data.labels import Label
from farz.desk.errors import no_such_question
from farz.desk.identity import exported_id
from farz.desk.people import Actor
from farz.desk.tables import Priority, questions
from farz.desk.values import timestamp, typed_label


@dataclass(frozen=True)
class Decision:
    label: Label
    name: str | None
    by: str
    at: str
    is_yours: bool


@dataclass(frozen=True)
class Item:
    number: int
    id: int | str
    received_at: str
    waited_seconds: int
    """Until now, or until its decision."""
    text: str
    context: dict[str, Any]
    urgent: bool
    flags: list[str]
    spot_check: bool
    prediction: dict[str, Any] | None
    """None for a spot check, except that an admin sees it once it is decided."""
    held_by: str | None
    held_for_seconds: float | None
    """How much longer, unless the hold is renewed."""
    decision: Decision | None


def row_of(connection: sa.Connection, number: int) -> sa.Row:
    row = connection.execute(sa.select(questions).where(questions.c.number == number)).first()
    if row is None:
        raise no_such_question()
    return row


def is_held(row: sa.Row) -> bool:
    return row.held_until is not None and row.held_until > time.time()


def item_of(row: sa.Row, reader: Actor) -> Item:
    prediction, is_spot_check, decision = row.prediction, row.priority == Priority.SPOT_CHECK, None
    if row.label is not None:
        label = typed_label(row.label, prediction["label"])
        decision = Decision(label, row.name, row.decided_by, timestamp(row.decided_at), row.decider_key == reader.key)
    is_blind = is_spot_check and not (decision and reader.is_at_least("admin"))
    return Item(
        number=row.number,
        id=exported_id(row.number) if prediction["id"] is None else prediction["id"],
        received_at=timestamp(row.received_at),
        waited_seconds=int(row.waited_seconds if decision else max(time.time() - row.received_at, 0)),
        text=row.text,
        context=row.context,
        urgent=row.priority == Priority.URGENT,
        flags=prediction.get("flags", []),
        spot_check=is_spot_check,
        prediction=None if is_blind else prediction,
        held_by=row.held_by if is_held(row) else None,
        held_for_seconds=round(row.held_until - time.time(), 1) if is_held(row) else None,
        decision=decision,
    )
