"""What an audit finds in a model's decisions: confusions, suspected labels, and what retrieval adds."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from farz.arrays import EPSILON, padded_to
from farz.auditing.against import compare_with
from farz.auditing.anonymity import anonymised
from farz.auditing.inspection import quote, words_behind
from farz.auditing.results import (
    WEAK_F1,
    Against,
    AuditedModel,
    Confusion,
    EntropyBin,
    Findings,
    Merge,
    Quote,
    SuspectedLabel,
)
from farz.auditing.scoring import AuditedRows, score_rows
from farz.auditing.slices import score_slices
from farz.data.examples import Examples
from farz.evaluation.evaluate import score_decisions
from farz.metrics.confidence import reliability
from farz.metrics.scores import (
    BANDS,
    PairedDifference,
    bands,
    macro_f1,
    paired_difference,
)
from farz.model.model import Model
from farz.wording import counted

# How much of each finding a person can take in.
_MAX_SUSPECTS, _MAX_CONFUSIONS, _MAX_MERGES, _QUOTES_PER_CONFUSION, _QUOTE_LENGTH, _ENTROPY_BINS = 1000, 8, 5, 2, 200, 5
_CONFUSION_SMOOTHING_ROWS = 10
"""Added to a class's size when confusions are ranked, which discounts those that rest on a row or two."""
_MERGE_SHARE, _MERGE_MIN_ROWS = 0.1, 4
"""Two classes are worth merging only if this share of their rows, and this many, are confused both ways."""


def find_all(
    model: Model, examples: Examples, question_only: bool, quoting: bool, other: Model | None
) -> tuple[Findings, AuditedRows]:
    scored = score_rows(model, examples, question_only)
    shown = scored if quoting else anonymised(scored, model)
    audited, scores = shown.with_words(), score_decisions(shown.labelled, shown.decisions, model.sizes)
    texts = audited.examples.texts
    has_answers = (texts.has_answer & texts.has_question).any()
    bare = score_rows(model, examples, question_only=True, labels_only=True) if has_answers else None
    against = None
    if other is not None:
        theirs = score_rows(other, examples, question_only, labels_only=True)
        against = compare_with(model, scored, other, theirs, shown.classes)
    weak_classes = [score for score in scores.per_class if score.f1 is not None and score.f1 < WEAK_F1]
    findings = Findings(
        model=AuditedModel.of(model),
        source=examples.source,
        question_only=question_only,
        quotes_text=quoting,
        coverage=audited.counts,
        notes=[*scored.notes, *_notes_on_scores(model, scored, against)],
        scores=scores,
        weak_classes=sorted(weak_classes, key=lambda score: score.f1 or 0),
        confusions=_confusions(audited, quoting),
        merges=_merges(audited),
        suspected_labels=_suspected_labels(audited, quoting),
        reliability=reliability(audited.decisions.confidence, audited.correct),
        errors_by_entropy=_errors_by_entropy(audited),
        retrieval=_gain_from_retrieval(model, audited),
        slices=score_slices(model, audited, bare),
        history=model.training["history"],
        words=words_behind(model, audited, other) if quoting else [],
        against=against,
    )
    return findings, audited


def _notes_on_scores(model: Model, scored: AuditedRows, against: Against | None) -> Iterator[str]:
    priors = model.training["priors"]
    if priors["kind"] != "train" and scored.counts.held_out:
        weights = padded_to(np.array(priors["shares"]), len(model.sizes)) / np.maximum(model.learned_sizes, 1)
        weighted = macro_f1(scored.y, scored.predicted, padded_to(weights, len(scored.classes))[scored.y])
        yield (
            "Each row counts once here. `train` weights the rows to the class mix that --priors states, "
            f"and macro-F1 is then {weighted:.3f}."
        )
    if against and (n_left_out := len(scored.y) - against.rows):
        yield f"Left out of the comparison: {counted(n_left_out, 'row')} that one of the models learned from."


def _confusions(audited: AuditedRows, quoting: bool) -> list[Confusion]:
    """The pairs of classes that cost macro-F1 most, which goes by their share of the class and not by their number."""
    matrix, examples, title = audited.confusion_matrix, audited.examples, audited.classes.title
    errors = matrix * (1 - np.eye(len(matrix), dtype=int))
    cost = errors / (matrix.sum(axis=1, keepdims=True) + _CONFUSION_SMOOTHING_ROWS)
    costliest = np.unravel_index(np.argsort(-cost, axis=None)[:_MAX_CONFUSIONS], cost.shape)
    confusions = []
    for label, predicted in zip(*costliest, strict=True):
        if errors[label, predicted]:
            rows = np.flatnonzero((audited.y == label) & (audited.predicted == predicted))
            surest = rows[np.argsort(-audited.decisions.confidence[rows])][:_QUOTES_PER_CONFUSION]
            quotes = [Quote(examples.ids[row], quote(examples.texts, row, _QUOTE_LENGTH)) for row in surest if quoting]
            share = float(len(rows) / matrix[label].sum())
            confusions.append(Confusion(title(label), title(predicted), len(rows), share, quotes))
    return confusions


def _merges(audited: AuditedRows) -> list[Merge]:
    matrix, y, predicted = audited.confusion_matrix, audited.y, audited.predicted
    sizes, n_confused = matrix.sum(axis=1), np.triu(matrix + matrix.T, 1)
    share = n_confused / np.maximum(sizes[:, None] + sizes, 1)
    both_ways = np.minimum(matrix, matrix.T) > 0
    merges = []
    for first, second in np.argwhere((share >= _MERGE_SHARE) & (n_confused >= _MERGE_MIN_ROWS) & both_ways):
        merged_y, merged_predicted = (np.where(classes == second, first, classes) for classes in (y, predicted))
        gain = macro_f1(merged_y, merged_predicted) - macro_f1(y, predicted)
        if gain > 0:
            titles = [audited.classes.title(first), audited.classes.title(second)]
            merges.append(Merge(titles, int(n_confused[first, second]), float(share[first, second]), gain))
    return sorted(merges, key=lambda merge: -merge.share)[:_MAX_MERGES]


def _suspected_labels(audited: AuditedRows, quoting: bool) -> list[SuspectedLabel]:
    """The rows whose label the model most firmly rejects."""
    probabilities, y, classes = audited.decisions.probabilities, audited.y, audited.classes
    targets, likeliest = audited.labelled.targets, probabilities.argmax(axis=1)
    is_rejected = (targets.credited(likeliest) != y) & ~audited.correct
    rows = np.flatnonzero(is_rejected & (y < probabilities.shape[1]))
    log_ratio = np.log(probabilities[rows, y[rows]] + EPSILON) - np.log(probabilities[rows, likeliest[rows]])
    return [
        SuspectedLabel(
            id=audited.examples.ids[row],
            row=int(audited.examples.row_numbers[row]),
            label=classes.labels[y[row]],
            suggested=classes.labels[likeliest[row]],
            name=classes.names[y[row]],
            suggested_name=classes.names[likeliest[row]],
            label_probability=round(float(probabilities[row, y[row]]), 6),
            suggested_probability=round(float(probabilities[row, likeliest[row]]), 4),
            other_labels=[classes.labels[at] for at in targets.y[targets.examples == row][1:]],
            text=quote(audited.examples.texts, row, max_length=None) if quoting else None,
        )
        for row in rows[np.argsort(log_ratio, kind="stable")[:_MAX_SUSPECTS]]
    ]


def _errors_by_entropy(audited: AuditedRows) -> list[EntropyBin]:
    entropies = entr(audited.decisions.probabilities).sum(axis=1)
    return [
        EntropyBin(
            float(entropies[rows[0]]), float(entropies[rows[-1]]), len(rows), float(1 - audited.correct[rows].mean())
        )
        for rows in np.array_split(np.argsort(entropies), min(_ENTROPY_BINS, len(entropies)))
    ]


def _gain_from_retrieval(model: Model, audited: AuditedRows) -> dict[str, PairedDifference] | None:
    if model.recipe.voters_without_retrieval == model.recipe.voters:
        return None
    band_of_class = bands(padded_to(model.sizes, len(audited.classes)))
    class_groups = {"all": np.ones(len(band_of_class), bool)} | {band: band_of_class == band for band in BANDS}
    class_groups = {name: among for name, among in class_groups.items() if among[audited.y].any()}
    pair = audited.predicted[None], audited.predicted_without_retrieval[None]
    return {name: paired_difference(audited.y, *pair, among, len(class_groups)) for name, among in class_groups.items()}
