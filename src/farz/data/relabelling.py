"""A copy of a table with corrected labels, and with classes merged or renamed."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farz.data import writing
from farz.data.account import Account
from farz.data.columns import Columns
from farz.data.examples import Examples, Id
from farz.data.label_cells import Labels
from farz.data.labels import Classes, Label, tidy
from farz.data.loading import Data, with_matched_labels
from farz.data.reading import open_table
from farz.data.roles import Roles, Use, find_roles
from farz.data.row_reading import examples_of, first_row
from farz.data.table import NumberedRow, Row, Table
from farz.data.targets import classes_of
from farz.data.workbook_editing import can_edit, edit_sheet
from farz.errors import DataError, unknown_name
from farz.results import Record
from farz.settings import PathLike, expect_path
from farz.text.normaliser import normalise

log = logging.getLogger(__name__)
_COMPARED_WORDS = 25
"""How much of a suspect's text must be in the row of its id. The audit may have cut the rest off."""


@dataclass(frozen=True)
class Relabelling(Record):
    rows: int
    corrected: int
    """The rows to which the corrections gave another label."""
    confirmed: int
    """The corrections that left their row's label as it was."""
    renamed: int
    """The rows whose class was renamed or merged."""
    new_classes: list[Label] = field(default_factory=list)
    """Those that the corrections started."""


@dataclass(frozen=True)
class _LabelledTable:
    table: Table
    roles: Roles
    rows: list[NumberedRow]
    examples: Examples

    @classmethod
    def read(cls, data: Data, columns: Columns, known: Classes | None = None) -> "_LabelledTable":
        table = open_table(data, columns)
        if {"suggested", "name"} <= set(table.header):  # an audit's suspects, which call a label's category its name
            table.header[table.header.index("name")] = "category"
        roles, rows = find_roles(table, columns, Use.RELABELLING), [first_row(table), *table.rows]
        Account.of(table, roles.positions, len(rows)).tell()
        return cls(table, roles, rows, with_matched_labels(examples_of(rows, roles, table), known))


def relabel(
    data: Data,
    out: PathLike,
    corrections: Data = None,
    rename: Mapping[Any, Label] | None = None,
    *,
    columns: Columns | None = None,
) -> Relabelling:
    """Write a copy of a table in which only labels have changed.

    Args:
        data: The labelled rows, in any kind of table.
        out: The table to write. From one `.xlsx` file to another, all else in the workbook stays as it was.
        corrections: A table with an id and the right label in each row, such as an audit's suspects once a person has
            corrected their column `label`.
        rename: The new name of some classes. A name that another class has merges the two. The corrections come first.
        columns: The names of the columns of `data`, where they are not the usual ones.
    """
    out, columns = expect_path(out, "out"), Columns.of(columns)
    if corrections is None and not rename:
        raise DataError("There is nothing to change. Give --corrections FILE, or --rename OLD=NEW.")
    writing.check_ending(out)
    writing.protect_inputs([data, corrections], [out])
    given = _LabelledTable.read(data, columns)
    classes, before = classes_of(given.examples), given.examples.labels

    new_labels: dict[int, Labels] = {}
    if corrections is not None:
        their_columns = Columns(label=columns.label, id=columns.id).for_a_second_table()
        new_labels = _corrections(given, _LabelledTable.read(corrections, their_columns, classes), classes)
    corrected = [new_labels.get(row, labels) for row, labels in enumerate(before)]
    all_labels = [label for labels in corrected for label in labels]
    with_new = classes.extended(all_labels, [None] * len(all_labels))
    new_label_of, new_name_of = _renamings(rename or {}, with_new)
    after = [tuple(dict.fromkeys(new_label_of.get(label, label) for label in labels)) for labels in corrected]

    is_renamed = [
        old != new or not new_name_of.keys().isdisjoint(new) for old, new in zip(corrected, after, strict=True)
    ]
    changed = {row: after[row] for row in range(len(after)) if is_renamed[row] or set(before[row]) != set(after[row])}
    names = {str(label): name for label, name in zip(with_new.labels, with_new.names, strict=True)} | new_name_of
    _write(given, data, out, changed, names)
    n_corrected = sum(set(labels) != set(before[row]) for row, labels in new_labels.items())
    new_classes = with_new.labels[len(classes) :]
    return Relabelling(len(after), n_corrected, len(new_labels) - n_corrected, sum(is_renamed), new_classes)


def _corrections(given: _LabelledTable, corrections: _LabelledTable, classes: Classes) -> dict[int, Labels]:
    """The right labels, by the place of the row. A correction that fits no row, or several, is an error."""
    source, examples = corrections.table.source, corrections.examples
    if "id" not in corrections.roles.positions:
        raise DataError(f"{source} has no id column, so its rows cannot be found in {given.table.source}. Add one.")
    rows_by_id: defaultdict[str, list[int]] = defaultdict(list)
    for row, id in enumerate(given.examples.ids):
        rows_by_id[_id_key(id)].append(row)
    row_of_number = {str(number): row for row, (number, _) in enumerate(given.rows)}
    number_at = corrections.table.header.index("row") if {"row", "suggested"} <= set(corrections.table.header) else None
    right_labels: dict[int, Labels] = {}
    for place, (number, cells) in enumerate(corrections.rows):
        if not examples.labels[place]:
            continue
        where, id, text = f"{source}, row {number}:", examples.ids[place], examples.texts.questions[place]
        rows = rows_by_id[_id_key(id)]
        rows = [row for row in rows if str(given.examples.ids[row]) == str(id)] or rows
        # An audit's suspects also have the row's number, which serves where the id is hidden or repeated.
        numbered = None if number_at is None else row_of_number.get(tidy(cells[number_at]) or "")
        if numbered is not None and (id is None or numbered in rows):
            rows = [numbered]
        fitting = [row for row in rows if _has_text(given.rows[row][1], text)]
        if not fitting:
            cause = "has that id for another text" if rows else "has no row with that id"
            raise DataError(f"{where} {given.table.source} {cause}. Give the audited file, with its --id-column.")
        if len(fitting) > 1 and not text:
            raise DataError(f"{where} several rows have that id. Make the ids unique, or add the column of texts.")
        # Of the rows that hold the text, it is those that hold the least besides.
        n_words = {row: len(_words(given.rows[row][1], but=given.roles.positions["label"])) for row in fitting}
        fewest = min(n_words.values())
        for row in (row for row in fitting if n_words[row] == fewest):
            old = given.examples.labels[row]
            labels, earlier = _meant_labels(examples, place, old, classes), right_labels.get(row, old)
            if set(labels) != set(old) and set(earlier) not in (set(old), set(labels)):
                raise DataError(f"{where} an earlier row gives that id another label. Keep one of them.")
            right_labels[row] = earlier if set(labels) == set(old) else labels
    if n_empty := int((~examples.has_label).sum()):
        log.warning("%s: rows without a label, which change nothing: %d.", source, n_empty)
    return right_labels


def _meant_labels(corrections: Examples, place: int, old: Labels, classes: Classes) -> Labels:
    """Where a class has a code and a name, a person may correct either."""
    labels, name = corrections.labels[place], corrections.label_names[place]
    if labels == old and name and classes.find_any_spelling(name) >= 0:
        labels = (name,)
    return tuple(label if (at := classes.find_any_spelling(label)) < 0 else str(classes.labels[at]) for label in labels)


def _id_key(id: Id) -> str:
    """Excel drops leading zeros from a CSV file's ids, and farz puts ' before one that starts like a formula."""
    text = str(id).removeprefix("'")
    return str(int(text)) if text.isdecimal() and len(text) < 100 else text


def _has_text(cells: Row, quote: str) -> bool:
    """Row numbers serve as ids too, and those move when a file is edited. Any cell may hold the text, or a part."""
    return set(normalise(quote.partition(" | ")[0]).split()[:_COMPARED_WORDS]) <= _words(cells)


def _words(cells: Row, but: Sequence[int] = ()) -> set[str]:
    texts = (str(cell) for at, cell in enumerate(cells) if cell is not None and at not in but)
    return {word for text in texts for word in normalise(text).split()}


def _renamings(rename: Mapping[Label, Label], classes: Classes) -> tuple[dict[str, str], dict[str, str]]:
    """By label: the new labels, and the new names of classes that have a code and keep it."""
    new_labels, new_names = {}, {}
    for old, new in rename.items():
        if (position := classes.find_any_spelling(old)) < 0:
            raise unknown_name("class to rename:", old, map(classes.title, range(len(classes))))
        if (title := tidy(new)) is None:
            raise DataError(f"The class {old!r} needs a new name, as in --rename OLD=NEW.")
        label, target = str(classes.labels[position]), classes.find_any_spelling(title)
        if target >= 0 and target != position:
            new_labels[label] = str(classes.labels[target])
        elif classes.names[position] and not title.isdecimal():
            new_names[label] = title
        else:
            new_labels[label] = title
    return new_labels, new_names


def _write(
    given: _LabelledTable, data: Data, out: Path, changed: Mapping[int, Labels], names: Mapping[str, str | None]
) -> None:
    table, positions = given.table, given.roles.positions
    label_at, *other_label_columns = positions["label"]
    edits: dict[int, dict[int, object]] = {}
    for row, labels in changed.items():
        number, cells = given.rows[row]
        edits[number] = {label_at: _label_cell(labels, cells[label_at]), **dict.fromkeys(other_label_columns)}
        for name_at in positions.get("name", ()):
            edits[number][name_at] = " | ".join(names.get(label) or label for label in labels)
    if isinstance(data, str | os.PathLike) and can_edit(Path(data), out):
        edit_sheet(Path(data), out, table, changed_cells=edits)
        return
    rows = (
        [edits[number].get(at, cell) for at, cell in enumerate(cells)] if number in edits else cells
        for number, cells in ((number, writing.copied(table, cells)) for number, cells in given.rows)
    )
    writing.write_table(out, writing.distinct_names(table), rows)


def _label_cell(labels: Labels, old: object) -> object:
    """In the form that the cell had: a list, a number or a text. Several classes in a text are written as JSON."""
    was_numeric = isinstance(old[0] if isinstance(old, list) and old else old, int | float)
    values = [int(label) if was_numeric and label.isdecimal() else label for label in labels]
    if isinstance(old, list):
        return values
    return values[0] if len(values) == 1 else json.dumps(values, ensure_ascii=False)
