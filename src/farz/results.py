"""What every result has in common: typed fields, the form that `--json` prints, and tables for a notebook."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

OMIT_IF_NONE = {"omit_if_none": True}
"""The metadata of a field that is left out of the JSON form while it is None."""
MAX_DISPLAYED_ROWS = 100
"""A notebook keeps what it displays, so a longer table is cut short. `to_pandas` has every row."""


@dataclass(frozen=True)
class Record(dict[str, Any]):
    """A dataclass that is also the dict that `--json` prints: `result.macro_f1` is `result["macro_f1"]`.

    A field that is named after a Python keyword, such as `class_`, loses its underscore in the dict.
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.metadata != OMIT_IF_NONE:
                self[field.name.removesuffix("_")] = value

    def to_dict(self) -> dict[str, Any]:
        """A copy that is made of plain dicts and lists."""
        return _plain(self)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value


@dataclass(frozen=True)
class Table:
    """A table to show to a person."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @classmethod
    def of(cls, title: str, records: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> "Table":
        """Most classes have no name beside their label, so that column is left out while it is empty."""
        columns = [column for column in columns if column != "name" or any(record[column] for record in records)]
        return cls(title, columns, [[record.get(column) for column in columns] for record in records])

    def to_html(self) -> str:
        """Every cell is escaped, and isolated so that Arabic does not reorder its neighbours."""

        def line(tag: str, cells: Sequence[Any]) -> str:
            inner = "".join(f"<{tag}><bdi>{html.escape(_cell_text(cell))}</bdi></{tag}>" for cell in cells)
            return f"<tr>{inner}</tr>"

        title = self.title
        if len(self.rows) > MAX_DISPLAYED_ROWS:
            title += f" (the first {MAX_DISPLAYED_ROWS} of {len(self.rows):,} rows)"
        body = "".join(line("td", row) for row in self.rows[:MAX_DISPLAYED_ROWS])
        # The two classes keep Jupyter from typesetting what lies between two dollar signs in a user's text.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{html.escape(title)}</b></p>"
            f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table></div>"
        )


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{round(value, 3) + 0.0:.3f}"  # never -0.000
    if isinstance(value, list):
        is_interval = all(isinstance(item, float) for item in value)
        return (" to " if is_interval else " | ").join(map(_cell_text, value))
    return str(value)


class Tabular:
    """A result that a notebook displays as tables, and whose main table converts to a data frame."""

    def tables(self) -> list[Table]:
        """What a notebook displays."""
        raise NotImplementedError

    def main_rows(self) -> Sequence[Mapping[str, Any]]:
        """The rows that `to_pandas` and `to_polars` give."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The main table as a pandas frame."""
        import pandas as pd

        return pd.DataFrame([_plain(row) for row in self.main_rows()])

    def to_polars(self) -> Any:
        """The main table as a Polars frame."""
        import polars as pl

        return pl.DataFrame([_plain(row) for row in self.main_rows()], infer_schema_length=None, strict=False)

    def _repr_html_(self) -> str:
        return "".join(table.to_html() for table in self.tables())
