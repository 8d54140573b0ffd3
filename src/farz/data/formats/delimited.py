"""CSV and TSV files.

A stray double quote can lose rows without breaking the syntax, since all up to the next quote becomes one cell.
"""

import csv
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from farz.data import limits
from farz.data.column_names import is_known_name
from farz.data.columns import Columns
from farz.data.formats.header import TOP_ROWS, find_header, first_wide_row, grid_table, header_position
from farz.data.formats.text_file import TextFile
from farz.data.table import NumberedRow, Table, is_blank
from farz.errors import TableError

_DELIMITERS, _NO_DELIMITER = ",;\t|", "\x1f"
_TOP_LINES = 2000
_DIGITS = re.compile(r"\d+")
_SHORT_NUMBER_DIGITS, _ID_STEP = 3, 3
Cells = list[str]


def read_delimited(file: TextFile, columns: Columns) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    top_lines = _top_lines(file, columns)
    grids = {mark: _lenient_rows(top_lines, mark, file.name) for mark in _DELIMITERS}
    n_top = TOP_ROWS + (columns.header_row or 0)
    delimiter = max(grids, key=lambda mark: _header_quality(grids[mark][:n_top], columns))
    at = header_position(grids[delimiter][:n_top], columns, file.name)
    header = grids[delimiter][at]
    if sum(map(is_known_name, header)) < 2 and not columns.header_row:
        _refuse_an_earlier_header(grids, delimiter, at, columns, file.name)
    if file.n_lines > limits.MAX_ROWS:
        limits.check_rows(_count_rows(file, delimiter) - at - 1, file.name)
    parser = _Parser(file, delimiter if len(header) > 1 else _NO_DELIMITER, len(header), grids[delimiter][at + 1 :])
    table = grid_table(file.name, grids[delimiter], at, header, parser.rows(after=at + 1), columns)
    table.encoding, table.doubtful_rows = file.encoding, parser.doubtful_rows
    return table


def _top_lines(file: TextFile, columns: Columns) -> list[str]:
    lines, n_characters = [], 0
    for line in islice(file.lines(), _TOP_LINES + (columns.header_row or 0)):
        if (n_characters := n_characters + len(line)) > limits.MAX_LINE_CHARACTERS:
            break
        lines.append(line)
    return lines


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[Cells]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _lenient_rows(lines: list[str], delimiter: str, source: str) -> list[Cells]:
    rows = list(_reader(lines, delimiter))
    if rows:
        limits.check_columns(min(map(len, rows[:2])), source)
    return [row[: limits.MAX_COLUMNS + 1] for row in rows]


def _header_quality(top: list[Cells], columns: Columns) -> tuple[bool, bool, int, int]:
    """The right delimiter gives a header that names columns, with rows of its width. Of several, the first counts."""
    if (at := find_header(top, columns)) is None:
        at = first_wide_row(top)
        return False, False, 0, 0 if at is None else len(top[at])
    n_cells = sum(bool(cell.strip()) for cell in top[at])
    widths = [len(row) for row in top[at + 1 :] if not is_blank(row)]
    is_a_grid = n_cells > 1 and sum(width >= n_cells for width in widths) > len(widths) / 2
    return True, is_a_grid, -at, n_cells


def _refuse_an_earlier_header(
    grids: dict[str, list[Cells]], delimiter: str, at: int, columns: Columns, source: str
) -> None:
    """The word Questions may be a title above a table, or the name of one column whose texts hold the delimiter."""
    for earlier, chosen_cells in enumerate(grids[delimiter][:at]):
        readings = [grid[earlier] for grid in grids.values() if earlier < len(grid)]
        if len(chosen_cells) == 1 and any("text" in columns.roles_named_by(cells) for cells in readings):
            raise TableError(
                "ambiguous_header",
                f"{source}: the header could be row {earlier + 1} or row {at + 1}. Choose one with --header-row.",
                choices=[str(earlier + 1), str(at + 1)],
            )


def _count_rows(file: TextFile, delimiter: str) -> int:
    """It stops soon after the limit. Empty lines count, since they too take time."""
    try:
        return sum(1 for _ in islice(_reader(file.lines(), delimiter), limits.MAX_ROWS + TOP_ROWS))
    except csv.Error:  # the rows are about to be read properly, which will name the row
        return 0


class _Parser:
    def __init__(self, file: TextFile, delimiter: str, width: int, sample: list[Cells]) -> None:
        self.file, self.delimiter, self.width = file, delimiter, width
        self.doubtful_rows: list[int] = []
        self.known_cells: defaultdict[int, set[str]] = defaultdict(set)
        """By column, what the first rows hold."""
        for row in sample:
            for column, cell in enumerate(row[:width]):
                self.known_cells[column].add(cell.strip())

    def rows(self, after: int) -> Iterator[NumberedRow]:
        width = self.width
        for number, row in self._records(after):
            if not (row and row[0].strip()) and is_blank(row) and (width > 1 or not row):
                continue
            if len(row) != width:
                if not is_blank(row[width:]):
                    raise TableError(
                        "too_many_cells",
                        f"{self.file.name}, row {number}: {len(row)} cells under {width} column names. "
                        f"Put double quotes round any text that holds {self.delimiter!r}.",
                        row=number,
                    )
                row = (row + [""] * width)[:width]
            yield number, row

    def _records(self, after: int) -> Iterator[tuple[int, Cells]]:
        """Many programs write TSV without quoting. There, a quote that makes no sense is taken as a character."""
        lines, put_back = self.file.lines(), deque[str]()
        record_lines: list[str] = []

        def feed() -> Iterator[str]:
            while line := put_back.popleft() if put_back else next(lines, ""):
                record_lines.append(line)
                yield line

        for _ in islice(_reader(feed(), self.delimiter), after):
            record_lines.clear()
        number = after
        while True:
            try:
                for row in _reader(feed(), self.delimiter, strict=True):
                    if len(record_lines) > 1 and self._has_swallowed_rows(row, record_lines, number + 1):
                        break
                    number += 1
                    record_lines.clear()
                    yield number, row
                else:
                    return
            except csv.Error:
                pass
            number += 1
            first, *others = record_lines
            cells = first.rstrip("\r\n").split(self.delimiter)
            if self.delimiter != "\t" or len(cells) != self.width:
                raise self._stray_quote(number)
            put_back.extendleft(reversed(others))
            record_lines.clear()
            yield number, cells

    def _has_swallowed_rows(self, row: Cells, lines: list[str], number: int) -> bool:
        """Whether a record's lines are each a row. Where they only could be, its number is noted."""
        pieces = []
        for line in filter(str.strip, lines):
            pieces.append(line.rstrip("\r\n").split(self.delimiter))
            if not 1 < len(pieces[-1]) <= self.width:  # the usual text ends here, at its first line
                return False
        if len(pieces) < 2:
            return False
        are_whole = all(len(cells) == self.width for cells in pieces)
        if are_whole and (self.delimiter == "\t" or len(row) != self.width):
            return True
        for column, cell in enumerate(row[: min(map(len, pieces))]):
            if "\n" not in cell and "\r" not in cell and self._fill_column(column, [cells[column] for cells in pieces]):
                return True
        self.doubtful_rows.append(number)
        return False

    def _fill_column(self, column: int, cells: list[str]) -> bool:
        """Whether these are what a column holds: its labels, or ids that follow one another."""
        cells = [cell.strip() for cell in cells]
        if not all(cells):
            return False
        if sum(cell in self.known_cells[column] for cell in cells) > max(1, len(cells) / 2):
            return True
        if all(cell.isdecimal() and len(cell) <= _SHORT_NUMBER_DIGITS for cell in cells):  # these could be readings
            return all(abs(int(first) - int(second)) <= _ID_STEP for first, second in pairwise(cells))
        return len({_DIGITS.sub("0", cell) for cell in cells}) == 1

    def _stray_quote(self, number: int) -> TableError:
        return TableError(
            "stray_quote",
            f"{self.file.name}, row {number}: a double quote opens a cell and does not close it at its end, so the "
            'rows below would be lost. Quote the whole cell, and write each quote inside it as "". If those lines '
            "really are one text, save the table as .xlsx.",
            row=number,
        )
