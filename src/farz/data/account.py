"""Account for a table: which of its parts were read as what, and how many rows were used."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from farz.data.column_names import is_known_name, is_plain_name
from farz.data.columns import Positions
from farz.data.formats.header import is_surely_a_header
from farz.data.table import Table
from farz.results import Record
from farz.wording import counted

log = logging.getLogger(__name__)
WITHOUT_TEXT, WITHOUT_LABEL = "without text", "without a label"
_LISTED_NAMES = 12
_ROLE_TITLES = {"name": "name of the label", "status": "a status and no answer"}


@dataclass(frozen=True)
class Account(Record):
    """It never quotes a patient. Every row that is not empty is either used, or skipped for a reason."""

    source: str
    sheet: str | None
    header_row: int | None
    encoding: str | None
    columns: dict[str, list[str]]
    """By role."""
    unread_columns: list[str]
    rows_used: int
    rows_skipped: dict[str, int]
    """By the reason."""
    unread_sheets: list[str]
    doubtful_rows: list[int]
    """The first few with a quoted cell whose lines could also be rows."""

    @classmethod
    def of(cls, table: Table, positions: Positions, n_rows: int, skipped: Mapping[str, int] | None = None) -> "Account":
        """`n_rows` data rows have been read, and the `skipped` are among them."""
        skipped, read = skipped or {}, {at for places in positions.values() for at in places}
        is_a_header = is_surely_a_header(table, positions.get("text", ()))

        def name(at: int) -> str:
            is_quotable = is_known_name(table.header[at]) or (
                is_a_header and (at in read or is_plain_name(table.header[at]))
            )
            return table.header[at].strip() if is_quotable and table.header[at].strip() else table.column_letter(at)

        return cls(
            table.source,
            table.sheet,
            table.header_row,
            table.encoding,
            {role: list(map(name, places)) for role, places in positions.items() if places},
            [name(at) for at in range(len(table.header)) if at not in read],
            n_rows - sum(skipped.values()),
            {reason: count for reason, count in {**table.passed_over, **skipped}.items() if count},
            table.other_sheets,
            table.doubtful_rows[:_LISTED_NAMES],
        )

    @property
    def line(self) -> str:
        where = [
            f"sheet {self.sheet!r}" if self.sheet else "",
            self.encoding or "",
            f"header in row {self.header_row}" if self.header_row else "",
        ]
        roles = [f"{_ROLE_TITLES.get(role, role)}: {_listed(names)}" for role, names in self.columns.items()]
        if self.unread_columns:
            roles.append(f"not read: {_listed(self.unread_columns)}")
        rows = f"{counted(self.rows_used, 'row')} used, {sum(self.rows_skipped.values()):,} skipped"
        if self.rows_skipped:
            rows += f" ({', '.join(f'{count:,} {reason}' for reason, count in self.rows_skipped.items())})"
        parts = [", ".join(filter(None, where)), *roles, rows]
        if self.unread_sheets:
            parts.append(f"sheets not read: {_listed(self.unread_sheets)} (choose one with --sheet)")
        if self.doubtful_rows:
            numbers = ", ".join(map(str, self.doubtful_rows))
            parts.append(f"check for a stray quote in row {numbers}, where several lines were read as one cell")
        return f"{self.source}: {'; '.join(filter(None, parts))}."

    def tell(self) -> None:
        """Where rows may have been missed, a Python program that shows only warnings sees it too."""
        log.log(logging.WARNING if self.unread_sheets or self.doubtful_rows else logging.INFO, "%s", self.line)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(map(repr, names[:_LISTED_NAMES])) + more


def tell_side_table(table: Table, n_rows: int, roles: Mapping[str, list[int]], n_skipped: int = 0) -> None:
    """For a table of classes, shares or predictions, whose rows are skipped only for lack of a label."""
    Account.of(table, dict(roles), n_rows, {WITHOUT_LABEL: n_skipped}).tell()
