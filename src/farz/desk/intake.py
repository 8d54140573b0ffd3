"""Put questions into the queue. A case is queued once, however often it is sent."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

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
_STATE = ("number", "case_key", "contact_key", "patient_key", "priority", "context", "label", "decided_at")
_STORED_CASES = (
    sa.select(*(questions.c[name] for name in _STATE))
    .where(questions.c.case_key.in_(sa.bindparam("keys", expanding=True)))
    .order_by(questions.c.number)
)
_INSERT = questions.insert().returning(*(questions.c[name] for name in _STATE[:4]))


@dataclass(frozen=True)
class Origin:
    """Where a question comes from."""

    source: str
    """The user or the file. Erasing by an id asks first if several have used it."""
    id: int | str | None = None
    patient: int | str | None = None


class Case(NamedTuple):
    key: str
    contact_key: int
    patient_key: str | None


@dataclass(frozen=True)
class Arrival:
    case: Case
    predicted: Label
    columns: dict[str, Any] | None
    """Its row. None for an automatic decision, which is only looked for among the stored cases."""

    @property
    def priority(self) -> int:
        return self.columns["priority"] if self.columns else Priority.SPOT_CHECK


@dataclass(frozen=True)
class Receipt:
    number: int
    status: Literal["waiting", "decided"]
    label: Label | None = None
    """The decision, for a case that a person had decided before it was sent again."""


def arrivals(
    texts: Texts, predictions: Sequence[Prediction], origins: Sequence[Origin], model: str, spot_check_share: float
) -> list[Arrival | None]:
    """A text is stored if it needs review or is drawn for a spot check. An empty one never is."""
    return [
        _arrival(texts.text(row), _context(texts, row), prediction, origin, model, spot_check_share)
        for row, (prediction, origin) in enumerate(zip(predictions, origins, strict=True))
    ]


def _arrival(
    text: str, context: dict[str, Any], prediction: Prediction, origin: Origin, model: str, spot_check_share: float
) -> Arrival | None:
    if prediction.label is None:
        return None
    masked, case_id = mask(text := storable(text)), identity.plain_id(origin.id)
    patient_key, contact_key = identity.patient_key(origin.patient), 0 if masked == text else _contact_key(text)
    case = Case(identity.case_key(case_id, patient_key, masked, context), contact_key, patient_key)
    if not prediction.review and identity.draw(case.key) >= spot_check_share:
        return Arrival(case, prediction.label, None) if case_id else None
    id = storable(origin.id) if isinstance(origin.id, str) else origin.id
    columns = {
        "priority": _REASON_PRIORITIES.get(prediction.reason, Priority.USUAL).value,
        "case_id": case_id,
        "patient_key": patient_key,
        "case_key": case.key,
        "contact_key": contact_key,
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
    return Arrival(case, prediction.label, columns)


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


def put(database: Database, arriving: Sequence[Arrival]) -> list[Receipt | None]:
    """For each: its place, if it waits for a person or has had one's decision."""
    receipts = []
    for start in range(0, len(arriving), _ROWS_A_TRANSACTION):
        with database.transaction() as connection:
            receipts += _put(connection, arriving[start : start + _ROWS_A_TRANSACTION])
    return receipts


def look_up(database: Database, arriving: Sequence[Arrival]) -> list[Receipt | None]:
    """The same without storing anything, and so without waiting for other writers."""
    with database.connection() as connection:
        rows = _stored_rows(connection, arriving)
    return [_receipt(row, arrival) if row else None for row, arrival in zip(rows, arriving, strict=True)]


def _put(connection: sa.Connection, arriving: Sequence[Arrival]) -> list[Receipt | None]:
    # Where a case comes twice at once, the more pressing one stands.
    by_case: dict[Case, Arrival] = {}
    for arrival in arriving:
        if arrival.case not in by_case or arrival.priority < by_case[arrival.case].priority:
            by_case[arrival.case] = arrival

    receipts: dict[Case, Receipt | None] = dict.fromkeys(by_case)
    new_rows = []
    for arrival, row in zip(by_case.values(), _stored_rows(connection, list(by_case.values())), strict=True):
        if row:
            receipts[arrival.case] = _receipt(row, arrival)
            if changes := _what_is_new(row, arrival):
                connection.execute(questions.update().where(questions.c.number == row.number), changes)
        elif arrival.columns:
            new_rows.append(arrival.columns | {"received_at": time.time()})
    for number, *key in connection.execute(_INSERT, new_rows) if new_rows else ():
        if by_case[case := Case._make(key)].priority != Priority.SPOT_CHECK:
            receipts[case] = Receipt(number, "waiting")
    return [receipts[arrival.case] for arrival in arriving]


def _stored_rows(connection: sa.Connection, arriving: Sequence[Arrival]) -> list[sa.Row | None]:
    by_key = defaultdict(list)
    for row in connection.execute(_STORED_CASES, {"keys": [arrival.case.key for arrival in arriving]}):
        by_key[row.case_key].append(row)
    same = ([row for row in by_key[arrival.case.key] if _is_same_case(row, arrival)] for arrival in arriving)
    return [rows[-1] if rows else None for rows in same]


def _is_same_case(row: sa.Row, arrival: Arrival) -> bool:
    """A stored row may lack its contact key or its patient, and a case may come again without the patient."""
    case, columns = arrival.case, arrival.columns
    if row.contact_key not in (None, case.contact_key) or len({row.patient_key, case.patient_key} - {None}) > 1:
        return False
    if not (columns and arrival.priority == Priority.URGENT and row.decided_at):
        return True
    if row.priority != Priority.URGENT and columns["context"] not in ({}, row.context):
        return False  # an age has made it an emergency, and whoever decided it did not know that age
    is_anonymous = not (columns["case_id"] or case.patient_key)
    return not (is_anonymous and time.time() - row.decided_at > SAME_EMERGENCY_SECONDS)


def _what_is_new(row: sa.Row, arrival: Arrival) -> dict[str, Any]:
    changes = {"patient_key": arrival.case.patient_key} if arrival.case.patient_key and not row.patient_key else {}
    if arrival.columns and row.label is None and arrival.priority < row.priority:
        return arrival.columns | {"patient_key": row.patient_key} | changes
    return changes


def _receipt(row: sa.Row, arrival: Arrival) -> Receipt | None:
    if row.label is not None:
        return Receipt(row.number, "decided", typed_label(row.label, arrival.predicted))
    return Receipt(row.number, "waiting") if min(row.priority, arrival.priority) < Priority.SPOT_CHECK else None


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
