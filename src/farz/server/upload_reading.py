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
from farz.data.row_reading import examples_of
from farz.data.table import NumberedRow, Table, no_rows
from farz.data.writing import copied, distinct_names, flat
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


def read_whole(source: Path, columns: Columns) -> tuple[Table, Roles]:
    """Every row is checked before any is classified, so that no question of a refused file reaches the queue."""
    table = _open(source, columns)
    roles, rows = _roles_of(table, columns), _all_rows(table)
    examples_of(rows, roles, table)
    return table, roles


def _open(source: Path, columns: Columns) -> Table:
    """A column without a name of its own can be chosen by the one that it gets in the result, such as column_B.

    That takes `header_row`, since no such name is in the file to find the header by.
    """
    table = open_table(source, columns, WorkbookLimits(limits.UNPACKED_BYTES, limits.WORKBOOK_CELLS))
    if columns.header_row and columns.named:
        table.header = distinct_names(table)
    return table


def _roles_of(table: Table, columns: Columns) -> Roles:
    """A column with a patient's usual name is read unasked, so that erasing by patient finds these rows too."""
    roles = find_roles(table, columns, Use.PREDICTING)
    if set(roles.positions.get("id", ())) & set(roles.positions["text"]):  # clients read ids, and never a text
        raise TableError("text_is_id", "One column cannot be both the question and its id. Name different ones.")
    patients = [at for at, name in enumerate(table.header) if name_key(name) in PATIENT - {"group"}]
    if "group" in roles.positions or len(patients) != 1:
        return roles
    return replace(roles, positions=roles.positions | {"group": patients})


def _all_rows(table: Table) -> list[NumberedRow]:
    """They can still be read from the table afterwards."""
    rows = list(islice(table.rows, limits.UPLOAD_ROWS + 1))
    if len(rows) > limits.UPLOAD_ROWS:
        message = f"The file has over {limits.UPLOAD_ROWS:,} rows. Split it, or use `farz predict`."
        raise TableError("too_many_rows", message)
    if not rows:
        raise no_rows(table.source)
    table.rows = iter(rows)
    return rows


def preview(model: Model, source: Path, columns: Columns) -> Preview:
    shown = Preview()
    try:
        table = _open(source, columns)
        shown.sheet, shown.header_row, shown.encoding = table.sheet, table.header_row, table.encoding
        shown.sheets = sorted([table.sheet, *table.other_sheets]) if table.sheet else []
        shown.columns = distinct_names(table)[:_SHOWN_COLUMNS]
        shown.first_rows = [
            list(map(_shown_cell, copied(table, row)[:_SHOWN_COLUMNS])) for row in table.sample[:_SHOWN_ROWS]
        ]
        usable = set(map(context_key, model.context_names))
        shown.context_choices = [name for name in shown.columns if context_key(name) in usable]
        shown.rows, shown.doubtful_rows = len(_all_rows(table)), table.doubtful_rows[:_SHOWN_ROWS]
        for role, places in _roles_of(table, columns).positions.items():
            shown.roles[_ROLE_NAMES.get(role, role)] = [distinct_names(table)[at] for at in places]
    except TableError as error:
        shown.problem = table_problem(error)
        if error.code in ("several_sheets", "no_such_sheet"):
            shown.sheets = error.choices
        if error.code == "no_header":  # choosing a "column" would drop the first patient
            shown.header_row, shown.columns, shown.first_rows = None, [], []
    return shown


def _shown_cell(cell: Any) -> str:
    return "" if cell is None else str(flat(cell))[:_SHOWN_CHARACTERS]
