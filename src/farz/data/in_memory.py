"""Python's tables: data frames, Hugging Face datasets, lists of dicts and dicts of columns.

They are recognised by their methods, so that none of their libraries has to be installed or imported.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from farz.data.table import Table
from farz.errors import DataError, TableError

_NO_LABEL = -1
"""In a Hugging Face `ClassLabel` column."""


def is_table(data: object) -> bool:
    """Whether `data` has named columns. A list of dicts is not recognised here, since that takes a look inside."""
    kind = type(data)
    return isinstance(data, Mapping) or any(hasattr(kind, name) for name in ("columns", "column_names"))


def is_sequence(value: object) -> bool:
    """Whether a value holds several values, as opposed to being one text or one number."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def table_in_memory(data: Any) -> Table:
    kind = type(data)
    if isinstance(data, Mapping):
        return _from_columns(data)
    if hasattr(kind, "itertuples"):  # pandas
        return Table("The data frame", list(map(str, data.columns)), enumerate(data.itertuples(index=False, name=None)))
    if hasattr(kind, "iter_rows"):  # Polars
        return Table("The data frame", list(data.columns), enumerate(data.iter_rows()))
    if hasattr(kind, "collect_schema"):  # a lazy Polars frame
        return table_in_memory(data.collect())
    if hasattr(kind, "features") and hasattr(kind, "with_format"):
        return _from_hugging_face(data)
    if hasattr(kind, "column_names") and hasattr(kind, "to_pydict"):  # Arrow
        return _from_columns(data.to_pydict())
    if is_sequence(data):
        return _from_records(list(data), "The list")
    raise _not_a_table(kind.__name__)


def _not_a_table(what: str) -> DataError:
    return DataError(
        f"Expected a path, a pandas or Polars frame, a Hugging Face dataset or a list of dicts, not {what}. "
        "The columns need names, such as text and label."
    )


def _from_records(records: list[Any], source: str) -> Table:
    if not records:
        raise TableError("no_rows", f"{source} is empty. Add the questions.")
    for record in records:
        if not isinstance(record, Mapping):
            raise _not_a_table(f"a list that holds {type(record).__name__}")
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    return Table(source, list(map(str, keys)), enumerate([record.get(key) for key in keys] for record in records))


def _from_columns(columns: Mapping[Any, Any]) -> Table:
    """A dict of columns, such as `dataset[:100]`, or a single row, such as `dataset[0]`."""
    if columns and all(is_table(value) and not isinstance(value, Mapping) for value in columns.values()):
        raise DataError(f"This holds several tables: {list(columns)}. Pass one, such as data[{next(iter(columns))!r}].")
    if any(isinstance(value, str) for value in columns.values()) or not all(map(is_sequence, columns.values())):
        return _from_records([columns], "The dict")
    # pandas' `to_dict()` gives each column as a dict by row.
    cells = [list(column.values() if isinstance(column, Mapping) else column) for column in columns.values()]
    if len(set(map(len, cells))) > 1:
        raise DataError("The columns of the dict differ in length. Give each of them one value for each row.")
    return Table("The dict", list(map(str, columns)), enumerate(zip(*cells, strict=True)))


def _from_hugging_face(dataset: Any) -> Table:
    """A `ClassLabel` column holds numbers, which stay the labels and get the feature's names."""
    records = [dict(record) for record in dataset.with_format(None)]
    table = _from_records(records, "The dataset")
    for column, feature in (dataset.features or {}).items():
        item_feature = getattr(feature, "feature", feature)  # a list of labels describes its items
        if hasattr(item_feature, "int2str"):
            names = {str(number): name for number, name in enumerate(item_feature.names)}
            table.value_names[table.header.index(column)] = names
            for record in records:
                cell = record[column]
                if isinstance(cell, list):
                    record[column] = [number for number in cell if number != _NO_LABEL]
                elif cell == _NO_LABEL:
                    record[column] = None
    return table
