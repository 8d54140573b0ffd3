"""What an audit finds, as plain data. Patients' words appear only under `text`, `examples` and `words`."""

from typing import Any

import numpy as np

from farz.arrays import Array, entropy
from farz.auditing import examples, slices
from farz.auditing.evidence import Evidence, gather
from farz.data.examples import Dataset
from farz.errors import DataError
from farz.evaluation.evaluate import report
from farz.metrics import scores
from farz.model.blend import widened
from farz.model.model import Model

WEAK_F1 = 0.40
_MOST_SUSPECTS, _WORST_PAIRS = 1000, 8
_ENTANGLED, _FEWEST_CONFUSED = 0.1, 4


def confusion_matrix(evidence: Evidence) -> Array:
    count = len(evidence.classes)
    return np.bincount(evidence.y * count + evidence.verdicts.chosen, minlength=count**2).reshape(count, count)


def _confusions(evidence: Evidence, quoting: bool) -> list[dict[str, Any]]:
    matrix, title = confusion_matrix(evidence), evidence.classes.title
    errors = matrix * (1 - np.eye(len(matrix), dtype=int))
    # Ranked by what they cost macro-F1: a share of the class, discounted where it rests on a row or two.
    cost = errors / (matrix.sum(axis=1, keepdims=True) + 10)
    found = []
    for true, given in zip(*np.unravel_index(np.argsort(-cost, axis=None)[:_WORST_PAIRS], cost.shape), strict=True):
        rows = np.flatnonzero((evidence.y == true) & (evidence.verdicts.chosen == given) & (true != given))
        if len(rows):
            surest = rows[np.argsort(-evidence.verdicts.confidence[rows])][:2]
            quotes = [
                {"id": evidence.data.ids[row], "text": examples.quote(evidence.data.texts, row, 200)}
                for row in surest
                if quoting
            ]
            found.append(
                {
                    "label": title(true),
                    "predicted": title(given),
                    "rows": len(rows),
                    "share": len(rows) / matrix[true].sum(),
                    "examples": quotes,
                }
            )
    return found


def _merges(evidence: Evidence) -> list[dict[str, Any]]:
    matrix, y, chosen = confusion_matrix(evidence), evidence.y, evidence.verdicts.chosen
    sizes, crossed = matrix.sum(axis=1), np.triu(matrix + matrix.T, 1)
    share = crossed / np.maximum(sizes[:, None] + sizes, 1)
    both_ways = np.minimum(matrix, matrix.T) > 0
    found: list[dict[str, Any]] = [
        {
            "classes": [evidence.classes.title(first), evidence.classes.title(second)],
            "confused_rows": int(crossed[first, second]),
            "share": float(share[first, second]),
            "gain": scores.macro_f1(*(np.where(labels == second, first, labels) for labels in (y, chosen)))
            - scores.macro_f1(y, chosen),
        }
        for first, second in np.argwhere((share >= _ENTANGLED) & (crossed >= _FEWEST_CONFUSED) & both_ways)
    ]
    return sorted((one for one in found if one["gain"] > 0), key=lambda one: -one["share"])[:5]


def suspects(evidence: Evidence) -> list[tuple[int, int, float, float]]:
    """Row, suggested class, its probability and the label's, for rows whose label the model most firmly rejects."""
    table = evidence.verdicts.probabilities
    rows = np.flatnonzero((evidence.y < table.shape[1]) & (table.argmax(axis=1) != evidence.y) & ~evidence.right)
    best, own = table[rows].max(axis=1), table[rows, evidence.y[rows]]
    order = np.argsort(np.log(own + 1e-12) - np.log(best), kind="stable")[:_MOST_SUSPECTS]
    return [(int(rows[at]), int(table[rows[at]].argmax()), float(best[at]), float(own[at])) for at in order]


def _suspected_labels(evidence: Evidence, quoting: bool) -> list[dict[str, Any]]:
    labels, names = evidence.classes.labels, evidence.classes.names
    return [
        {
            "id": evidence.data.ids[row],
            "label": labels[evidence.y[row]],
            "suggested": labels[suggested],
            "name": names[evidence.y[row]],
            "suggested_name": names[suggested],
            "label_probability": round(own, 6),
            "suggested_probability": round(best, 4),
        }
        | ({"text": examples.quote(evidence.data.texts, row)} if quoting else {})
        for row, suggested, best, own in suspects(evidence)
    ]


def _errors_by_entropy(evidence: Evidence) -> list[dict[str, Any]]:
    spread = entropy(evidence.verdicts.probabilities)
    return [
        {
            "low": float(spread[rows[0]]),
            "high": float(spread[rows[-1]]),
            "rows": len(rows),
            "error_rate": float(1 - evidence.right[rows].mean()),
        }
        for rows in np.array_split(np.argsort(spread), min(5, len(spread)))
    ]


def _retrieval(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    if model.recipe.without_retrieval == model.recipe.voters:
        return None
    band, y = scores.bands(widened(model.sizes, len(evidence.classes))), evidence.y
    pair = evidence.verdicts.chosen[None], evidence.without_retrieval[None]
    groups = {"all": band != ""} | {name: band == name for name in scores.BANDS}
    return {name: scores.paired_difference(y, *pair, among) for name, among in groups.items() if among[y].any()}


def _against(evidence: Evidence, theirs: Evidence) -> dict[str, Any]:
    _, mine, other = np.intersect1d(evidence.rows, theirs.rows, return_indices=True)
    if not len(mine):
        raise DataError(
            "No row was held out from both models, so they cannot be compared "
            "fairly. Audit a file that neither has seen."
        )
    y, count = evidence.y[mine], len(evidence.classes)
    translated = evidence.classes.positions(map(str, theirs.classes.labels))
    runs = np.stack([evidence.verdicts.chosen[mine], translated[theirs.verdicts.chosen[other]]])
    now, before = (scores.f1(*scores.tallies(y, chosen, count)) for chosen in runs)
    samples = scores.resampled_f1(y, runs, count)
    classes: list[dict[str, Any]] = [
        {
            "class": evidence.classes.title(at),
            "rows": int((y == at).sum()),
            "f1": float(now[at]),
            "other_f1": float(before[at]),
            "difference": float(now[at] - before[at]),
            "interval": scores.interval(samples[:, 0, at] - samples[:, 1, at]),
        }
        for at in np.unique(y)
    ]
    return scores.paired_difference(y, runs[:1], runs[1:]) | {
        "rows": len(y),
        "macro_f1": float(np.nanmean(now)),
        "other_macro_f1": float(np.nanmean(before)),
        "fixed": int(((runs[0] == y) & (runs[1] != y)).sum()),
        "broken": int(((runs[0] != y) & (runs[1] == y)).sum()),
        "classes": sorted(classes, key=lambda one: -one["difference"]),
    }


def find_all(
    model: Model, data: Dataset, question_only: bool, quoting: bool, other: Model | None
) -> tuple[dict[str, Any], Evidence]:
    evidence = gather(model, data, question_only)
    bare = (
        gather(model, data, True) if (evidence.data.texts.has_answer & evidence.data.texts.has_question).any() else None
    )
    scored = report(evidence.y, evidence.verdicts, evidence.classes, model.sizes)
    return {
        "model": {
            "recipe": model.recipe.name,
            "fingerprint": model.fingerprint,
            "target_precision": model.policy.precision,
        },
        "source": data.source,
        "question_only": question_only,
        "quotes_text": quoting,
        "coverage": evidence.coverage,
        "scores": scored,
        "weak_classes": sorted(
            (one for one in scored["per_class"] if one["rows"] and one["f1"] < WEAK_F1), key=lambda one: one["f1"]
        ),
        "confusions": _confusions(evidence, quoting),
        "merges": _merges(evidence),
        "suspected_labels": _suspected_labels(evidence, quoting),
        "reliability": scores.reliability(evidence.verdicts.confidence, evidence.right),
        "errors_by_entropy": _errors_by_entropy(evidence),
        "retrieval": _retrieval(model, evidence),
        "slices": slices.measure(model, evidence, bare),
        "history": model.training["history"],
        "words": examples.words_behind(model, evidence, other) if quoting else [],
        "against": other and _against(evidence, gather(other, data, question_only)) | {"recipe": other.recipe.name},
    }, evidence
