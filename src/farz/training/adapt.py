"""Adapt a trained model to the class mix of texts that have no labels."""

from dataclasses import replace

import numpy as np

from farz.arrays import Array, padded_to
from farz.data.examples import Examples
from farz.data.targets import Targets
from farz.errors import DataError
from farz.model.calibration import Calibration
from farz.model.class_mix import FEWEST_ROWS, estimate_shares, has_changed
from farz.model.model import Model
from farz.model.record import UpdateRecord
from farz.model.views import ANSWERED, QUESTION, in_no_fuller_view
from farz.training.blend import PRIOR_POWER
from farz.training.calibrate import fit_calibration
from farz.training.priors import ClassMix
from farz.training.update import updated


def adapt(model: Model, examples: Examples) -> Model:
    """Where the mix has not clearly changed, its estimate would only add noise, and the model stays as it is."""
    has_own_calibration = any("calibrated" in update for update in model.training.get("updates", []))
    if has_own_calibration or not len(model.held_out[QUESTION].y):
        cause = "was calibrated on labelled rows" if has_own_calibration else "held out no labelled rows in training"
        raise DataError(
            f"{examples.source} has no labels, and this model {cause}, so it needs labels to be calibrated. "
            "Add a column of labels."
        )
    texts = model.inputs(examples.texts)
    view = ANSWERED if texts.has_answer.mean() > 1 / 2 else QUESTION
    texts = texts if view == ANSWERED else texts.without_answers()
    rows = np.flatnonzero(texts.has_answer if view == ANSWERED else texts.has_question)
    rows = rows[~model.cases.has_question_of(texts)[rows]]
    rows = rows[np.unique(texts.keys[rows], return_index=True)[1]]
    if len(rows) < FEWEST_ROWS:
        raise DataError(
            f"{examples.source} has no labels, and {len(rows)} different texts that the model has not learned from. "
            f"Their class mix takes at least {FEWEST_ROWS}, and a few hundred to be of use."
        )

    probabilities, calibration = model.classify_texts(texts.take(rows)).probabilities, model.views[view].calibration
    expected = calibration.expected_shares_beside(probabilities)
    if not has_changed(probabilities, expected, len(calibration.calibration_set.confidence)):
        return updated(model, UpdateRecord(adapted={"rows": len(rows), "changed": False}))
    shares = estimate_shares(probabilities, expected)
    views = {
        name: replace(old, calibration=_for_shares(model, name, shares, probabilities))
        for name, old in model.views.items()
    }
    return updated(model, UpdateRecord(adapted={"rows": len(rows), "changed": True}), views=views)


def _for_shares(model: Model, view: str, shares: Array, probabilities: Array) -> Calibration:
    """The confidence and the thresholds are fitted again, to the held-out rows restated as that mix."""
    before, held_out, n_classes = model.views[view].calibration, model.held_out[view], len(model.classes)
    log_ratios = np.log(shares / before.expected_shares_beside(probabilities)).astype(np.float32)
    scaling = replace(
        before.scaling,
        offsets=padded_to(before.scaling.offsets, n_classes) + log_ratios,
        label_offsets=padded_to(before.scaling.label_offsets, n_classes) + PRIOR_POWER * log_ratios,
    )
    calibration = fit_calibration(
        scaling,
        held_out.logits_of(n_classes),
        held_out.out_of_scope,
        model.ensemble.guard_inputs,
        Targets(np.cumsum(np.r_[False, held_out.keys[1:] != held_out.keys[:-1]])[: len(held_out.y)], held_out.y),
        ClassMix("stated", shares, np.maximum(model.learned_sizes, 1)),
        padded_to(before.is_calibrated, n_classes),
        in_no_fuller_view(
            view,
            {name: rows.keys for name, rows in model.held_out.items()},
            {name: len(other.context_weights) for name, other in model.views.items()},
        ),
    )
    return replace(calibration, has_estimated_shares=True)
