"""Step 4: learn from held-out scores how to join the members."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import log_softmax, softmax

from farz.arrays import Array
from farz.components.base import Trait
from farz.components.capabilities import SupportsPartialFit
from farz.metrics.scores import macro_f1
from farz.model.blend import (
    Blend,
    CrossClass,
    LearnedBlend,
    MixedBlend,
    StackedBlend,
    centred,
    cross_class_terms,
    log_size,
)
from farz.model.ensemble import MemberScores
from farz.recipes import Recipe
from farz.training.cross_fit import CrossFit, ScoredRows
from farz.training.priors import ClassMix
from farz.training.regression import fit_softmax, weighted_sample
from farz.workers import map_values

PRIOR_POWER = 0.5
"""The learned blend decides as if the classes' shares were their square roots, which serves macro-F1."""
_PRIOR_POWER_WITH_KNOWLEDGE = 0.75
"""The medical knowledge speaks for the small classes itself, so with it the full lean chooses them too often."""
_L2_MEMBER, _L2_MEMBER_SLOPE, _L2_SIZE, _L2_CROSS_CLASS = 10, 200, 5, 20
"""How many rows' worth of evidence hold each kind of weight to its start: equal members, and every other term at zero.
How a member's weight shifts with the class's size rests on the few rows of small classes, so it is held hardest."""
_MIN_CROSS_CLASS_ROWS = 200
"""With fewer held-out rows, which classes are related is mostly noise."""
_ROWS_PER_WEIGHT = 300
"""With more held-out rows than this for each of its weights, a blend cannot overfit them noticeably."""
_INNER_FOLDS = 4
"""Otherwise the rows get their logits from blends that were fitted on the other three quarters."""
_USUAL_DEVIATION = 0.1
"""The standard deviation that a member's scores are assumed to have, where no row was held out to measure it."""
_TINY_DEVIATION = 1e-6
"""Scores that vary less than this are constant, but for rounding."""
_STACKING_ITERATIONS = 300
"""Three times scikit-learn's default, since there is a weight for every member and pair of classes."""


@dataclass(frozen=True)
class BlendedView:
    blend: Blend
    added_class_blend: LearnedBlend
    """A second blend, of only the members that `add` can teach. It is what scores a class that is added later."""
    logits: Array
    """For the held-out rows: log probabilities that the blend has not overfitted."""
    context_weights: dict[str, float] = field(default_factory=dict)
    context_logits: Array | float = 0.0
    """In a view with context: what that adds to the held-out rows' logits."""


def blend_views(recipe: Recipe, fitted: CrossFit, class_mix: ClassMix, seed: int) -> dict[str, BlendedView]:
    teachable = [member for member in recipe.members if issubclass(recipe.head_class(member), SupportsPartialFit)]

    def blend_view(scored: ScoredRows) -> BlendedView:
        blend = _fit_blend(recipe, scored, class_mix, seed, n_held_out=len(scored.rows))
        logits = _unbiased_logits(recipe, blend, scored, class_mix, seed)
        added_class_blend = fit_learned(teachable, scored.scores, scored.rows.y, class_mix, seed)
        return BlendedView(blend, added_class_blend, log_softmax(logits, axis=1).astype(np.float32))

    return map_values(blend_view, fitted.held_out)


def _fit_blend(recipe: Recipe, scored: ScoredRows, class_mix: ClassMix, seed: int, n_held_out: int) -> Blend:
    scores, y = scored.scores, scored.rows.y
    if recipe.blend.method == "mix":
        return _fit_mixed(recipe, scores, y, class_mix.class_sizes)
    if recipe.blend.method == "stack":
        return _fit_stacked(recipe.voters, scores, y, len(class_mix.class_sizes))
    blend = fit_learned(recipe.voters, scores, y, class_mix, seed, cross_class=n_held_out >= _MIN_CROSS_CLASS_ROWS)
    has_knowledge = any(Trait.SPECIALTIES in recipe.traits(recipe.members[member].on) for member in recipe.voters)
    if has_knowledge and class_mix.kind == "train":
        return replace(blend, size_weight=blend.size_weight + _PRIOR_POWER_WITH_KNOWLEDGE - PRIOR_POWER)
    return blend


def _unbiased_logits(recipe: Recipe, blend: Blend, scored: ScoredRows, class_mix: ClassMix, seed: int) -> Array:
    """Calibration must see the logits that new rows would get, not those of rows that the blend was fitted on."""
    logits, groups = blend.logits(scored.scores, class_mix.class_sizes), scored.rows.groups
    if isinstance(blend, MixedBlend) or len(groups) > _ROWS_PER_WEIGHT * blend.weights.size:
        return logits
    inner_folds = np.random.default_rng(seed).integers(_INNER_FOLDS, size=groups.max(initial=0) + 1)[groups]
    for fold in np.unique(inner_folds):
        inside = inner_folds == fold
        inner_blend = _fit_blend(recipe, scored.where(~inside), class_mix, seed, n_held_out=len(groups))
        logits[inside] = inner_blend.logits(scored.where(inside).scores, class_mix.class_sizes)
    return logits


def fit_learned(
    members: list[str], scores: MemberScores, y: Array, class_mix: ClassMix, seed: int, cross_class: bool = False
) -> LearnedBlend:
    """A softmax regression on the members' standardised scores. With `cross_class`, its list of classes is fixed."""
    n_members, offsets = len(members), class_mix.offsets(PRIOR_POWER)
    rows, row_weights = weighted_sample(y, class_mix.class_weights(PRIOR_POWER), seed)
    typical_log_size = float(np.log(class_mix.class_sizes).mean())
    size = log_size(class_mix.class_sizes, typical_log_size)

    standardised = centred(np.stack([scores[member][rows] for member in members]))
    deviations = standardised.std(axis=(1, 2)) if len(rows) else np.full(n_members, _USUAL_DEVIATION, np.float32)
    deviations[deviations < _TINY_DEVIATION] = np.inf  # a member that never told two classes apart gets no weight
    standardised /= deviations[:, None, None]

    # The features: each member's scores, the same times the class's size, and the size alone.
    features = np.concatenate([standardised, standardised * size, np.broadcast_to(size, standardised[:1].shape)])
    start = np.r_[np.full(n_members, 1 / n_members), np.zeros(n_members), 0]
    l2 = np.r_[np.full(n_members, _L2_MEMBER), np.full(n_members, _L2_MEMBER_SLOPE), _L2_SIZE]
    coefficients = fit_softmax(features, y[rows], row_weights, start, l2, offsets)

    correction = None
    # Among thousands of classes the sample has fewer rows than classes, and cannot tell how they are related.
    if cross_class and len(rows) >= len(size):
        # Two more features come from the members' sum under that first fit. Then everything is fitted again.
        total = np.tensordot(coefficients[:n_members].astype(np.float32), standardised, 1)
        total_deviation = total.std() + _TINY_DEVIATION
        total /= total_deviation
        sum_weights = (coefficients[:n_members] / deviations / total_deviation).astype(np.float32)
        class_means, correlations = total.mean(axis=0), _correlations(total)
        features = np.concatenate([features, cross_class_terms(total, class_means, correlations)])
        start, l2 = np.r_[start, 0, 0], np.r_[l2, _L2_CROSS_CLASS, _L2_CROSS_CLASS]
        coefficients = fit_softmax(features, y[rows], row_weights, start, l2, offsets)
        correction = CrossClass(sum_weights, class_means, correlations, coefficients[-2:].astype(np.float32))

    member_weights, member_slopes, (size_weight, *_) = np.split(coefficients, [n_members, 2 * n_members])
    weights = np.column_stack([member_weights / deviations, member_slopes / deviations]).astype(np.float32)
    return LearnedBlend(members, weights, float(size_weight), typical_log_size, offsets, correction)


def _correlations(values: Array) -> Array:
    """Between different columns. Unlike `np.corrcoef`, it gives a constant column zeros and not NaN."""
    standardised = (values - values.mean(axis=0)) / (values.std(axis=0) + _TINY_DEVIATION)
    return standardised.T @ standardised / len(values) * (1 - np.eye(values.shape[1], dtype=np.float32))


def _fit_mixed(recipe: Recipe, scores: MemberScores, y: Array, class_sizes: Array) -> MixedBlend:
    members, alphas = recipe.voters, recipe.blend.alpha
    if not alphas:
        weights = np.array([recipe.members[member].weight for member in members], np.float32)
        return MixedBlend(members, weights / weights.sum())
    # Ties go to the middle of the grid, which is the paper's value.
    middle_first = sorted(alphas, key=lambda alpha: abs(alpha - np.median(alphas)))
    blends = [MixedBlend(members, np.array([alpha, 1 - alpha], np.float32)) for alpha in middle_first]
    if not len(y):
        return blends[0]
    return max(blends, key=lambda blend: macro_f1(y, blend.logits(scores, class_sizes).argmax(axis=1)))


def _fit_stacked(members: list[str], scores: MemberScores, y: Array, n_classes: int) -> StackedBlend:
    from sklearn.linear_model import LogisticRegression

    probabilities = np.hstack([softmax(scores[member], axis=1) for member in members])
    # One made-up row for each class, on which the members agree, lets a class that was never held out be chosen.
    agreed = np.tile(np.eye(n_classes), len(members))
    regression = LogisticRegression(max_iter=_STACKING_ITERATIONS)
    regression.fit(np.vstack([probabilities, agreed]), np.r_[y, np.arange(n_classes)])
    weights, bias = regression.coef_.T, regression.intercept_
    if n_classes == 2:  # of two classes, scikit-learn scores only the second
        weights, bias = np.hstack([np.zeros_like(weights), weights]), np.r_[0, bias]
    weights = weights.reshape(len(members), n_classes, n_classes)
    return StackedBlend(members, weights.astype(np.float32), bias.astype(np.float32))
