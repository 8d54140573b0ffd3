"""A table's rows as consultations with their ids, labels and groups."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.data.columns import Columns
from farz.data.labels import Classes, tidy
from farz.data.reading import Row, Table, open_table
from farz.data.texts import MAX_CHARACTERS, Texts, check_length, is_missing
from farz.errors import DataError
from farz.text import template

Id = str | int | None


@dataclass(frozen=True)
class Dataset:
    source: str
    texts: Texts
    ids: list[Id]
    labels: list[str | None]
    names: list[str | None]
    groups: list[str | None]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Array) -> "Dataset":
        picked = rows.tolist()
        ids, labels, names, groups = ([column[row] for row in picked] for column in self._columns)
        return Dataset(self.source, self.texts.take(rows), ids, labels, names, groups)

    @property
    def _columns(self) -> list[list[Any]]:
        return [self.ids, self.labels, self.names, self.groups]

    @property
    def has_label(self) -> Array:
        return np.array([label is not None for label in self.labels], bool)

    def usable(self) -> tuple["Dataset", dict[str, int]]:
        """The rows that have both words and a label, and how many were skipped for lack of each."""
        worded, labelled = self.texts.word_counts > 0, self.has_label
        keep = worded & labelled
        if not keep.any():
            raise DataError(f"{self.source} has no row with both a text and a label. Fill in both columns.")
        skipped = {"without_text": int((~worded).sum()), "without_label": int((worded & ~labelled).sum())}
        return self if keep.all() else self.take(np.flatnonzero(keep)), skipped

    @property
    def fingerprint(self) -> str:
        """A hash of the normalised texts, the labels and the groups, in order. The file's format does not count."""
        digest = hashlib.sha256(self.texts.keys.astype("<u8").tobytes())
        digest.update(repr((self.labels, self.groups)).encode())
        return digest.hexdigest()


def read(data: Any, columns: Columns | None = None, labelled: bool = True) -> Dataset:
    """Read a whole file or frame."""
    if isinstance(data, Dataset):
        return data
    columns = columns or Columns()
    table = open_table(data, columns)
    return next(batches(table, columns, None, labelled))[0]


def batches(table: Table, columns: Columns, size: int | None, labelled: bool) -> Iterator[tuple[Dataset, list[Row]]]:
    """Read `size` rows at a time. Each batch comes with its cells as they were."""
    at = columns.locate(table.header, table.source, labelled)
    done = 0
    while numbered := list(islice(table.rows, size)):
        rows = [row for _, row in numbered]
        ids: list[Id] = [_id(row[at["id"]]) for row in rows] if "id" in at else [*range(done, done + len(rows))]
        labels, names, groups = (
            [tidy(row[at[role]]) if role in at else None for row in rows] for role in ("label", "name", "group")
        )
        yield Dataset(table.source, _texts(numbered, at, table.source), ids, labels, names, groups), rows
        done += len(rows)
    if not done:
        raise DataError(f"{table.source} has column names and no rows under them. Add the questions.")


def _texts(numbered: Sequence[tuple[int, Row]], at: dict[str, int], source: str) -> Texts:
    texts = Texts([], [])
    for number, row in numbered:
        text, reply = _text(row[at["text"]]), _text(row[at["answer"]]) if "answer" in at else ""
        if len(text) + len(reply) > MAX_CHARACTERS:
            check_length(len(text) + len(reply), f"{source}, row {number},")
        question, answer = template.split(text)
        texts.questions.append(question)
        texts.answers.append(reply.strip() or answer)
    return texts


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if is_missing(cell) else str(cell)


def _id(cell: Any) -> Id:
    if isinstance(cell, str):
        return cell.strip() or None
    return int(cell) if isinstance(cell, Integral) else tidy(cell)


def read_per_class(path: Any, what: str, classes: Classes) -> dict[str, list[str]]:
    """A small table whose first column holds labels: the other cells of each label's rows."""
    table = open_table(path, Columns())
    found: dict[str, list[str]] = {}
    headerless = classes.positions([tidy(table.header[0])])[0] >= 0
    for row in [table.header] * int(headerless) + [row for _, row in table.rows]:
        if (label := tidy(row[0])) is not None:
            found.setdefault(label, []).extend(text for cell in row[1:] if (text := _text(cell).strip()))
    if len(table.header) < 2 or not found:
        raise DataError(f"{table.source} needs two columns: the label, then its {what}.")
    return found


def read_predictions(path: Any) -> dict[str, str | None]:
    """Another system's label for each id. Without an id column, rows are numbered from 0."""
    table = open_table(path, Columns())
    names = [name.strip().casefold() for name in table.header]
    label = next(
        (names.index(name) for name in ("predicted", "prediction", "label", "category") if name in names), None
    )
    if label is None:
        raise DataError(f"{table.source} has no column of predictions. Give it the columns Id,Predicted.")
    return {
        str(_id(row[names.index("id")]) if "id" in names else number): tidy(row[label])
        for number, (_, row) in enumerate(table.rows)
    }
