"""Any supported file or table in memory as a header and a stream of rows."""

import os
from pathlib import Path
from typing import Any

from farz.data.columns import Columns
from farz.data.formats.delimited import read_delimited
from farz.data.formats.fasttext import is_fasttext, read_fasttext
from farz.data.formats.json_files import read_json
from farz.data.formats.text_file import TextFile, is_compressed
from farz.data.formats.workbook import read_workbook
from farz.data.formats.workbook_parts import WorkbookLimits
from farz.data.in_memory import table_in_memory
from farz.data.table import Table, empty_file
from farz.errors import TableError

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_TEXT_FILES = (".csv", ".tsv", ".txt", ".train", ".valid", ".test", *_JSON)
"""fastText's files often end in .train, .valid and .test."""
ENDINGS = (*_TEXT_FILES, *_WORKBOOKS, ".parquet")


def format_of(path: Path) -> str | None:
    """The ending that tells its format, or None if farz reads no such file. A text file may be compressed."""
    ending = Path(path.stem).suffix.lower() if is_compressed(path) else path.suffix.lower()
    return ending if ending in (_TEXT_FILES if is_compressed(path) else ENDINGS) else None


def open_table(data: Any, columns: Columns, workbook_limits: WorkbookLimits | None = None) -> Table:
    """`data` is a file's path, or a table in memory."""
    table, *others = open_tables(data, columns, workbook_limits)
    if others:
        raise TableError("several_sheets", "This reads one sheet at a time. Give --sheet once.", choices=columns.sheets)
    return table


def open_tables(data: Any, columns: Columns, workbook_limits: WorkbookLimits | None = None) -> list[Table]:
    """One table, unless several sheets of a workbook are named."""
    if not isinstance(data, str | os.PathLike):
        return [table_in_memory(data)]
    path = Path(data)
    ending = format_of(path)
    if not os.path.isfile(path):
        if len(path.name.split()) > 1 and not ending:  # this may be a patient's text
            raise TableError("no_file", "The data is neither the path of a file nor a table. Check the path.")
        raise TableError("no_file", f"There is no file at {path}. Check the path.")
    if not ending:
        message = f"{path.name} is not a table that farz reads. Save it as one of: {', '.join(ENDINGS)}."
        raise TableError("unknown_format", message, choices=ENDINGS)
    if not path.stat().st_size:
        raise empty_file(path.name)
    if ending in _WORKBOOKS:
        return read_workbook(path, columns, workbook_limits or WorkbookLimits())
    if ending == ".parquet":
        from farz.data.formats.parquet import read_parquet  # Polars takes a while to import

        return [read_parquet(path)]
    file = TextFile.of(path, columns.encoding)
    if ending in _JSON:
        return [read_json(file, has_lines=ending != ".json")]
    return [read_fasttext(file) if is_fasttext(file) else read_delimited(file, columns)]
