"""Small tables that go with the data: something for each class, and another system's predictions."""

from collections.abc import Mapping
from typing import Any

from farz.data.account import tell_side_table
from farz.data.columns import Columns
from farz.data.in_memory import is_table
from farz.data.labels import Classes, tidy
from farz.data.loading import Data
from farz.data.reading import open_table
from farz.data.row_reading import as_id
from farz.data.texts import cell_text
from farz.errors import DataError


def load_per_class(data: Data, what: str, classes: Classes) -> dict[Any, list[str]]:
    """Values for some classes: a mapping from label to value, or a table whose first column holds the labels."""
    if hasattr(type(data), "iloc") and not is_table(data):  # a pandas Series, such as `value_counts()` gives
        data = data.to_dict()
    if isinstance(data, Mapping):
        return {label: [str(value)] for label, value in data.items()}
    table = open_table(data, Columns())
    rows = [row for _, row in table.rows]
    if classes.find_any_spelling(table.header[0]) >= 0:
        rows.insert(0, table.drop_header())
    values: dict[Any, list[str]] = {}
    for label_cell, *cells in rows:
        if (label := tidy(label_cell)) is not None:
            texts = (cell_text(cell, f"A cell of {table.source}").strip() for cell in cells)
            values.setdefault(label, []).extend(filter(None, texts))
    if len(table.header) < 2 or not values:
        raise DataError(f"{table.source} needs two columns: the label, then its {what}.")
    roles = {"label": [0], what: [*range(1, len(table.header))]}
    tell_side_table(table, len(rows), roles, n_skipped=sum(tidy(row[0]) is None for row in rows))
    return values


def load_predictions(data: Data) -> dict[str, str | None]:
    """Another system's label for each id. Without an id column, rows are numbered from 0."""
    table = open_table(data, Columns())
    names = [name.strip().casefold() for name in table.header]
    label_columns = [name for name in ("predicted", "prediction", "label", "category") if name in names]
    if not label_columns:
        raise DataError(f"{table.source} has no column of predictions. Give it the columns Id,Predicted.")
    label_at, id_at = names.index(label_columns[0]), names.index("id") if "id" in names else None
    rows = list(table.rows)
    predictions: dict[str, str | None] = {}
    for place, (number, row) in enumerate(rows):
        id, label = str(place if id_at is None else as_id(row[id_at])), tidy(row[label_at])
        if predictions.setdefault(id, label) != label:
            raise DataError(f"{table.source}, row {number}: this id already has another prediction. Give it one.")
    tell_side_table(table, len(rows), {"prediction": [label_at], "id": [] if id_at is None else [id_at]})
    return predictions
