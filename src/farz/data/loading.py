"""Make examples from whatever a user passes as data, and say what was read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from farz.data.account import WITHOUT_LABEL, WITHOUT_TEXT, Account
from farz.data.columns import Columns
from farz.data.examples import Example, Examples
from farz.data.in_memory import is_sequence, is_table
from farz.data.label_cells import labels_in_column
from farz.data.label_matching import LabelMatching
from farz.data.labels import Classes, tidy
from farz.data.plausibility import refuse_shifted_labels
from farz.data.reading import format_of, open_tables
from farz.data.roles import Roles, Use, find_roles
from farz.data.row_reading import as_id, examples_of, first_row, questions_and_answers
from farz.data.table import Table
from farz.data.texts import Texts, context_of
from farz.errors import TableError

Data = Any
"""A path, a pandas or Polars frame, a Hugging Face dataset, a list of dicts or a list of `Example`."""
_MAX_ROW_CELLS = 1000
"""A longer pandas Series is a column, and its index is not worth searching for column names."""


def load_examples(
    data: Data,
    columns: Columns | None = None,
    use: Use = Use.SCORING,
    classes: Classes | None = None,
    listed: Sequence[str] = (),
) -> Examples:
    """Every data row of one table, or of a list of tables. The labels are matched to `classes`, and to each other."""
    columns = Columns.of(columns)
    if isinstance(data, Examples):
        return data
    if is_sequence(data) and not is_table(data):
        data = list(data)
    if isinstance(data, list) and data and all(isinstance(item, Example) for item in data):
        return with_matched_labels(_from_objects(data, use), classes, listed)
    sources = data if isinstance(data, list) and data and all(map(_is_a_source, data)) else [data]
    tables = _opened(sources, columns, use)
    pieces: list[Examples] = []
    for table, roles in tables:
        pieces.append(_whole_table(table, roles, first_number=sum(map(len, pieces))))
    examples = with_matched_labels(reduce(add, pieces), classes, listed)

    accounts, start = [], 0
    for (table, roles), piece in zip(tables, pieces, strict=True):
        skipped = _skipped(examples, slice(start, start := start + len(piece)), use)
        accounts.append(Account.of(table, roles.positions, len(piece), skipped))
        accounts[-1].tell()
    return replace(examples, accounts=accounts)


def _whole_table(table: Table, roles: Roles, first_number: int) -> Examples:
    """The rows are let go when this returns, so that later steps can use their memory."""
    rows = [first_row(table), *table.rows]
    examples = examples_of(rows, roles, table, first_number)
    refuse_shifted_labels(rows, roles, table)
    return examples


def _is_a_source(item: Any) -> bool:
    if isinstance(item, str | os.PathLike):
        return isinstance(item, os.PathLike) or os.path.isfile(item) or format_of(Path(item)) is not None
    return is_table(item) and not isinstance(item, Mapping)


def _opened(sources: list[Any], columns: Columns, use: Use) -> list[tuple[Table, Roles]]:
    """Among several tables, a column that was named need only be in one. `header_row` is about the first."""
    each = [columns]
    if len(sources) > 1:
        first = replace(columns.for_one_of_several(), header_row=columns.header_row)
        each = [first] + [columns.for_one_of_several()] * (len(sources) - 1)
    tables = [(table, own) for source, own in zip(sources, each, strict=True) for table in open_tables(source, own)]
    if len(sources) > 1:
        for role, name in ((role, name) for role, names in columns.named.items() for name in names):
            if not any(own.matches(table.header)[role][name] for table, own in tables):
                message = f"None of the tables has a column named {name!r}. Check --{role}-column."
                raise TableError(f"no_{role}_column", message)
        for sheet in set(columns.sheets) - {table.sheet for table, _ in tables}:
            raise TableError("no_such_sheet", f"None of the tables has a sheet {sheet!r}. Check --sheet.")
    return [(table, find_roles(table, own, use)) for table, own in tables]


def _skipped(examples: Examples, rows: slice, use: Use) -> dict[str, int]:
    if use not in (Use.LEARNING, Use.SCORING):
        return {}
    has_label = examples.has_label[rows]
    has_words = examples.texts.word_counts[rows] > 0 if use == Use.LEARNING else np.ones(len(has_label), bool)
    return {WITHOUT_TEXT: int((~has_words).sum()), WITHOUT_LABEL: int((has_words & ~has_label).sum())}


def with_matched_labels(examples: Examples, classes: Classes | None, listed: Sequence[str] = ()) -> Examples:
    if not any(examples.labels):
        return examples
    matching = LabelMatching.of(examples.labels, classes, listed)
    matching.tell(examples.labels, examples.source)
    labels = matching.apply(examples.labels)
    # Where one cell lists several labels, the category beside it lists their names.
    rows = zip(examples.label_names, examples.labels, labels, strict=True)
    names = [name if len(matched) == len(written) else None for name, written, matched in rows]
    return replace(examples, labels=labels, label_names=names, label_spellings=matching.spellings)


def load_inputs(data: Data, columns: Columns, use: Use = Use.PREDICTING, classes: Classes | None = None) -> Examples:
    """Like `load_examples`, but it also takes one row, one text or several texts."""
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
        return Examples.numbered("The list", data)
    return load_examples(data, columns, use, classes)


def _is_file_name(text: str) -> bool:
    """Whether a string names a table. One word with a table's ending does, so that a mistyped path is an error."""
    is_one_word = len(text.split()) == 1 and "://" not in text
    return format_of(Path(text)) is not None and (is_one_word or os.path.isfile(text))


def _is_pandas_row(data: Any, columns: Columns) -> bool:
    """`frame.iloc[0]` is a Series like a column is, but its index holds the column names."""
    if not hasattr(type(data), "iloc") or is_table(data) or len(data) > _MAX_ROW_CELLS:
        return False
    return bool(columns.roles_named_by([name for name in data.index if isinstance(name, str)]))


def _from_objects(examples: list[Example], use: Use) -> Examples:
    source, reads_labels = "The list", use not in (Use.PREDICTING, Use.IDENTIFYING)
    cells = ((number, example.question, example.answer) for number, example in enumerate(examples))
    return Examples(
        source,
        Texts(*questions_and_answers(cells, source), context_of([example.context for example in examples])),
        ids=[number if example.id is None else as_id(example.id) for number, example in enumerate(examples)],
        labels=labels_in_column([example.labels if reads_labels else None for example in examples], source),
        label_names=[None] * len(examples),
        groups=[tidy(example.group) for example in examples],
        has_own_id=np.array([example.id is not None for example in examples]),
        row_numbers=np.arange(len(examples)),
    )
