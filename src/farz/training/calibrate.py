"""Fit probabilities, confidence, familiarity and the evidence for thresholds to rows that the members never saw."""

import numpy as np

from farz.arrays import Array
from farz.metrics.scores import TAIL_UNDER
from farz.model.blend import size_feature
from farz.model.calibration import Calibration, Evidence, Familiarity, Scale, confidence_features, sigmoid
from farz.training.priors import ClassMix
from farz.training.regression import fit_softmax, sample

UNFAMILIAR_SHARE = 0.03
"""This share of genuine held-out rows, the least usual ones, is given up as unfamiliar."""
_SIGNAL_WEIGHTS = np.array([2.0, 1.0, 1.0])
_NOTHING_KNOWN = np.array([0, 0, 0.3])
"""No known word, no known pair, and the similarity that the nearest case reaches by chance."""
SIGNALS = len(_SIGNAL_WEIGHTS)


def fit(
    logits: Array,
    signals: Array,
    y: Array,
    mix: ClassMix,
    trusted: Array,
    by_probability: bool,
    seed: int,
    scale: Scale | None = None,
) -> Calibration:
    """A `scale` that is given is kept."""
    sizes = mix.sizes
    scale = scale or _scale(logits, y, mix, by_probability, seed)
    probabilities, chosen = scale.apply(logits, sizes)
    right, weights = chosen == y, mix.row_weights()[y]
    familiarity = _familiarity(signals)
    usual = familiarity.of(signals)
    features = confidence_features(probabilities, chosen, sizes, usual)
    # A logistic regression is a softmax over wrong and right. It starts from the chosen class's own probability.
    two_sided = np.stack([np.zeros_like(features.T), features.T], axis=2).astype(np.float32)
    coefficients = fit_softmax(two_sided, right.astype(int), weights, np.eye(features.shape[1])[0], 10.0)
    confidence = sigmoid(features @ coefficients)
    needed = np.where(right, 2, probabilities[np.arange(len(y)), y])
    eligible = (usual >= familiarity.floor) & trusted[chosen]
    order = np.argsort(-confidence, kind="stable")
    evidence = Evidence(
        *(part[order] for part in (confidence, right, weights, eligible, needed, sizes[y] < TAIL_UNDER))
    )
    return Calibration(scale, familiarity, coefficients, evidence, trusted)


def _scale(logits: Array, y: Array, mix: ClassMix, by_probability: bool, seed: int) -> Scale:
    rows, weights = sample(y, mix.row_weights(), seed)
    features = np.stack(np.broadcast_arrays(logits[rows], size_feature(mix.sizes, np.log(mix.sizes).mean())))
    sharpness, size_weight = fit_softmax(features, y[rows], weights, np.array([1.0, 0.0]), 2.0, mix.offsets())
    return Scale(max(float(sharpness), 1e-3), float(size_weight), mix.offsets(), by_probability)


def _familiarity(signals: Array) -> Familiarity:
    if not len(signals):
        return Familiarity(np.zeros(signals.shape[1]), _SIGNAL_WEIGHTS, float(_NOTHING_KNOWN @ _SIGNAL_WEIGHTS))
    centre = signals.mean(axis=0, dtype=float)
    weights = _SIGNAL_WEIGHTS / (signals.std(axis=0) + 0.02)
    weights /= max(float(((signals - centre) @ weights).std()), 1.0)
    # A text of which nothing is known is unfamiliar even where some held-out rows were like that.
    floor = max(np.quantile((signals - centre) @ weights, UNFAMILIAR_SHARE) - 1e-4, (_NOTHING_KNOWN - centre) @ weights)
    return Familiarity(centre, weights, float(floor))
