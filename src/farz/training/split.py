"""Lay the labelled rows out for training: the classes, the folds and the two views."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farz.arrays import Array, find
from farz.data import folds
from farz.data.examples import Dataset
from farz.data.labels import Classes, near_identical
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.calibration import FEWEST_DECIDED
from farz.model.parts import ANSWERED, QUESTION
from farz.recipes.settings import Validation
from farz.training.cross_fit import Corpus, Split

log = logging.getLogger(__name__)
_SENTENCE_WORDS = 6


def usable_rows(data: Dataset) -> tuple[Dataset, dict[str, int]]:
    data, skipped = data.usable()
    if any(skipped.values()):
        log.info("%s: skipped %d rows without text and %d without a label.", data.source, *skipped.values())
    return data, skipped


def classes_of(data: Dataset) -> Classes:
    classes = Classes([], []).extended(data.labels, data.names)
    if len(classes) < 2:
        raise DataError(
            f"{data.source} has only one class. Add rows of another, or choose the column with --label-column."
        )
    if len(classes) > max(50, 0.9 * len(data)):
        raise DataError(
            f"{data.source} has {len(classes):,} different labels in {len(data):,} "
            "rows, so they look like ids or free text. "
            "Choose the column with --label-column."
        )
    counts = Counter(data.labels)
    usual = max((len(str(label).split()) for label, count in counts.items() if count > 1), default=100)
    for id, label in zip(data.ids, data.labels, strict=True):
        if counts[label] == 1 and len(str(label).split()) >= max(_SENTENCE_WORDS, 2 * usual):
            raise DataError(
                f"{data.source}, id {id}: the label is a whole sentence, and may be a piece of the patient's text. "
                "Put double quotes round a text that holds a comma, or shorten the label."
            )
    for alike in near_identical(classes.labels):
        log.warning("These labels look alike and are trained as separate classes: %s.", ", ".join(map(repr, alike)))
    return classes


@dataclass(frozen=True)
class Layout:
    corpus: Corpus
    splits: list[Split]
    origin: Array
    """For each row of the corpus but the names, the labelled row that it is or is a copy of."""
    answered: bool

    def rows(self, view: str, scored: Array) -> Array:
        """The positions in `scored` that belong to a view."""
        return np.flatnonzero(self.corpus.texts.has_answer[scored] == (view == ANSWERED))

    @property
    def views(self) -> list[str]:
        return [ANSWERED, QUESTION] if self.answered else [QUESTION]


def lay_out(
    data: Dataset,
    dev: Dataset | None,
    classes: Classes,
    names: Texts,
    validation: Validation,
    seed: int,
    work: Path | None,
) -> Layout:
    texts, y, count = data.texts, classes.positions(data.labels), len(data)
    bundle = folds.bundles(texts, data.groups)
    if dev is None:
        fold = folds.assign(y, bundle, validation.folds, seed)
        wanted = validation.held_out_folds or -(-validation.enough_rows * validation.folds // count)
        fold[fold >= wanted] = folds.NEVER_HELD_OUT
        if not validation.held_out_folds:  # past enough rows, the rest of a large fold serves better in training
            order = np.random.default_rng(seed).random(bundle.max() + 1)[bundle]
            fold[order * max((fold >= 0).sum(), 1) > 1.5 * validation.enough_rows] = folds.NEVER_HELD_OUT
    else:
        dev = _unseen(dev, data, classes)
        texts, y = texts + dev.texts, np.r_[y, classes.positions(dev.labels)]
        bundle = np.r_[bundle, bundle.max() + 1 + folds.bundles(dev.texts, dev.groups)]
        fold = np.repeat([folds.NEVER_HELD_OUT, 0], [count, len(dev)])
    answers = int(texts.has_answer.sum())
    answered = answers >= min(FEWEST_DECIDED, len(texts) / 2)
    if answers and not answered:
        log.info("Only %d rows have an answer, too few to learn from: this model reads questions alone.", answers)
    copies = np.flatnonzero(texts.has_answer & texts.has_question & (fold >= 0) & answered)
    origin = np.r_[np.arange(len(texts)), copies]
    bare = (np.arange(len(origin)) >= len(texts)) | (not answered)
    each = np.arange(len(classes))
    owners = np.r_[bundle[origin], bundle.max() + 1 + each]
    corpus = Corpus(
        texts.take(origin, bare) + names, np.r_[y[origin], each], owners, len(classes), count, len(texts), seed, work
    )
    splits = [
        Split(np.flatnonzero(fold[:count] != one), np.flatnonzero(fold[origin] == one))
        for one in np.unique(fold[fold >= 0])
    ]
    return Layout(corpus, splits, origin, answered)


def _unseen(dev: Dataset, data: Dataset, classes: Classes) -> Dataset:
    patients = set(data.groups) - {None}
    seen = (find(dev.texts.question_keys, data.texts.question_keys) >= 0) & dev.texts.has_question
    seen |= np.array([group in patients for group in dev.groups])
    unknown = classes.positions(dev.labels) < 0
    if (seen | unknown).all():
        raise DataError(
            f"Every row of {dev.source} is in the training file or has a class that is not. Give --dev other rows."
        )
    if (seen | unknown).any():
        log.info(
            "%s: left out %d rows that the training file has and %d of classes that it lacks.",
            dev.source,
            seen.sum(),
            unknown.sum(),
        )
    return dev.take(np.flatnonzero(~seen & ~unknown))
