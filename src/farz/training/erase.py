"""Find the cases that a table names, by their text, their id or their patient, and erase them from a model."""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.data.columns import Columns
from farz.data.examples import Examples
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.cases import Cases, hash_ids
from farz.model.model import Model
from farz.model.record import UpdateRecord
from farz.training.update import updated, without_cases


@dataclass(frozen=True)
class _Request:
    """Each row names cases in one way. The other two arrays have zeros for it, or no words."""

    texts: Texts
    id_hashes: Array
    group_hashes: Array


def remove(model: Model, data: Data, columns: Columns | None = None, *, vectors: OwnVectors = None) -> Model:
    """A model without these cases, which may also be rows of its dev file. The weights that training learned remain.

    Args:
        model: A trained model.
        data: The rows, their texts, or a table of case ids or of patients. A row goes by its text if it has one,
            else by its id, else by its patient. A question without an answer matches that question with any answer.
        columns: The names of the columns, where they are not the usual ones. With `group`, all the cases of each
            row's patient are erased as well.
        vectors: For a model that was trained with your own vectors: those of the added rows, to unlearn them.
    """
    examples = model.load_rows(data, columns, Use.IDENTIFYING)
    request = _request(model, examples, names_patients=bool(Columns.of(columns).group))
    is_removed, is_found = _matches(model.cases, request, bool(model.context))
    is_removed_from_dev, is_found_in_dev = _matches(model.dev_cases, request, bool(model.context))
    if not is_removed.any() and not is_removed_from_dev.any():
        raise DataError(f"No row of {examples.source} is in this model. {_why_none(model, request)}")
    is_named = (request.texts.word_counts > 0) | (request.id_hashes != 0) | (request.group_hashes != 0)
    update = UpdateRecord(
        removed=int(is_removed.sum() + is_removed_from_dev.sum()),
        not_found=int((is_named & ~is_found & ~is_found_in_dev).sum()),
    )
    reduced = without_cases(model.given_vectors(vectors, examples.texts), is_removed, request.texts)
    dev_keys = model.dev_cases.keys[is_removed_from_dev]
    held_out = {view: rows.take(~np.isin(rows.keys, dev_keys)) for view, rows in reduced.held_out.items()}
    dev_cases = model.dev_cases.take(np.flatnonzero(~is_removed_from_dev))
    return updated(reduced, update, held_out=held_out, dev_cases=dev_cases, vector_source=model.vector_source)


def _request(model: Model, examples: Examples, names_patients: bool) -> _Request:
    texts = model.inputs(examples.texts)
    goes_by_id = (texts.word_counts == 0) & examples.has_own_id
    goes_by_patient = ((texts.word_counts == 0) & ~goes_by_id) | names_patients
    return _Request(texts, hash_ids(examples.ids) * goes_by_id, hash_ids(examples.groups) * goes_by_patient)


def _matches(cases: Cases, request: _Request, reads_context: bool) -> tuple[Array, Array]:
    """Whether each case is named, and whether each row of the request names any."""
    texts, has_words = request.texts, request.texts.word_counts > 0
    # A bare question's key is its question's, so it meets its answered copy whichever side it is on.
    bare_keys = texts.without_answers().keys * texts.has_question
    pairs = [
        (cases.keys, texts.keys * has_words),
        (cases.keys, bare_keys),
        (cases.question_keys, texts.keys * has_words),
        (cases.id_hashes, request.id_hashes),
        (cases.group_hashes, request.group_hashes),
    ]
    if reads_context:  # either side may lack it, and an erasure must not fail for that
        pairs += [(cases.question_keys, texts.question_keys * (texts.keys == texts.text_keys))]
        pairs += [(cases.keys, texts.text_keys * has_words)]
    is_named = [np.isin(stored, asked[asked != 0]) for stored, asked in pairs]
    names_any = [np.isin(asked, stored) & (asked != 0) for stored, asked in pairs]
    return np.any(is_named, axis=0), np.any(names_any, axis=0)


def _why_none(model: Model, request: _Request) -> str:
    if request.group_hashes.any() and not model.cases.group_hashes.any():
        return "It was trained without --group-column, so it knows no patients. Give the cases' ids or their texts."
    if request.id_hashes.any() and not model.cases.id_hashes.any():
        return "It was trained on a table without ids. Give the cases' texts."
    return "Give the cases' ids, or their texts as they were trained."
