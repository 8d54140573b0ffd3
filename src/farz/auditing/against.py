"""What changed from another model."""

import numpy as np

from farz.arrays import Array
from farz.auditing.results import Against, AuditedModel, ClassChange
from farz.auditing.scoring import AuditedRows
from farz.data.labels import Classes
from farz.errors import DataError
from farz.metrics.scores import class_differences, class_f1, paired_difference
from farz.model.decisions import NO_CLASS
from farz.model.model import Model


def compare_with(model: Model, ours: AuditedRows, other: Model, theirs: AuditedRows, shown: Classes) -> Against:
    """On the rows that neither model was scored on after learning from them. `shown` names our classes."""
    _, rows, other_rows = np.intersect1d(ours.positions, theirs.positions, return_indices=True)
    texts = ours.examples.texts.take(rows)
    we_know, they_know = (one.cases.has_question_of(one.inputs(texts)) for one in (model, other))
    # A model no longer recognises a row that was erased from it, but the other one may.
    is_fair = ours.is_held_out[rows] | ~(we_know | (they_know & bool(model.n_erased)))
    is_fair &= theirs.is_held_out[other_rows] | ~(they_know | (we_know & bool(other.n_erased)))
    rows, other_rows = rows[is_fair], other_rows[is_fair]
    if not len(rows):
        raise DataError(
            "No row was held out from both models, so they cannot be compared fairly. "
            "Audit a file that neither has seen."
        )
    y, n_classes = ours.y[rows], len(ours.classes)
    in_our_classes = np.array([*map(ours.classes.find_any_spelling, theirs.classes.labels), NO_CLASS])
    first, second = ours.predicted[rows], in_our_classes[theirs.predicted[other_rows]]
    f1, other_f1 = class_f1(y, first, n_classes), class_f1(y, second, n_classes)
    changes = [
        ClassChange(
            shown.title(at), int((y == at).sum()), float(f1[at]), float(other_f1[at]), gap.difference, gap.interval
        )
        for at, gap in class_differences(y, first, second, n_classes).items()
    ]
    gap = paired_difference(y, first[None], second[None])
    if gap.difference > 0:
        may_rest_on_erased = _may_rest_on_erased(y, first, second, ours.is_held_out[rows], model.n_erased)
    else:
        may_rest_on_erased = _may_rest_on_erased(y, second, first, theirs.is_held_out[other_rows], other.n_erased)
    return Against(
        **gap,
        rows=len(y),
        macro_f1=float(np.nanmean(f1)),
        other_macro_f1=float(np.nanmean(other_f1)),
        fixed=int(((first == y) & (second != y)).sum()),
        broken=int(((first != y) & (second == y)).sum()),
        classes=sorted(changes, key=lambda change: -change.difference),
        recipe=other.recipe.name,
        model=AuditedModel.of(other),
        may_rest_on_erased=gap.is_significant and may_rest_on_erased,
    )


def _may_rest_on_erased(y: Array, better: Array, worse: Array, is_held_out: Array, n_erased: int) -> bool:
    """Suppose the worst: the erased cases are rows that only the better model got right, in the smallest classes."""
    wins = np.flatnonzero((better == y) & (worse != y) & ~is_held_out)
    doubted = wins[np.argsort(np.bincount(y)[y[wins]], kind="stable")[:n_erased]]
    if not len(doubted):
        return False
    humbled = better.copy()
    humbled[doubted] = worse[doubted]
    gap = paired_difference(y, humbled[None], worse[None])
    return not (gap.is_significant and gap.difference > 0)
