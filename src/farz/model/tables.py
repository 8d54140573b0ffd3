"""Classify a table, a batch at a time, into another table."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from farz import progress
from farz.data import writing
from farz.data.account import Account
from farz.data.examples import Examples
from farz.data.roles import Roles
from farz.data.row_reading import examples_of, row_batches
from farz.data.table import NumberedRow, Table
from farz.data.texts import Texts
from farz.data.workbook_editing import NewColumns, can_edit, edit_sheet
from farz.model.context import warn_of_unread
from farz.model.decisions import Decisions, Reason
from farz.model.model import Model
from farz.model.prediction import FIELDS, Prediction

log = logging.getLogger(__name__)

_BATCH_ROWS = 12_000
"""How many rows are read, classified and written at a time, so that memory does not grow with the file."""
Watcher = Callable[[Examples, list[Prediction]], list[Any]]
"""It sees each batch, and returns a cell for each of its rows."""
Mapper = Callable[[Callable[[Model, Any], Any], Model, Iterable[Any]], Iterator[Any]]
Results = Iterator[tuple[Prediction, NumberedRow, Any]]


def _one_by_one(task: Callable[[Model, Any], Any], model: Model, items: Iterable[Any]) -> Iterator[Any]:
    return (task(model, item) for item in items)


def _decide(model: Model, texts: Texts) -> Decisions:
    return model.decide(model.output(texts))


@dataclass(frozen=True)
class ClassifiedTable:
    rows: int
    review: int
    urgent: int
    empty: int
    account: Account


def classify_table(
    model: Model,
    table: Table,
    roles: Roles,
    out: Path,
    *,
    submission: bool = False,
    probabilities: bool = False,
    keep_columns_of: Path | None = None,
    mapper: Mapper = _one_by_one,
    watch: Watcher | None = None,
    watched_column: str | None = None,
) -> ClassifiedTable:
    """Write one row for each row of the table, in order. `mapper` runs the batches, and `watch` sees each one.

    `keep_columns_of` is the table's file, where its columns are to be kept. With a `watched_column`, the cells that
    `watch` returns are written under that name.
    """
    n_rows = n_review = n_urgent = n_empty = 0
    unread_context = Counter[str]()
    waiting: deque[tuple[Examples, list[NumberedRow]]] = deque()

    def batches() -> Iterator[Texts]:
        n_read = 0
        for rows in row_batches(table, roles, _BATCH_ROWS):
            examples = examples_of(rows, roles, table, n_read)
            waiting.append((examples, rows))
            n_read += len(rows)
            yield examples.texts

    def results() -> Results:
        nonlocal n_rows, n_review, n_urgent, n_empty
        traffic = model.traffic()
        with progress.bar(None, "Classifying", "row") as bar:
            decided: Iterable[Decisions] = mapper(_decide, model.with_llm(None) if model.adviser else model, batches())
            if model.adviser:
                decided = list(decided)
                for (_, rows), decisions in zip(waiting, decided, strict=True):
                    _warn_of_emergencies(rows, decisions)
            for decisions in decided:
                examples, rows = waiting.popleft()
                decisions = model.consulted(examples.texts, traffic.review(decisions), traffic)
                predictions = model.predictions(decisions, examples.ids, probabilities)
                watched = watch(examples, predictions) if watch else [None] * len(predictions)
                n_rows += len(predictions)
                n_review += sum(prediction.review for prediction in predictions)
                n_urgent += sum(prediction.urgent for prediction in predictions)
                n_empty += sum(prediction.label is None for prediction in predictions)
                unread_context.update(model.unread_context(examples.texts))
                bar.update(len(predictions))
                yield from zip(predictions, rows, watched, strict=True)

    layout = _Layout.of(model, probabilities, watched_column)
    if submission:
        commonest = model.classes.labels[int(model.sizes.argmax())]
        writing.write_submission(out, ((p.id, commonest if p.label is None else p.label) for p, _, _ in results()))
    elif keep_columns_of is None:
        writing.write_table(out, layout.header, (layout.cells(prediction, last) for prediction, _, last in results()))
    elif can_edit(keep_columns_of, out):
        _add_to_workbook(keep_columns_of, out, table, roles, layout, results())
    else:
        rows = ([*layout.cells(p, last), *writing.copied(table, cells)] for p, (_, cells), last in results())
        writing.write_table(out, layout.header + writing.distinct_names(table, layout.header), rows)
    warn_of_unread(unread_context)
    return ClassifiedTable(n_rows, n_review, n_urgent, n_empty, Account.of(table, roles.positions, n_rows))


def _warn_of_emergencies(rows: list[NumberedRow], decisions: Decisions) -> None:
    """The file is written only once the language model has answered, which may take long."""
    if urgent := [
        f"row {number}" for (number, _), reason in zip(rows, decisions.reasons, strict=True) if reason == Reason.URGENT
    ]:
        log.warning("Do not wait for the result before you look at these possible emergencies: %s.", ", ".join(urgent))


@dataclass(frozen=True)
class _Layout:
    """The columns that a prediction fills."""

    fields: list[str]
    probability_columns: list[str]
    last_column: str | None

    @classmethod
    def of(cls, model: Model, probabilities: bool, last_column: str | None) -> "_Layout":
        optional = {
            "department": model.policy.rules.departments,
            "entropy": model.entropy_member,
            "opinion": model.adviser,
        }
        fields = [*FIELDS, *(name for name, is_given in optional.items() if is_given)]
        return cls(fields, [f"p_{label}" for label in model.classes.labels if probabilities], last_column)

    @property
    def header(self) -> list[str]:
        return [*self.fields, *self.probability_columns, *filter(None, [self.last_column])]

    @cached_property
    def _fields_of(self) -> Callable[[Prediction], tuple[Any, ...]]:
        return attrgetter(*self.fields)

    def cells(self, prediction: Prediction, last: Any) -> list[Any]:
        shares = (
            prediction.probabilities.values() if prediction.probabilities else [None] * len(self.probability_columns)
        )
        return [*self._fields_of(prediction), *shares, *[last] * bool(self.last_column)]


def _add_to_workbook(source: Path, out: Path, table: Table, roles: Roles, layout: _Layout, results: Results) -> None:
    """A sheet that has its ids in a column of that name needs no second one."""
    if any(table.header[at].casefold() == "id" for at in roles.positions.get("id", ())):
        layout = replace(layout, fields=[name for name in layout.fields if name != "id"])
    added = NewColumns(layout.header, {number: layout.cells(p, last) for p, (number, _), last in results})
    taken, names = {name.casefold() for name in layout.header}, writing.distinct_names(table, layout.header)
    renamed = {at: names[at] for at, name in enumerate(table.header) if name.casefold() in taken}
    edit_sheet(source, out, table, {table.header_row or 0: renamed}, added)
