"""Erase questions with their decisions. The record keeps who erased which numbers, and nothing about the patients."""

import time
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from farz.desk.database import Database, get_mark, set_mark
from farz.desk.errors import Refusal, StoreError
from farz.desk.events import SERVICE_NAME, record
from farz.desk.identity import exported_id
from farz.desk.listing import IS_SPOT_CHECK, Condition, has_id, has_patient
from farz.desk.tables import events, marks, questions
from farz.desk.values import DAY

SPOT_CHECK_DAYS = 14
"""A spot check that nobody has come to by then is dropped, since no patient waits for it."""
_ROWS_A_TRANSACTION = 2000
_MOST_LISTED_IDS = 1000
_UNWIPED = "unwiped"


@dataclass(frozen=True)
class Selection:
    kind: str
    """What the record calls it."""
    condition: Condition


@dataclass(frozen=True)
class Erased:
    deleted: int
    ids: list[int | str]
    """The first thousand, for `farz remove`."""
    wiped: bool
    """False if copies may still be in the SQLite file. The service then wipes it as soon as it can."""


def by_number(number: int) -> Selection:
    return Selection("number", questions.c.number == number)


def by_patient(patient: str) -> Selection:
    return Selection("patient", has_patient(patient))


def by_date(latest: float) -> Selection:
    return Selection("date", questions.c.received_at <= latest)


def by_id(database: Database, id: str, every: bool) -> Selection:
    """Two files, or two senders, may each count their ids from 1. Such an id is not one patient's."""
    columns = questions.c
    with database.connection() as connection:
        owners = connection.execute(sa.select(columns.source, columns.patient_key).where(has_id(id)).distinct()).all()
    sources, patients = {source for source, _ in owners}, {patient for _, patient in owners}
    if not every and (len(patients - {None}) > 1 or (len(sources) > 1 and None in patients)):
        raise Refusal(
            "ambiguous_id",
            "Several files, senders or patients have used this id, so nothing was erased. Find the right questions "
            "with GET /v1/review?status=all&id=ID and erase them by number, or add every=true to erase them all.",
        )
    return Selection("id", has_id(id))


def count(database: Database, selection: Selection) -> int:
    with database.connection() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(questions).where(selection.condition)) or 0


def erase(database: Database, selection: Selection, by: str) -> Erased:
    ids: list[int | str] = []
    some = sa.select(questions.c.number, questions.c.prediction).where(selection.condition).limit(_ROWS_A_TRANSACTION)
    while count(database, selection):
        with database.transaction() as connection:
            erased = {number: prediction["id"] for number, prediction in connection.execute(some)}
            connection.execute(questions.delete().where(questions.c.number.in_(erased)))
            connection.execute(events.update().where(events.c.number.in_(erased)).values(label=None, name=None))
            record(connection, by, "erased", details={"by": selection.kind, "numbers": sorted(erased)})
            set_mark(connection, _UNWIPED, repr(time.time()))
        ids += [exported_id(number) if id is None else id for number, id in erased.items()]
    return Erased(len(ids), ids[:_MOST_LISTED_IDS], finish_wiping(database))


def finish_wiping(database: Database, after_seconds: float = 0) -> bool:
    """Whether all that was erased is gone from the files. A newer erasure is left to whoever made it."""
    with suppress(StoreError):
        with database.connection() as connection:
            erasure = get_mark(connection, _UNWIPED)
        if erasure is None:
            return True
        if abs(time.time() - float(erasure)) >= after_seconds and database.wipe():
            with database.transaction() as connection:  # unless there has been another erasure meanwhile
                connection.execute(marks.delete().where(marks.c.name == _UNWIPED, marks.c.value == erasure))
            return True
    return False


def expire(database: Database, retention_days: float | None) -> None:
    if retention_days is not None:
        _expire(database, "retention", sa.true(), retention_days * DAY)
    _expire(database, "stale_spot_check", sa.and_(questions.c.label.is_(None), IS_SPOT_CHECK), SPOT_CHECK_DAYS * DAY)


def _expire(database: Database, kind: str, condition: Condition, seconds: float) -> None:
    """Each erasure rebuilds a SQLite file, so those that are due may gather for up to a day."""

    def older_than(age: float) -> Selection:
        return Selection(kind, sa.and_(condition, questions.c.received_at <= time.time() - age))

    if count(database, older_than(seconds + min(seconds / 30, DAY))):
        erase(database, older_than(seconds), SERVICE_NAME)
