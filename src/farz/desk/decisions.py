"""Make, change and withdraw a decision."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from farz.data.labels import Classes, Label, spelling_key
from farz.desk.database import Database
from farz.desk.errors import Refusal
from farz.desk.events import Action, record
from farz.desk.holds import already_decided, check_not_held_by_another
from farz.desk.items import row_of
from farz.desk.people import Actor, is_typed_name
from farz.desk.tables import NOT_HELD, questions

_UNDECIDED = dict.fromkeys(
    ("label", "name", "is_new_class", "decider_key", "decided_by", "decided_at", "waited_seconds")
)


@dataclass(frozen=True)
class Choice:
    label: Label
    name: str | None = None
    is_new_class: bool = False


def find_class(database: Database, classes: Classes, label: str) -> Choice | None:
    """One of the model's classes, or of those that reviewers have added, in any spelling."""
    position = classes.find_any_spelling(label)
    if position < 0:
        titles = [(classes.title(at), classes.labels[at]) for at in range(len(classes))]
        alike = [at for at, pair in enumerate(titles) if spelling_key(label) in map(spelling_key, pair)]
        position = alike[0] if len(alike) == 1 else -1
    if position >= 0:
        return Choice(classes.labels[position], classes.names[position])
    added = Classes(labels := list[Label](new_classes(database, classes)), [None] * len(labels))
    position = added.find_any_spelling(label)
    return Choice(labels[position], is_new_class=True) if position >= 0 else None


def new_classes(database: Database, classes: Classes) -> list[str]:
    """The labels that reviewers have added, and that the model does not have yet."""
    query = sa.select(questions.c.label).where(questions.c.is_new_class.is_not(None)).distinct()
    with database.connection() as connection:
        return sorted(label for label in connection.scalars(query) if classes.find_any_spelling(label) < 0)


def decide(database: Database, number: int, choice: Choice, actor: Actor, replace: bool | None = None) -> None:
    """Sending one's own decision again changes nothing. With `replace` false, no other decision is replaced."""
    with database.transaction() as connection:
        row, label = row_of(connection, number), str(choice.label)
        if row.label is None:
            if not (replace and actor.is_at_least("admin")):
                check_not_held_by_another(row, actor)
        elif not _may_change(row, actor, replace) or (replace is False and row.label != label):
            raise already_decided()
        if row.label == label:
            return
        decision = {
            "label": label,
            "name": choice.name,
            "is_new_class": choice.is_new_class or None,
            "decider_key": actor.key,
            "decided_by": actor.name,
            "decided_at": time.time(),
            "waited_seconds": max(time.time() - row.received_at, 0) if row.label is None else row.waited_seconds,
        }
        connection.execute(questions.update().where(questions.c.number == number), decision | NOT_HELD)
        action: Action = "decided" if row.label is None else "changed"
        record(connection, actor.name, action, number=number, label=label, name=choice.name)


def withdraw(database: Database, number: int, actor: Actor, replace: bool | None = None) -> None:
    """The question waits again, in the place that it had."""
    with database.transaction() as connection:
        row = row_of(connection, number)
        if row.label is None:
            raise Refusal("not_decided", "This question has no decision to withdraw.")
        if not _may_change(row, actor, replace):
            raise already_decided()
        connection.execute(questions.update().where(questions.c.number == number), _UNDECIDED)
        record(connection, actor.name, "withdrawn", number=number)


def _may_change(row: sa.Row, actor: Actor, replace: bool | None) -> bool:
    if row.decider_key == actor.key:
        return True
    if replace is None:  # people who type their names are all admins, and are one another's colleagues first
        replace = not (actor.has_typed_name and is_typed_name(row.decider_key))
    return replace and actor.is_at_least("admin")
