"""The rows that every recipe of a comparison trains on, and those that all are scored on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.data.examples import Examples
from farz.data.folds import assign_folds, target_groups
from farz.data.labels import Classes
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors, VectorSource, vector_source
from farz.data.side_tables import load_per_class
from farz.data.targets import Labelled
from farz.errors import DataError
from farz.training.priors import is_named_mix
from farz.training.training_data import trainable, usable_examples
from farz.wording import counted

_TEST_FOLDS = 5
"""Without a test file, one fold of this many is set aside."""


@dataclass(frozen=True)
class Trial:
    train: Labelled
    test: Labelled
    """Its classes are those of the training rows, followed by any others."""
    folder: Path
    options: dict[str, Any]
    """What `train` gets besides the recipe and the seed. Files have been read, so these are all plain values."""
    vector_source: VectorSource | None
    is_set_aside: bool
    """Whether the test rows were taken from the training table."""
    n_without_label: int

    @cached_property
    def is_also_trained_on(self) -> Array:
        """For each test row, whether its question is among the training rows, with any answer."""
        texts = self.test.examples.texts
        return np.isin(texts.repeat_keys, self.train.examples.texts.repeat_keys) & (texts.word_counts > 0)

    @property
    def notes(self) -> list[str]:
        """What a reader must know about the test rows."""
        n_shared, n_empty = int(self.is_also_trained_on.sum()), int((self.test.examples.texts.word_counts == 0).sum())
        n_unknown = int((~self.test.targets.any_label(self.test.targets.y < len(self.train.classes))).sum())
        then = "There is no verdict." if self.is_also_trained_on.all() else "The order and the tests leave those out."
        notes = {
            f"Also trained on, which flatters macro-F1: {counted(n_shared, 'test question')}. {then}": n_shared,
            f"Left out: {counted(self.n_without_label, 'test row')} without a label.": self.n_without_label,
            f"Counted as misses: {counted(n_empty, 'test row')} without words.": n_empty,
            f"Missed by every recipe: {counted(n_unknown, 'test row')} of a class that training lacks.": n_unknown,
        }
        return [note for note, count in notes.items() if count]

    @classmethod
    def of(
        cls,
        examples: Examples,
        test: Examples | None,
        folder: Path,
        seed: int,
        priors: Data = None,
        descriptions: Data = None,
        time_budget: str | float | None = None,
        vectors: OwnVectors = None,
    ) -> "Trial":
        source = None if vectors is None else vector_source(vectors, examples.texts)
        train = trainable(usable_examples(examples)[0])
        is_set_aside = test is None
        if test is None:
            train, test = _set_aside(train, seed)
        if not test.has_label.any():
            raise DataError(f"{test.source} has no labelled row. Fill in its label column, or leave out --test.")
        scored = Labelled.for_scoring(test, train.classes)
        options = {
            "priors": priors
            if priors is None or is_named_mix(priors)
            else _as_mapping(priors, "share or count", train.classes),
            "descriptions": None if descriptions is None else _as_mapping(descriptions, "description", train.classes),
            "time_budget": time_budget,
        }
        return cls(train, scored, folder, options, source, is_set_aside, int((~test.has_label).sum()))


def _set_aside(labelled: Labelled, seed: int) -> tuple[Labelled, Examples]:
    """The same fifth for every recipe. No class is set aside whole."""
    examples, targets = labelled.examples, labelled.targets
    groups = target_groups(labelled)
    is_aside = targets.any_label(assign_folds(targets.y, groups, _TEST_FOLDS, seed) == 0)
    if not is_aside.any():
        raise DataError(f"{examples.source} is too small to set rows aside. Give a --test file.")
    return labelled.where(~is_aside), examples.where(is_aside)


def _as_mapping(data: Data, what: str, classes: Classes) -> dict[Any, str]:
    return {label: " ".join(cells) for label, cells in load_per_class(data, what, classes).items()}
