"""What every reader gives: a header and a stream of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

Row = Sequence[Any]


@dataclass(frozen=True)
class Table:
    source: str
    """How messages name the table."""
    header: list[str]
    rows: Iterator[tuple[int, Row]]
    """Each data row, with its number as a spreadsheet or an editor shows it."""
    value_names: dict[int, dict[str, str]] = field(default_factory=dict)
    """By position, the columns whose values are codes, and the name of each code."""
