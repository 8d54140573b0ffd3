"""Classify an uploaded table, within limits that are tighter than the command's."""

import json
from itertools import islice
from pathlib import Path

from farz.data.account import Account
from farz.data.columns import Columns
from farz.data.formats.workbook_parts import WorkbookLimits
from farz.data.reading import open_table
from farz.data.roles import Use, find_roles
from farz.data.row_reading import examples_of
from farz.errors import TableError
from farz.model.model import Model
from farz.model.tables import Watcher, classify_table
from farz.server import limits

_HEADER_BYTES = 3000
"""Proxies refuse a response whose headers are much longer."""


def classify_upload(model: Model, source: Path, out: Path, columns: Columns, watch: Watcher) -> Account:
    """All of it is read first, so that no question of a refused file reaches the queue."""
    table = open_table(source, columns, WorkbookLimits(limits.UNPACKED_BYTES, limits.WORKBOOK_CELLS))
    roles = find_roles(table, columns, Use.PREDICTING)
    rows = list(islice(table.rows, limits.UPLOAD_ROWS + 1))
    if len(rows) > limits.UPLOAD_ROWS:
        message = f"The file has over {limits.UPLOAD_ROWS:,} rows. Split it, or use `farz predict`."
        raise TableError("too_many_rows", message)
    examples_of(rows, roles, table)
    table.rows = iter(rows)
    return classify_table(model, table, roles, out, keep_columns_of=source, watch=watch).account


def account_header(account: Account) -> str:
    """As JSON in ASCII. Where that would be too long, the list of unread columns is cut."""
    content = account.to_dict()
    while len(header := json.dumps(content)) > _HEADER_BYTES and content["unread_columns"]:
        content["unread_columns"] = content["unread_columns"][: len(content["unread_columns"]) // 2]
    return header
