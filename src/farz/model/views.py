"""A model blends and calibrates twice, for answered texts and for bare questions. Each of the two is a view.

With columns of context, each has further views, such as "question with age".
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from farz.arrays import Array
from farz.data.texts import Texts
from farz.model.blend import Blend, LearnedBlend
from farz.model.calibration import Calibration
from farz.model.context import ContextEvidence
from farz.model.ensemble import MemberScores
from farz.probabilities import log_softmax

ANSWERED, QUESTION = "answered", "question"
_WITH = " with "


def view_with(view: str, context_names: Sequence[str]) -> str:
    return view + _WITH + ", ".join(context_names)


def without_context(view: str) -> str:
    return view.partition(_WITH)[0]


def rows_by_view(texts: Texts, views: Mapping[str, "View"], evidence: ContextEvidence) -> dict[str, Array]:
    """The rows that each view takes, for the views that take any. A text without words is in none.

    A row goes to the view that reads the most of its context, and needs none that it lacks.
    """
    is_open = {ANSWERED: texts.has_answer, QUESTION: texts.has_question & ~texts.has_answer}
    rows = {}
    for name in sorted(views, key=lambda name: -len(views[name].context_weights)):
        inside = is_open[without_context(name)] & evidence.has_all(list(views[name].context_weights), len(texts))
        is_open[without_context(name)] = is_open[without_context(name)] & ~inside
        if inside.any():
            rows[name] = np.flatnonzero(inside)
    return rows


def in_no_fuller_view(view: str, keys: Mapping[str, Array], n_columns: Mapping[str, int]) -> Array:
    """For each of a view's held-out rows. `keys` has those by view, and `n_columns` how much context each reads."""
    fuller = [
        other
        for other in keys
        if without_context(other) == without_context(view) and n_columns[other] > n_columns[view]
    ]
    return ~np.isin(keys[view], np.concatenate([keys[view][:0], *(keys[other] for other in fuller)]))


@dataclass(frozen=True)
class View:
    blend: Blend
    added_class_blend: LearnedBlend
    """A blend of the members that `add` can teach. It shares out the probability between old and added classes."""
    calibration: Calibration
    trained_class_sizes: Array
    context_weights: dict[str, float] = field(default_factory=dict)
    """By the name of each column that it reads."""

    def logits(
        self, scores: MemberScores, evidence: ContextEvidence, class_sizes: Array, switched_off: Collection[str] = ()
    ) -> Array:
        voting = {member: member_scores for member, member_scores in scores.items() if member not in switched_off}
        logits = log_softmax(
            self.blend.logits(voting, self.trained_class_sizes) + evidence.weighted(self.context_weights)
        )
        n_trained = len(self.trained_class_sizes)
        if len(class_sizes) == n_trained:
            return logits
        shares = log_softmax(self.added_class_blend.logits(scores, class_sizes))
        trained_share = np.logaddexp.reduce(shares[:, :n_trained], axis=1, keepdims=True)
        return np.hstack([logits + trained_share, shares[:, n_trained:]])
