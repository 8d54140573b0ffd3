"""Refuse an uploaded workbook that would unpack into far more memory than its size suggests."""

import re
import zipfile
from functools import reduce
from pathlib import Path

from farz.errors import DataError
from farz.server import limits

_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,4})(\d{1,10})["']""")


def check_workbook(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as book:
            if sum(entry.file_size for entry in book.infolist()) > limits.UNPACKED_BYTES:
                raise DataError(
                    "The workbook unpacks to over "
                    f"{limits.UNPACKED_BYTES // 2**20} MiB. Split it, or use `farz predict`."
                )
            cells = sum(_extent(book.read(entry)) for entry in book.infolist())
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError):
        raise DataError("The file is damaged, locked or not a workbook. Open it and save it as .xlsx.") from None
    if cells > limits.WORKBOOK_CELLS:
        raise DataError(
            f"The workbook's sheets span over {limits.WORKBOOK_CELLS:,} cells. Delete stray cells, or split it."
        )


def _extent(sheet: bytes) -> int:
    """Rows times columns, up to the farthest cell: a reader holds the empty ones too."""
    columns, rows = set(), 0
    for cell in _CELL.finditer(sheet):
        columns.add(cell[1].upper())
        rows = max(rows, int(cell[2]))
    return rows * max((reduce(lambda total, letter: 26 * total + letter - 64, name, 0) for name in columns), default=0)
