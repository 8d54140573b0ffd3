"""Read the table of `--classes`: one class a row, the label first, and then any descriptions."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from farz.components.representations.knowledge import is_specialty_name
from farz.data.account import tell_side_table
from farz.data.columns import Columns
from farz.data.in_memory import is_sequence, is_table
from farz.data.labels import Classes, Label, spelling_key, tidy
from farz.data.loading import Data
from farz.data.reading import open_table
from farz.data.table import Table
from farz.data.texts import cell_text, check_length
from farz.errors import DataError

log = logging.getLogger(__name__)
MAX_CLASSES = 3000
_MAX_LABEL_WORDS = 10
_CLASS_WORDS = ("label", "class", "clinic", "specialty", "speciality", "department", "عيادة", "تخصص", "قسم", "تصنيف")
_NUMBER_WORDS = ("code", "id", "no", "number", "رمز", "رقم", "كود", "م")
# Headers, by their spelling keys.
_CLASS_COLUMNS = {
    spelling_key(form.format(word)) for word in _CLASS_WORDS for form in ("{}", "{}s", "{}es", "{} name", "اسم {}")
}
_NUMBER_COLUMNS = {
    spelling_key(header)
    for number, word in product(_NUMBER_WORDS, _CLASS_WORDS)
    for header in (number, f"{number} {word}", f"{word} {number}")
}
_NAME_COLUMNS = {spelling_key(name) for name in ("name", "category", "title", "الاسم")}
_FIRST_COLUMNS = _CLASS_COLUMNS | _NUMBER_COLUMNS | _NAME_COLUMNS
_CLINIC = re.compile(r"^(?:عياد[ةه]|قسم) | (?:clinic|department)$", re.IGNORECASE)
_FORMAT = "It needs a header, such as label,description, and under it one class a row, with the label first."


@dataclass(frozen=True)
class ListedClass:
    label: str
    name: str | None
    descriptions: list[str]


class _ClassListColumns(Columns):
    """The header is the row that starts with a word for a class."""

    def roles_named_by(self, row: Sequence[Any]) -> set[str]:
        return {"label"} if row and spelling_key(row[0] or "") in _FIRST_COLUMNS else set()


def load_class_list(data: Data) -> list[ListedClass]:
    """From a table, a list of labels, or a mapping from label to description. A label may come on several rows."""
    source, header, rows = _rows(data)
    # Beside a number, a column such as "clinic" holds the name.
    is_numbered = not any(_has_letters(str(row[0] or "")) for row in rows)
    name_columns = _NAME_COLUMNS | _CLASS_COLUMNS if is_numbered else _NAME_COLUMNS
    name_at = next((at for at, column in enumerate(header) if at and spelling_key(column) in name_columns), None)

    listed: dict[str, ListedClass] = {}
    for row in rows:
        cells = [cell_text(cell, f"A cell of {source}").strip() for cell in row]
        if not any(cells):
            continue
        check_length(sum(map(len, cells)), f"A row of {source}")
        label, name = _checked_label(row[0], source), None if name_at is None else tidy(cells[name_at])
        entry = listed.setdefault(_same_class_key(label), ListedClass(label, name, []))
        entry.descriptions.extend(cell for cell in cells[1:] if _has_letters(cell))
        if entry.label != label:
            log.info("%s: %r is taken for another spelling of %r.", source, label, entry.label)
        if len(listed) > MAX_CLASSES:
            raise DataError(f"{source} lists more than {MAX_CLASSES:,} classes, which is the limit. {_FORMAT}")
    if not listed:
        raise DataError(f"{source} lists no class. {_FORMAT}")
    return list(listed.values())


def _checked_label(cell: Any, source: str) -> str:
    if (label := tidy(cell)) is None:
        raise DataError(
            f"{source} has a row without a label, or with one such as N/A. Name the class in its first cell."
        )
    if len(label.split()) > _MAX_LABEL_WORDS or "؟" in label or "?" in label:
        raise _holds_questions(source)
    return label


def _holds_questions(source: str) -> DataError:
    """Labels are saved in the model and shown to every caller, so patients' questions must not pass for them."""
    return DataError(f"{source} seems to hold questions, not classes. Give it as DATA. {_FORMAT}")


def _same_class_key(label: Label) -> str:
    return spelling_key(_CLINIC.sub("", str(label)))


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _rows(data: Data) -> tuple[str, list[str], list[list[Any]]]:
    """How messages name the list, its header and its rows."""

    def as_cells(value: Any) -> list[Any]:
        return list(value) if is_sequence(value) else [value]

    if is_sequence(data) and not is_table(data):
        data = list(data)
    # A mapping whose first key is a word for a class is a dict of columns.
    if isinstance(data, Mapping) and not _ClassListColumns().roles_named_by(list(data)):
        return "classes", [], [[label, *as_cells(cells)] for label, cells in data.items()]
    if isinstance(data, list) and not any(isinstance(item, Mapping) for item in data):
        return "classes", [], [as_cells(item) for item in data]
    return _table_rows(data)


def _table_rows(data: Data) -> tuple[str, list[str], list[list[Any]]]:
    columns = _ClassListColumns()
    table = open_table(data, columns)
    header, numbered_rows = [str(cell) for cell in table.header], list(table.rows)
    rows = [list(row) for _, row in numbered_rows]
    if "text" in Columns().roles_named_by(header):
        raise _holds_questions(table.source)
    if columns.roles_named_by(header):
        return _told(data, table, rows)
    if not _CLASS_COLUMNS.isdisjoint(map(spelling_key, header)):
        raise DataError(f"{table.source} has its labels in a later column. Move that column to the front.")
    if numbered_rows and numbered_rows[0][0] > 2:
        raise DataError(f"Cannot tell which row of {table.source} is its header. {_FORMAT}")
    has_no_header = is_specialty_name(header[0]) or header[0].strip().isdigit()
    if has_no_header and isinstance(data, str | os.PathLike):
        return _told(data, table, [table.drop_header(), *rows])
    log.warning(
        "%s: the first row is taken for the header. If it is a class, put a row `label` above it.", table.source
    )
    return _told(data, table, rows)


def _told(data: Data, table: Table, rows: list[list[Any]]) -> tuple[str, list[str], list[list[Any]]]:
    if isinstance(data, str | os.PathLike):  # a list in memory has no encoding or header row that could be misread
        tell_side_table(table, len(rows), {"class": [0], "description": [*range(1, len(table.header))]})
    return table.source, table.header, rows


def joined(classes: Classes, listed: list[ListedClass]) -> tuple[Classes, dict[int, list[str]]]:
    """`classes` and then the listed ones that are not among them, and the descriptions by position.

    A listed class that is spelled a little differently from one of `classes` is that class.
    """
    by_spelling = {_same_class_key(name): at for at, name in enumerate(classes.names) if name}
    by_spelling |= {_same_class_key(label): at for at, label in enumerate(classes.labels)}
    for entry in listed:  # a numbered class goes by its name
        if entry.name and (position := by_spelling.get(_same_class_key(entry.name))) is not None:
            by_spelling.setdefault(_same_class_key(entry.label), position)
    new = [entry for entry in listed if _same_class_key(entry.label) not in by_spelling]
    for entry in new:
        if not _has_letters(entry.label) and not entry.descriptions:
            raise DataError(
                f"The class {entry.label} has no rows, and a number says nothing about it. "
                "Give its name or some keywords in a second column."
            )
    extended = classes.extended([entry.label for entry in new], [None] * len(new))
    names, descriptions = list(extended.names), dict[int, list[str]]()
    for entry in listed:
        exact = extended.find(entry.label)
        position = exact if exact >= 0 else by_spelling[_same_class_key(entry.label)]
        if _same_class_key(entry.name or "") != _same_class_key(extended.labels[position]):
            names[position] = names[position] or entry.name
        title = names[position] or str(extended.labels[position])  # it is always read, so it is not said twice
        words = [text for text in (entry.label, *entry.descriptions) if text != title and _has_letters(text)]
        descriptions.setdefault(position, []).extend(words)
    return Classes(extended.labels, names), descriptions
