"""Excel and OpenDocument workbooks. Cells keep their types, and every number is a float."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from farz.data import limits
from farz.data.columns import Columns
from farz.data.formats.header import TOP_ROWS, continues, find_header, grid_table, has_words, header_position
from farz.data.formats.workbook_parts import WorkbookLimits, check_size
from farz.data.table import Row, Table, empty_file, is_blank
from farz.errors import TableError

Sheet = list[Row]


def read_workbook(path: Path, columns: Columns, allowed: WorkbookLimits) -> list[Table]:
    all_sheets = _xls_sheets(path, allowed) if path.suffix.lower() == ".xls" else _zipped_sheets(path, allowed)
    sheets = {name: rows for name, rows in all_sheets.items() if not all(map(is_blank, rows))}
    if not sheets:
        raise empty_file(path.name)
    names = _named_sheets(sheets, columns, path.name) or [_sheet_of_questions(sheets, columns, path.name)]
    tables = [_table(sheets[name], columns, path.name) for name in names]
    for name, table in zip(names, tables, strict=True):
        table.sheet, table.other_sheets = name, [other for other in sheets if other not in names]
    return tables


def _table(rows: Sheet, columns: Columns, source: str) -> Table:
    at = header_position(_top(rows, columns), columns, source)
    numbered = [(number, row) for number, row in enumerate(rows[at:], at + 1) if not is_blank(row)]
    in_use = [column for column in range(len(rows[at])) if any(row[column] != "" for _, row in numbered)]
    if len(in_use) < len(rows[at]):
        numbered = [(number, [row[column] for column in in_use]) for number, row in numbered]
    table = grid_table(source, rows, at, numbered[0][1], numbered[1:], columns)
    table.sheet_columns = in_use
    return table


def _top(rows: Sheet, columns: Columns) -> Sheet:
    return rows[: TOP_ROWS + (columns.header_row or 0)]


def _named_sheets(sheets: dict[str, Sheet], columns: Columns, source: str) -> list[str]:
    for name in columns.sheets:
        if name not in sheets and not columns.is_one_of_several:
            message = f"{source} has no sheet {name!r} with anything on it. Choose from {list(sheets)}."
            raise TableError("no_such_sheet", message, choices=list(sheets))
    return [name for name in columns.sheets if name in sheets]


def _sheet_of_questions(sheets: dict[str, Sheet], columns: Columns, source: str) -> str:
    tops = {name: _top(rows, columns) for name, rows in sheets.items()}
    found = {name: find_header(top, columns) for name, top in tops.items()}
    headers = {name: at for name, at in found.items() if at is not None}
    with_questions = [name for name, at in headers.items() if _has_questions(tops[name], at, columns)]
    if len(with_questions) == 1:
        (first,) = with_questions
        data = tops[first][headers[first] + 1 :]
        with_questions += [name for name, top in tops.items() if name != first and continues(data, top)]
    n_roles = {name: len(columns.roles_named_by(tops[name][at])) for name, at in headers.items()}
    candidates = with_questions or [name for name in headers if n_roles[name] == max(n_roles.values())]
    if len(candidates) > 1:
        what = "questions" if with_questions else "tables"
        remedy = "Choose one with --sheet, or repeat that to train on several."
        message = f"{source} has {what} on several sheets: {candidates}. {remedy}"
        raise TableError("several_sheets", message, choices=candidates)
    return candidates[0] if candidates else next(iter(sheets))


def _has_questions(top: Sheet, at: int, columns: Columns) -> bool:
    """A summary may have a column "Questions" too, with counts in it."""
    places = [place for found in columns.matches(top[at])["text"].values() for place in found]
    return any(has_words(row[place]) for row in top[at + 1 :] for place in places)


def _zipped_sheets(path: Path, allowed: WorkbookLimits) -> dict[str, Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    with _refusing_damage(path, CalamineError, BadZipFile, zlib.error, EOFError, RuntimeError):
        with ZipFile(path) as archive:
            check_size(archive, path.name, allowed)
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            has_merges = path.suffix.lower() != ".ods"  # the reader does not give those of that format
            return {
                name: _cells(book.get_sheet_by_name(name, load_merged_cells=has_merges), has_merges) for name in names
            }


def _cells(sheet: Any, has_merges: bool) -> Sheet:
    """A cell that is merged down a column, as a class often is over its questions, counts in each of those rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                if not is_blank(row):
                    row[left] = rows[top][left]
    return rows


def _xls_sheets(path: Path, allowed: WorkbookLimits) -> dict[str, Sheet]:
    """This old format cannot be measured beforehand, so it gets a reader that never copies a shared text."""
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment if cell.value % 1 else moment.date()
        return {xlrd.XL_CELL_ERROR: "", xlrd.XL_CELL_BOOLEAN: bool(cell.value)}.get(cell.ctype, cell.value)

    content = path.read_bytes()
    with _refusing_damage(path, Exception):  # on a damaged file, xlrd raises errors of any type
        book = xlrd.open_workbook(file_contents=content, logfile=StringIO())
        sheets: dict[str, Sheet] = {
            sheet.name: [list(map(value, row)) for row in sheet.get_rows()] for sheet in book.sheets()
        }
    texts = (cell for rows in sheets.values() for row in rows for cell in row if isinstance(cell, str))
    limits.check_unpacked(sum(map(len, texts)), path.name, allowed.unpacked_bytes)
    return sheets


@contextmanager
def _refusing_damage(path: Path, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors:
        message = f"{path.name} is damaged, locked or not a workbook. Open it and save it as .xlsx."
        raise TableError("damaged_file", message) from None
