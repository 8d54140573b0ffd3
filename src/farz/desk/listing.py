"""List, search and count the stored questions."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from farz.desk import identity
from farz.desk.database import Database
from farz.desk.intake import searchable
from farz.desk.items import Item, item_of, row_of
from farz.desk.people import Actor
from farz.desk.tables import Priority, events, questions
from farz.desk.values import storable

Status = Literal["waiting", "decided", "spot_check", "all"]
Reason = Literal["urgent", "rule", "unfamiliar", "uncertain"]
Condition = sa.ColumnElement[bool]
IS_SPOT_CHECK = questions.c.priority == Priority.SPOT_CHECK.value
IS_WAITING = sa.and_(questions.c.label.is_(None), questions.c.priority < Priority.SPOT_CHECK.value)
IS_DECIDED = questions.c.decided_at.is_not(None)
_STATUSES: dict[Status, Condition] = {
    "waiting": IS_WAITING,
    "decided": IS_DECIDED,
    "spot_check": sa.and_(questions.c.label.is_(None), IS_SPOT_CHECK),
    "all": sa.true(),
}


@dataclass(frozen=True)
class Filters:
    status: Status = "waiting"
    reason: Reason | None = None
    label: str | None = None
    """The decision, or for a waiting question the model's label."""
    search: str | None = None
    """Words that the text must have, in any spelling, or else an id."""
    id: str | None = None
    patient: str | None = None
    decided_by: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Counts:
    waiting: int
    urgent: int
    urgent_free: int
    """The urgent questions that nobody has open."""
    spot_checks: int
    decided: int
    oldest_seconds: int | None
    oldest_urgent_seconds: int | None
    last_erasure: int
    """It changes with each erasure, so that a page knows to drop what it shows."""


def seconds_of(moment: datetime) -> float:
    """A time without a zone is in UTC, as all those that the service gives are."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def has_id(id: str) -> Condition:
    """The sender's id, or the one that exports and the feed give a question without any."""
    plain = identity.plain_id(id) or ""
    is_named_so = sa.and_(questions.c.number == (identity.number_in(plain) or 0), questions.c.case_id.is_(None))
    return sa.or_(questions.c.case_id == plain, is_named_so)


def has_patient(patient: str) -> Condition:
    return questions.c.patient_key == (identity.patient_key(patient) or "")


def _conditions(filters: Filters) -> list[Condition]:
    columns, conditions = questions.c, [_STATUSES[filters.status]]
    if filters.reason:
        conditions.append(columns.reason == filters.reason)
    if filters.label:  # a spot check must not give the model's answer away by being found
        label = storable(filters.label)
        conditions.append(sa.or_(columns.label == label, sa.and_(IS_WAITING, columns.predicted == label)))
    if filters.search:
        words = [columns.search_text.contains(word, autoescape=True) for word in searchable(filters.search).split()]
        conditions.append(sa.or_(sa.and_(*words) if words else sa.false(), has_id(filters.search)))
    if filters.id:
        conditions.append(has_id(filters.id))
    if filters.patient:
        conditions.append(has_patient(filters.patient))
    if filters.decided_by:
        conditions.append(columns.decided_by == storable(filters.decided_by))
    if filters.since:
        conditions.append(columns.received_at >= seconds_of(filters.since))
    if filters.until:
        conditions.append(columns.received_at < seconds_of(filters.until))
    return conditions


def search(database: Database, filters: Filters, reader: Actor, limit: int, after: int = 0) -> tuple[list[Item], int]:
    """Some of the questions that match, and how many match. `after` is the number of the last one of the page before.

    Waiting questions come in the order in which they are handed out, and any others newest first.
    """
    conditions, is_rising = _conditions(filters), filters.status == "waiting"
    order = {"waiting": questions.c.priority, "decided": questions.c.decided_at}.get(filters.status, questions.c.number)
    query = sa.select(questions).where(*conditions).limit(limit)
    query = query.order_by(*(column if is_rising else column.desc() for column in (order, questions.c.number)))
    with database.connection() as connection:
        if after:
            query = query.where(_follows(connection, order, after, is_rising))
        n_matching = connection.scalar(sa.select(sa.func.count()).select_from(questions).where(*conditions))
        return [item_of(row, reader) for row in connection.execute(query)], n_matching or 0


def _follows(connection: sa.Connection, order: sa.Column[Any], after: int, is_rising: bool) -> Condition:
    """If that question is gone, its number alone says where to go on."""
    value = connection.scalar(sa.select(order).where(questions.c.number == after))
    is_later = questions.c.number > after if is_rising else questions.c.number < after
    if value is None:
        return is_later
    return sa.or_(order > value if is_rising else order < value, sa.and_(order == value, is_later))


def get_item(database: Database, number: int, reader: Actor) -> Item:
    with database.connection() as connection:
        return item_of(row_of(connection, number), reader)


def counts(database: Database) -> Counts:
    now, columns = time.time(), questions.c
    open_ones = sa.select(columns.priority, sa.func.count(), sa.func.min(columns.number)).where(columns.label.is_(None))
    held_urgent = [columns.holder_key.is_not(None), columns.held_until > now, columns.reason == "urgent"]
    with database.connection() as connection:
        rows = connection.execute(open_ones.group_by(columns.priority)).all()
        sizes = {priority: size for priority, size, _ in rows}
        firsts = [first for priority, _, first in rows if priority != Priority.SPOT_CHECK]
        oldest = connection.execute(sa.select(columns.priority, columns.received_at).where(columns.number.in_(firsts)))
        waits = {priority: max(int(now - received_at), 0) for priority, received_at in oldest}
        n_held_urgent = connection.scalar(sa.select(sa.func.count()).where(*held_urgent)) or 0
        n_decided = connection.scalar(sa.select(sa.func.count()).where(IS_DECIDED)) or 0
        last_erasure = connection.scalar(sa.select(sa.func.max(events.c.position)).where(events.c.action == "erased"))
    n_urgent, n_spot_checks = sizes.get(Priority.URGENT, 0), sizes.get(Priority.SPOT_CHECK, 0)
    return Counts(
        waiting=sum(sizes.values()) - n_spot_checks,
        urgent=n_urgent,
        urgent_free=max(n_urgent - n_held_urgent, 0),
        spot_checks=n_spot_checks,
        decided=n_decided,
        oldest_seconds=max(waits.values(), default=None),
        oldest_urgent_seconds=waits.get(Priority.URGENT),
        last_erasure=last_erasure or 0,
    )
