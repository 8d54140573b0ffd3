"""A prediction, with the same fields in files, JSON and Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from farz.data.examples import Id
from farz.data.labels import Classes, Label
from farz.model.decisions import NO_CLASS, REASON_NAMES, Decisions, Reason
from farz.results import Table, Tabular

FIELDS = ("id", "label", "name", "confidence", "review", "reason", "candidates", "urgent", "flags")
"""The fields that every prediction has."""
DECIMALS = 4
_PROBABILITY_DECIMALS = 6


@dataclass(frozen=True)
class Prediction:
    id: Id
    label: Label | None
    name: str | None
    confidence: float
    review: bool
    reason: str | None
    candidates: list[Label]
    department: str | None = None
    """Where the operator's rules map the class to one."""
    entropy: float | None = None
    """Of the mean over passes with dropout on, in nats, for recipes that make several passes."""
    probabilities: dict[Label, float] | None = None
    urgent: bool = False
    """Whether the text may describe an emergency."""
    flags: list[str] = field(default_factory=list)
    """The names of the red flags and of the operator's rules that fired."""
    opinion: Label | None = None
    """The label that a language model gave, where one was asked."""

    def to_dict(self) -> dict[str, Any]:
        values = vars(self)
        return {name: values[name] for name in FIELDS} | {
            name: value for name, value in values.items() if value is not None
        }


class Predictions(Tabular, list[Prediction]):
    """A list of predictions that displays as a table."""

    pandas_index: Any = None
    """The index of the frame that they are for, so that `to_pandas` lines up with it."""

    def __getitem__(self, position: Any) -> Any:
        if not isinstance(position, slice):
            return super().__getitem__(position)
        part = Predictions(super().__getitem__(position))
        part.pandas_index = None if self.pandas_index is None else self.pandas_index[position]
        return part

    def to_pandas(self) -> Any:
        frame = super().to_pandas()
        return frame if self.pandas_index is None else frame.set_axis(self.pandas_index)

    def main_rows(self) -> list[dict[str, Any]]:
        """As in a file of predictions, each class's probability is a column of its own."""
        rows = [prediction.to_dict() for prediction in self]
        for row in rows:
            row |= {f"p_{label}": probability for label, probability in row.pop("probabilities", {}).items()}
        return rows

    def tables(self) -> list[Table]:
        rows = self.main_rows()
        return [Table.of("Predictions", rows, list(dict.fromkeys(name for row in rows for name in row)))]


def make_predictions(
    decisions: Decisions,
    ids: Sequence[Id],
    classes: Classes,
    departments: dict[int, str],
    with_probabilities: bool,
) -> list[Prediction]:
    # Arrays are turned into lists in one go, since reading them item by item is slow.
    candidates = _candidate_labels(decisions, classes)
    confidences, reasons = decisions.confidence.round(DECIMALS).tolist(), decisions.reasons.tolist()
    row_entropies = None if np.isnan(decisions.entropy).all() else decisions.entropy.round(DECIMALS).tolist()
    tables = decisions.probabilities.astype(float).round(_PROBABILITY_DECIMALS).tolist() if with_probabilities else None
    automatic, urgent, flags = Reason.AUTOMATIC.value, Reason.URGENT.value, decisions.flags.tolist()
    opinions, predictions = decisions.opinion.tolist(), []
    for row, (id, predicted, reason) in enumerate(zip(ids, decisions.predicted.tolist(), reasons, strict=True)):
        if predicted == NO_CLASS:
            predictions.append(Prediction(id, None, None, 0.0, True, REASON_NAMES[reason], []))
            continue
        predictions.append(
            Prediction(
                id,
                classes.labels[predicted],
                classes.names[predicted],
                confidences[row],
                reason != automatic,
                REASON_NAMES[reason],
                candidates[row],
                departments.get(predicted),
                row_entropies[row] if row_entropies else None,
                dict(zip(classes.labels, tables[row], strict=True)) if tables else None,
                reason == urgent,
                list(flags[row]),
                None if opinions[row] == NO_CLASS else classes.labels[opinions[row]],
            )
        )
    return predictions


def _candidate_labels(decisions: Decisions, classes: Classes) -> list[list[Label]]:
    """Each row's candidates: its label, and then the others from the likeliest down."""
    rows, positions = np.nonzero(decisions.candidates)
    order = np.lexsort((-decisions.probabilities[rows, positions], positions != decisions.predicted[rows], rows))
    labels = [classes.labels[position] for position in positions[order].tolist()]
    bounds = np.searchsorted(rows, np.arange(len(decisions.predicted) + 1)).tolist()
    return [labels[start:end] for start, end in zip(bounds, bounds[1:], strict=False)]
