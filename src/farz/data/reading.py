"""Any supported file or table in memory as a header and a stream of rows."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from farz.data.columns import Columns
from farz.data.in_memory import table_in_memory
from farz.data.table import Row, Table
from farz.errors import DataError

_HEADER_WITHIN = 30
"""Titles and notes may fill this many rows above the header."""
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1256": "cp1256"}
_NO_DELIMITER = "\x1f"


def open_table(data: Any, columns: Columns) -> Table:
    """`data` is a file's path, or a table in memory."""
    if not isinstance(data, str | os.PathLike):
        return table_in_memory(data)
    path = Path(data)
    if not os.path.isfile(path):
        if len(path.name.split()) > 1 and path.suffix.lower() not in READERS:  # this may be a patient's text
            raise DataError("The data is neither the path of a file nor a table. Check the path.")
        raise DataError(f"There is no file at {path}. Check the path.")
    if path.suffix.lower() not in READERS:
        raise DataError(f"{path.name} is not a table that farz reads. Save it as one of: {', '.join(READERS)}.")
    if not path.stat().st_size:
        raise _empty(path)
    return READERS[path.suffix.lower()](path, columns)


def _empty(path: Path) -> DataError:
    return DataError(f"{path.name} is empty. It needs a row of column names, such as text,label, and rows below it.")


def _encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    size = 1 << 20
    with path.open("rb") as file:
        head = file.read(size + 2)
    if len(head) > size:  # a long file is judged by its start, cut between two characters
        cuts = (at for at in range(size, 0, -2) if head[at] < 0x80 and not 0xDC <= head[at + 1] <= 0xDF)
        head = head[: next(cuts, size)]
    # Of those that fit, the first: the library's own ranking takes UTF-8 rich in direction marks for Windows-1256.
    matches = from_bytes(head, cp_isolation=list(_ENCODINGS), threshold=100, preemptive_behaviour=False)
    fitting = [name for name in _ENCODINGS if any(name in match.could_be_from_charset for match in matches)]
    if not fitting or (fitting[0] == "cp1256" and "ال".encode() in head):  # damaged UTF-8 fits Windows-1256 too
        raise _undecodable(path)
    return _ENCODINGS[fitting[0]]


def _undecodable(path: Path) -> DataError:
    return DataError(f"{path.name} is not all UTF-8, UTF-16 or Windows-1256 text. Save it again as CSV UTF-8.")


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from file
    except UnicodeError:
        raise _undecodable(path) from None


def _is_blank(row: Row) -> bool:
    return not any(map(str.strip, filter(None, row)))


def _header_at(top: Sequence[Row], columns: Columns) -> tuple[tuple[int, int], int]:
    """The header among the first rows: how many columns it names and how many cells it fills, and its position.

    Of equally likely rows it is the first, since a patient may write just "question" too. Only a title, a row with
    nothing past its first cell, gives way to the table that starts right under it.
    """
    likeness = [columns.likeness(row) for row in top]
    likely = [at for at, row in enumerate(top) if likeness[at] == max(likeness) and not _is_blank(row)]
    if not likely:
        return (0, 0), 0
    first_wide = next((at for at in range(likely[0], len(top)) if not _is_blank(top[at][1:])), None)
    at = first_wide if first_wide is not None and first_wide in likely else likely[0]
    return (likeness[at], sum(not _is_blank([cell]) for cell in top[at])), at


def _delimited(path: Path, columns: Columns) -> Table:
    csv.field_size_limit(2**31 - 1)
    encoding = _encoding(path)
    top = list(islice(_lines(path, encoding), 10 * _HEADER_WITHIN))
    tries = {mark: list(islice(csv.reader(top, delimiter=mark), _HEADER_WITHIN)) for mark in ",;\t|"}
    delimiter = max(tries, key=lambda mark: _header_at(tries[mark], columns)[0])
    (_, filled), at = _header_at(tries[delimiter], columns)
    if not filled:
        raise _empty(path)
    header = tries[delimiter][at]
    width = len(header)

    def rows() -> Iterator[tuple[int, Row]]:
        reader = csv.reader(_lines(path, encoding), delimiter=delimiter if width > 1 else _NO_DELIMITER, strict=True)
        number = 0
        try:
            for number, row in enumerate(reader, 1):
                if number <= at + 1 or (_is_blank(row) and (width > 1 or not row)) or (row == header and width > 1):
                    continue
                if len(row) > width and not _is_blank(row[width:]):
                    raise DataError(
                        f"{path.name}, row {number}: {len(row)} cells under {width} column names. "
                        f"Put double quotes round any text that holds {delimiter!r}."
                    )
                yield number, row + [""] * (width - len(row))
        except csv.Error:
            raise DataError(
                f"{path.name}, row {number + 1}: a double quote opens a cell and does not close it at its end. "
                'Quote the whole cell and write each quote inside it as "".'
            ) from None

    return Table(path.name, header, rows())


def _workbook(path: Path, columns: Columns) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        if columns.sheet and columns.sheet not in book.sheet_names:
            raise DataError(f"{path.name} has no sheet {columns.sheet!r}. Its sheets are {book.sheet_names}.")
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in ([columns.sheet] if columns.sheet else book.sheet_names)
        }
    except fastexcel.FastExcelError:
        raise DataError(f"{path.name} is damaged, locked or not a workbook. Open it and save it as .xlsx.") from None
    tops = {name: frame.head(_HEADER_WITHIN).rows() for name, frame in sheets.items() if frame.height}
    if not tops:
        raise _empty(path)
    tables = [name for name, top in tops.items() if any(map(columns.names_text, top))]
    if len(tables) > 1:
        raise DataError(f"{path.name} has questions on several sheets: {tables}. Choose one with --sheet.")
    name = (tables or list(tops))[0]
    _, at = _header_at(tops[name], columns)
    numbered = enumerate(sheets[name].slice(at + 1).iter_rows(), at + 2)
    rows = ((number, row) for number, row in numbered if not _is_blank(row) and row != tops[name][at])
    return Table(path.name, [cell or "" for cell in tops[name][at]], rows)


def _json_lines(path: Path, columns: Columns) -> Table:
    encoding = _encoding(path)

    def records() -> Iterable[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(_lines(path, encoding), 1):
            if line.strip():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise DataError(f"{path.name}, line {number}: not a JSON object. Write one whole object a line.")
                yield number, record

    header = list(dict.fromkeys(chain.from_iterable(record for _, record in records())))
    if not header:
        raise _empty(path)
    return Table(
        path.name, header, ((number, [_plain(record.get(key)) for key in header]) for number, record in records())
    )


def _plain(value: Any) -> Any:
    """A JSON value as a cell. JSON can hold nested values and half an emoji, which other formats cannot."""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
    return text.encode(errors="replace").decode() if isinstance(text, str) else value


def _parquet(path: Path, columns: Columns) -> Table:
    import polars as pl

    try:
        frame = pl.scan_parquet(path, glob=False)
        header = frame.collect_schema().names()
    except pl.exceptions.PolarsError:
        raise DataError(f"{path.name} is damaged or not a Parquet file. Export it again.") from None
    rows = chain.from_iterable(batch.iter_rows() for batch in frame.collect_batches(chunk_size=10_000))
    return Table(path.name, header, enumerate(rows, 1))


READERS: dict[str, Callable[[Path, Columns], Table]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".xlsx": _workbook,
    ".xls": _workbook,
    ".ods": _workbook,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}
