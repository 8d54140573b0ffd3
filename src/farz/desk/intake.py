"""Put questions into the queue. A case is queued once, however often it is sent."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from farz.data.column_names import context_key
from farz.data.labels import Label
from farz.data.texts import Texts
from farz.desk import identity
from farz.desk.database import Database
from farz.desk.tables import Priority, questions
from farz.desk.values import DAY, storable, typed_label
from farz.model.model import Model
from farz.model.prediction import Prediction
from farz.text.folding import fold
from farz.text.masking import mask

SAME_EMERGENCY_SECONDS = DAY
"""An urgent text without an id or a patient may be another patient's, once its decision is this old."""
_ROWS_A_TRANSACTION = 1000
"""A large file goes in by parts, so that reviewers get their turns in between."""
_REASON_PRIORITIES = {"urgent": Priority.URGENT, "rule": Priority.RULE, None: Priority.SPOT_CHECK}
_STATE = ("number", "case_key", "contact_key", "priority", "label", "decided_at")
_STORED_CASES = (
    sa.select(*(questions.c[name] for name in _STATE))
    .where(questions.c.case_key.in_(sa.bindparam("keys", expanding=True)))
    .order_by(questions.c.number)
)
_INSERT = questions.insert().returning(questions.c.number, questions.c.case_key, questions.c.contact_key)


@dataclass(frozen=True)
class Origin:
    """Where a question comes from."""

    source: str
    """The user or the file. An id means one case only within its source."""
    id: int | str | None = None
    patient: int | str | None = None


@dataclass(frozen=True)
class Arrival:
    """A question that is to be stored, as the columns of its row."""

    columns: dict[str, Any]

    @property
    def case(self) -> tuple[str, int]:
        return self.columns["case_key"], self.columns["contact_key"]

    @property
    def is_spot_check(self) -> bool:
        return self.columns["priority"] == Priority.SPOT_CHECK


@dataclass(frozen=True)
class Receipt:
    number: int
    status: Literal["waiting", "decided"]
    label: Label | None = None
    """The decision, for a case that a person had decided before it was sent again."""


def arrivals(
    texts: Texts, predictions: Sequence[Prediction], origins: Sequence[Origin], model: str, spot_check_share: float
) -> list[Arrival | None]:
    """For each text: what to store, if it needs review or is drawn for a spot check. An empty text is not stored."""
    found: list[Arrival | None] = []
    for row, (prediction, origin) in enumerate(zip(predictions, origins, strict=True)):
        if prediction.label is None or not (prediction.review or spot_check_share):
            found.append(None)
            continue
        text, context = storable(texts.text(row)), _context(texts, row)
        masked, case_id, patient = mask(text), identity.plain_id(origin.id), identity.patient_key(origin.patient)
        key = identity.case_key(case_id, patient, masked, context)
        if not prediction.review and identity.draw(key) >= spot_check_share:
            found.append(None)
            continue
        id = storable(origin.id) if isinstance(origin.id, str) else origin.id
        columns = {
            "priority": _REASON_PRIORITIES.get(prediction.reason, Priority.USUAL).value,
            "case_id": case_id,
            "patient_key": patient,
            "case_key": key,
            "contact_key": 0 if masked == text else _contact_key(text),
            "source": origin.source,
            "text": masked,
            "search_text": searchable(masked),
            "context": context,
            "model": model,
            "prediction": prediction.to_dict() | {"id": id if case_id else None},
            "predicted": str(prediction.label),
            "reason": prediction.reason,
            "is_screened": True,
        }
        found.append(Arrival(columns))
    return found


def searchable(text: str) -> str:
    return " ".join(fold(text).split())


def _context(texts: Texts, row: int) -> dict[str, float | int | str]:
    """An age or a sex goes by its usual name, however it was sent."""
    context: dict[str, float | int | str] = {}
    for name, values in texts.context.items():
        if (value := values[row]) is not None:
            is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**53
            plain = (int(value) if value == int(value) else value) if is_number else mask(storable(str(value)))
            context[context_key(name) if context_key(name) in ("age", "sex") else storable(name)] = plain
    return context


def _contact_key(text: str) -> int:
    pairs = zip(text, mask(text, keep_length=True), strict=False)
    hidden = "".join(letter for letter, left in pairs if letter != left and letter.isalnum())
    return identity.contact_key(hidden) if hidden else 0


def put(database: Database, arriving: Sequence[Arrival]) -> list[Receipt]:
    receipts = []
    for start in range(0, len(arriving), _ROWS_A_TRANSACTION):
        with database.transaction() as connection:
            receipts += _put(connection, arriving[start : start + _ROWS_A_TRANSACTION])
    return receipts


def _put(connection: sa.Connection, arriving: Sequence[Arrival]) -> list[Receipt]:
    now, stored = time.time(), defaultdict(list)
    for row in connection.execute(_STORED_CASES, {"keys": [arrival.case[0] for arrival in arriving]}):
        stored[row.case_key].append(row)
    # Where a case comes twice at once, the more pressing one stands.
    cases: dict[tuple[str, int], Arrival] = {}
    for arrival in arriving:
        if arrival.case not in cases or arrival.columns["priority"] < cases[arrival.case].columns["priority"]:
            cases[arrival.case] = arrival

    receipts: dict[tuple[str, int], Receipt] = {}
    new_rows: list[dict[str, Any]] = []
    for case, arrival in cases.items():
        same = [row for row in stored[case[0]] if _is_same_case(row, arrival.columns, now)]
        if not same:
            new_rows.append(arrival.columns | {"received_at": now})
        elif (row := same[-1]).label is not None:
            receipts[case] = Receipt(
                row.number, "decided", typed_label(row.label, arrival.columns["prediction"]["label"])
            )
        else:
            receipts[case] = Receipt(row.number, "waiting")
            if arrival.columns["priority"] < row.priority:
                connection.execute(questions.update().where(questions.c.number == row.number), arrival.columns)
    if new_rows:
        for number, *case_columns in connection.execute(_INSERT, new_rows):
            receipts[case_columns[0], case_columns[1]] = Receipt(number, "waiting")
    return [receipts[arrival.case] for arrival in arriving]


def _is_same_case(row: sa.Row, columns: Mapping[str, Any], now: float) -> bool:
    if row.contact_key not in (None, columns["contact_key"]):  # schema 1 did not keep it
        return False
    is_anonymous_emergency = columns["priority"] == Priority.URGENT and not (
        columns["case_id"] or columns["patient_key"]
    )
    return not (is_anonymous_emergency and row.decided_at and now - row.decided_at > SAME_EMERGENCY_SECONDS)


def screen_old_questions(database: Database, model: Model) -> int:
    """Look for emergencies among the questions that wait since farz 0.1.0, which had no red flags. Returns how many."""
    is_unscreened = sa.and_(questions.c.label.is_(None), sa.not_(questions.c.is_screened))
    query = sa.select(questions.c.number, questions.c.text, questions.c.prediction).where(is_unscreened)
    with database.connection() as connection:
        rows = connection.execute(query).all()
    if not rows or not model.has_red_flags:
        return 0
    predictions = model.predict(Texts.parse(row.text for row in rows))
    urgent = [(row, prediction) for row, prediction in zip(rows, predictions, strict=True) if prediction.urgent]
    with database.transaction() as connection:
        for row, prediction in urgent:
            marked = row.prediction | {"reason": "urgent", "urgent": True, "flags": prediction.flags}
            change = {"priority": Priority.URGENT.value, "reason": "urgent", "prediction": marked}
            connection.execute(questions.update().where(questions.c.number == row.number), change)
        connection.execute(questions.update().where(is_unscreened).values(is_screened=True))
    return len(urgent)
