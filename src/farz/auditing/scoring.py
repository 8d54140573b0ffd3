"""A model's decisions on a labelled file, never on rows that it learned from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farz.arrays import Array, index_of
from farz.auditing.results import RowCounts
from farz.data.examples import Examples
from farz.data.labels import Classes
from farz.data.targets import Labelled
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.cases import Cases
from farz.model.context import ContextEvidence
from farz.model.decisions import NO_CLASS, Decisions
from farz.model.model import Model
from farz.model.views import rows_by_view


@dataclass(frozen=True)
class AuditedRows:
    """The rows that could be scored. A prediction of any of a row's labels counts as one of its first."""

    labelled: Labelled
    positions: Array
    """Their places among the file's labelled rows."""
    decisions: Decisions
    predicted_without_retrieval: Array
    out_of_scope: dict[str, Array]
    counts: RowCounts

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
        """Labels by predictions."""
        n_classes = len(self.classes)
        return np.bincount(self.y * n_classes + self.predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def score_rows(model: Model, examples: Examples, question_only: bool) -> AuditedRows:
    """Training rows get the scores that they had while held out, and are left out if they never were."""
    labelled = Labelled.for_scoring(examples, model.classes)
    whole = model.inputs(labelled.examples.texts)
    texts = whole.without_answers() if question_only else whole
    is_learned, case_keys = _as_cases(whole, texts, model.cases)
    n_rows, n_classes, guard_inputs = len(texts), len(model.classes), model.ensemble.guard_inputs

    pieces = []
    without_retrieval, out_of_scope = np.full(n_rows, NO_CLASS), np.zeros((n_rows, len(guard_inputs)))
    for view, in_view in rows_by_view(texts, model.views, ContextEvidence.of(model.context, texts)).items():
        places = index_of(case_keys, model.held_out[view].keys)
        rows = in_view[(is_learned & (places >= 0))[in_view]]
        held_out = model.held_out[view].take(places[rows])
        pieces.append((rows, model.decide_in(view, held_out.logits_of(n_classes), held_out.out_of_scope)))
        without_retrieval[rows], out_of_scope[rows] = held_out.predicted_without_retrieval, held_out.out_of_scope
    n_held_out = sum(len(rows) for rows, _ in pieces)
    typed = labelled.examples.texts.without_answers() if question_only else labelled.examples.texts
    pieces = [(rows, model.screen.apply(piece, typed.take(rows), piece.candidates)) for rows, piece in pieces]

    unseen = np.flatnonzero(~is_learned & (texts.word_counts > 0))
    for places, batch in typed.take(unseen).batches():
        rows, output = unseen[places], model.output(batch)
        pieces.append((rows, model.decide(output)))
        without_retrieval[rows] = model.classify(model.without_retrieval(output)).predicted
        out_of_scope[rows] = output.out_of_scope

    decisions = model.traffic().review(Decisions.assemble(pieces, n_rows, n_classes))
    is_scored = decisions.predicted != NO_CLASS
    if not is_scored.any():
        raise DataError(
            f"The model learned from every row of {examples.source} and held none out. "
            "Audit a file that it has not seen."
        )
    rows = np.flatnonzero(is_scored)
    scored = replace(labelled, examples=labelled.examples.with_texts(texts)).where(is_scored)
    return AuditedRows(
        scored,
        rows,
        decisions.take(rows),
        scored.targets.credited(without_retrieval[rows]),
        {guard_input.name: out_of_scope[rows, column] for column, guard_input in enumerate(guard_inputs)},
        RowCounts(len(examples), n_held_out, len(unseen), left_out=len(examples) - len(rows)),
    )


def _as_cases(whole: Texts, texts: Texts, cases: Cases) -> tuple[Array, Array]:
    """Whether the model learned from each row's question, and the key under which its held-out scores would be.

    A bare question that was trained on with an answer has its scores under the key of that whole case.
    """
    by_question, by_text = index_of(whole.question_keys, cases.question_keys), index_of(whole.keys, cases.keys)
    case = np.where(whole.has_question, by_question, by_text)
    is_learned, keys = case >= 0, whole.keys
    lost_its_answer = is_learned & ~texts.has_answer & (by_text < 0)
    keys[lost_its_answer] = cases.keys[case[lost_its_answer]]
    return is_learned, keys
