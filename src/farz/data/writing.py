"""Tables out. A file appears under its final name only when it is whole."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from farz.data import limits
from farz.data.table import Row, Table
from farz.errors import DataError
from farz.files import replacing

Rows = Iterable[Sequence[Any]]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_NESTED = (dict, list)
_WRITTEN_AS_IS = {int, float, type(None)}
_EXCEL_ROWS, EXCEL_CELL, _EXCEL_INTEGER = 1_048_576, 32_767, 10**15
_TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_PARQUET_BATCH_ROWS = 20_000


def protect_inputs(sources: Iterable[Any], outputs: Iterable[Path]) -> None:
    """A source that is no path is a table in memory."""
    files = [source for source in sources if isinstance(source, str | os.PathLike) and os.path.isfile(source)]
    for out in outputs:
        if out.exists() and any(map(out.samefile, files)):
            raise DataError(f"{out} is the input file, which would be lost. Write to another name.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise DataError(f"Cannot tell the format from the name {path.name}. End it with one of: {', '.join(WRITERS)}.")


def write_table(path: Path, header: Sequence[str], rows: Rows) -> None:
    """Write in the format of the path's ending."""
    check_ending(path)
    with replacing(path) as scratch:
        WRITERS[path.suffix.lower()](scratch, header, rows)


def write_submission(path: Path, rows: Rows) -> None:
    """AbjadMed's format, for a scoring program and not for Excel: plain UTF-8, nothing escaped."""
    if path.suffix.lower() != ".csv":
        raise DataError(f"A submission is a CSV file. End {path.name} with .csv.")
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(chain([("Id", "Predicted")], rows))


def distinct_names(table: Table, taken: Sequence[str] = ()) -> list[str]:
    """A table's column names. One that is taken gets input_, and a missing or repeated one its column's letter."""
    names, reserved = [], {name.casefold() for name in taken}
    used = reserved.copy()
    for position, name in enumerate(table.header):
        name = f"input_{name}" if name.casefold() in reserved else name or f"column_{table.column_letter(position)}"
        while name.casefold() in used:
            name = f"{name}_{table.column_letter(position)}"
        names.append(name)
        used.add(name.casefold())
    return names


def copied(table: Table, row: Row) -> Row:
    """A workbook's reader gives 7 as 7.0, and an empty cell as an empty text."""
    return row if table.sheet is None else list(map(_as_typed, row))


def _as_typed(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return int(cell)
    return None if cell == "" else cell


def flat(value: Any) -> Any:
    """For the formats that have no lists and no objects."""
    if not isinstance(value, list):
        return _as_json(value) if isinstance(value, dict) else value
    for item in value:
        if isinstance(item, _NESTED):
            return _as_json(value)
    return " | ".join(map(str, value))


def too_wide(n_columns: int) -> DataError:
    return DataError(
        f"{n_columns:,} columns do not fit in a workbook, which has {limits.MAX_COLUMNS:,}. Write .csv or .parquet."
    )


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _inert(value: Any) -> Any:
    """A cell that a spreadsheet will show and not run."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, _NESTED):
        value = flat(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def _delimited(path: Path, header: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        for row in chain([header], rows):
            writer.writerow([cell if type(cell) in _WRITTEN_AS_IS else _inert(cell) for cell in row])


def _json_lines(path: Path, header: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for row in rows:
            file.write(_as_json(dict(zip(header, row, strict=True))) + "\n")


def _json_array(path: Path, header: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.write("[")
        for number, row in enumerate(rows):
            file.write(("\n" if number == 0 else ",\n") + _as_json(dict(zip(header, row, strict=True))))
        file.write("\n]\n")


def _workbook(path: Path, header: Sequence[str], rows: Rows) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(header) > limits.MAX_COLUMNS:
        raise too_wide(len(header))
    options = {"constant_memory": True, "tmpdir": path.parent, "nan_inf_to_errors": True, "remove_timezone": True}
    book = Workbook(path, options)
    time_formats = {kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(header) - 1, 18)
    for number, row in enumerate(chain([header], rows)):
        for column, value in enumerate(map(flat, row)):
            if number >= _EXCEL_ROWS or len(str(value)) > EXCEL_CELL:
                raise DataError(
                    f"Row {number + 1} does not fit in a workbook ({_EXCEL_ROWS:,} rows, {EXCEL_CELL:,} "
                    "characters a cell). Write .csv or .parquet instead."
                )
            if isinstance(value, float) or (isinstance(value, int) and abs(value) < _EXCEL_INTEGER):
                sheet.write(number, column, value)
            elif type(value) in time_formats:
                sheet.write_datetime(number, column, value, time_formats[type(value)])
            elif value is not None:
                sheet.write_string(number, column, str(value))
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps


def _parquet(path: Path, header: Sequence[str], rows: Rows) -> None:
    import polars as pl

    stream = iter(rows)
    pieces: list[pl.LazyFrame] = []
    try:
        while (batch := list(islice(stream, _PARQUET_BATCH_ROWS))) or not pieces:
            columns = [_of_one_type([row[at] for row in batch]) for at in range(len(header))]
            piece = path.with_name(f"piece-{len(pieces)}")
            pl.DataFrame(dict(zip(header, columns, strict=True)), strict=False).write_parquet(piece)
            pieces.append(pl.scan_parquet(piece, glob=False))
        pl.concat(pieces, how="vertical_relaxed").sink_parquet(path)
    except pl.exceptions.PolarsError as error:
        if os_error := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(os_error[1]), os.strerror(int(os_error[1]))) from None
        raise DataError(
            f"{path.name} could not be written: the disk is full, or a column changes its type. Try .csv or .jsonl."
        ) from None


def _of_one_type(cells: list[Any]) -> list[Any]:
    """Polars would turn the cells of another type into nulls, so a mixed column is written as texts."""
    kinds = {float if type(cell) is int and abs(cell) < 2**63 else type(cell) for cell in cells if cell is not None}
    if kinds == {list} and not any(isinstance(item, dict | list) for cell in cells for item in cell or ()):
        return cells
    if len(kinds) <= 1 and kinds.isdisjoint({int, dict, list}):
        return cells
    return [None if cell is None else str(flat(cell)) for cell in cells]


WRITERS: dict[str, Callable[[Path, Sequence[str], Rows], None]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _workbook,
    ".jsonl": _json_lines,
    ".json": _json_array,
    ".parquet": _parquet,
}
