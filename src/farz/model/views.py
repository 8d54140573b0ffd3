"""A model blends and calibrates twice, for answered texts and for bare questions. Each of the two is a view."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.data.texts import Texts
from farz.model.blend import Blend, LearnedBlend
from farz.model.calibration import Calibration
from farz.model.ensemble import MemberScores
from farz.probabilities import log_softmax

ANSWERED, QUESTION = "answered", "question"


def rows_by_view(texts: Texts) -> dict[str, Array]:
    """The rows that each view takes, for the views that take any. A text without words is in neither."""
    in_view = {ANSWERED: texts.has_answer, QUESTION: texts.has_question & ~texts.has_answer}
    return {view: np.flatnonzero(inside) for view, inside in in_view.items() if inside.any()}


@dataclass(frozen=True)
class View:
    blend: Blend
    added_class_blend: LearnedBlend
    """A blend of the members that `add` can teach. It shares out the probability between old and added classes."""
    calibration: Calibration
    trained_class_sizes: Array

    def logits(self, scores: MemberScores, class_sizes: Array, switched_off: Collection[str] = ()) -> Array:
        voting = {member: member_scores for member, member_scores in scores.items() if member not in switched_off}
        logits = log_softmax(self.blend.logits(voting, self.trained_class_sizes))
        n_trained = len(self.trained_class_sizes)
        if len(class_sizes) == n_trained:
            return logits
        shares = log_softmax(self.added_class_blend.logits(scores, class_sizes))
        trained_share = np.logaddexp.reduce(shares[:, :n_trained], axis=1, keepdims=True)
        return np.hstack([logits + trained_share, shares[:, n_trained:]])
