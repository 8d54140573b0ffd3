"""The two kinds of component, their settings, and what each learns from.

A representation turns texts into vectors. A head scores vectors against the classes. Anything further that a
component can do is a capability, in capabilities.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.state import State
from farz.components.vectors import Vectors
from farz.data.labels import Classes, Label
from farz.data.texts import Texts
from farz.lazy import cached_property
from farz.settings import NonNegativeFloat

NOT_A_CASE = -1
"""The case number of a row that the model does not keep a record of: a class's name, or a row of a dev file."""


class Trait(Enum):
    """A property of a representation's vectors that a head may need. The value is how messages describe it."""

    COUNTS = "vectors of word counts"
    DENSE = "dense vectors"
    LOGITS = "the classification layer of a fine-tuned encoder"
    DROPOUT_PASSES = "several passes with dropout on"
    SPECIALTIES = "the medical knowledge's probabilities of specialties"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """A component's settings are the annotated fields of a subclass. Their types are checked when a recipe loads.

    To check one setting against another, raise `ValueError` in `__post_init__`.
    """

    def named_classes(self) -> Sequence[Label]:
        """The classes that these settings name, so that a misspelled one is refused before training starts."""
        return ()


class RepresentationSettings(Settings, frozen=True, kw_only=True):
    kind: str = ""
    """The name under which the representation is registered."""
    learn_names: bool = False
    """Whether each class's name and description is learned like one more row."""


class HeadSettings(Settings, frozen=True, kw_only=True):
    head: str = ""
    """The name under which the head is registered."""
    on: str = ""
    """The recipe's name for the representation that the head reads."""
    weight: NonNegativeFloat = 1.0
    """The member's share in a fixed mix. With 0 it takes no part in any blend."""


@dataclass(frozen=True)
class RepresentationData:
    """What a representation learns from. Its inputs are `Texts`, unless it overrides `precompute`."""

    inputs: Any
    y: Array
    """Each row's class, as a position in `classes`."""
    groups: Array
    """Rows with the same number come from one patient, or repeat one question."""
    classes: Classes
    class_names: Any
    """The inputs for one row a class: its name and description."""
    seed: int
    validation_inputs: Any = None
    """For a fine-tuning in a fold: held-out rows, which may decide when to stop and must not be learned from."""
    validation_y: Array | None = None
    epochs: int | None = None
    """For the last fit of a fine-tuning: the epoch at which the folds did best, where it should stop."""
    checkpoints: Path | None = None
    """A folder in which a long fit may keep its progress."""
    heads_need_vectors: bool = True
    """False if no head looks at the training rows' vectors, which then need not be computed."""


@dataclass(frozen=True)
class HeadData:
    """What a head learns from."""

    vectors: Vectors
    y: Array
    """Each row's class, as a position in `classes`. In `fit`, every class has at least one row."""
    cases: Array
    """Each row's number in the model's list of cases, or `NOT_A_CASE`."""
    classes: Classes
    class_names: Vectors
    """One row for each class: its name and description."""
    has_name: Array
    """Whether each of those rows has words. A class that is only a number has none, nor has an old one in `add`."""
    seed: int
    is_temporary: bool = False
    """True for a fold's head, which scores the held-out rows and is then thrown away."""

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def class_sizes(self) -> Array:
        return np.bincount(self.y, minlength=self.n_classes)

    @cached_property
    def class_sums(self) -> sparse.csr_array:
        """The sum of each class's vectors: features by classes."""
        return self.vectors.class_sums(self.y, self.n_classes)


class Component(ABC):
    """What heads and representations share. A fitted component never changes, so threads can share it."""

    Settings: ClassVar[type[Any]]

    @classmethod  # noqa: B027
    def check(cls, settings: Any) -> None:
        """Raise a `FarzError` if a library or a file that training needs is missing. It runs before any work."""

    @abstractmethod
    def state(self) -> State:
        """Everything that was learned. farz saves the settings by itself. Never put a patient's text in it."""

    @classmethod
    @abstractmethod
    def from_state(cls, settings: Any, state: State) -> Self:
        """The component whose `state` this was."""


class Head(Component):
    """Scores vectors against the classes."""

    Settings: ClassVar[type[HeadSettings]] = HeadSettings
    learns_from_vectors: ClassVar[bool] = True
    """False if `fit` reads only the labels."""
    weight_without_rows: ClassVar[float] = 0.0
    """What its scores are multiplied by in a model that has only class names. With 0 it takes no part there."""

    @classmethod
    def needs(cls, settings: Any) -> set[Trait]:
        """What the vectors must be. A recipe that puts the head on any others is refused."""
        return set()

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, data: HeadData) -> Self:
        """Learn from the data. It is called once for each fold, and once for all the rows."""

    @abstractmethod
    def scores(self, vectors: Vectors) -> Array:
        """Rows by classes, higher for likelier. A row's scores must not depend on the other rows.

        The learned blend accepts any scale. A fixed mix takes the softmax, so it is best served by log probabilities.
        """


class Representation(Component):
    """Turns texts into vectors."""

    Settings: ClassVar[type[RepresentationSettings]] = RepresentationSettings
    is_heavy: ClassVar[bool] = False
    """True if it runs a network: its fits then run one at a time, and on a cluster's GPU workers."""
    reads_own_vectors: ClassVar[bool] = False
    """True if it reads `Texts.own_vectors`, which the user must then give for every text."""

    @classmethod
    def traits(cls, settings: Any) -> set[Trait]:
        """What its vectors are."""
        return set()

    @classmethod
    def resolve(cls, settings: Any) -> Any:
        """The settings to train with and to save, once limits that depend on a file or a download are applied."""
        return settings

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, data: RepresentationData) -> Self:
        """Learn from the data. It is called once for each fold, and once for all the rows."""

    @abstractmethod
    def transform(self, texts: Texts) -> Vectors:
        """One vector for each text, also for one without words. It must not depend on the other texts."""

    # The three methods below are shortcuts for speed. Their defaults are always right.

    @classmethod
    def precompute(cls, settings: Any, texts: Texts) -> Any:
        """Do the work that needs no labels once, and not once for each fold. The result must have `take(rows)`."""
        return texts

    def transform_precomputed(self, inputs: Any) -> Vectors:
        """`transform`, for some rows of what `precompute` returned."""
        return self.transform(inputs)

    @classmethod
    def fit_transform(cls, settings: Any, data: RepresentationData) -> tuple[Self, Vectors]:
        """The fitted representation and the training rows' vectors."""
        fitted = cls.fit(settings, data)
        return fitted, fitted.transform_precomputed(data.inputs)
