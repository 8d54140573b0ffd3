"""A model's decisions on a labelled file: those of `train` for the training file, and else those of `evaluate`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farz.arrays import Array, index_of
from farz.auditing.results import RowCounts
from farz.data.account import WITHOUT_LABEL
from farz.data.examples import Examples
from farz.data.labels import Classes
from farz.data.targets import Labelled
from farz.data.texts import Texts
from farz.errors import DataError
from farz.evaluation.evaluate import notes_on_rows
from farz.model.cases import Cases
from farz.model.context import ContextEvidence
from farz.model.decisions import NO_CLASS, Decisions
from farz.model.model import Model
from farz.model.views import rows_by_view
from farz.wording import counted

_TRAINING_FILE_SHARE = 0.5
"""A file is taken for the training file if the model learned from more than this share of its questions. After an
erasure, it is also if it has that share of the remaining cases."""


@dataclass(frozen=True)
class AuditedRows:
    """The rows that could be scored. A prediction of any of a row's labels counts as one of its first."""

    labelled: Labelled
    positions: Array
    """Their places among the file's labelled rows."""
    decisions: Decisions
    predicted_without_retrieval: Array
    out_of_scope: dict[str, Array]
    is_held_out: Array
    counts: RowCounts
    notes: list[str]
    """Which rows were left out or may flatter the model, and why."""

    @property
    def examples(self) -> Examples:
        return self.labelled.examples

    @property
    def classes(self) -> Classes:
        return self.labelled.classes

    @property
    def y(self) -> Array:
        return self.labelled.targets.first

    @cached_property
    def predicted(self) -> Array:
        return self.labelled.targets.credited(self.decisions.predicted)

    @property
    def correct(self) -> Array:
        return self.predicted == self.y

    @cached_property
    def confusion_matrix(self) -> Array:
        """Labels by predictions. Every row must have a prediction."""
        n_classes = len(self.classes)
        return np.bincount(self.y * n_classes + self.predicted, minlength=n_classes**2).reshape(n_classes, n_classes)

    def where(self, keep: Array) -> "AuditedRows":
        return replace(
            self,
            labelled=self.labelled.where(keep),
            positions=self.positions[keep],
            decisions=self.decisions.take(np.flatnonzero(keep)),
            predicted_without_retrieval=self.predicted_without_retrieval[keep],
            out_of_scope={name: values[keep] for name, values in self.out_of_scope.items()},
            is_held_out=self.is_held_out[keep],
        )

    def with_words(self) -> "AuditedRows":
        """A text without words is a miss in the scores, and has no part in any other finding."""
        return self.where(self.decisions.predicted != NO_CLASS)


def score_rows(model: Model, examples: Examples, question_only: bool, labels_only: bool = False) -> AuditedRows:
    """With `labels_only`, the file is not checked for changed traffic, which moves no label and logs a warning."""
    labelled = Labelled.for_scoring(examples, model.classes)
    typed = labelled.examples.texts.without_answers() if question_only else labelled.examples.texts
    whole, texts = model.inputs(labelled.examples.texts), model.inputs(typed)
    is_learned, case_keys = _as_cases(whole, texts, model.cases)
    n_rows, n_classes, guard_inputs = len(texts), len(model.classes), model.ensemble.guard_inputs
    has_words = texts.word_counts > 0
    n_recognisable = min(has_words.sum(), len(model.cases)) if model.n_erased else has_words.sum()
    is_training_file = is_learned.sum() > _TRAINING_FILE_SHARE * n_recognisable

    pieces, is_held_out = [], np.zeros(n_rows, bool)
    without_retrieval, out_of_scope = np.full(n_rows, NO_CLASS), np.zeros((n_rows, len(guard_inputs)))
    views = rows_by_view(texts, model.views, ContextEvidence.of(model.context, texts)) if is_training_file else {}
    for view, in_view in views.items():
        places = index_of(case_keys, model.held_out[view].keys)
        rows = in_view[(is_learned & (places >= 0))[in_view]]
        held_out = model.held_out[view].take(places[rows])
        decided = model.decide_in(view, held_out.logits_of(n_classes), held_out.out_of_scope)
        pieces.append((rows, model.screen.apply(decided, typed.take(rows), decided.candidates)))
        without_retrieval[rows], out_of_scope[rows] = held_out.predicted_without_retrieval, held_out.out_of_scope
        is_held_out[rows] = True

    # An erased row is no longer recognised, although the weights have learned from it.
    is_predicted = has_words & (~is_learned & (not model.n_erased) if is_training_file else True)
    predicted_rows = np.flatnonzero(is_predicted)
    for places, batch in typed.take(predicted_rows).batches():
        rows, output = predicted_rows[places], model.output(batch)
        pieces.append((rows, model.decide(output)))
        without_retrieval[rows] = model.classify(model.without_retrieval(output)).predicted
        out_of_scope[rows] = output.out_of_scope
    if not (is_held_out | is_predicted).any():
        cause = "were learned from and never held out" if is_training_file else "have no words"
        raise DataError(f"The rows of {examples.source} {cause}. Audit questions that the model has not seen.")

    decisions = Decisions.assemble(pieces, n_rows, n_classes)
    if is_training_file:
        is_scored = is_held_out | is_predicted
        left_out = {
            WITHOUT_LABEL: len(examples) - n_rows,
            "without words, as in training": int((~has_words).sum()),
            "that the model learned from and never held out": int((is_learned & ~is_held_out & has_words).sum()),
            "that may be among those erased from the model": int((has_words & ~is_learned & ~is_scored).sum()),
        }
        notes = [f"Left out: {counted(count, 'row')} {why}." for why, count in left_out.items() if count]
        if is_held_out.any() and is_predicted.any():
            notes.append(
                f"The file has {counted(int(is_predicted.sum()), 'new row')} among its training rows. Only the "
                "training rows get their held-out scores. `evaluate` scores all alike, which flatters the model."
            )
    else:
        is_scored, decisions = np.ones(n_rows, bool), decisions if labels_only else model.traffic().review(decisions)
        notes = notes_on_rows(model, texts, n_without_label=len(examples) - n_rows)
    n_scored, n_held_out = int(is_scored.sum()), int(is_held_out.sum())
    return AuditedRows(
        replace(labelled, examples=labelled.examples.with_texts(texts)),
        np.arange(n_rows),
        decisions,
        labelled.targets.credited(without_retrieval),
        {guard_input.name: out_of_scope[:, column] for column, guard_input in enumerate(guard_inputs)},
        is_held_out,
        RowCounts(len(examples), n_held_out, n_scored - n_held_out, left_out=len(examples) - n_scored),
        notes,
    ).where(is_scored)


def _as_cases(whole: Texts, texts: Texts, cases: Cases) -> tuple[Array, Array]:
    """Whether the model learned from each row's question, and the key under which its held-out scores would be.

    A row that has since lost its answer or its context has its scores under the key of the whole case.
    """
    by_key, by_text = index_of(whole.keys, cases.keys), index_of(whole.text_keys, cases.text_keys)
    by_question = np.where(whole.has_question, index_of(whole.question_keys, cases.question_keys), -1)
    case = np.where(by_key >= 0, by_key, np.where(by_text >= 0, by_text, np.where(texts.has_answer, -1, by_question)))
    keys = whole.keys
    keys[case >= 0] = cases.keys[case[case >= 0]]
    return (case >= 0) | (by_question >= 0), keys
