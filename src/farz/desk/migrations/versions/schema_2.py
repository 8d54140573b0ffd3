"""Schema 2: users, holds, events and volumes. It takes in the questions of a SQLite file of schema 1."""

import json
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from farz.desk import identity
from farz.text.folding import fold

revision = "2"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_PRIORITIES, _USUAL = {"urgent": 0, "rule": 1}, 2
_MOST_UPLOADED_ROWS = 50_000


def upgrade() -> None:
    has_schema_1 = sa.inspect(op.get_bind()).has_table("questions")
    if has_schema_1:
        op.rename_table("questions", "questions_1")
    questions, events = _create_questions(), _create_events()
    _create_the_rest()
    if has_schema_1:
        _take_in_schema_1(questions, events)
        op.drop_table("questions_1")


def _required(name: str, kind: Any) -> sa.Column:
    return sa.Column(name, kind, nullable=False)


def _create_questions() -> sa.Table:
    table = op.create_table(
        "questions",
        sa.Column("number", _SERIAL, primary_key=True),
        _required("received_at", sa.Double),
        _required("priority", sa.Integer),
        sa.Column("case_id", sa.Text),
        sa.Column("patient_key", sa.Text),
        _required("case_key", sa.Text),
        sa.Column("contact_key", sa.Integer),
        *(_required(name, sa.Text) for name in ("source", "text", "search_text")),
        _required("context", sa.JSON),
        sa.Column("model", sa.Text),
        _required("prediction", sa.JSON),
        _required("predicted", sa.Text),
        sa.Column("reason", sa.Text),
        _required("is_screened", sa.Boolean),
        *(sa.Column(name, sa.Text) for name in ("holder_key", "held_by")),
        sa.Column("held_until", sa.Double),
        *(sa.Column(name, sa.Text) for name in ("label", "name")),
        sa.Column("is_new_class", sa.Boolean),
        *(sa.Column(name, sa.Text) for name in ("decider_key", "decided_by")),
        *(sa.Column(name, sa.Double) for name in ("decided_at", "waited_seconds")),
        sqlite_autoincrement=True,
    )
    op.create_index("questions_by_case", "questions", ["case_key"])
    op.create_index("questions_by_arrival", "questions", ["received_at"])
    for name, columns, where in (
        ("by_id", ["case_id"], "case_id IS NOT NULL"),
        ("by_patient", ["patient_key"], "patient_key IS NOT NULL"),
        ("open", ["priority", "number"], "label IS NULL"),
        ("held", ["holder_key"], "holder_key IS NOT NULL"),
        ("decided", ["decided_at"], "decided_at IS NOT NULL"),
        ("of_new_classes", ["label"], "is_new_class IS NOT NULL"),
    ):
        condition = sa.text(where)
        op.create_index(f"questions_{name}", "questions", columns, sqlite_where=condition, postgresql_where=condition)
    return table


def _create_events() -> sa.Table:
    table = op.create_table(
        "events",
        sa.Column("position", _SERIAL, primary_key=True),
        _required("at", sa.Double),
        *(_required(name, sa.Text) for name in ("actor", "action")),
        sa.Column("number", sa.BigInteger),
        *(sa.Column(name, sa.Text) for name in ("label", "name")),
        sa.Column("details", sa.JSON),
        sqlite_autoincrement=True,
    )
    op.create_index("events_by_question", "events", ["number"])
    op.create_index("events_by_action", "events", ["action", "position"])
    return table


def _create_the_rest() -> None:
    op.create_table(
        "users",
        sa.Column("id", _SERIAL, primary_key=True),
        *(_required(name, sa.Text) for name in ("name", "role")),
        sa.Column("token_hash", sa.Text),
        _required("added_at", sa.Double),
        sa.Column("removed_at", sa.Double),
        sqlite_autoincrement=True,
    )
    keys = (sa.Column(name, sa.Text, primary_key=True) for name in ("day", "model", "label", "outcome"))
    op.create_table("volume", *keys, _required("texts", sa.BigInteger))
    op.create_table("marks", sa.Column("name", sa.Text, primary_key=True), _required("value", sa.Text))


def _take_in_schema_1(questions: sa.Table, events: sa.Table) -> None:
    connection = op.get_bind()
    for rows in connection.exec_driver_sql("SELECT * FROM questions_1").partitions(5000):
        connection.execute(questions.insert(), list(map(_question, rows)))
    old = questions.c
    decisions = sa.select(old.decided_at, old.decided_by, sa.literal("decided"), old.number, old.label, old.name)
    decisions = decisions.where(old.label.is_not(None)).order_by(old.decided_at, old.number)
    connection.execute(events.insert().from_select(["at", "actor", "action", "number", "label", "name"], decisions))
    # The number of an erased question is not given out again.
    op.execute("DELETE FROM sqlite_sequence WHERE name = 'questions'")
    op.execute("UPDATE sqlite_sequence SET name = 'questions' WHERE name = 'questions_1'")


def _question(old: sa.Row) -> dict[str, Any]:
    prediction = {key: value for key, value in json.loads(old.prediction).items() if key != "probabilities"}
    case_id, is_decided = identity.plain_id(old.case_id), old.label is not None
    # Schema 1 stored an uploaded row's number as its id, so such an id may be that of several patients.
    may_be_a_row = isinstance(prediction["id"], int) and 0 <= prediction["id"] < _MOST_UPLOADED_ROWS
    return {
        "number": old.number,
        "received_at": _seconds(old.received_at),
        "priority": _PRIORITIES.get(prediction["reason"], _USUAL),
        "case_id": case_id,
        "case_key": identity.case_key(case_id, None, old.text, {}),
        "source": f"file:{old.number}" if may_be_a_row else "",
        "text": old.text,
        "search_text": " ".join(fold(old.text).split()),
        "context": {},
        "model": old.model,
        "prediction": prediction,
        "predicted": str(prediction["label"]),
        "reason": prediction["reason"],
        "is_screened": "urgent" in prediction,
        "label": old.label,
        "name": old.name,
        "is_new_class": True if is_decided else None,  # it may be, for all that schema 1 says
        "decider_key": f"name:{old.decided_by}" if is_decided else None,
        "decided_by": old.decided_by,
        "decided_at": _seconds(old.decided_at) if is_decided else None,
        "waited_seconds": _seconds(old.decided_at) - _seconds(old.received_at) if is_decided else None,
    }


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
