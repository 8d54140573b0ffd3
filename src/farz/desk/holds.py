"""Hand each reviewer a question that nobody else holds. A hold that is not renewed runs out."""

import time
from collections.abc import Collection

import sqlalchemy as sa

from farz.desk.database import Database
from farz.desk.errors import Refusal
from farz.desk.items import Item, is_held, item_of, row_of
from farz.desk.people import Actor
from farz.desk.tables import NOT_HELD, Priority, questions

URGENT_HOLD_SECONDS = 120
"""An emergency is never left for longer with someone who has walked away."""


def claim(database: Database, actor: Actor, seconds: float, skipped: Collection[int] = ()) -> Item | None:
    """The most pressing free question. A reviewer holds one at a time, and keeps it unless another is more pressing."""
    with database.transaction() as connection:
        is_open = sa.and_(questions.c.label.is_(None), questions.c.number.not_in(skipped))
        own = connection.execute(
            sa.select(questions).where(questions.c.holder_key == actor.holder_key, is_open)
        ).first()
        is_free = sa.or_(questions.c.held_until.is_(None), questions.c.held_until <= time.time())
        free = sa.select(questions).where(is_open, is_free).limit(1)
        waiting = free.where(questions.c.priority < Priority.SPOT_CHECK.value)
        spot_checks = free.where(questions.c.priority == Priority.SPOT_CHECK.value)
        first = (
            connection.execute(waiting.order_by(questions.c.priority, questions.c.number)).first()
            # The newest says the most about the model as it is now.
            or connection.execute(spot_checks.order_by(questions.c.number.desc())).first()
        )
        row = min(filter(None, (own, first)), key=lambda row: row.priority, default=None)
        _release(connection, actor)
        return _hold(connection, row, actor, seconds) if row else None


def hold(database: Database, number: int, actor: Actor, seconds: float) -> Item:
    """Take one particular question, or renew the hold on it."""
    with database.transaction() as connection:
        row = row_of(connection, number)
        if row.label is not None:
            raise already_decided()
        check_not_held_by_another(row, actor)
        _release(connection, actor)
        return _hold(connection, row, actor, seconds)


def release(database: Database, actor: Actor) -> None:
    with database.transaction() as connection:
        _release(connection, actor)


def check_not_held_by_another(row: sa.Row, actor: Actor) -> None:
    if is_held(row) and not actor.may_hold(row.holder_key):
        raise Refusal("held", "Another person has this question open. Claim the next one.")


def already_decided() -> Refusal:
    return Refusal("decided", "This question has already been decided. Only its decider or an admin can change that.")


def _release(connection: sa.Connection, actor: Actor) -> None:
    connection.execute(questions.update().where(questions.c.holder_key == actor.holder_key).values(NOT_HELD))


def _hold(connection: sa.Connection, row: sa.Row, actor: Actor, seconds: float) -> Item:
    until = time.time() + (min(seconds, URGENT_HOLD_SECONDS) if row.priority == Priority.URGENT else seconds)
    held = questions.update().values(holder_key=actor.holder_key, held_by=actor.name, held_until=until)
    return item_of(connection.execute(held.where(questions.c.number == row.number).returning(questions)).one(), actor)
