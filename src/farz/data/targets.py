"""Examples' labels as positions in a list of classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np

from farz.arrays import Array, offsets_of
from farz.data.examples import Examples
from farz.data.labels import Classes
from farz.errors import DataError


@dataclass(frozen=True)
class Targets:
    """One entry for each label of each example, in order. Most examples have one label, and so one entry."""

    examples: Array
    """The number of the example that each entry belongs to."""
    y: Array
    """The position of each entry's class."""

    @classmethod
    def of(cls, examples: Examples, classes: Classes) -> "Targets":
        n_labels = [len(labels) for labels in examples.labels]
        return cls(
            np.repeat(np.arange(len(examples)), n_labels), classes.positions(chain.from_iterable(examples.labels))
        )

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def first_entries(self) -> Array:
        """Where each example's entries start. Every example must have a label."""
        return offsets_of(np.bincount(self.examples))[:-1]

    @cached_property
    def first(self) -> Array:
        """Each example's first class, under which scores count it."""
        return self.y[self.first_entries]

    def any_label(self, holds: Array) -> Array:
        """For each example, whether something `holds` for one of its entries."""
        return np.bincount(self.examples, holds) > 0

    def credited(self, predicted: Array) -> Array:
        """The predictions, with any of an example's labels counted as its first, since each of them is right."""
        return np.where(self.any_label(predicted[self.examples] == self.y), self.first, predicted)


def extend_classes(classes: Classes, examples: Examples) -> Classes:
    """`classes`, followed by those of the examples that are not among them."""
    pairs = zip(examples.labels, examples.label_names, strict=True)
    names = [name if place == 0 else None for labels, name in pairs for place in range(len(labels))]
    return classes.extended([*chain.from_iterable(examples.labels)], names)


def classes_of(examples: Examples) -> Classes:
    return extend_classes(Classes([], []), examples)


def _go_by_name(examples: Examples, known: Classes) -> bool:
    """Whether the examples' labels are codes, and their names are the labels that the classes have."""
    names = set(examples.label_names)
    if None in names or any(len(labels) > 1 for labels in examples.labels):
        return False
    labels = set(chain.from_iterable(examples.labels))
    return not names.isdisjoint(known.labels) and (known.positions(labels) < 0).all().item()


@dataclass(frozen=True)
class Labelled:
    """Examples that all have a label, with the classes that their targets refer to."""

    examples: Examples
    classes: Classes
    targets: Targets

    @classmethod
    def of(cls, examples: Examples, known: Classes | None = None) -> "Labelled":
        """The `known` classes keep their positions, and any others come after them."""
        if known and _go_by_name(examples, known):
            examples = replace(examples, labels=[(name,) for name in cast(list[str], examples.label_names)])
        classes = extend_classes(known or Classes([], []), examples)
        return cls(examples, classes, Targets.of(examples, classes))

    @classmethod
    def for_scoring(cls, examples: Examples, model_classes: Classes) -> "Labelled":
        """The examples that have a label, once it is clear that they are about the model's classes."""
        if not examples.has_label.any():
            raise DataError(f"{examples.source} has no labelled row. Fill in its label column, or use `farz predict`.")
        labelled = cls.of(examples.where(examples.has_label), model_classes)
        if labelled.targets.y.min() >= len(model_classes):
            raise DataError(
                f"No label in {examples.source} is one of the model's, such as {model_classes.labels[0]!r}. "
                "Check that these are the right files, or choose the column with --label-column."
            )
        return labelled

    @property
    def class_sizes(self) -> Array:
        return np.bincount(self.targets.y, minlength=len(self.classes))

    def where(self, keep: Array) -> "Labelled":
        entries, new_numbers = keep[self.targets.examples], np.cumsum(keep) - 1
        targets = Targets(new_numbers[self.targets.examples[entries]], self.targets.y[entries])
        return Labelled(self.examples.where(keep), self.classes, targets)
