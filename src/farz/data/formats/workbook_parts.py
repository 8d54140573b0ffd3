"""Look inside a zipped workbook, to refuse one that would take more memory than any real table.

The reader is compiled, and aborts the process when memory runs out. It holds every cell up to the farthest one, and
a copy of a shared text for each cell that shows it.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree
from zipfile import ZipFile

from farz.data import limits
from farz.data.table import column_letter, column_position
from farz.errors import TableError

_CHUNK_BYTES, _OVERLAP_BYTES = 2**23, 200
"""Chunks overlap, so that no cell is missed for being cut in two."""
_BYTES_PER_TEXT = 50
"""What a text takes in memory besides its letters."""
_FILLED_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,4})(\d{1,10})["'][^<>/]*>""")
_SHARED_TEXT_NUMBER = re.compile(rb"""\st\s*=\s*["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>\s*(\d+)""")
_SHARED_TEXT_START = re.compile(rb"<(?:\w+:)?si[\s/>]")
_ODS_SHEET_START = re.compile(rb"<table:table\s")
_ODS_ROW_START, _ODS_CELL_START = re.compile(rb"<table:table-row\b"), re.compile(rb"<table:(?:covered-)?table-cell\b")
_ODS_ROW_REPEATS = re.compile(rb"""[^>]*number-rows-repeated=["'](\d+)""")
_ODS_CELL_REPEATS = re.compile(rb"""[^>]*number-columns-repeated=["'](\d+)""")


@dataclass(frozen=True)
class WorkbookLimits:
    unpacked_bytes: int = limits.MAX_UNPACKED_BYTES
    cells: int = limits.MAX_SHEET_CELLS


def related_parts(book: ZipFile, part: str) -> dict[str, str]:
    """The files that one file of a workbook refers to, by the id under which it does so."""
    folder, name = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    if listing not in book.namelist():
        return {}
    relations = ElementTree.fromstring(book.read(listing))
    return {
        relation.attrib["Id"]: posixpath.normpath(posixpath.join(folder, relation.attrib["Target"])).lstrip("/")
        for relation in relations
    }


def sheet_part(book: ZipFile, sheet: str) -> str:
    """The name of the file that holds a sheet's cells."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {element.get("name"): element.attrib for element in sheets}[sheet]
    (relation,) = (value for key, value in attributes.items() if key.endswith("}id"))
    return related_parts(book, "xl/workbook.xml")[relation]


def check_size(book: ZipFile, source: str, allowed: WorkbookLimits) -> None:
    """All the sheets count together."""
    n_bytes = sum(entry.file_size for entry in book.infolist())
    limits.check_unpacked(n_bytes, source, allowed.unpacked_bytes)
    names = book.namelist()
    shared = [name for name in names if name.lower().endswith("sharedstrings.xml")]
    n_texts = sum(chunk.count(b"</si>") for name in shared for chunk in _chunks(book, name))
    limits.check_unpacked(n_bytes + n_texts * _BYTES_PER_TEXT, source, allowed.unpacked_bytes)
    lengths = [len(text) for name in shared for text in _pieces(book, name, _SHARED_TEXT_START)]
    n_cells = 0
    for name in names:
        if name not in shared and name.lower().endswith(".xml"):
            extent = _ods_extent(book) if name == "content.xml" else _xlsx_extent(book, name, lengths)
            n_bytes, n_cells = n_bytes + extent.repeated_bytes, n_cells + extent.rows * extent.columns
            limits.check_unpacked(n_bytes, source, allowed.unpacked_bytes)
            if n_cells > allowed.cells:
                raise TableError(
                    "too_many_cells_in_sheet",
                    f"{source} spans over {allowed.cells:,} cells, which is the limit: a sheet reaches row "
                    f"{extent.rows:,} and column {column_letter(extent.columns - 1)}. Delete any stray cell there, "
                    "or save the table as CSV.",
                )


@dataclass(frozen=True)
class _Extent:
    rows: int
    columns: int
    repeated_bytes: int
    """What the copies of shared or repeated texts take."""


def _chunks(book: ZipFile, name: str) -> Iterator[bytes]:
    with book.open(name) as file:
        tail = b""
        while chunk := file.read(_CHUNK_BYTES):
            yield tail + chunk
            tail = chunk[-_OVERLAP_BYTES:]


def _pieces(book: ZipFile, name: str, start: re.Pattern[bytes]) -> list[bytes]:
    """What follows each start of an element, up to the next."""
    return start.split(book.read(name))[1:]


def _xlsx_extent(book: ZipFile, name: str, text_lengths: list[int]) -> _Extent:
    """A cell that has only a format does not count, since the reader does not hold it."""
    n_rows, letters, uses = 0, set[bytes](), Counter[bytes]()
    for chunk in _chunks(book, name):
        if cells := _FILLED_CELL.findall(chunk):
            letters.update(column for column, _ in cells)
            n_rows = max(n_rows, max(int(row) for _, row in cells))
        uses.update(_SHARED_TEXT_NUMBER.findall(chunk))
    repeats = ((int(number), count - 1) for number, count in uses.items() if count > 1)
    repeated_bytes = sum(text_lengths[number] * count for number, count in repeats if number < len(text_lengths))
    return _Extent(n_rows, max((column_position(column.decode()) + 1 for column in letters), default=0), repeated_bytes)


def _ods_extent(book: ZipFile) -> _Extent:
    """One file holds all the sheets, and says how often each row and each cell is repeated."""
    n_rows = n_columns = repeated_bytes = 0
    for sheet in _pieces(book, "content.xml", _ODS_SHEET_START):
        row_number = last_filled_row = 0
        for row in _ODS_ROW_START.split(sheet)[1:]:
            row_repeats, column_number = _repeats(_ODS_ROW_REPEATS, row), 0
            row_number += row_repeats
            for cell in _ODS_CELL_START.split(row)[1:]:
                cell_repeats = _repeats(_ODS_CELL_REPEATS, cell)
                column_number += cell_repeats
                if b"office:value-type" in cell:
                    last_filled_row, n_columns = row_number, max(n_columns, column_number)
                    repeated_bytes += len(cell) * (row_repeats * cell_repeats - 1)
        n_rows += last_filled_row
    return _Extent(n_rows, n_columns, repeated_bytes)


def _repeats(pattern: re.Pattern[bytes], element: bytes) -> int:
    return int(match[1]) if (match := pattern.match(element)) else 1
