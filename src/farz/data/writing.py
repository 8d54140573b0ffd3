"""Tables out. A file appears under its final name only when it is whole."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from farz.errors import DataError
from farz.files import replacing

Rows = Iterable[Sequence[Any]]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_EXCEL_ROWS, _EXCEL_CELL = 1_048_576, 32_767


def protect_input(source: Path, *outputs: Path) -> None:
    for out in outputs:
        if out.exists() and source.exists() and out.samefile(source):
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


def _flat(value: Any) -> Any:
    return " | ".join(map(str, value)) if isinstance(value, list) else value


def _inert(value: Any) -> Any:
    """A cell that a spreadsheet will show and not run."""
    kind = type(value)
    if kind is bool:
        return "true" if value else "false"
    if kind is not list and not isinstance(value, str):
        return value
    text = _flat(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _delimited(path: Path, header: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows(map(_inert, row) for row in chain([header], rows))


def _json_lines(path: Path, header: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for row in rows:
            file.write(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False, default=str) + "\n")


def _workbook(path: Path, header: Sequence[str], rows: Rows) -> None:
    from xlsxwriter import Workbook

    with Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header) - 1, 18)
        for number, row in enumerate(chain([header], rows)):
            for column, value in enumerate(map(_flat, row)):
                if number >= _EXCEL_ROWS or len(str(value)) > _EXCEL_CELL:
                    raise DataError(
                        f"Row {number + 1} does not fit in a workbook ({_EXCEL_ROWS:,} rows, {_EXCEL_CELL:,} "
                        "characters a cell). Write .csv or .parquet instead."
                    )
                if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
                    sheet.write(number, column, value)
                elif value is not None:
                    sheet.write_string(number, column, str(value))


def _parquet(path: Path, header: Sequence[str], rows: Rows) -> None:
    import polars as pl

    stream = iter(rows)
    pieces: list[pl.LazyFrame] = []
    while (batch := list(islice(stream, 20_000))) or not pieces:
        columns = [pl.Series(name, [row[at] for row in batch], strict=False) for at, name in enumerate(header)]
        piece = path.with_name(f"piece-{len(pieces)}")
        pl.DataFrame(columns).write_parquet(piece)
        pieces.append(pl.scan_parquet(piece, glob=False))
    pl.concat(pieces, how="vertical_relaxed").sink_parquet(path)


WRITERS: dict[str, Callable[[Path, Sequence[str], Rows], None]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _workbook,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}
