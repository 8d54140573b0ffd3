"""Find the cases that a table names, by their text, their id or their patient, and erase them from a model."""

import logging

import numpy as np

from farz.data.columns import Columns
from farz.data.examples import Examples
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.errors import DataError
from farz.model.case_matching import erased_by
from farz.model.cases import hash_ids
from farz.model.model import Model
from farz.model.record import UpdateRecord
from farz.training.update import updated, without_cases

log = logging.getLogger(__name__)
_LISTED_IDS = 20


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
    given = model.load_rows(data, columns, Use.IDENTIFYING)
    rows, with_patients = given.with_texts(model.inputs(given.texts)), bool(Columns.of(columns).group)
    if with_patients and not (model.cases.group_hashes.any() or model.dev_cases.group_hashes.any()):
        raise DataError(
            "This model knows no patients, so it cannot find their other cases. Nothing was erased. Leave out "
            "--group-column, and give the id or the text of every case. To erase by patient, train with that option."
        )
    trained, dev = (erased_by(cases, rows, with_patients) for cases in (model.cases, model.dev_cases))
    is_removed, is_removed_from_dev = trained.is_case_met, dev.is_case_met
    is_named = (rows.texts.word_counts > 0) | rows.has_own_id | (hash_ids(rows.groups) != 0)
    unmatched = rows.where(is_named & (trained.case_of_row < 0) & (dev.case_of_row < 0))
    if not is_removed.any() and not is_removed_from_dev.any():
        raise DataError(f"No row of {rows.source} is in this model. {_advice(model, unmatched)}")
    if len(unmatched):
        ids = ", ".join(map(str, unmatched.ids[:_LISTED_IDS]))
        log.warning("Not found, by id or by number from 0: %s. %s", ids, _advice(model, unmatched))

    reduced = without_cases(model.given_vectors(vectors, given.texts), is_removed, rows.texts)
    dev_keys = model.dev_cases.keys[is_removed_from_dev]
    return updated(
        reduced,
        UpdateRecord(removed=int(is_removed.sum() + is_removed_from_dev.sum()), not_found=len(unmatched)),
        held_out={view: scored.take(~np.isin(scored.keys, dev_keys)) for view, scored in reduced.held_out.items()},
        dev_cases=model.dev_cases.take(np.flatnonzero(~is_removed_from_dev)),
        vector_source=model.vector_source,
    )


def _advice(model: Model, unmatched: Examples) -> str:
    if unmatched.texts.word_counts.any():
        return "A text must be as it was trained. A table of ids alone erases by id."
    if unmatched.has_own_id.any() and not model.cases.has_own_id.any():
        return "It was trained on a table without ids. Give the cases' texts."
    if not unmatched.has_own_id.any() and not model.cases.group_hashes.any():
        return "It was trained without --group-column, so it knows no patients. Give the cases' ids or their texts."
    return "They may have been erased already. Otherwise give the cases' texts."
