"""The labels in a column's cells. A cell holds one, or a list as a program or an annotation tool writes it."""

import csv
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from farz.data.in_memory import is_sequence
from farz.data.labels import tidy
from farz.errors import TableError

Labels = tuple[str, ...]
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_LONGEST_LIST = 5000


def labels_in_column(cells: list[Any], source: str) -> list[Labels]:
    """A line break stays in a label for now, since it may part two classes."""
    values = [_written_list(cell) if isinstance(cell, str) else _chosen(cell) for cell in cells]
    given = [value for value in values if value is not None]
    collections = [value for value in given if not isinstance(value, str) and is_sequence(value)]
    are_equally_long = len(collections) == len(given) and len({len(value) for value in collections}) == 1
    is_multi_hot = are_equally_long and all(
        len(value) > 1 and all(item in (0, 1) for item in value) for value in collections
    )
    if is_multi_hot or any(_holds_a_dict(value) for value in collections):
        raise TableError(
            "unusable_labels",
            f"{source}: a label must be a class or a list of classes, such as ['skin', 'eyes'], and not a dict or a "
            "row of zeros and ones. Convert the column.",
        )
    return [_labels(value) for value in values]


def _holds_a_dict(value: Any) -> bool:
    return isinstance(value, Mapping) or any(isinstance(item, Mapping) for item in value)


def _chosen(value: Any) -> Any:
    """Label Studio writes several labels as {"choices": [...]}."""
    return value["choices"] if isinstance(value, Mapping) and list(value) == ["choices"] else value


@lru_cache(maxsize=4096)
def _written_list(cell: str) -> Any:
    """The list that a cell spells out, or else the cell."""
    text = cell.strip()
    if text[:1] + text[-1:] not in ("[]", "{}") or len(text) > _LONGEST_LIST:
        return cell
    with suppress(ValueError, RecursionError):
        return _chosen(json.loads(text))
    if not _QUOTED.sub("", text[1:-1]).strip(", \n"):
        return [single or double for single, double in _QUOTED.findall(text)]
    if text[0] == "{" and ":" not in text:  # PostgreSQL's arrays
        return next(csv.reader([" ".join(text[1:-1].split())]))
    return cell


def _labels(value: Any) -> Labels:
    if isinstance(value, str) and "\n" in value:
        label = "\n".join(filter(None, map(tidy, value.splitlines())))
        return (label,) if label else ()
    if isinstance(value, str | None) or not is_sequence(value):
        return () if (single := tidy(value)) is None else (single,)
    return tuple(dict.fromkeys(label for item in value for label in _labels(item)))
