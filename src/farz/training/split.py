"""Step 2: part the rows into folds."""

import math
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.components.base import NOT_A_CASE
from farz.components.capabilities import SupportsReading
from farz.data.folds import NEVER_HELD_OUT, assign_folds, target_groups
from farz.data.own_vectors import attach_vectors
from farz.data.targets import Labelled
from farz.data.texts import Texts
from farz.recipes import Recipe, ValidationSettings
from farz.training.training_data import TrainingData

_HELD_OUT_SLACK = 1.5
"""Whole folds are held out up to this many times `enough_rows`. Past that, the rest serves better in training."""


@dataclass(frozen=True)
class Rows:
    """Some labelled rows. An example with two labels is two rows with the same text."""

    positions: Array
    """Where each row's text is in `Split.texts`."""
    y: Array
    groups: Array
    cases: Array
    """Each row's number among the model's cases, or `NOT_A_CASE`."""
    keys: Array
    """The hash of the whole example that each row comes from."""

    def __len__(self) -> int:
        return len(self.y)

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(*(np.concatenate([values, getattr(other, name)]) for name, values in vars(self).items()))

    def where(self, keep: Array) -> "Rows":
        return Rows(*(values[keep] for values in vars(self).values()))

    @classmethod
    def empty(cls) -> "Rows":
        nothing = np.empty(0, np.int64)
        return cls(nothing, nothing, nothing, nothing, keys=np.empty(0, np.uint64))


@dataclass(frozen=True)
class Fold:
    training: Rows
    validation: Rows
    """The held-out examples, as they are."""
    bare_questions: Rows
    """Those of them that have an answer, once more without it. They calibrate the view of bare questions."""

    @property
    def held_out(self) -> Rows:
        return self.validation + self.bare_questions


@dataclass(frozen=True)
class Split:
    texts: Texts
    """Every text that training reads, so that a representation can prepare them all at once."""
    typed: Texts
    """The same as they were given, before the knowledge read them."""
    training: Rows
    """All the training examples, which the model itself is fitted on."""
    class_names: Rows
    """One row for each class."""
    folds: list[Fold]


class _TextPool:
    def __init__(self) -> None:
        self.blocks: list[Texts] = []

    def add(self, texts: Texts) -> Array:
        """Returns where the texts will be."""
        start = sum(map(len, self.blocks))
        self.blocks.append(texts)
        return np.arange(start, start + len(texts))

    def joined(self) -> Texts:
        return sum(self.blocks[1:], start=self.blocks[0])


def split_rows(data: TrainingData, recipe: Recipe) -> Split:
    pool, validation = _TextPool(), recipe.validation
    training = _example_rows(data.training, pool, first_group=0, are_cases=True)
    # The rows that may be held out are the dev file's, as one fold, or else the training rows themselves.
    if data.dev:
        source = data.dev
        testable = _example_rows(source, pool, first_group=training.groups.max() + 1, are_cases=False)
        fold_of_row = np.zeros(len(testable), int)
    else:
        source, testable = data.training, training
        fold_of_row = _held_out_folds(training, validation, data.seed)

    texts = source.examples.texts
    needs_bare = (texts.has_answer & texts.has_question)[source.targets.examples] & (fold_of_row != NEVER_HELD_OUT)
    bare = _bare_rows(testable.where(needs_bare), texts, source.targets.examples[needs_bare], pool)
    class_names = _class_name_rows(data.class_names, pool, first_group=testable.groups.max() + 1)

    folds = [
        Fold(
            training if data.dev else training.where(fold_of_row != fold),
            testable.where(fold_of_row == fold),
            bare.where(fold_of_row[needs_bare] == fold),
        )
        for fold in np.setdiff1d(fold_of_row, [NEVER_HELD_OUT])
    ]
    all_texts = pool.joined()
    if data.vector_source:
        all_texts = attach_vectors(all_texts, data.vector_source, optional_rows=class_names.positions)
    return Split(_as_read(all_texts, recipe, class_names.positions), all_texts, training, class_names, folds)


def _as_read(texts: Texts, recipe: Recipe, name_positions: Array) -> Texts:
    """As the recipe reads them. The class names, which come last, are no patient's words and stay as they are."""
    for name, settings in recipe.used_representations.items():
        if issubclass(representation := recipe.representation_class(name), SupportsReading):
            read = representation.reading(settings)
            texts = read(texts.take(np.arange(name_positions[0]))) + texts.take(name_positions)
    return texts


def count_held_out_folds(validation: ValidationSettings, n_rows: int) -> int:
    """Unless the recipe says how many, as many as it takes to hold out enough rows."""
    rows_per_fold = n_rows / validation.folds
    wanted = validation.held_out_folds or math.ceil(validation.enough_rows / rows_per_fold)
    return min(wanted, validation.folds)


def _held_out_folds(rows: Rows, validation: ValidationSettings, seed: int) -> Array:
    """The fold in which each row is held out, or `NEVER_HELD_OUT`."""
    folds = assign_folds(rows.y, rows.groups, validation.folds, seed)
    folds[folds >= count_held_out_folds(validation, len(rows))] = NEVER_HELD_OUT
    if not validation.held_out_folds:
        n_held_out = max((folds != NEVER_HELD_OUT).sum(), 1)
        share_to_keep = _HELD_OUT_SLACK * validation.enough_rows / n_held_out
        draw_of_group = np.random.default_rng(seed).random(rows.groups.max() + 1)
        folds[draw_of_group[rows.groups] > share_to_keep] = NEVER_HELD_OUT
    else:
        _hold_out_every_class(folds, rows, np.random.default_rng(seed))
    return folds


def _hold_out_every_class(folds: Array, rows: Rows, rng: np.random.Generator) -> None:
    """A tenth of a class of seven rows may be none. It gives one group, unless some class would then not train."""
    for rare_class in np.setdiff1d(rows.y, rows.y[folds != NEVER_HELD_OUT]):
        if (folds[rows.y == rare_class] != NEVER_HELD_OUT).any():  # it came along with another class's group
            continue
        for group in rng.permutation(np.unique(rows.groups[rows.y == rare_class])):
            is_moved = rows.groups == group
            if np.isin(rows.y[is_moved], rows.y[(folds != 0) & ~is_moved]).all():
                folds[is_moved] = 0
                break


def _example_rows(labelled: Labelled, pool: _TextPool, first_group: int, are_cases: bool) -> Rows:
    examples, targets = labelled.examples, labelled.targets
    return Rows(
        positions=pool.add(examples.texts)[targets.examples],
        y=targets.y,
        groups=first_group + target_groups(labelled),
        cases=np.arange(len(targets)) if are_cases else np.full(len(targets), NOT_A_CASE),
        keys=examples.texts.keys[targets.examples],
    )


def _bare_rows(answered: Rows, texts: Texts, examples: Array, pool: _TextPool) -> Rows:
    """The rows without their answers. `examples` says which of the `texts` each of them has."""
    distinct, place_among_distinct = np.unique(examples, return_inverse=True)
    positions = pool.add(texts.take(distinct, cut_answers=True))[place_among_distinct]
    return Rows(positions, answered.y, answered.groups, np.full(len(answered), NOT_A_CASE), answered.keys)


def _class_name_rows(names: Texts, pool: _TextPool, first_group: int) -> Rows:
    classes = np.arange(len(names))
    return Rows(pool.add(names), classes, first_group + classes, np.full(len(names), NOT_A_CASE), names.keys)
