"""What is in a file and what is wrong with it. Rows are named by id and never quoted."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from farz.data.corrections import apply_corrections
from farz.data.examples import Examples, Id
from farz.data.labels import Label, near_identical
from farz.data.plausibility import refuse_free_text
from farz.data.targets import Labelled
from farz.metrics.scores import BANDS, bands
from farz.results import OMIT_IF_NONE, Record


@dataclass(frozen=True)
class BandSize(Record):
    classes: int
    rows: int


@dataclass(frozen=True)
class ClassSize(Record):
    label: Label
    name: str | None
    rows: int
    band: str


@dataclass(frozen=True)
class Repeat(Record):
    """Rows that ask the same question, and the labels that they have between them."""

    ids: list[Id]
    labels: list[Label]


@dataclass(frozen=True)
class Overlap(Record):
    rows: int
    overlap: int
    ids: list[Id]
    """The test rows whose question is also in the training file."""


@dataclass(frozen=True)
class DataCheck(Record):
    rows: int
    usable_rows: int
    rows_without_text: int
    rows_without_label: int
    correcting_rows: int
    """Those that give an earlier row with the same id and text another label."""
    identical_rows: int
    """Those that give it the same label."""
    rows_with_several_labels: int
    answered_share: float
    median_words: int
    bands: dict[str, BandSize]
    classes: list[ClassSize]
    repeated_rows: int
    repeats: list[Repeat]
    conflicts: list[Repeat]
    similar_labels: list[list[Label]]
    repeated_ids: list[Id]
    test: Overlap | None = field(default=None, metadata=OMIT_IF_NONE)


def check(examples: Examples, test: Examples | None = None) -> DataCheck:
    corrected = apply_corrections(examples)
    usable, skipped = corrected.examples.usable()
    refuse_free_text(usable)
    labelled = Labelled.of(usable)
    classes, sizes = labelled.classes, labelled.class_sizes
    band_of_class = bands(sizes)
    repeats, conflicts = _repeats(labelled)
    return DataCheck(
        rows=len(examples),
        usable_rows=len(usable),
        rows_without_text=skipped["without_text"],
        rows_without_label=skipped["without_label"],
        correcting_rows=corrected.n_changed,
        identical_rows=corrected.n_repeated,
        rows_with_several_labels=sum(len(labels) > 1 for labels in usable.labels),
        answered_share=float(usable.texts.has_answer.mean()),
        median_words=int(np.median(usable.texts.word_counts)),
        bands={
            band: BandSize(int((band_of_class == band).sum()), int(sizes[band_of_class == band].sum()))
            for band in BANDS
        },
        classes=[
            ClassSize(classes.labels[at], classes.names[at], int(sizes[at]), str(band_of_class[at]))
            for at in np.argsort(-sizes, kind="stable")
        ],
        repeated_rows=sum(len(repeat.ids) - 1 for repeat in repeats),
        repeats=repeats,
        conflicts=conflicts,
        similar_labels=[*map(list[Label], examples.label_spellings), *near_identical(classes.labels)],
        repeated_ids=[id for id, count in Counter(examples.ids).items() if count > 1 and id is not None],
        test=None if test is None else _overlap(usable, test),
    )


def _repeats(labelled: Labelled) -> tuple[list[Repeat], list[Repeat]]:
    """The repeated questions, and those of them whose rows disagree about the label."""
    examples, classes = labelled.examples, labelled.classes
    rows_by_question: defaultdict[int, list[int]] = defaultdict(list)
    for row, key in enumerate(examples.texts.repeat_keys.tolist()):
        rows_by_question[key].append(row)
    repeats, conflicts = [], []
    for rows in rows_by_question.values():
        if len(rows) > 1:
            label_sets = {frozenset(classes.positions(examples.labels[row]).tolist()) for row in rows}
            labels = [classes.labels[position] for position in sorted(frozenset().union(*label_sets))]
            repeats.append(Repeat([examples.ids[row] for row in rows], labels))
            if len(label_sets) > 1:
                conflicts.append(repeats[-1])
    return repeats, conflicts


def _overlap(train: Examples, test: Examples) -> Overlap:
    shared = np.isin(test.texts.question_keys, train.texts.question_keys) & test.texts.has_question
    return Overlap(len(test), int(shared.sum()), [test.ids[row] for row in np.flatnonzero(shared)])
