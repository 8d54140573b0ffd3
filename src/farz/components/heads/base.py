"""What every head does, and what it learns from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.vectors import Vectors


@dataclass(frozen=True)
class Examples:
    vectors: Vectors
    y: Array
    cases: Array
    """Each row's number in the model's list of cases, or -1 for a class's name that is learned like a row."""
    names: Vectors
    """One row for each class: its name and description."""
    seed: int

    @property
    def classes(self) -> int:
        return len(self.names)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.y, minlength=self.classes)

    @cached_property
    def sums(self) -> sparse.csr_array:
        return self.vectors.sums(self.y, self.classes)


class Head(ABC):
    """A frozen dataclass of `settings` and arrays, which is all that gets saved."""

    settings: Any

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, examples: Examples) -> Self: ...

    @abstractmethod
    def scores(self, vectors: Any) -> Array:
        """Rows by the classes that it knows, higher for likelier. A fixed mix takes their softmax."""


class Growable(Head):
    """A head that takes in new cases and new classes without the old rows."""

    @abstractmethod
    def grown(self, examples: Examples) -> Self: ...
