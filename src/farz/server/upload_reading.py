"""Read an uploaded table, and show its sender how it was read."""

from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from farz.data.column_names import PATIENT, context_key, name_key
from farz.data.columns import Columns
from farz.data.formats.workbook_parts import WorkbookLimits
from farz.data.reading import open_table
from farz.data.roles import Roles, Use, find_roles
from farz.data.table import Table, no_rows
from farz.data.writing import copied, flat
from farz.errors import TableError
from farz.model.model import Model
from farz.server import limits
from farz.server.problems import table_problem

_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_CHARACTERS = 5, 100, 200
_ROLE_NAMES = {"group": "patient"}


@dataclass
class Preview:
    """As much as could be read. With a `problem`, the table cannot be classified until that is settled."""

    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    header_row: int | None = None
    encoding: str | None = None
    columns: list[str] = field(default_factory=list)
    first_rows: list[list[str]] = field(default_factory=list)
    rows: int | None = None
    roles: dict[str, list[str]] = field(default_factory=dict)
    context_choices: list[str] = field(default_factory=list)
    """The columns that the model can take as context."""
    doubtful_rows: list[int] = field(default_factory=list)
    problem: dict[str, Any] | None = None


def open_upload(source: Path, columns: Columns) -> Table:
    return open_table(source, columns, WorkbookLimits(limits.UNPACKED_BYTES, limits.WORKBOOK_CELLS))


def roles_of(table: Table, columns: Columns) -> Roles:
    """A column with a patient's usual name is read unasked, so that erasing by patient finds these rows too."""
    roles = find_roles(table, columns, Use.PREDICTING)
    patients = [at for at, name in enumerate(table.header) if name_key(name) in PATIENT - {"group"}]
    if "group" in roles.positions or len(patients) != 1:
        return roles
    return replace(roles, positions=roles.positions | {"group": patients})


def count_rows(table: Table) -> int:
    """Refuse a long table before any of it is classified. Its rows can still be read afterwards."""
    rows = list(islice(table.rows, limits.UPLOAD_ROWS + 1))
    if len(rows) > limits.UPLOAD_ROWS:
        message = f"The file has over {limits.UPLOAD_ROWS:,} rows. Split it, or use `farz predict`."
        raise TableError("too_many_rows", message)
    if not rows:
        raise no_rows(table.source)
    table.rows = iter(rows)
    return len(rows)


def preview(model: Model, source: Path, columns: Columns) -> Preview:
    shown = Preview()
    try:
        table = open_upload(source, columns)
        shown.sheet, shown.header_row, shown.encoding = table.sheet, table.header_row, table.encoding
        shown.sheets = sorted([table.sheet, *table.other_sheets]) if table.sheet else []
        shown.columns = table.header[:_SHOWN_COLUMNS]
        shown.first_rows = [
            list(map(_shown_cell, copied(table, row)[:_SHOWN_COLUMNS])) for row in table.sample[:_SHOWN_ROWS]
        ]
        usable = set(map(context_key, model.context_names))
        shown.context_choices = [name for name in shown.columns if context_key(name) in usable]
        shown.rows, shown.doubtful_rows = count_rows(table), table.doubtful_rows[:_SHOWN_ROWS]
        for role, places in roles_of(table, columns).positions.items():
            shown.roles[_ROLE_NAMES.get(role, role)] = [table.header[at] for at in places]
    except TableError as error:
        shown.problem = table_problem(error)
        if error.code in ("several_sheets", "no_such_sheet"):
            shown.sheets = error.choices
    return shown


def _shown_cell(cell: Any) -> str:
    return "" if cell is None else str(flat(cell))[:_SHOWN_CHARACTERS]
