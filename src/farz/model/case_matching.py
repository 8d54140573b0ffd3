"""Which of a model's cases the rows of a table stand for. Their texts must come through `Model.inputs`.

A row seldom comes back as it was trained: it may have lost its answer, its context or its id. So each function lists
the ways in which a row can meet a case, each as a hash of every case and a hash of every row. A row's hash is 0 where
that way does not apply to it.
"""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array, index_of
from farz.data.examples import Examples
from farz.model.cases import Cases, hash_ids


@dataclass(frozen=True)
class Matches:
    ways: list[tuple[Array, Array]]

    @property
    def is_case_met(self) -> Array:
        return np.any([np.isin(stored, given[given != 0]) for stored, given in self.ways], axis=0)

    @property
    def case_of_row(self) -> Array:
        """One of the cases that each row meets, or -1."""
        found = [np.where(given != 0, index_of(given, stored), -1) for stored, given in self.ways]
        return np.max(found, axis=0)


def corrected_by(cases: Cases, rows: Examples) -> Matches:
    """The cases whose label the rows replace. Another answer or another context makes another case."""
    texts, ids = rows.texts, _own_ids(rows)
    has_id, has_no_context = (ids != 0) & texts.has_question, texts.keys == texts.text_keys
    return Matches(
        [
            (cases.keys, texts.keys),
            (cases.text_keys, texts.text_keys * has_no_context),
            (cases.text_keys + cases.id_hashes, (texts.text_keys + ids) * has_id),
            (cases.question_keys + cases.id_hashes, (texts.question_keys + ids) * (has_id & ~texts.has_answer)),
        ]
    )


def erased_by(cases: Cases, rows: Examples, with_patients: bool) -> Matches:
    """A row goes by its text, or else by its id, or else by its patient. When in doubt, it erases more."""
    texts, ids = rows.texts, _own_ids(rows)
    has_words, is_bare = texts.word_counts > 0, texts.has_question & ~texts.has_answer
    # A context narrows a row to the cases that have the same one, if there are any.
    bare_keys = texts.keys - texts.text_keys + texts.question_keys
    stored_bare_keys = cases.keys - cases.text_keys + cases.question_keys
    has_context = texts.keys != texts.text_keys
    is_narrowed = has_context & np.isin(bare_keys, stored_bare_keys) & texts.has_question
    in_any_context = has_words & ~is_narrowed
    return Matches(
        [
            (cases.keys, texts.keys * has_words),
            (cases.keys, bare_keys * texts.has_question),
            (stored_bare_keys, bare_keys * is_bare),
            (cases.text_keys, texts.text_keys * in_any_context),
            (cases.text_keys, texts.question_keys * in_any_context),
            (cases.question_keys, texts.question_keys * (in_any_context & is_bare)),
            (cases.question_keys + cases.id_hashes, (texts.question_keys + ids) * (texts.has_question & (ids != 0))),
            (cases.id_hashes, ids * ~has_words),
            (cases.group_hashes, hash_ids(rows.groups) * ((~has_words & (ids == 0)) | with_patients)),
        ]
    )


def _own_ids(rows: Examples) -> Array:
    return hash_ids(rows.ids) * rows.has_own_id
