"""Make examples from whatever a user passes as data."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from farz.data.columns import Columns
from farz.data.examples import Example, Examples, Id
from farz.data.in_memory import is_sequence, is_table
from farz.data.labels import Classes, tidy
from farz.data.reading import READERS, open_table
from farz.data.table import Row, Table
from farz.data.texts import MAX_CHARACTERS, Texts, cell_text, check_length
from farz.errors import DataError
from farz.text import template

Data = Any
"""A path, a pandas or Polars frame, a Hugging Face dataset, a list of dicts or a list of `Example`."""
_MAX_ROW_CELLS = 1000
"""A longer pandas Series is a column, and its index is not worth searching for column names."""


def load_examples(data: Data, columns: Columns | None = None, labelled: bool | None = True) -> Examples:
    """Read a whole table. Its label column is needed if it is `labelled`, ignored if not, and optional for None."""
    columns = Columns.of(columns)
    if isinstance(data, Examples):
        return data
    if is_sequence(data) and not is_table(data):
        data = list(data)
        if data and all(isinstance(item, Example) for item in data):
            return _from_objects(data, labelled is not False)
    examples, _ = next(example_batches(open_table(data, columns), columns, None, labelled))
    return examples


def load_inputs(data: Data, columns: Columns) -> Examples:
    """Unlabelled examples from any table, one row, one text or several texts."""
    if isinstance(data, Example) or (isinstance(data, str) and not _is_file_name(data)):
        data = [data]
    elif hasattr(data, "_asdict") and not is_table(data):  # a row of pandas' `itertuples`
        data = [data._asdict()]
    elif _is_pandas_row(data, columns):
        data = [data.to_dict()]
    elif is_sequence(data) and not is_table(data):
        data = list(data)
    if isinstance(data, list) and not (data and isinstance(data[0], Mapping | Example)):
        data = Texts.parse(data)
    if isinstance(data, Texts):
        n_rows = len(data)
        return Examples("The list", data, [*range(n_rows)], [()] * n_rows, [None] * n_rows, [None] * n_rows)
    return load_examples(data, columns, labelled=False)


def _is_file_name(text: str) -> bool:
    """Whether a string names a table. One word with a table's ending does, so that a mistyped path is an error."""
    is_one_word = len(text.split()) == 1 and "://" not in text
    return Path(text).suffix.lower() in READERS and (is_one_word or os.path.isfile(text))


def _is_pandas_row(data: Any, columns: Columns) -> bool:
    """`frame.iloc[0]` is a Series like a column is, but its index holds the column names."""
    if not hasattr(type(data), "iloc") or is_table(data) or len(data) > _MAX_ROW_CELLS:
        return False
    return columns.likeness([name for name in data.index if isinstance(name, str)]) > 0


def example_batches(
    table: Table, columns: Columns, size: int | None, labelled: bool | None
) -> Iterator[tuple[Examples, list[Row]]]:
    """Read `size` rows at a time. Each batch comes with its cells as they were."""
    positions = columns.locate(table.header, table.source, labelled)
    rows_done = 0
    while numbered_rows := list(islice(table.rows, size)):
        yield _from_rows(numbered_rows, positions, table, rows_done), [row for _, row in numbered_rows]
        rows_done += len(numbered_rows)
    if not rows_done:
        raise DataError(f"{table.source} has column names and no rows under them. Add the questions.")


def _from_rows(rows: list[tuple[int, Row]], positions: dict[str, int], table: Table, first_id: int) -> Examples:
    def column(role: str, convert: Any, absent: Any) -> list[Any]:
        if role not in positions:
            return [absent] * len(rows)
        position = positions[role]
        return [convert(row[position]) for _, row in rows]

    text_at, answer_at = positions["text"], positions.get("answer")
    cells = ((number, row[text_at], "" if answer_at is None else row[answer_at]) for number, row in rows)
    ids: list[Id] = column("id", as_id, None) if "id" in positions else [*range(first_id, first_id + len(rows))]
    labels, label_names = (
        _label_column(column("label", lambda cell: cell, None), table.source),
        column("name", tidy, None),
    )
    if "name" not in positions and (name_of := table.value_names.get(positions.get("label", -1))):
        label_names = [name_of.get(row_labels[0]) if row_labels else None for row_labels in labels]
    texts = Texts(*_questions_and_answers(cells, table.source))
    return Examples(table.source, texts, ids, labels, label_names, groups=column("group", tidy, None))


def _from_objects(examples: list[Example], labelled: bool) -> Examples:
    source = "The list"
    cells = ((number, example.question, example.answer) for number, example in enumerate(examples))
    context = {
        name: np.fromiter(((example.context or {}).get(name) for example in examples), object, len(examples))
        for name in dict.fromkeys(name for example in examples for name in example.context or ())
    }
    return Examples(
        source,
        Texts(*_questions_and_answers(cells, source), context),
        ids=[number if example.id is None else as_id(example.id) for number, example in enumerate(examples)],
        labels=_label_column([example.labels if labelled else None for example in examples], source),
        label_names=[None] * len(examples),
        groups=[tidy(example.group) for example in examples],
    )


def _questions_and_answers(cells: Iterable[tuple[int, Any, Any]], source: str) -> tuple[list[str], list[str]]:
    """`cells` has each row's number, its text and the cell of its answer column."""
    questions, answers = [], []
    for number, text, reply in cells:
        # The test spares the usual row the cost of wording a message.
        if type(text) is not str or type(reply) is not str or len(text) + len(reply) > MAX_CHARACTERS:
            where = f"{source}, row {number},"
            text, reply = cell_text(text, where), cell_text(reply, where)
            check_length(len(text) + len(reply), where)
        question, answer = template.split(text)
        questions.append(question)
        answers.append(reply.strip() or answer)
    return questions, answers


def _label_column(cells: list[Any], source: str) -> list[tuple[str, ...]]:
    cells_given = [cell for cell in cells if cell is not None]
    collections = [cell for cell in cells_given if not isinstance(cell, str) and is_sequence(cell)]
    are_equally_long = len(collections) == len(cells_given) and len({len(cell) for cell in collections}) == 1
    is_multi_hot = are_equally_long and all(
        len(cell) > 1 and all(item in (0, 1) for item in cell) for cell in collections
    )
    if is_multi_hot or any(isinstance(cell, Mapping) for cell in collections):
        raise DataError(
            f"{source}: a label must be a class or a list of classes, such as ['skin', 'eyes'], and not a dict or a "
            "row of zeros and ones. Convert the column."
        )
    return [_labels(cell) for cell in cells]


def _labels(cell: Any) -> tuple[str, ...]:
    """The labels in a cell, which holds one or a list of them."""
    if isinstance(cell, str | None) or not is_sequence(cell):
        label = tidy(cell)
        return () if label is None else (label,)
    return tuple(dict.fromkeys(label for item in cell for label in _labels(item)))


def as_id(cell: Any) -> Id:
    if isinstance(cell, str):
        return cell.strip() or None
    return int(cell) if isinstance(cell, Integral) else tidy(cell)


def load_per_class(data: Data, what: str, classes: Classes) -> dict[Any, list[str]]:
    """Values for some classes: a mapping from label to value, or a table whose first column holds the labels."""
    if hasattr(type(data), "iloc") and not is_table(data):  # a pandas Series, such as `value_counts()` gives
        data = data.to_dict()
    if isinstance(data, Mapping):
        return {label: [str(value)] for label, value in data.items()}
    table = open_table(data, Columns())
    rows = [row for _, row in table.rows]
    if classes.find(table.header[0]) >= 0:  # the table has no header
        rows.insert(0, table.header)
    values: dict[Any, list[str]] = {}
    for label_cell, *cells in rows:
        if (label := tidy(label_cell)) is not None:
            texts = (cell_text(cell, f"A cell of {table.source}").strip() for cell in cells)
            values.setdefault(label, []).extend(filter(None, texts))
    if len(table.header) < 2 or not values:
        raise DataError(f"{table.source} needs two columns: the label, then its {what}.")
    return values


def load_predictions(data: Data) -> dict[str, str | None]:
    """Another system's label for each id. Without an id column, rows are numbered from 0."""
    table = open_table(data, Columns())
    names = [name.strip().casefold() for name in table.header]
    label_columns = [name for name in ("predicted", "prediction", "label", "category") if name in names]
    if not label_columns:
        raise DataError(f"{table.source} has no column of predictions. Give it the columns Id,Predicted.")
    label_at = names.index(label_columns[0])
    return {
        str(as_id(row[names.index("id")]) if "id" in names else number): tidy(row[label_at])
        for number, (_, row) in enumerate(table.rows)
    }
