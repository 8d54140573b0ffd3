"""How large a table may be. Each limit is several times the largest public set of patients' questions."""

from farz.errors import TableError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 16_384
"""As many as a workbook can have."""
MAX_UNPACKED_BYTES = 2**30
"""For a file that is compressed, or that stores a repeated text once."""
MAX_SHEET_CELLS = 40_000_000
"""Rows times columns up to a sheet's farthest cell, since the reader holds the empty cells too."""
MAX_JSON_BYTES = 2**28
"""For one JSON document, which is parsed whole and takes many times its size in memory."""
MAX_LINE_CHARACTERS = 2**24


def check_rows(n_rows: int, source: str) -> None:
    if n_rows > MAX_ROWS:
        raise TableError("too_many_rows", f"{source} has over {MAX_ROWS:,} rows, which is the limit. Split it.")


def check_columns(n_columns: int, source: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise TableError(
            "too_many_columns",
            f"{source} has over {MAX_COLUMNS:,} columns, which is the limit. Keep those that farz should read.",
        )


def check_unpacked(n_bytes: int, source: str, limit: int = MAX_UNPACKED_BYTES) -> None:
    if n_bytes > limit:
        raise TableError(
            "too_large",
            f"{source} holds over {limit // 2**20:,} MiB once it is unpacked, which is the limit. "
            "Split it, or save it as plain CSV.",
        )
