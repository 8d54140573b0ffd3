"""Pick the unlabelled rows that are most worth labelling next.

A row is worth more the likelier it is to belong to a class with few rows, or to a specialty of which the model has
seen few, which is how a class that it lacks is found. Each pick counts as labelled, so that the next ones differ.
"""

import logging
import math
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.components.capabilities import SupportsTopics
from farz.data.columns import Columns
from farz.data.examples import Examples, Id
from farz.data.labels import Label
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.model import Model
from farz.results import Record, Table, Tabular
from farz.settings import PositiveInt, validate
from farz.wording import counted

log = logging.getLogger(__name__)
FIELDS = ("id", "text", "label", "predicted", "candidates")
_MAX_ROUNDS = 200
"""For more rows than this, each round picks several, which bounds the time."""


@dataclass(frozen=True)
class Suggestion(Record):
    id: Id
    text: str
    label: None
    """For a person to fill in."""
    predicted: Label | None
    candidates: list[Label]


class Suggestions(Tabular, list[Suggestion]):
    """The most useful first."""

    def main_rows(self) -> list[Suggestion]:
        return self

    def tables(self) -> list[Table]:
        return [Table.of("Rows to label", self, FIELDS)]


@dataclass(frozen=True)
class _Grouping:
    """The classes, or the knowledge's specialties."""

    probabilities: Array
    """Rows by groups."""
    sizes: Array
    """How many rows the model has of each group."""


def suggest(
    model: Model, data: Data, rows: int = 50, *, columns: Columns | None = None, vectors: OwnVectors = None
) -> Suggestions:
    """The rows that are most worth labelling next. They are no random sample, so do not calibrate on them.

    Args:
        model: A trained model.
        data: Texts, or any table of them. Where only some rows have a label, those are passed over.
        rows: How many to pick.
        columns: The names of a table's columns, where they are not the usual ones.
        vectors: For a model that was trained with your own vectors: those of these texts, or a function.
    """
    n_wanted = validate(rows, PositiveInt, "rows")
    given = model.load_rows(data, columns, Use.SAMPLING)
    model = model.given_vectors(vectors, given.texts)
    pool = given.take(_open_rows(model, given))
    if not len(pool):
        raise DataError(f"{given.source} has no question that the model has not learned from. Give it new ones.")
    if len(pool) < len(given):
        log.info("Passed over %s: empty, repeated, labelled or in the model.", counted(len(given) - len(pool), "row"))
    if len(pool) < n_wanted:
        log.info("Only %s can be picked.", counted(len(pool), "row"))

    probabilities = model.classify_texts(pool.texts).probabilities
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    groupings = [_Grouping(probabilities, model.sizes), *_topics(model, pool.texts)]
    picked = pool.take(_pick(groupings, np.sqrt(1 - (first - second)), min(n_wanted, len(pool))))
    return Suggestions(
        Suggestion(prediction.id, picked.texts.text(row), None, prediction.label, prediction.candidates)
        for row, prediction in enumerate(model.predict(picked.texts, picked.ids))
    )


def _open_rows(model: Model, examples: Examples) -> Array:
    """The first row of each question that is still to be labelled. A table that is labelled throughout is a trial."""
    texts, has_label = model.inputs(examples.texts), examples.has_label
    is_open = (texts.word_counts > 0) & ~model.cases.has_question_of(texts)
    if not has_label[texts.word_counts > 0].all():
        is_open &= ~np.isin(texts.repeat_keys, texts.repeat_keys[has_label])
    rows = np.flatnonzero(is_open)
    return np.sort(rows[np.unique(texts.repeat_keys[rows], return_index=True)[1]])


def _topics(model: Model, texts: Texts) -> list[_Grouping]:
    for branch in model.ensemble.branches:
        for head in branch.heads.values():
            if isinstance(head, SupportsTopics):
                batches = (model.prepared(model.inputs(batch)) for _, batch in texts.batches())
                shares = [head.topics(branch.representation.transform(batch)) for batch in batches]
                return [_Grouping(np.vstack(shares), head.topic_sizes())]
    return []


def _pick(groupings: list[_Grouping], doubt: Array, n_rows: int) -> Array:
    sizes = [grouping.sizes.astype(np.float32) + 1 for grouping in groupings]
    picked: list[int] = []
    while len(picked) < n_rows:
        rarities = [grouping.probabilities @ (1 / size) for grouping, size in zip(groupings, sizes, strict=True)]
        worth = doubt * np.prod(rarities, axis=0) ** (1 / len(groupings))
        worth[picked] = -1
        n_now = min(math.ceil(n_rows / _MAX_ROUNDS), n_rows - len(picked))
        best = np.argpartition(-worth, n_now - 1)[:n_now]
        picked += best[np.argsort(-worth[best])].tolist()
        for grouping, size in zip(groupings, sizes, strict=True):
            size += grouping.probabilities[best].sum(axis=0)
    return np.array(picked)
