"""How a model was trained and changed. This is `model.training`, and it stands in the manifest under these keys."""

from typing import NotRequired, TypedDict

from farz.components.capabilities import FinetuningHistory
from farz.data.examples import SkippedRows
from farz.data.labels import Label


class DataRecord(TypedDict):
    fingerprint: str
    rows: int
    skipped: SkippedRows
    dev: str | None
    """The dev file's fingerprint."""
    medical: NotRequired[bool]
    """Whether the texts are medical. Format 1 does not say."""
    columns: NotRequired[dict[str, list[str]]]
    """By role, those that the user named. Later commands look for them first."""
    classes_without_rows: NotRequired[list[Label]]
    """Those that the model was given by their names alone."""


class PriorsRecord(TypedDict):
    kind: str
    shares: list[float]


class HeldOutScores(TypedDict):
    """With no rows, there are no other keys."""

    rows: int
    macro_f1: NotRequired[float]
    unweighted_macro_f1: NotRequired[float]
    """Where the other figures are weighted to a stated class mix."""
    accuracy: NotRequired[float]
    automatic_share: NotRequired[float]
    automatic_precision: NotRequired[float | None]


class FinetuningRecord(FinetuningHistory):
    representation: str


class AdaptationRecord(TypedDict):
    rows: int
    changed: bool
    """Whether their class mix clearly differed, so that the model was adapted to it."""


class OpinionScores(TypedDict):
    """On the rows in review that a language model gave an opinion on."""

    opinions: int
    own_accuracy: float
    opinion_accuracy: float
    trusted: bool


class UpdateRecord(TypedDict, total=False):
    """One call of `add`, `remove` or `calibrate`."""

    added: int
    corrected: int
    """How many of the added rows were in the model under another label."""
    new_classes: list[Label]
    removed: int
    not_found: int
    calibrated: dict[str, HeldOutScores]
    adapted: AdaptationRecord
    language_model: dict[str, OpinionScores]


class ExportRecord(TypedDict):
    int8: bool
    rows: int
    largest_difference: float
    macro_f1_before: NotRequired[float]
    macro_f1: NotRequired[float]


class TrainingRecord(TypedDict):
    seed: int
    data: DataRecord
    priors: PriorsRecord
    validation: dict[str, HeldOutScores]
    """By view."""
    history: list[FinetuningRecord]
    descriptions: NotRequired[dict[str, str]]
    """The user's own words for some classes, by label. A language model is told them."""
    red_flags_version: NotRequired[str]
    """Of the built-in red flags when the model was saved, if it uses their tables."""
    updates: NotRequired[list[UpdateRecord]]
    export: NotRequired[ExportRecord]
