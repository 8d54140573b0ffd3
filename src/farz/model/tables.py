"""Classify a table, a batch at a time, into another table."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict

from farz import progress
from farz.data import writing
from farz.data.columns import Columns
from farz.data.examples import Examples
from farz.data.loading import example_batches
from farz.data.reading import open_table
from farz.data.table import Row
from farz.data.texts import Texts
from farz.model.decisions import Decisions
from farz.model.model import Model
from farz.model.prediction import FIELDS, Prediction

_BATCH_ROWS = 12_000
"""How many rows are read, classified and written at a time, so that memory does not grow with the file."""
Watcher = Callable[[Texts, list[Prediction]], None]
Mapper = Callable[[Callable[[Model, Any], Any], Model, Iterable[Any]], Iterator[Any]]


def _one_by_one(task: Callable[[Model, Any], Any], model: Model, items: Iterable[Any]) -> Iterator[Any]:
    return (task(model, item) for item in items)


def _decide(model: Model, texts: Texts) -> Decisions:
    return model.decide(model.output(texts))


class RowCounts(TypedDict):
    rows: int
    review: int
    urgent: int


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
) -> RowCounts:
    """Write one row for each row of `data`, in order. `mapper` runs the batches, and `watch` sees each one."""
    writing.check_ending(out)
    columns = model.input_columns(columns)
    table, counts = open_table(data, columns), RowCounts(rows=0, review=0, urgent=0)

    waiting: deque[tuple[Examples, list[Row]]] = deque()

    def batches() -> Iterator[Texts]:
        for examples, cells in example_batches(table, columns, _BATCH_ROWS, labelled=False):
            waiting.append((examples, cells if keep_columns else [()] * len(examples)))
            yield examples.texts

    def results() -> Iterator[tuple[Prediction, Row]]:
        traffic = model.traffic()
        with progress.bar(None, "Classifying", "row") as bar:
            for decisions in mapper(_decide, model, batches()):
                examples, cells = waiting.popleft()
                predictions = model.predictions(traffic.review(decisions), examples.ids, probabilities)
                if watch:
                    watch(examples.texts, predictions)
                counts["rows"] += len(predictions)
                counts["review"] += sum(prediction.review for prediction in predictions)
                counts["urgent"] += sum(prediction.urgent for prediction in predictions)
                bar.update(len(predictions))
                yield from zip(predictions, cells, strict=True)

    if submission:
        commonest = model.classes.labels[int(model.sizes.argmax())]
        predictions = (prediction for prediction, _ in results())
        writing.write_submission(out, ((p.id, commonest if p.label is None else p.label) for p in predictions))
        return counts
    fields = list(FIELDS)
    if model.policy.rules.departments:
        fields.append("department")
    if model.entropy_member:
        fields.append("entropy")
    labels = model.classes.labels if probabilities else []
    header = fields + [f"p_{label}" for label in labels]
    rows = (
        [
            *(getattr(prediction, name) for name in fields),
            *(prediction.probabilities.values() if prediction.probabilities else [None] * len(labels)),
            *cells,
        ]
        for prediction, cells in results()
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
