"""A trained model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from farz.arrays import Array, entropy, find, softmax
from farz.data.examples import Id
from farz.data.labels import Classes
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.blend import Scores
from farz.model.calibration import REASONS, RULE, Policy, Verdicts
from farz.model.parts import ANSWERED, QUESTION, Branch, Cases, HeldOut, View
from farz.model.prediction import Prediction
from farz.model.rules import Rules
from farz.recipes import Recipe

_DECIDED_LEAD = 4.0
"""By how many logits the label that a person gave to an added case leads, when that very text comes again."""


@dataclass(frozen=True)
class Reading:
    """What the members make of some texts, before any decision."""

    texts: Texts
    scores: Scores
    signals: Array
    logits: Array
    rows: dict[str, Array]
    """The rows that each view takes. A text without words is in neither."""


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    recipe: Recipe
    classes: Classes
    sizes: Array
    branches: list[Branch]
    views: dict[str, View]
    policy: Policy
    cases: Cases
    held_out: dict[str, HeldOut]
    training: dict[str, Any]
    """The seed, the data's fingerprint, the cross-validated scores and each fine-tuning's history."""
    fingerprint: str | None = None
    """A hash of the folder that the model was loaded from."""

    def __repr__(self) -> str:
        return f"<farz.Model {self.recipe.name}: {len(self.classes)} classes, {self.sizes.sum()} rows>"

    def save(self, path: str | PathLike[str], force: bool = True) -> None:
        """Write a model folder. An existing model is replaced in one step; any other folder never is."""
        from farz.model.storage.folder import save

        save(self, path, force)

    def with_policy(
        self,
        precision: float | None = None,
        coverage: float | None = None,
        rules: str | PathLike[str] | Rules | None = None,
    ) -> "Model":
        """The same model with another target or other rules. Nothing is refitted."""
        given = {"precision": precision, "coverage": coverage, "rules": rules and Rules.read(rules, self.classes)}
        changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        return replace(self, policy=replace(self.policy, **changes))

    def predict(
        self, texts: Iterable[Any] | Texts, ids: Sequence[Id] | None = None, probabilities: bool = False
    ) -> list[Prediction]:
        """One prediction for each text, in order. A text is a question, or a question and answer in the template."""
        if hasattr(texts, "columns") or isinstance(texts, PathLike):
            raise DataError("predict takes texts, not a file or a whole data frame. Pass the text column.")
        if not isinstance(texts, Texts):
            texts = Texts.parse([texts] if isinstance(texts, str) else texts)
        ids = range(len(texts)) if ids is None else list(ids)
        if len(ids) != len(texts):
            raise DataError(f"There are {len(ids)} ids for {len(texts)} texts. Give one id for each text.")
        found: list[Prediction] = []
        for rows, batch in texts.batches():
            reading = self.read(batch)
            found += self.predictions(reading, self.decide(reading), ids[rows[0] : rows[-1] + 1], probabilities)
        return found

    def assess(self, texts: Texts) -> Verdicts:
        """The decisions as arrays."""
        pieces = [(rows, self.decide(self.read(batch))) for rows, batch in texts.batches()]
        return Verdicts.gather(pieces, len(texts), len(self.classes))

    def usable_part(self, texts: Texts) -> Texts:
        """A model that was trained without answers reads the questions alone."""
        return texts if ANSWERED in self.views or not texts.has_answer.any() else texts.without_answers()

    def read(self, whole: Texts) -> Reading:
        texts = self.usable_part(whole)
        gathered: dict[str, list[Array]] = {}
        signals = np.empty(0)
        for branch in self.branches:
            own, found = branch.read(branch.representation.vectors(texts))
            signals = signals if found is None else found
            for name, values in own.items():
                gathered.setdefault(name, []).append(values)
        scores = {name: np.mean(folds, axis=0) for name, folds in gathered.items()}
        views = {ANSWERED: texts.has_answer, QUESTION: texts.has_question & ~texts.has_answer}
        rows = {view: np.flatnonzero(inside) for view, inside in views.items() if inside.any()}
        logits = self._blended(scores, rows, len(texts))
        keys, decided = self._decided
        if len(keys):
            at = find(texts.keys, keys)
            again = np.flatnonzero(at >= 0)
            logits[again, decided[at[again]]] = logits[again].max(axis=1) + _DECIDED_LEAD
        return Reading(whole, scores, signals, logits, rows)

    def _blended(self, scores: Scores, rows: dict[str, Array], count: int) -> Array:
        logits = np.zeros((count, len(self.classes)), np.float32)
        for view, places in rows.items():
            logits[places] = self.views[view].logits({name: own[places] for name, own in scores.items()}, self.sizes)
        logits[:, self._withdrawn] = -60
        return logits

    @cached_property
    def _withdrawn(self) -> Array:
        """The added classes that have lost all their cases again."""
        added = np.arange(len(next(iter(self.views.values())).trained_sizes), len(self.classes))
        return np.setdiff1d(added, self.cases.y) if len(added) else added

    def without_retrieval(self, reading: Reading) -> Reading:
        scores = {name: reading.scores[name] for name in self.recipe.without_retrieval}
        return replace(reading, logits=self._blended(scores, reading.rows, len(reading.texts)))

    @cached_property
    def _decided(self) -> tuple[Array, Array]:
        """The added cases, latest first."""
        return self.cases.keys[self.cases.added][::-1], self.cases.y[self.cases.added][::-1]

    def decide(self, reading: Reading) -> Verdicts:
        pieces = [
            (
                rows,
                self.views[view].calibration.decide(
                    reading.logits[rows], reading.signals[rows], self.sizes, self.policy
                ),
            )
            for view, rows in reading.rows.items()
        ]
        return self.ruled(Verdicts.gather(pieces, len(reading.texts), len(self.classes)), reading.texts)

    def ruled(self, verdicts: Verdicts, texts: Texts) -> Verdicts:
        rules = self.policy.rules
        hit = rules.mentioned(texts) | verdicts.candidates[:, rules.guarded(self.classes)].any(axis=1)
        return replace(verdicts, reasons=np.maximum(verdicts.reasons, RULE * hit))

    @property
    def entropy_member(self) -> str | None:
        """The member that averages passes with dropout on, if there is one."""
        several = [name for name, part in self.recipe.encoders.items() if getattr(part, "passes", 1) > 1]
        return next((name for name in self.recipe.voters if self.recipe.members[name].on in several), None)

    def predictions(
        self, reading: Reading, verdicts: Verdicts, ids: Sequence[Id], probabilities: bool = False
    ) -> list[Prediction]:
        labels, names = self.classes.labels, self.classes.names
        departments = self.policy.rules.department_of(self.classes)
        rows, places = np.nonzero(verdicts.candidates)
        order = np.lexsort((-verdicts.probabilities[rows, places], places != verdicts.chosen[rows], rows))
        candidates = [labels[place] for place in places[order].tolist()]
        bounds = np.searchsorted(rows, np.arange(len(ids) + 1)).tolist()
        member = self.entropy_member
        spread = entropy(softmax(reading.scores[member].astype(float))).round(4).tolist() if member else None
        tables = verdicts.probabilities.astype(float).round(6).tolist() if probabilities else None
        columns = zip(
            ids, verdicts.chosen.tolist(), verdicts.confidence.round(4).tolist(), verdicts.reasons.tolist(), strict=True
        )
        return [
            Prediction(id, None, None, 0.0, True, REASONS[reason], [])
            if chosen < 0
            else Prediction(
                id,
                labels[chosen],
                names[chosen],
                confidence,
                reason > 0,
                REASONS[reason],
                candidates[bounds[row] : bounds[row + 1]],
                departments.get(chosen),
                spread[row] if spread else None,
                dict(zip(labels, tables[row], strict=True)) if tables else None,
            )
            for row, (id, chosen, confidence, reason) in enumerate(columns)
        ]
