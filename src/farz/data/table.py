"""What every reader gives: a header, a stream of rows, and a count of whatever else the file held."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any

from farz.errors import TableError

Row = Sequence[Any]
NumberedRow = tuple[int, Row]
"""A row with its number, as a spreadsheet or an editor shows it."""
_SAMPLE_ROWS = 500


@dataclass
class Table:
    source: str
    """How messages name the table."""
    header: list[str]
    rows: Iterator[NumberedRow]
    """Each data row, with one cell for each name of the header."""
    value_names: dict[int, dict[str, str]] = field(default_factory=dict)
    """By position, the columns whose values are codes, and the name of each code."""
    header_row: int | None = None
    """None where the format names its columns by itself."""
    encoding: str | None = None
    sheet: str | None = None
    sheet_columns: list[int] | None = None
    """Where each column is on the sheet, from 0. The empty ones are left out of the table."""
    other_sheets: list[str] = field(default_factory=list)
    """Those that hold something and were not read."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """The rows that are neither empty nor data, by the reason. It is complete once the rows have been read."""
    doubtful_rows: list[int] = field(default_factory=list)
    """Those with a quoted cell whose lines could also be rows. It too is complete once the rows have been read."""
    has_named_header: bool = False
    """Whether the user said which row the header is."""

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows. Ask for it before reading `rows`, which will still give them."""
        first = list(islice(self.rows, _SAMPLE_ROWS))
        self.rows = chain(first, self.rows)
        return [row for _, row in first]

    def drop_header(self) -> list[str]:
        """For a first row that turns out to be data, which is returned."""
        first_row, self.header, self.header_row = self.header, [""] * len(self.header), None
        return first_row

    def column_letter(self, position: int) -> str:
        return column_letter(self.sheet_columns[position] if self.sheet_columns else position)


def column_letter(position: int) -> str:
    """A for 0, and AA for 26."""
    before, last = divmod(position, 26)
    return (column_letter(before - 1) if before else "") + chr(ord("A") + last)


def column_position(letters: str) -> int:
    """The reverse of `column_letter`."""
    return sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(reversed(letters.upper()))) - 1


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_blank(row: Row) -> bool:
    return all(map(is_empty, row))


def empty_file(source: str) -> TableError:
    return TableError(
        "empty_file", f"{source} is empty. It needs a row of column names, such as text,label, and rows below it."
    )


def no_rows(source: str) -> TableError:
    return TableError("no_rows", f"{source} has column names and no rows under them. Add the questions.")
