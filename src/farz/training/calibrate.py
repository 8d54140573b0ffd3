"""Step 5: fit probabilities, confidence, the out-of-scope guard and the thresholds to rows that no member saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from farz.arrays import Array
from farz.components.capabilities import MISSING_SPECIALTY
from farz.data.labels import Classes
from farz.data.targets import Targets
from farz.metrics.scores import TAIL_UNDER, macro_f1
from farz.model.blend import log_size
from farz.model.calibration import Calibration, TemperatureScaling, confidence_features
from farz.model.decisions import Decisions
from farz.model.out_of_scope import Guard, GuardInput, SpecialtyGuard
from farz.model.record import HeldOutScores
from farz.model.thresholds import ALREADY_COVERED, CalibrationSet
from farz.model.views import in_no_fuller_view
from farz.recipes import Recipe
from farz.training.blend import BlendedView
from farz.training.cross_fit import CrossFit
from farz.training.priors import ClassMix
from farz.training.regression import fit_softmax, weighted_sample
from farz.workers import map_values

UNFAMILIAR_SHARE = 0.03
"""This share of genuine held-out rows, the least usual ones, is given up as unfamiliar."""
_MISSING_SHARES, _LEAST_MISSING_LIMITS = (0.05, 0.5), (0.03, 0.01)
"""For the usual and the strict limit on a missing specialty: the largest share of the sure held-out rows that it may
send to review, and the lowest that it may be."""
_L2_TEMPERATURE, _L2_CONFIDENCE = 2.0, 10.0
"""How many rows' worth of evidence hold the scaling at the blend's own logits, and the confidence at the label's own
probability."""
_MIN_INVERSE_TEMPERATURE = 1e-3
"""On labels that are pure noise the fit can turn negative, which would reverse the order of the classes."""
_DEVIATION_FLOOR = 0.02
"""Added to each out-of-scope feature's standard deviation, so that one that hardly varies does not rule the rest."""
_TIE_MARGIN = 1e-4
"""Keeps the rows that lie exactly at the quantile on the familiar side."""


@dataclass(frozen=True)
class CalibratedView:
    calibration: Calibration
    decisions: Decisions
    """For the held-out rows, before the red flags and the rules."""
    predicted_without_retrieval: Array
    """For the audit: each held-out row's class with the retrieval members switched off."""


def calibrate_views(
    recipe: Recipe, fitted: CrossFit, blends: dict[str, BlendedView], classes: Classes, class_mix: ClassMix, seed: int
) -> dict[str, CalibratedView]:
    class_sizes, policy = class_mix.class_sizes, recipe.policy
    held_out_classes = np.concatenate([scored.rows.y for scored in fitted.held_out.values()])
    is_calibrated = np.bincount(held_out_classes, minlength=len(class_sizes)) > 0
    # The papers' recipes choose their label as published, unless the user states another class mix.
    predicts_likeliest = recipe.blend.method != "learned" and class_mix.kind != "train"
    keys = {view: scored.rows.keys for view, scored in fitted.held_out.items()}
    n_columns = {view: len(blended.context_weights) for view, blended in blends.items()}

    def calibrate_view(view: str) -> CalibratedView:
        scored, blend, logits = fitted.held_out[view], blends[view].blend, blends[view].logits
        scaling = fit_scaling(logits, scored.rows.y, class_mix, predicts_likeliest, seed)
        calibration = fit_calibration(
            scaling,
            logits,
            scored.out_of_scope,
            fitted.ensemble.guard_inputs,
            scored.targets,
            class_mix,
            is_calibrated,
            in_no_fuller_view(view, keys, n_columns),
        )
        thresholds = calibration.thresholds(policy, classes, class_sizes)
        decisions = calibration.decide(logits, scored.out_of_scope, class_sizes, policy, thresholds)
        other_scores = {member: scored.scores[member] for member in recipe.voters_without_retrieval}
        other_logits = blend.logits(other_scores, class_sizes) + blends[view].context_logits
        _, without_retrieval = scaling.apply(other_logits, class_sizes)
        return CalibratedView(calibration, decisions, without_retrieval)

    return map_values(calibrate_view, {view: view for view in blends})


def fit_scaling(
    logits: Array, y: Array, class_mix: ClassMix, predicts_likeliest: bool, seed: int
) -> TemperatureScaling:
    """Temperature scaling, with one more weight that undoes the blend's lean towards small classes."""
    rows, row_weights = weighted_sample(y, class_mix.class_weights(), seed)
    size = log_size(class_mix.class_sizes, np.log(class_mix.class_sizes).mean())
    features = np.stack(np.broadcast_arrays(logits[rows], size))
    start, offsets = np.array([1.0, 0.0]), class_mix.offsets()
    inverse_temperature, size_weight = fit_softmax(features, y[rows], row_weights, start, _L2_TEMPERATURE, offsets)
    inverse_temperature = max(float(inverse_temperature), _MIN_INVERSE_TEMPERATURE)
    return TemperatureScaling(inverse_temperature, float(size_weight), offsets, predicts_likeliest)


def fit_calibration(
    scaling: TemperatureScaling,
    logits: Array,
    out_of_scope: Array,
    guard_inputs: Sequence[GuardInput],
    targets: Targets,
    class_mix: ClassMix,
    is_calibrated: Array,
    has_no_more_context: Array,
) -> Calibration:
    """The arrays have a row for each entry of the targets. An example counts once, however many labels it has."""
    logits, out_of_scope, y = logits[targets.first_entries], out_of_scope[targets.first_entries], targets.first
    class_sizes, row_weights = class_mix.class_sizes, class_mix.class_weights()[y]
    probabilities, predicted = scaling.apply(logits, class_sizes)
    correct = targets.credited(predicted) == y
    guard = _fit_guard(out_of_scope, guard_inputs)
    familiarity = guard.familiarity(out_of_scope)

    features = confidence_features(probabilities, predicted, class_sizes, familiarity)
    confidence_weights = fit_confidence(features, correct, row_weights)
    confidence = expit(features @ confidence_weights)

    order = np.argsort(-confidence, kind="stable")
    calibration_set = CalibrationSet(
        confidence=confidence[order],
        correct=correct[order],
        weights=row_weights[order],
        eligible=((familiarity >= guard.threshold) & is_calibrated[predicted])[order],
        conformity_scores=np.where(correct, ALREADY_COVERED, probabilities[np.arange(len(y)), y])[order],
        in_tail=(class_sizes[y] < TAIL_UNDER)[order],
        predicted=predicted[order],
        has_no_more_context=has_no_more_context[targets.first_entries][order],
    )
    expected_shares = np.average(probabilities, axis=0, weights=row_weights) if len(y) else class_mix.shares
    specialty_guard = _fit_specialty_guard(out_of_scope, guard_inputs, confidence, row_weights)
    return Calibration(
        scaling, guard, confidence_weights, calibration_set, is_calibrated, expected_shares, specialty_guard
    )


def fit_confidence(features: Array, correct: Array, row_weights: Array) -> Array:
    """A logistic regression is a softmax over wrong and right. It starts from the first feature alone."""
    wrong_and_right = np.stack([np.zeros_like(features.T), features.T], axis=2).astype(np.float32)
    return fit_softmax(wrong_and_right, correct.astype(int), row_weights, np.eye(features.shape[1])[0], _L2_CONFIDENCE)


def _fit_specialty_guard(
    features: Array, guard_inputs: Sequence[GuardInput], confidence: Array, row_weights: Array
) -> SpecialtyGuard | None:
    """Where the classes are broad or are no specialties, ordinary rows have high values, and the limits follow them."""
    names = [guard_input.name for guard_input in guard_inputs]
    if MISSING_SPECIALTY.name not in names or not len(features):
        return None
    column = names.index(MISSING_SPECIALTY.name)
    of_sure_rows = features[confidence >= np.median(confidence), column]
    limit, strict_limit = np.maximum(np.quantile(of_sure_rows, 1 - np.array(_MISSING_SHARES)), _LEAST_MISSING_LIMITS)
    usual_share = np.average(features[:, column], weights=row_weights)
    return SpecialtyGuard(column, float(limit), float(strict_limit), float(usual_share))


def _fit_guard(features: Array, guard_inputs: Sequence[GuardInput]) -> Guard:
    weights = np.array([guard_input.weight for guard_input in guard_inputs])
    unknown_text = np.array([guard_input.value_if_unknown for guard_input in guard_inputs])
    if not len(features):
        return Guard(np.zeros(len(weights)), weights, float(unknown_text @ weights))
    means = features.mean(axis=0, dtype=float)
    weights = weights / (features.std(axis=0) + _DEVIATION_FLOOR)
    weights /= max(float(((features - means) @ weights).std()), 1.0)
    quantile = np.quantile((features - means) @ weights, UNFAMILIAR_SHARE) - _TIE_MARGIN
    # A text of which nothing is known is unfamiliar even where some held-out rows were like that. A feature that is
    # always zero, as nearness to the cases is in a model without any, says nothing.
    unknown_text = unknown_text * features.any(axis=0)
    return Guard(means, weights, float(max(quantile, (unknown_text - means) @ weights)))


def summarise(targets: Targets, decisions: Decisions, class_mix: ClassMix) -> HeldOutScores:
    """The few figures that `train` prints, restated for the class mix."""
    if not len(targets):
        return HeldOutScores(rows=0)
    decisions, y = decisions.take(targets.first_entries), targets.first
    predicted, row_weights = targets.credited(decisions.predicted), class_mix.class_weights()[y]
    correct, automatic = predicted == y, decisions.is_automatic
    precision = float(np.average(correct[automatic], weights=row_weights[automatic])) if automatic.any() else None
    scores = HeldOutScores(
        rows=len(y),
        macro_f1=macro_f1(y, predicted, row_weights),
        accuracy=float(np.average(correct, weights=row_weights)),
        automatic_share=float(np.average(automatic, weights=row_weights)),
        automatic_precision=precision,
    )
    if class_mix.kind != "train":
        scores["unweighted_macro_f1"] = macro_f1(y, predicted)
    return scores
