"""Find the header of a grid of cells, and the data rows under it.

A cell such as "question" may be a column's name, a title, a ticket's type or all that a patient wrote. So a row is the
header only if it also stands where a header does: it is no title, it is unlike the data, and above it are
only titles and notes.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import Any

from farz.data import limits
from farz.data.column_names import is_known_name, is_plain_name, name_key
from farz.data.columns import Columns
from farz.data.table import NumberedRow, Row, Table, empty_file, is_blank, is_empty
from farz.errors import TableError

HEADER_WITHIN = 30
"""Titles and notes may fill this many rows above the header."""
TOP_ROWS = 2 * HEADER_WITHIN
"""How many rows `find_header` wants to see."""
_SENTENCE_WORDS, _LONG_CELL_WORDS = 3, 5
_LONGEST_FIRST_NAME = 30
"""Only a row that starts with a shorter cell is looked at as a repeat of the header, which spares the usual row."""
_MOST_TITLE_ROWS = 3
"""More rows than this above an empty one are another table, if they are like the data."""
_LETTER = re.compile(r"[^\W\d_]")


def has_words(cell: Any) -> bool:
    return isinstance(cell, str) and _LETTER.search(cell) is not None


def holds_sentences(cells: Iterable[Any]) -> bool:
    lengths = [len(cell.split()) if has_words(cell) else 0 for cell in cells if not is_empty(cell)]
    return bool(lengths) and median(lengths) >= _SENTENCE_WORDS


def find_header(top: Sequence[Row], columns: Columns) -> int | None:
    """The position of the first row that names the text column, or else of the first that names any other."""
    if columns.header_row:
        return columns.header_row - 1 if columns.header_row <= len(top) else None
    roles = {at: columns.roles_named_by(row) for at, row in enumerate(top[:HEADER_WITHIN]) if not is_blank(row)}
    candidates = sorted((at for at in roles if roles[at]), key=lambda at: "text" not in roles[at])
    return next((at for at in candidates if _is_header(top, at, columns)), None)


def continues(data: Sequence[Row], other: Sequence[Row]) -> bool:
    """Whether the rows of another sheet could be more of these, under another header or under none."""
    shapes, rows = {shape for shape in map(_shape, data) if len(shape) > 1}, _filled_rows(other)
    alike = [row for row in rows if _shape(row) in shapes]

    def sentence_columns(rows: Sequence[Row]) -> list[int]:
        return [at for at, cells in enumerate(zip(*rows, strict=True)) if holds_sentences(cells)]

    return len(alike) >= len(rows) / 2 and bool(set(sentence_columns(alike)) & set(sentence_columns(data)))


def first_wide_row(top: Sequence[Row]) -> int | None:
    """Where the header would be if its names are all unknown: the first row that is no title."""
    filled = [at for at, row in enumerate(top) if not is_blank(row)]
    return next((at for at in filled if not _is_title(top, at)), None)


def _is_header(top: Sequence[Row], at: int, columns: Columns) -> bool:
    if not _has_only_notes_above(top, at, columns):
        return False
    if len(columns.roles_named_by(top[at])) == 1 and (_is_title(top, at) or _heads_a_wider_header(top, at, columns)):
        return False
    return not _is_like_the_data(top, at, columns)


def _has_only_notes_above(top: Sequence[Row], at: int, columns: Columns) -> bool:
    """A note fills fewer cells than the header. A row that is as wide counts only where it can be nothing else."""
    names, above = _filled(top[at]), _filled_rows(top[:at])
    wide = [row for row in above if len(_filled(row)) >= len(names)]
    is_set_apart = at > 0 and is_blank(top[at - 1]) and not all(map(is_blank, top[at + 1 : at + 2]))
    if not wide or (is_set_apart and len(wide) <= _MOST_TITLE_ROWS):
        return True
    if any("text" in columns.roles_named_by(row) for row in wide):
        return False
    if len(names) == 1:
        return len(above) == 1 and _could_be_names(above[0])
    return all(map(is_known_name, names)) and not any(holds_sentences([cell]) for row in wide for cell in row[1:])


def _is_like_the_data(top: Sequence[Row], at: int, columns: Columns) -> bool:
    """Whether it has numbers or sentences as the rows below have, or its word for the text recurs below."""
    row, below = top[at], [other for other in _filled_rows(top[at + 1 :]) if other != top[at]]
    named = [place for places in columns.matches(row)["text"].values() for place in places]
    cells_below = [[other[place] for other in below if place < len(other)] for place in named]
    if any(map(holds_sentences, cells_below)) and not _filled_rows(top[:at]):
        return False  # a header may have a year among its names
    has_numbers = not all(map(has_words, _filled(row)))
    has_a_sentence = any(len(str(cell).split()) >= _LONG_CELL_WORDS for at, cell in enumerate(row) if at not in named)
    if (has_numbers or has_a_sentence) and (not below or _shape(row) in set(map(_shape, below))):
        return True
    is_a_value = any(cells.count(row[place]) > len(cells) / 5 for place, cells in zip(named, cells_below, strict=True))
    return is_a_value and len(_filled(row)) > 1


def _is_title(top: Sequence[Row], at: int) -> bool:
    """Whether the table under a row is wider than it, and starts with what could be its own header."""
    width, below = len(_filled(top[at])), _filled_rows(top[at + 1 :])
    wider = [row for row in below if len(_filled(row)) > width]
    if len(wider) <= len(below) / 2:
        return False
    has_long_names = width == 1 and all(map(has_words, _filled(wider[0])))  # as a form's questions are
    return has_long_names or any(map(_could_be_names, wider[:_MOST_TITLE_ROWS]))


def _heads_a_wider_header(top: Sequence[Row], at: int, columns: Columns) -> bool:
    """For a title above a table whose other columns are mostly empty."""
    following = next(iter(_filled_rows(top[at + 1 :])), ())
    is_wider = len(_filled(top[at])) == 1 < len(_filled(following)) <= len(top[at])
    return is_wider and _could_be_names(following) and "text" in columns.roles_named_by(following)


def _could_be_names(row: Row) -> bool:
    return all(is_plain_name(cell) or cell == "#" for cell in _filled(row))


def _filled(row: Row) -> list[Any]:
    return [cell for cell in row if not is_empty(cell)]


def _filled_rows(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not is_blank(row)]


def _shape(row: Row) -> tuple[tuple[int, bool], ...]:
    """Which cells are filled, and which of them with words."""
    return tuple((at, has_words(cell)) for at, cell in enumerate(row) if not is_empty(cell))


def header_position(top: Sequence[Row], columns: Columns, source: str) -> int:
    """Where no row names a column, the caller learns so when it looks for one."""
    at = find_header(top, columns)
    if at is not None and not is_blank(top[at]):
        return at
    if columns.header_row:
        raise TableError("no_header", f"{source} has no column names in row {columns.header_row}. Check --header-row.")
    at = first_wide_row(top)
    if at is None:
        raise empty_file(source)
    if "text" in columns.roles_named_by(top[at]):
        raise TableError(
            "no_header",
            f"{source} seems to have no header: row {at + 1} is like the rows under it. Put a row of column names, "
            f"such as text,label, above the data. If that row is the header, pass --header-row {at + 1}.",
            row=at + 1,
        )
    return at


def grid_table(
    source: str, top: Sequence[Row], at: int, header: Row, below: Iterable[NumberedRow], columns: Columns
) -> Table:
    """The table whose header is the row `at` of `top`. A repeat of the header is no data."""
    limits.check_columns(len(header), source)
    table = Table(source, [_name(cell) for cell in header], iter(()), header_row=at + 1)
    table.has_named_header = columns.header_row is not None
    table.passed_over["above the header"] = len(_filled_rows(top[:at]))
    table.rows = _data_rows(table, below)
    return table


def _name(cell: Any) -> str:
    return "" if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _data_rows(table: Table, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """Joined exports have a header for each part, which may be in another language. In one column, all is text."""
    keys, roles = list(map(name_key, table.header)), _usual_roles(table.header)
    own_names = {name.strip().casefold() for name in table.header}
    for number, row in rows:
        first = row[0] if isinstance(row[0], str) and len(row[0]) < _LONGEST_FIRST_NAME else "0"
        may_be_header = first.strip().casefold() in own_names or (first[:1].isalpha() and is_known_name(first))
        if not may_be_header or len(_filled(row)) < 2:
            yield number, row
            continue
        row_keys, row_roles = list(map(name_key, row)), _usual_roles(row)
        is_all_names = len(row_roles) > 1 and row_roles.keys() == roles.keys() and all(map(is_known_name, _filled(row)))
        if row_keys == keys or (is_all_names and row_roles == roles):
            table.passed_over["repeating the header"] += 1
        elif is_all_names or sorted(row_keys) == sorted(keys):
            raise TableError(
                "second_header",
                f"{table.source}, row {number}: the header comes again, with its columns in another order. "
                "Save each table in a file of its own.",
                row=number,
            )
        else:
            yield number, row


def _usual_roles(row: Row) -> dict[str, list[int]]:
    matches = Columns().matches(row)
    matches["label"][""] += matches.pop("category")[""]
    return {role: by_name[""] for role, by_name in matches.items() if by_name[""]}


def is_surely_a_header(table: Table, text_columns: Sequence[int]) -> bool:
    """A first row may be a patient's instead, so it is quoted only where something shows that it is not."""
    if table.header_row is None or table.has_named_header:
        return True
    names, columns = _filled(table.header), list(zip(*table.sample, strict=True))
    if columns and any(holds_sentences(columns[at]) for at in text_columns):
        return True
    if not all(has_words(name) or name == "#" for name in names):
        return False
    heads_numbers = any(
        has_words(name) and _filled(cells) and not any(map(has_words, cells))
        for name, cells in zip(table.header, columns, strict=False)
    )
    return heads_numbers or (_could_be_names(names) and sum(map(is_known_name, names)) >= len(names) / 2)
