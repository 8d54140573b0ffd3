"""Read the table of `--classes`: one class a row, the label first, and then any descriptions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from farz.components.representations.knowledge import is_specialty_name
from farz.data.columns import Columns
from farz.data.in_memory import is_sequence, is_table
from farz.data.labels import Classes, spelling_key, tidy
from farz.data.loading import Data
from farz.data.reading import open_table
from farz.data.texts import cell_text, check_length
from farz.errors import DataError

log = logging.getLogger(__name__)
MAX_CLASSES = 3000
_NAME_COLUMNS = {spelling_key(name) for name in ("name", "category", "title", "الاسم")}
_LABEL_COLUMNS = _NAME_COLUMNS | {
    spelling_key(name) + ending
    for name in [
        "label",
        "class",
        "clinic",
        "specialty",
        "speciality",
        "department",
        "code",
        "id",
        "عيادة",
        "تخصص",
        "قسم",
        "تصنيف",
        "فئة",
        "رمز",
    ]
    for ending in ("", "s", "es", "name")
}
_FORMAT = "It needs a header, such as label,description, and under it one class a row, with the label first."


@dataclass(frozen=True)
class ListedClass:
    label: str
    name: str | None
    descriptions: list[str]


class _ClassListColumns(Columns):
    """The header is the row that starts with a word for a class."""

    def likeness(self, row: Sequence[Any]) -> int:
        return int(bool(row) and spelling_key(row[0] or "") in _LABEL_COLUMNS)


def load_class_list(data: Data) -> list[ListedClass]:
    """From a table, a list of labels, or a mapping from label to description. A label may come on several rows."""
    if is_sequence(data) and not is_table(data):
        data = list(data)
    if isinstance(data, Mapping):
        source, header, rows = "classes", ["label"], [[label, *_as_cells(cells)] for label, cells in data.items()]
    elif isinstance(data, list) and not any(isinstance(item, Mapping) for item in data):
        source, header, rows = "classes", ["label"], [_as_cells(item) for item in data]
    else:
        source, header, rows = _read(data)
    name_at = next((at for at, column in enumerate(header) if at and spelling_key(column) in _NAME_COLUMNS), None)

    listed: dict[str, ListedClass] = {}
    for row in rows:
        cells = [cell_text(cell, f"A cell of {source}").strip() for cell in row]
        check_length(sum(map(len, cells)), f"A row of {source}")
        if (label := tidy(row[0])) is None:
            if any(cells[1:]):
                raise DataError(f"{source} has a description without a label. Fill in the first cell of every row.")
            continue
        name = None if name_at is None else tidy(cells[name_at])
        entry = listed.setdefault(spelling_key(label), ListedClass(label, name, []))
        entry.descriptions.extend(cell for cell in cells[1:] if _has_letters(cell))
        if len(listed) > MAX_CLASSES:
            raise DataError(f"{source} lists more than {MAX_CLASSES:,} classes, which is the limit. {_FORMAT}")
    if not listed:
        raise DataError(f"{source} lists no class. {_FORMAT}")
    return list(listed.values())


def _as_cells(value: Any) -> list[Any]:
    return list(value) if is_sequence(value) else [value]


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _read(data: Data) -> tuple[str, list[str], list[list[Any]]]:
    columns = _ClassListColumns()
    table = open_table(data, columns)
    header, numbered_rows = [str(cell) for cell in table.header], list(table.rows)
    rows = [list(row) for _, row in numbered_rows]
    # Labels are saved in the model and shown to every caller, so a table of questions must not pass for the list.
    if Columns().names_text(header[:1]) or (Columns().names_text(header) and spelling_key(header[0]) == "id"):
        raise DataError(f"{table.source} seems to hold questions, not classes. Give it as DATA. {_FORMAT}")
    if columns.likeness(header):
        return table.source, header, rows
    if numbered_rows and numbered_rows[0][0] > 2:
        raise DataError(f"Cannot tell which row of {table.source} is its header. {_FORMAT}")
    if isinstance(data, Mapping | list) or (_has_letters(header[0]) and not is_specialty_name(header[0])):
        log.info("%s: the first row, which starts with %r, is taken for the header.", table.source, header[0][:40])
        return table.source, header, rows
    return table.source, [], [header, *rows]


def joined(classes: Classes, listed: list[ListedClass]) -> tuple[Classes, dict[int, list[str]]]:
    """`classes` and then the listed ones that are not among them, and the descriptions by position.

    A listed class that is spelled a little differently from one of `classes` is that class.
    """
    by_spelling = {spelling_key(name): at for at, name in enumerate(classes.names) if name}
    by_spelling |= {spelling_key(label): at for at, label in enumerate(classes.labels)}
    new = [entry for entry in listed if spelling_key(entry.label) not in by_spelling]
    for entry in new:
        if not _has_letters(entry.label) and not entry.descriptions:
            raise DataError(
                f"The class {entry.label} has no rows, and a number says nothing about it. "
                "Give its name or some keywords in a second column."
            )
    extended = classes.extended([entry.label for entry in new], [entry.name for entry in new])
    descriptions: dict[int, list[str]] = {}
    for entry in listed:
        position = by_spelling.get(spelling_key(entry.label), extended.find(entry.label))
        # The class's title is always read, so it is not said twice.
        words = [text for text in (entry.label, *entry.descriptions) if text != extended.title(position)]
        descriptions.setdefault(position, []).extend(filter(_has_letters, words))
    return extended, descriptions
