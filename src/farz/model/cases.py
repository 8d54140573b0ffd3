"""What a model remembers about the rows that it learned from. It knows them by hashes, and keeps no text."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farz.arrays import Array, index_of
from farz.data.examples import Examples, Id
from farz.data.targets import Targets
from farz.data.texts import Texts
from farz.model.decisions import NO_CLASS

_ADDED_CLASS_LOGIT = -50
"""A class that was added since training had no chance when the rows were held out."""


@dataclass(frozen=True)
class Cases:
    """One case for each label of each example. Texts to look for must come through `Model.inputs`."""

    keys: Array
    question_keys: Array
    text_keys: Array
    """Of the question and the answer, without the context."""
    y: Array
    is_added: Array
    """Whether the case came through `add`."""
    ids_json: Array
    """The ids as the bytes of a JSON list, so that a prediction need not wait for them to be parsed."""
    has_own_id: Array
    """False where the id is only a row's number, which must not be mistaken for a platform's id."""
    group_hashes: Array
    """Of each case's group, such as its patient, and 0 where it has none."""

    @classmethod
    def of(cls, examples: Examples, targets: Targets, added: bool) -> "Cases":
        texts, rows = examples.texts, targets.examples
        ids = _as_bytes([examples.ids[row] for row in rows.tolist()])
        keys, is_added = (texts.keys[rows], texts.question_keys[rows], texts.text_keys[rows]), np.full(len(rows), added)
        return cls(*keys, targets.y, is_added, ids, examples.has_own_id[rows], hash_ids(examples.groups)[rows])

    @classmethod
    def empty(cls) -> "Cases":
        hashes, flags = np.zeros(0, np.uint64), np.zeros(0, bool)
        return cls(hashes, hashes, hashes, np.zeros(0, np.int64), flags, _as_bytes([]), flags, hashes)

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Cases") -> "Cases":
        return Cases(
            np.r_[self.keys, other.keys],
            np.r_[self.question_keys, other.question_keys],
            np.r_[self.text_keys, other.text_keys],
            np.r_[self.y, other.y],
            np.r_[self.is_added, other.is_added],
            _as_bytes(self.ids + other.ids),
            np.r_[self.has_own_id, other.has_own_id],
            np.r_[self.group_hashes, other.group_hashes],
        )

    @cached_property
    def ids(self) -> list[Id]:
        return json.loads(self.ids_json.tobytes())

    def take(self, rows: Array) -> "Cases":
        ids = _as_bytes([self.ids[row] for row in rows.tolist()])
        return Cases(
            self.keys[rows],
            self.question_keys[rows],
            self.text_keys[rows],
            self.y[rows],
            self.is_added[rows],
            ids,
            self.has_own_id[rows],
            self.group_hashes[rows],
        )

    def with_ids_of(self, earlier: "Cases", places: Array) -> "Cases":
        """A correction keeps the id and the patient of the case at its place in `earlier`, unless it has its own."""
        ids, has_own_id, groups = list(self.ids), self.has_own_id.copy(), self.group_hashes.copy()
        for case in np.flatnonzero(places >= 0).tolist():
            groups[case] = groups[case] or earlier.group_hashes[places[case]]
            if not has_own_id[case] and earlier.has_own_id[places[case]]:
                ids[case], has_own_id[case] = earlier.ids[places[case]], True
        return replace(self, ids_json=_as_bytes(ids), has_own_id=has_own_id, group_hashes=groups)

    @cached_property
    def id_hashes(self) -> Array:
        return hash_ids(self.ids) * self.has_own_id

    def has_question_of(self, texts: Texts) -> Array:
        """Whether the model learned from each text's question, with any answer."""
        return np.isin(texts.question_keys, self.question_keys) & texts.has_question

    @cached_property
    def _added(self) -> tuple[Array, Array]:
        return self.keys[self.is_added], self.y[self.is_added]

    def corrections(self, texts: Texts) -> Array | None:
        """The class that a person gave each text through `add`, or `NO_CLASS`. None if nothing was ever added."""
        keys, y = self._added
        if not len(keys):
            return None
        cases = index_of(texts.keys, keys)
        if texts.context:  # a label that was given without a context holds in any
            cases = np.where(cases >= 0, cases, index_of(texts.text_keys, keys))
        return np.where(cases >= 0, y[cases], NO_CLASS)


def hash_ids(ids: Sequence[Id]) -> Array:
    """Equal for 7 and "7", and 0 for None."""
    digests = (
        bytes(8) if id is None else hashlib.blake2b(str(id).encode(errors="replace"), digest_size=8).digest()
        for id in ids
    )
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def _as_bytes(ids: Sequence[Id]) -> Array:
    return np.frombuffer(json.dumps(ids).encode(), np.uint8)


@dataclass(frozen=True)
class HeldOut:
    """One view's results for rows that the members had not seen. The audit scores training rows by them."""

    keys: Array
    """The hash of each whole row, answer included, in either view."""
    y: Array
    logits: Array
    out_of_scope: Array
    predicted_without_retrieval: Array

    def logits_of(self, n_classes: int) -> Array:
        return np.pad(self.logits, [(0, 0), (0, n_classes - self.logits.shape[1])], constant_values=_ADDED_CLASS_LOGIT)

    def take(self, rows: Array) -> "HeldOut":
        return HeldOut(*(values[rows] for values in vars(self).values()))
