"""What `evaluate` returns."""

from dataclasses import dataclass, field

from farz.data.labels import Label
from farz.metrics.confidence import PrecisionPoint
from farz.results import OMIT_IF_NONE, Record, Table, Tabular


@dataclass(frozen=True)
class BandScore(Record):
    classes: int
    rows: int
    macro_f1: float | None


@dataclass(frozen=True)
class ReviewScores(Record):
    """How the decision to ask a person works out on some rows. A figure is None where it has no rows to rest on."""

    automatic_share: float | None
    automatic_precision: float | None
    precision_by_share: list[PrecisionPoint]
    coverage: float | None


@dataclass(frozen=True)
class ClassScore(Record):
    label: Label
    name: str | None
    band: str
    train_rows: int
    rows: int
    precision: float
    recall: float | None
    f1: float | None
    f1_interval: list[float] | None
    routed_in: int
    """Automatic decisions for this class."""
    wrongly_routed_in: int
    """Those of them that were wrong."""
    wrongly_routed_out: int
    """Rows of this class that were automatically given another."""


@dataclass(frozen=True)
class DepartmentScore(Record):
    department: str
    rows: int
    precision: float
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class DepartmentScores(Record):
    """A row is right if it reaches the department of one of its labels. A class without a department is its own."""

    macro_f1: float
    accuracy: float
    automatic_precision: float | None
    per_department: list[DepartmentScore]


@dataclass(frozen=True)
class Scores(Tabular, Record):
    rows: int
    macro_f1: float
    macro_f1_interval: list[float]
    accuracy: float
    top3_accuracy: float
    bands: dict[str, BandScore]
    calibration_error: float
    automatic_share: float | None
    automatic_precision: float | None
    precision_by_share: list[PrecisionPoint]
    coverage: float | None
    tail: ReviewScores
    mean_candidates: float
    review_reasons: dict[str, int]
    unknown_classes: list[Label]
    """In the file, and not in the model."""
    absent_classes: list[Label]
    """In the model, and not in the file."""
    per_class: list[ClassScore]

    def main_rows(self) -> list[ClassScore]:
        return self.per_class

    def tables(self) -> list[Table]:
        overall = ["rows", "macro_f1", "macro_f1_interval", "accuracy", "automatic_share", "automatic_precision"]
        by_band = [{"band": band, **score} for band, score in self.bands.items()]
        by_class = ["label", "name", "band", "train_rows", "rows", "precision", "recall", "f1"]
        return [
            Table.of("Scores", [self], [*overall, "coverage"]),
            Table.of("By the size of the class in training", by_band, ["band", "classes", "rows", "macro_f1"]),
            Table.of("By class", self.per_class, by_class),
        ]


@dataclass(frozen=True)
class Evaluation(Scores):
    rows_without_label: int
    rows_seen_in_training: int
    target_precision: float
    target_coverage: float
    counting: str
    notes: list[str]
    """Which rows were left out or may flatter the model, and why."""
    departments: DepartmentScores | None = field(default=None, metadata=OMIT_IF_NONE)
    """Where the rules give departments."""
    opinions: int | None = field(default=None, metadata=OMIT_IF_NONE)
    """How many rows got one, where a language model was asked."""

    def tables(self) -> list[Table]:
        unknown = f"Classes that the model does not know: {', '.join(map(str, self.unknown_classes))}."
        rows = [[note] for note in self.notes + [unknown] * bool(self.unknown_classes)]
        tables = super().tables()
        if self.departments:
            columns = ["department", "rows", "precision", "recall", "f1"]
            tables.append(Table.of("By department", self.departments.per_department, columns))
        return tables + ([Table("Notes", [], rows)] if rows else [])
