"""JSON Lines, and JSON documents that hold a list of objects."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from farz.data import limits
from farz.data.formats.annotations import Record, as_row, column_names
from farz.data.formats.text_file import TextFile
from farz.data.table import Table, empty_file
from farz.errors import TableError

_OBJECTS_PER_ROW = 2
"""A document within its limit has no room for more than this in each of the most rows, with any text."""
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def read_json(file: TextFile, has_lines: bool) -> Table:
    """Tools give either ending to either form, so the content decides which it is."""
    if has_lines and (file.n_bytes > limits.MAX_JSON_BYTES or _starts_with_a_whole_object(file)):
        limits.check_rows(file.n_lines - 1, file.name)
        return _table(file, lambda: _lines(file))
    if file.n_bytes > limits.MAX_JSON_BYTES:
        raise TableError(
            "too_large",
            f"{file.name} has over {limits.MAX_JSON_BYTES // 2**20} MiB, which is the limit for one JSON document. "
            "Save it as JSON Lines, with the ending .jsonl.",
        )
    text = file.read()
    limits.check_rows(text.count("{") // _OBJECTS_PER_ROW, file.name)
    if not text.strip():
        raise empty_file(file.name)
    try:
        document, end = json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError) as error:
        raise _not_json(file, getattr(error, "lineno", 1)) from None
    if text.lstrip()[end:].strip():
        limits.check_rows(file.n_lines - 1, file.name)
        return _table(file, lambda: _lines(file))
    records = _records_in(document, file.name)
    limits.check_rows(len(records), file.name)
    return _table(file, lambda: enumerate(records, 1))


def _starts_with_a_whole_object(file: TextFile) -> bool:
    first_line = next((line.strip() for line in file.lines() if line.strip()), "")
    return first_line.startswith("{") and first_line.endswith("}")


def _lines(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError):
                raise _not_json(file, number) from None


def _not_json(file: TextFile, line: int) -> TableError:
    return TableError(
        "not_json",
        f"{file.name}, line {line}: not a JSON object. Write a list of objects, or one whole object a line.",
        row=line,
    )


def _records_in(document: Any, source: str) -> list[Any]:
    """The list itself, the one list that an object wraps, or the rows of a table as pandas writes it."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    if document and all(isinstance(column, dict) for column in document.values()):
        index = dict.fromkeys(row for column in document.values() for row in column)
        return [{name: column.get(row) for name, column in document.items()} for row in index]
    lists = [
        name for name, value in document.items() if value and isinstance(value, list) and isinstance(value[0], dict)
    ]
    if len(lists) > 1:
        raise TableError("several_tables", f"{source} holds several lists: {lists}. Save the one to read by itself.")
    if not lists and document and all(isinstance(value, list) for value in document.values()):
        raise TableError("not_json", f"{source} holds columns and not rows. Write a list with an object for each row.")
    return document[lists[0]] if lists else [document]


def _table(file: TextFile, read: Callable[[], Iterable[tuple[int, Any]]]) -> Table:
    def records() -> Iterator[tuple[int, Record]]:
        for number, record in read():
            if not isinstance(record, dict):
                raise TableError(
                    "not_json", f"{file.name}, row {number}: not a JSON object, which names its fields.", row=number
                )
            yield number, as_row(record)

    keys: dict[str, None] = {}
    for _, record in records():
        keys |= dict.fromkeys(record)
        limits.check_columns(len(keys), file.name)
    if not keys:
        raise empty_file(file.name)
    rows = ((number, [_whole(record.get(key)) for key in keys]) for number, record in records())
    return Table(file.name, column_names(list(map(_whole, keys))), rows, encoding=file.encoding)


def _whole(value: Any) -> Any:
    """JSON can hold half an emoji, which no other format can."""
    if isinstance(value, str):
        return _HALF_A_CHARACTER.sub("?", value)
    if isinstance(value, dict | list):
        return json.loads(_whole(json.dumps(value, ensure_ascii=False)))
    return value
