"""The rows that every recipe of a comparison trains on, and those that all are scored on."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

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

log = logging.getLogger(__name__)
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
        if test is None:
            train, test = _set_aside(train, seed)
        test = test.where(test.has_label)
        if not len(test):
            raise DataError(f"{test.source} has no labelled row. Fill in its label column, or leave out --test.")
        if n_shared := int(np.isin(test.texts.keys, train.examples.texts.keys).sum()):
            log.warning("%d test rows are also in the training file, which flatters every recipe.", n_shared)
        options = {
            "priors": priors
            if priors is None or is_named_mix(priors)
            else _as_mapping(priors, "share or count", train.classes),
            "descriptions": None if descriptions is None else _as_mapping(descriptions, "description", train.classes),
            "time_budget": time_budget,
        }
        return cls(train, Labelled.of(test, train.classes), folder, options, source)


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
