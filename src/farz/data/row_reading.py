"""From a table's rows to examples, once its columns have their roles."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from farz.data.answers import is_status
from farz.data.examples import Examples, Id
from farz.data.label_cells import Labels, labels_in_column
from farz.data.labels import tidy
from farz.data.roles import Roles
from farz.data.table import NumberedRow, Table, no_rows
from farz.data.texts import MAX_CHARACTERS, Texts, cell_text, check_length, context_value
from farz.text import template

_BATCH_CHARACTERS = 20_000_000
"""A batch of long texts is cut short, so that it takes no more memory than one of usual texts."""


def row_batches(table: Table, roles: Roles, size: int) -> Iterator[list[NumberedRow]]:
    inputs = [*roles.positions["text"], *roles.positions.get("answer", ())]
    batch: list[NumberedRow] = []
    n_characters = 0
    for numbered in chain([first_row(table)], table.rows):
        batch.append(numbered)
        for at in inputs:
            n_characters += len(cell) if isinstance(cell := numbered[1][at], str) else 0
        if len(batch) == size or n_characters > _BATCH_CHARACTERS:
            yield batch
            batch, n_characters = [], 0
    if batch:
        yield batch


def first_row(table: Table) -> NumberedRow:
    if (row := next(table.rows, None)) is None:
        raise no_rows(table.source)
    return row


def examples_of(rows: list[NumberedRow], roles: Roles, table: Table, first_number: int = 0) -> Examples:
    """Rows without an id are numbered from `first_number`. The labels are still as they were written."""
    positions = roles.positions

    def columns(role: str) -> list[list[Any]]:
        return [[row[at] for _, row in rows] for at in positions.get(role, ())]

    def tidied(role: str) -> list[str | None]:
        return list(map(tidy, columns(role)[0])) if role in positions else [None] * len(rows)

    numbers = [number for number, _ in rows]
    texts, answers = (_joined(columns(role), numbers, table.source) for role in ("text", "answer"))
    context = {
        name: np.fromiter(map(context_value, cells), object, len(rows))
        for name, cells in zip(roles.context_names, columns("context"), strict=True)
    }
    labels, label_names = _labels([labels_in_column(cells, table.source) for cells in columns("label")]), tidied("name")
    if "name" not in positions and (name_of := table.value_names.get(positions.get("label", [-1])[0])):
        label_names = [name_of.get(row_labels[0]) if row_labels else None for row_labels in labels]
    has_ids = "id" in positions
    ids: list[Id] = list(map(as_id, columns("id")[0])) if has_ids else [*range(first_number, first_number + len(rows))]
    return Examples(
        table.source,
        Texts(*questions_and_answers(zip(numbers, texts, answers, strict=True), table.source), context),
        ids,
        labels or [()] * len(rows),
        label_names,
        groups=tidied("group"),
        has_own_id=np.array([has_ids and id is not None for id in ids], bool),
        row_numbers=np.array(numbers, int),
    )


def _joined(columns: list[list[Any]], numbers: Sequence[int], source: str) -> list[Any]:
    if len(columns) < 2:
        return columns[0] if columns else [""] * len(numbers)
    return [
        "\n".join(text for cell in cells if (text := cell_text(cell, f"{source}, row {number},").strip()))
        for number, *cells in zip(numbers, *columns, strict=True)
    ]


def _labels(columns: list[list[Labels]]) -> list[Labels]:
    if len(columns) == 1:
        return columns[0]
    return [tuple(dict.fromkeys(chain(*cells))) for cells in zip(*columns, strict=True)]


def questions_and_answers(cells: Iterable[tuple[int, Any, Any]], source: str) -> tuple[list[str], list[str]]:
    """`cells` has each row's number, its text and the cell of its answer column."""
    questions, answers = [], []
    for number, text, reply in cells:
        # The test spares the usual row the cost of wording a message.
        if type(text) is not str or type(reply) is not str or len(text) + len(reply) > MAX_CHARACTERS:
            where = f"{source}, row {number},"
            text, reply = cell_text(text, where), cell_text(reply, where)
            check_length(len(text) + len(reply), where, number)
        question, answer = template.split(text)
        questions.append(question)
        answers.append(reply.strip() if reply and not is_status(reply) else answer)
    return questions, answers


def as_id(cell: Any) -> Id:
    if isinstance(cell, str):
        return cell.strip() or None
    return int(cell) if isinstance(cell, Integral) else tidy(cell)
