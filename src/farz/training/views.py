"""From the members' held-out scores to each view's blend and calibration."""

from typing import Any

import numpy as np

from farz.arrays import Array, log_softmax
from farz.components.heads import head_class
from farz.components.heads.base import Growable
from farz.evaluation.evaluate import headline
from farz.model.blend import Scores
from farz.model.calibration import Policy
from farz.model.parts import HeldOut, View
from farz.recipes import Recipe
from farz.training import blend as blending
from farz.training import calibrate as calibrating
from farz.training import cross_fit as branches
from farz.training.priors import ClassMix
from farz.training.split import Layout
from farz.workers import Local


def fit_views(
    recipe: Recipe, layout: Layout, fits: dict[str, list[branches.Fitted]], mix: ClassMix, policy: Policy
) -> tuple[dict[str, View], dict[str, HeldOut], dict[str, Any]]:
    corpus, sizes, folds = layout.corpus, mix.sizes, len(layout.splits)
    scored = np.concatenate([np.empty(0, int), *(split.held for split in layout.splits)])
    scores: Scores = {
        name: np.vstack([np.empty((0, len(sizes)), np.float32), *(one.scores[name] for one in fits[member.on][:folds])])
        for name, member in recipe.members.items()
    }
    measured = [[one.signals for one in found if one.signals is not None] for found in fits.values()]
    signals = np.vstack(next((found for found in reversed(measured) if found), [np.empty((0, calibrating.SIGNALS))]))
    growable = [name for name, member in recipe.members.items() if issubclass(head_class(member.head), Growable)]
    # The papers' recipes choose their label as published, unless the user states another class mix.
    by_probability = recipe.blend.method != "learned" and mix.kind != "train"
    trusted = np.bincount(corpus.y[scored], minlength=len(sizes)) > 0

    def fit_view(_: None, name: str) -> tuple[View, HeldOut, dict[str, Any]]:
        at = layout.rows(name, scored)
        rows, own = scored[at], {member: values[at] for member, values in scores.items()}
        y: Array = corpus.y[rows]
        blend, logits = blending.fit(recipe, own, y, corpus.owners[rows], mix, corpus.seed)
        logits = log_softmax(logits).astype(np.float32)
        calibration = calibrating.fit(logits, signals[at], y, mix, trusted, by_probability, corpus.seed)
        view = View(blend, blending.learned(growable, own, y, mix, corpus.seed), calibration, sizes)
        without = calibration.scale.apply(
            blend.logits({member: own[member] for member in recipe.without_retrieval}, sizes), sizes
        )[1]
        summary = (
            headline(y, calibration.decide(logits, signals[at], sizes, policy), mix.row_weights()[y])
            if len(y)
            else {"rows": 0}
        )
        return view, HeldOut(corpus.texts.keys[layout.origin[rows]], y, logits, signals[at], without), summary

    found = dict(zip(layout.views, Local().map(fit_view, None, layout.views), strict=True))
    return tuple({name: parts[at] for name, parts in found.items()} for at in range(3))  # type: ignore[return-value]
