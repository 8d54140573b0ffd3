"""Score decisions by the department that they reach, which forgives a mistake within one."""

from collections.abc import Mapping

import numpy as np

from farz.data.targets import Labelled, Targets
from farz.evaluation.results import DepartmentScore, DepartmentScores
from farz.metrics.scores import ClassCounts, class_f1, mean_or_none
from farz.model.decisions import NO_CLASS, Decisions


def score_departments(
    labelled: Labelled, decisions: Decisions, departments: Mapping[int, str]
) -> DepartmentScores | None:
    """`departments` goes by the class's position."""
    if not departments:
        return None
    titles = [departments.get(at) or labelled.classes.title(at) for at in range(len(labelled.classes))]
    names, department_of = np.unique(titles, return_inverse=True)
    targets = Targets(labelled.targets.examples, department_of[labelled.targets.y])
    reached = np.where(decisions.predicted == NO_CLASS, NO_CLASS, department_of[decisions.predicted])
    y, predicted = targets.first, targets.credited(reached)
    (hits, n_rows, n_predicted), f1 = ClassCounts.of(y, predicted, len(names)), class_f1(y, predicted, len(names))
    return DepartmentScores(
        macro_f1=float(np.nanmean(f1)),
        accuracy=float((predicted == y).mean()),
        automatic_precision=mean_or_none((predicted == y)[decisions.is_automatic]),
        per_department=[
            DepartmentScore(
                department=str(names[at]),
                rows=int(n_rows[at]),
                precision=float(hits[at] / max(n_predicted[at], 1)),
                recall=float(hits[at] / n_rows[at]) if n_rows[at] else None,
                f1=float(f1[at]) if n_rows[at] else None,
            )
            for at in np.argsort(-n_rows, kind="stable")
            if n_rows[at] or n_predicted[at]
        ],
    )
