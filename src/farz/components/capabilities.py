"""What a component may do besides fitting and scoring.

A component has a capability when it has that protocol's methods; it need not inherit from the protocol. The rest of
farz asks for capabilities, and never for a component's type or name. A head's methods below are called on a copy
of it, so they may change it and return it, or return a new one. A representation's methods must leave it as it was.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self, TypedDict, runtime_checkable

from farz.arrays import Array
from farz.components.base import HeadData, RepresentationSettings, Trait
from farz.components.vectors import Vectors
from farz.data.texts import Texts

if TYPE_CHECKING:
    from farz.knowledge.reader import Mention


@runtime_checkable
class SupportsPartialFit(Protocol):
    """A head that `add` can teach new cases and new classes, without the old rows."""

    def partial_fit(self, data: HeadData) -> Self:
        """`data` holds only the new rows. It may have more classes and more features than the head has seen."""


@runtime_checkable
class SupportsUndo(Protocol):
    """A head that can take back what `partial_fit` learned, when an added case is removed or corrected."""

    def undo_partial_fit(self, data: HeadData) -> Self: ...


@runtime_checkable
class SupportsNearestCases(Protocol):
    """A head that keeps training cases. `explain` shows them, and `remove` erases them."""

    def nearest_cases(self, vectors: Vectors, count: int) -> tuple[Array, Array]:
        """The numbers of the `count` cases that are most like the first row, and their cosines."""

    def renumber_cases(self, new_numbers: Array) -> Self:
        """With each case under its new number, and without those whose new number is `NOT_A_CASE`."""


@runtime_checkable
class SupportsNewFeatures(Protocol):
    """A representation that gains features from the cases that `add` brings."""

    def with_new_features(self, texts: Texts, y: Array, groups: Array, class_sizes: Array, class_names: Texts) -> Self:
        """The new features go at the end. A head without `partial_fit` is never shown them."""


@runtime_checkable
class SupportsSwitchingOff(Protocol):
    """A representation that suits only some data. Elsewhere it leaves the recipe, with the members on it."""

    @classmethod
    def why_unsuited(cls, settings: Any, texts: Texts, class_names: Texts) -> str | None:
        """None where it suits these training rows, and otherwise a sentence for the user."""


@runtime_checkable
class SupportsReading(Protocol):
    """A representation that reads each text first, and may reword it for all the representations, itself included."""

    @classmethod
    def reading(cls, settings: Any) -> Callable[[Texts], Texts]:
        """What `read` will do once it is fitted. Reading is not learned from the rows."""

    def read(self, texts: Texts) -> Texts:
        """The same rows. One that had a question or an answer must still have it."""


@runtime_checkable
class SupportsConcepts(Protocol):
    """A representation that can tell `explain` which concepts it recognises."""

    def mentions(self, texts: Texts) -> "list[Mention]":
        """Those of one row, as it was typed."""


@runtime_checkable
class SupportsTopics(Protocol):
    """A head that knows topics beside the classes. `suggest` looks for rows of those that it has seldom seen."""

    def topics(self, vectors: Vectors) -> Array:
        """Rows by topics, as probabilities."""

    def topic_sizes(self) -> Array:
        """How many of its rows were about each topic."""

    def names_a_topic(self) -> Array:
        """Whether each class's name or description stands for any topic."""


@dataclass(frozen=True)
class OutOfScopeFeature:
    """A number that is lower for a text on another subject than for the texts that the model was trained on."""

    name: str
    weight: float = 1.0
    """How much it counts beside the others, once each is scaled by its standard deviation."""
    value_if_unknown: float = 0.0
    """What it comes to for a text of which the model knows nothing."""
    needs: Trait | None = None
    """For a head's feature that means something only on some vectors."""


MISSING_SPECIALTY = OutOfScopeFeature("missing_specialty", weight=0.0)
"""The probability that a text belongs to a specialty which no class takes. It has a limit of its own."""


@runtime_checkable
class SupportsOutOfScope(Protocol):
    """A head or a representation that helps to tell when a text is unfamiliar."""

    @classmethod
    def out_of_scope_features(cls) -> Sequence[OutOfScopeFeature]: ...

    def measure_out_of_scope(self, vectors: Any, scores: Any) -> dict[str, Array]:
        """Each feature by name, with one value a row. A head gets its own scores, and a representation gets None."""


class Epoch(TypedDict):
    epoch: int
    loss: float
    validation_loss: float | None
    validation_macro_f1: float | None


class FinetuningHistory(TypedDict):
    rows: int
    epochs: list[Epoch]
    kept_epoch: int
    processes: int
    seconds: float
    """All the time that it took, in this run and in any that it resumed."""
    seconds_now: float
    arithmetic: str


@runtime_checkable
class SupportsFinetuning(Protocol):
    """A representation that trains for epochs, so that a time budget applies to it.

    Its settings have `epochs`, `refit` and `optional`, and its vectors are `DenseVectors`. Unless `refit` is set, the
    folds' fits are kept as the model, since another would cost too much.
    """

    @classmethod
    def seconds_per_epoch(cls, settings: Any, data: Any) -> float:
        """An estimate for this machine. `data` is a `RepresentationData` of all the rows' `Texts`."""

    @classmethod
    def without_finetuning(cls, settings: Any) -> RepresentationSettings:
        """What to use where an optional fine-tuning does not fit the budget, or fails."""

    def finish_training(self) -> FinetuningHistory:
        """Get ready to predict, now that the held-out rows are scored, and say how the training went."""


@runtime_checkable
class SupportsOnnx(Protocol):
    """A representation whose network `export` can move to ONNX Runtime."""

    def to_onnx(self, samples: Texts, int8: bool) -> Self: ...


@runtime_checkable
class SupportsTokenCounts(Protocol):
    """A representation that cuts texts into tokens and may drop the last of them. The audit reports on both."""

    def token_counts(self, texts: Texts) -> tuple[Array, Array]:
        """How many tokens each text has, without the special ones, and whether it is truncated."""


@runtime_checkable
class SupportsAttention(Protocol):
    """A representation that can show the audit which words it attends to."""

    def attention(self, texts: Texts) -> list[tuple[str, float]] | None:
        """The first text's words with their attention, or None if this runtime cannot tell."""
