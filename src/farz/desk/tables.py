"""The store's tables as they are now. A change here needs a file in migrations/versions.

Times are seconds since 1970, in UTC. A label is stored as text.
"""

from enum import IntEnum

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, text


class Priority(IntEnum):
    """Questions are handed out in this order."""

    URGENT = 0
    RULE = 1
    USUAL = 2
    SPOT_CHECK = 3


metadata = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


questions = Table(
    "questions",
    metadata,
    Column("number", _SERIAL, primary_key=True),
    Column("received_at", Double, nullable=False),
    Column("priority", Integer, nullable=False),
    # What identifies the case: see identity.py.
    Column("case_id", Text),
    Column("patient_key", Text),
    Column("case_key", Text, nullable=False),
    Column("contact_key", Integer),
    Column("source", Text, nullable=False),
    # What a reviewer reads, with contact details masked.
    Column("text", Text, nullable=False),
    Column("search_text", Text, nullable=False),
    Column("context", JSON, nullable=False),
    # What the model said.
    Column("model", Text),
    Column("prediction", JSON, nullable=False),
    Column("predicted", Text, nullable=False),
    Column("reason", Text),
    Column("is_screened", Boolean, nullable=False),
    # Who has it open.
    Column("holder_key", Text),
    Column("held_by", Text),
    Column("held_until", Double),
    # The decision that stands. The earlier ones are among the events.
    Column("label", Text),
    Column("name", Text),
    Column("is_new_class", Boolean),
    Column("decider_key", Text),
    Column("decided_by", Text),
    Column("decided_at", Double),
    Column("waited_seconds", Double),  # until the first decision
    Index("questions_by_case", "case_key"),
    Index("questions_by_arrival", "received_at"),
    _partial_index("questions_by_id", "case_id", where="case_id IS NOT NULL"),
    _partial_index("questions_by_patient", "patient_key", where="patient_key IS NOT NULL"),
    _partial_index("questions_open", "priority", "number", where="label IS NULL"),
    _partial_index("questions_held", "holder_key", where="holder_key IS NOT NULL"),
    _partial_index("questions_decided", "decided_at", where="decided_at IS NOT NULL"),
    _partial_index("questions_of_new_classes", "label", where="is_new_class IS NOT NULL"),
    sqlite_autoincrement=True,
)

NOT_HELD = {"holder_key": None, "held_by": None, "held_until": None}

events = Table(
    "events",
    metadata,
    Column("position", _SERIAL, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("number", BigInteger),
    Column("label", Text),
    Column("name", Text),
    Column("details", JSON(none_as_null=True)),
    Index("events_by_question", "number"),
    Index("events_by_action", "action", "position"),
    sqlite_autoincrement=True,
)

users = Table(
    "users",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("token_hash", Text),
    Column("added_at", Double, nullable=False),
    Column("removed_at", Double),
    sqlite_autoincrement=True,
)

volume = Table(
    "volume",
    metadata,
    Column("day", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("texts", BigInteger, nullable=False),
)

marks = Table("marks", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))
"""The service's notes to itself, such as that an erasure has yet to be wiped from the file."""
