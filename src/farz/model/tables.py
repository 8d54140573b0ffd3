"""Classify a table, a batch at a time, into another table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from farz import progress
from farz.data import writing
from farz.data.columns import Columns
from farz.data.examples import Dataset, batches
from farz.data.reading import Row, open_table
from farz.data.texts import Texts
from farz.model.model import Model
from farz.model.prediction import FIELDS, Prediction

_BATCH_ROWS = 12_000
Watcher = Callable[[Texts, list[Prediction]], None]
Mapper = Callable[[Callable[[Model, Any], Any], Model, Iterable[Any]], Iterator[Any]]


def _one_by_one(task: Callable[[Model, Any], Any], model: Model, items: Iterable[Any]) -> Iterator[Any]:
    return (task(model, item) for item in items)


def _classify(
    model: Model, batch: tuple[Dataset, list[Row]], probabilities: bool, watch: Watcher | None
) -> tuple[list[Prediction], list[Row]]:
    rows, cells = batch
    found = model.predict(rows.texts, rows.ids, probabilities)
    if watch:
        watch(rows.texts, found)
    return found, cells


def classify_table(
    model: Model,
    data: Any,
    out: Path,
    columns: Columns,
    *,
    submission: bool = False,
    probabilities: bool = False,
    keep_columns: bool = False,
    mapper: Mapper = _one_by_one,
    watch: Watcher | None = None,
) -> dict[str, int]:
    """Write one row for each row of `data`, in order. Returns how many there were, and how many need review."""
    writing.check_ending(out)
    table, counts = open_table(data, columns), {"rows": 0, "review": 0}

    def inputs() -> Iterator[tuple[Dataset, list[Row]]]:
        for rows, cells in batches(table, columns, _BATCH_ROWS, labelled=False):
            yield rows, cells if keep_columns else [()] * len(rows)

    def results() -> Iterator[tuple[Prediction, Row]]:
        with progress.bar(None, "Classifying", "row") as bar:
            for found, cells in mapper(partial(_classify, probabilities=probabilities, watch=watch), model, inputs()):
                counts["rows"] += len(found)
                counts["review"] += sum(one.review for one in found)
                bar.update(len(found))
                yield from zip(found, cells, strict=True)

    if submission:
        commonest = model.classes.labels[int(model.sizes.argmax())]
        writing.write_submission(out, ((one.id, commonest if one.label is None else one.label) for one, _ in results()))
        return counts
    fields = (
        [*FIELDS] + ["department"] * bool(model.policy.rules.departments) + ["entropy"] * bool(model.entropy_member)
    )
    labels = model.classes.labels if probabilities else []
    header = fields + [f"p_{label}" for label in labels]
    rows = (
        [
            *(getattr(one, name) for name in fields),
            *(one.probabilities.values() if one.probabilities else [None] * len(labels)),
            *cells,
        ]
        for one, cells in results()
    )
    writing.write_table(out, header + _distinct(table.header if keep_columns else [], header), rows)
    return counts


def _distinct(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The user's column names, with input_ before any that is already in use."""
    result: list[str] = []
    for name in names:
        while not name or name.casefold() in (other.casefold() for other in chain(taken, result)):
            name = f"input_{name}"
        result.append(name)
    return result
