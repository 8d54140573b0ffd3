"""What an audit finds. Patients' words appear only under `text`, `examples` and `words`."""

from dataclasses import dataclass, field
from typing import Any

from farz.data.examples import Id
from farz.data.labels import Label
from farz.evaluation.results import ClassScore, Scores
from farz.metrics.confidence import ReliabilityBin
from farz.metrics.scores import PairedDifference
from farz.model.model import Model
from farz.model.record import FinetuningRecord
from farz.results import OMIT_IF_NONE, Record, Table, Tabular

WEAK_F1 = 0.40
"""A class under this F1 is called weak, as in the MetaSwarm paper."""
_DISPLAYED_SUSPECTS = 15

MarkedText = list[tuple[str, float]]
"""A text in pieces, each with a weight from -1 to 1."""


@dataclass(frozen=True)
class AuditedModel(Record):
    recipe: str
    fingerprint: str | None
    target_precision: float
    folder: str | None
    """Its name, without the path to it."""

    @classmethod
    def of(cls, model: Model) -> "AuditedModel":
        folder = model.origin.folder.name if model.origin and model.fingerprint else None
        return cls(model.recipe.name, model.fingerprint, model.policy.precision, folder)

    def __str__(self) -> str:
        """Two models may have the same recipe, and the same folder at different times."""
        return (
            f"{self.folder} ({self.recipe}, {self.fingerprint[:8]})" if self.fingerprint else f"{self.recipe} (unsaved)"
        )


@dataclass(frozen=True)
class RowCounts(Record):
    file_rows: int
    held_out: int
    """Training rows, which are scored as they were while held out."""
    unseen: int
    """Rows that are predicted as `evaluate` predicts them."""
    left_out: int


@dataclass(frozen=True)
class Quote(Record):
    id: Id
    text: str


@dataclass(frozen=True)
class Confusion(Record):
    label: str
    predicted: str
    rows: int
    share: float
    """Of the rows that have the label."""
    examples: list[Quote]


@dataclass(frozen=True)
class Merge(Record):
    classes: list[str]
    confused_rows: int
    share: float
    gain: float
    """In macro-F1, were the two classes one."""


@dataclass(frozen=True)
class SuspectedLabel(Record):
    id: Id
    row: int
    """As a spreadsheet numbers it."""
    label: Label
    suggested: Label
    name: str | None
    suggested_name: str | None
    label_probability: float
    suggested_probability: float
    other_labels: list[Label]
    """Where the row has several."""
    text: str | None = field(default=None, metadata=OMIT_IF_NONE)


@dataclass(frozen=True)
class EntropyBin(Record):
    low: float
    high: float
    rows: int
    error_rate: float


@dataclass(frozen=True)
class Slice(Record):
    """A kind of text. One that has rows is a `ScoredSlice`."""

    slice: str
    rows: int


@dataclass(frozen=True)
class ScoredSlice(Slice):
    accuracy: float
    accuracy_interval: list[float]
    macro_f1: float
    macro_f1_interval: list[float]
    accuracy_elsewhere: float | None


@dataclass(frozen=True)
class Saliency(Record):
    predicted: str
    pieces: MarkedText


@dataclass(frozen=True)
class WordsBehind(Record):
    id: Id
    label: str
    scored_as: str
    saliency: Saliency
    other_saliency: Saliency | None
    attention: MarkedText | None


@dataclass(frozen=True)
class ClassChange(Record):
    class_: str
    rows: int
    f1: float
    other_f1: float
    difference: float
    interval: list[float]


@dataclass(frozen=True)
class Against(PairedDifference):
    """This model less the other, on the rows that both could be scored on."""

    rows: int
    macro_f1: float
    other_macro_f1: float
    fixed: int
    broken: int
    classes: list[ClassChange]
    recipe: str
    model: AuditedModel
    may_rest_on_erased: bool
    """Whether the better model's lead could come from erased cases, which it learned but cannot recognise."""


@dataclass(frozen=True)
class Findings(Record):
    model: AuditedModel
    source: str
    question_only: bool
    quotes_text: bool
    coverage: RowCounts
    notes: list[str]
    """Which rows were left out, weighted or may flatter the model, and why."""
    scores: Scores
    weak_classes: list[ClassScore]
    confusions: list[Confusion]
    merges: list[Merge]
    suspected_labels: list[SuspectedLabel]
    reliability: list[ReliabilityBin]
    errors_by_entropy: list[EntropyBin]
    retrieval: dict[str, PairedDifference] | None
    """What the retrieval members add, for all classes and for each band."""
    slices: list[Slice]
    history: list[FinetuningRecord]
    words: list[WordsBehind]
    against: Against | None

    @property
    def scored_slices(self) -> list[ScoredSlice]:
        return [entry for entry in self.slices if isinstance(entry, ScoredSlice)]


@dataclass(frozen=True)
class ProposedChange(Record):
    key: str
    value: Any
    reason: str


@dataclass(frozen=True)
class Audit(Tabular, Findings):
    """The findings, the sentences that sum them up, and the settings to try next."""

    summary: list[str]
    next_run: list[ProposedChange]

    def main_rows(self) -> list[SuspectedLabel]:
        return self.suspected_labels

    def tables(self) -> list[Table]:
        suspect_columns = ["id", "row", "label", "suggested", "suggested_probability"] + (
            ["text"] if self.quotes_text else []
        )
        tables = [
            Table("What matters most", [], [[sentence] for sentence in self.summary + self.notes]),
            *self.scores.tables()[:2],
            Table.of(f"Classes under {WEAK_F1:.2f}", self.weak_classes, ["label", "name", "train_rows", "rows", "f1"]),
            Table.of("The costliest confusions", self.confusions, ["label", "predicted", "rows", "share"]),
            Table.of("The most suspect labels", self.suspected_labels[:_DISPLAYED_SUSPECTS], suspect_columns),
            Table.of("Kinds of text", self.scored_slices, ["slice", "rows", "accuracy", "accuracy_elsewhere"]),
            Table.of("Settings to try next", self.next_run, ["key", "value", "reason"]),
        ]
        return [table for table in tables if table.rows]
