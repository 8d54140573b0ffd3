"""Score a model's decisions against labels."""

from typing import Any

import numpy as np

from farz.arrays import Array, find
from farz.data.columns import Columns
from farz.data.examples import Dataset, read
from farz.data.labels import Classes
from farz.errors import DataError
from farz.metrics import scores
from farz.model.blend import widened
from farz.model.calibration import AUTOMATIC, REASONS, Verdicts
from farz.model.model import Model

COUNTING = (
    "Macro-F1 is the mean over the classes that occur in the file. A class that the model does not know scores 0. "
    "A class absent from the file is left out, and giving it to a row counts as that row's miss. "
    "A text without words is a miss."
)


def labelled_rows(model: Model, data: Dataset) -> tuple[Dataset, Classes, Array]:
    """The rows with a label, the model's classes followed by any that it does not know, and each row's class."""
    if not data.has_label.any():
        raise DataError(f"{data.source} has no labelled row. Fill in its label column, or use `farz predict`.")
    data = data if data.has_label.all() else data.take(np.flatnonzero(data.has_label))
    classes = model.classes.extended(data.labels, data.names)
    y = classes.positions(data.labels)
    if y.min() >= len(model.classes):
        raise DataError(
            f"No label in {data.source} is one of the model's, such as {model.classes.labels[0]!r}. "
            "Check that this is the right model, or choose the column with --label-column."
        )
    return data, classes, y


def evaluate(model: Model, data: Any, question_only: bool = False, columns: Columns | None = None) -> dict[str, Any]:
    """Score a model on a labelled file or frame."""
    whole = read(data, columns)
    rows, classes, y = labelled_rows(model, whole)
    texts = rows.texts.without_answers() if question_only else rows.texts
    return report(y, model.assess(texts), classes, model.sizes) | {
        "rows_without_label": len(whole) - len(rows),
        "rows_seen_in_training": int(
            ((find(texts.question_keys, model.cases.question_keys) >= 0) & texts.has_question).sum()
        ),
        "target_precision": model.policy.precision,
        "target_coverage": model.policy.coverage,
        "counting": COUNTING,
    }


def headline(y: Array, verdicts: Verdicts, weights: Array | None = None) -> dict[str, Any]:
    """The few figures that `train` prints. `weights` restate the rows for another class mix."""
    weights = np.ones(len(y)) if weights is None else weights
    right, decided = verdicts.chosen == y, verdicts.reasons == AUTOMATIC
    return {
        "rows": len(y),
        "macro_f1": scores.macro_f1(y, verdicts.chosen, weights),
        "accuracy": float(np.average(right, weights=weights)),
        "automatic_share": float(np.average(decided, weights=weights)),
        "automatic_precision": float(np.average(right[decided], weights=weights[decided])) if decided.any() else None,
    }


def report(y: Array, verdicts: Verdicts, classes: Classes, trained: Array) -> dict[str, Any]:
    chosen, sizes, rows = verdicts.chosen, widened(trained, len(classes)), np.arange(len(y))
    band = scores.bands(sizes)
    right, decided, tail = chosen == y, verdicts.reasons == AUTOMATIC, band[y] == "tail"
    hits, actual, given = scores.tallies(y, chosen, len(classes))
    f1, resampled = scores.f1(hits, actual, given), scores.resampled_f1(y, chosen[None], len(classes))[:, 0]
    known = (y < len(trained)) & (chosen >= 0)
    own = np.where(known, y, 0)
    ranking = verdicts.probabilities.copy()
    ranking[rows, chosen] = np.inf  # the label comes first, as among the candidates
    covered = known & verdicts.candidates[rows, own]
    wrongly_routed = np.bincount(chosen[decided & ~right], minlength=len(classes))
    routed_away = np.bincount(y[decided & ~right], minlength=len(classes))

    def review(subset: Array) -> dict[str, Any]:
        return {
            "automatic_share": scores.mean(decided[subset]),
            "automatic_precision": scores.mean(right[subset & decided]),
            "precision_by_share": scores.precision_by_share(verdicts.confidence[subset], right[subset]),
            "coverage": scores.mean(covered[subset]),
        }

    return {
        "rows": len(y),
        "macro_f1": float(np.nanmean(f1)),
        "macro_f1_interval": scores.interval(np.nanmean(resampled, axis=1)),
        "accuracy": float(right.mean()),
        "top3_accuracy": float((known & ((ranking >= ranking[rows, own, None]).sum(axis=1) <= 3)).mean()),
        "bands": {
            name: {"classes": int(inside.sum()), "rows": int(actual[inside].sum()), "macro_f1": scores.mean(f1[inside])}
            for name in scores.BANDS
            for inside in [(band == name) & (actual > 0)]
        },
        "calibration_error": scores.calibration_error(verdicts.confidence, right),
        **review(np.ones(len(y), bool)),
        "tail": review(tail),
        "mean_candidates": float(verdicts.candidates.sum(axis=1).mean()),
        "review_reasons": {name: int((verdicts.reasons == code).sum()) for code, name in enumerate(REASONS) if name},
        "unknown_classes": classes.labels[len(trained) :],
        "absent_classes": [label for label, count in zip(classes.labels, actual, strict=True) if not count],
        "per_class": [
            {
                "label": classes.labels[at],
                "name": classes.names[at],
                "band": str(band[at]),
                "train_rows": int(sizes[at]),
                "rows": int(actual[at]),
                "precision": float(hits[at] / max(given[at], 1)),
                "recall": float(hits[at] / actual[at]) if actual[at] else None,
                "f1": float(f1[at]) if actual[at] else None,
                "f1_interval": scores.interval(resampled[:, at]) if actual[at] else None,
                "wrongly_routed_in": int(wrongly_routed[at]),
                "wrongly_routed_out": int(routed_away[at]),
            }
            for at in np.argsort(-sizes, kind="stable").tolist()
            if actual[at] or given[at]
        ],
    }
