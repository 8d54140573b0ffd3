"""Fit a blend to held-out scores."""

import numpy as np

from farz.arrays import Array, softmax
from farz.metrics.scores import macro_f1
from farz.model.blend import Blend, Consensus, Learned, Mix, Scores, Stack, centred, consensus_terms, size_feature
from farz.recipes import Recipe
from farz.training.priors import ClassMix
from farz.training.regression import fit_softmax, sample

TEMPERING = 0.5
"""The learned blend decides as if the classes' shares were their square roots, which serves macro-F1."""
_PARTS = 4
_CONSENSUS_ROWS = 200
"""With fewer held-out rows, which classes are related is mostly noise."""
_ROWS_PER_WEIGHT = 300


def learned(members: list[str], scores: Scores, y: Array, mix: ClassMix, seed: int, across: bool = False) -> Learned:
    """With `across` it also gets a consensus, which fixes its list of classes."""
    rows, weights = sample(y, mix.row_weights(TEMPERING), seed)
    typical, offsets, count = float(np.log(mix.sizes).mean()), mix.offsets(TEMPERING), len(members)
    size = size_feature(mix.sizes, typical)
    own = centred(np.stack([scores[name][rows] for name in members]))
    spread = own.std(axis=(1, 2)) if len(rows) else np.full(count, 0.1, np.float32)
    spread[spread < 1e-6] = np.inf  # a member that never told two classes apart gets no weight
    own /= spread[:, None, None]
    features = np.concatenate([own, own * size, np.broadcast_to(size, own[:1].shape)])
    start = np.r_[np.full(count, 1 / count), np.zeros(count + 1)]
    pull = np.r_[np.full(count, 10), np.full(count, 200), 5]
    found = fit_softmax(features, y[rows], weights, start, pull, offsets)
    consensus = None
    if across and len(rows):
        total = np.tensordot(found[:count].astype(np.float32), own, 1)
        scale = total.std() + 1e-6
        total /= scale
        usual, related = total.mean(axis=0), _correlations(total)
        member_weights = (found[:count] / spread / scale).astype(np.float32)
        features = np.concatenate([features, consensus_terms(total, usual, related)])
        found = fit_softmax(features, y[rows], weights, np.r_[start, 0, 0], np.r_[pull, 20, 20], offsets)
        consensus = Consensus(member_weights, usual, related, found[-2:].astype(np.float32))
    by_member = (found[: 2 * count].reshape(2, count) / spread).T.astype(np.float32)
    return Learned(members, by_member, float(found[2 * count]), typical, offsets, consensus)


def _correlations(values: Array) -> Array:
    """Between different columns."""
    standard = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
    return standard.T @ standard / len(values) * (1 - np.eye(values.shape[1], dtype=np.float32))


def _mix(recipe: Recipe, scores: Scores, y: Array, sizes: Array) -> Mix:
    members, alphas = recipe.voters, recipe.blend.alpha
    if not alphas:
        weights = np.array([recipe.members[name].weight for name in members], np.float32)
        return Mix(members, weights / weights.sum())
    # Ties go to the middle of the grid, which is the paper's value.
    mixes = [
        Mix(members, np.array([a, 1 - a], np.float32)) for a in sorted(alphas, key=lambda a: abs(a - np.median(alphas)))
    ]
    return max(mixes, key=lambda one: macro_f1(y, one.logits(scores, sizes).argmax(axis=1))) if len(y) else mixes[0]


def _stack(members: list[str], scores: Scores, y: Array, classes: int) -> Stack:
    from sklearn.linear_model import LogisticRegression

    # One made-up row for each class, on which the members agree, lets a class that was never held out be chosen.
    inputs = np.vstack([np.hstack([softmax(scores[name]) for name in members]), np.tile(np.eye(classes), len(members))])
    fitted = LogisticRegression(max_iter=300).fit(inputs, np.r_[y, np.arange(classes)])
    weights, bias = fitted.coef_.T, fitted.intercept_
    if classes == 2:
        weights, bias = np.hstack([0 * weights, weights]), np.r_[0, bias]
    return Stack(members, weights.reshape(len(members), classes, classes).astype(np.float32), bias.astype(np.float32))


def fit(recipe: Recipe, scores: Scores, y: Array, bundle: Array, mix: ClassMix, seed: int) -> tuple[Blend, Array]:
    """The blend, and logits for the same rows that it has not overfitted.

    Unless the rows far outnumber its weights, each part of them gets its logits from a blend fitted on the rest.
    """

    def fit_on(rows: Array) -> Blend:
        some = {name: scores[name][rows] for name in recipe.voters}
        if recipe.blend.method == "mix":
            return _mix(recipe, some, y[rows], mix.sizes)
        if recipe.blend.method == "stack":
            return _stack(recipe.voters, some, y[rows], len(mix.sizes))
        return learned(recipe.voters, some, y[rows], mix, seed, across=len(y) >= _CONSENSUS_ROWS)

    blend = fit_on(np.arange(len(y)))
    logits = blend.logits(scores, mix.sizes)
    if isinstance(blend, Mix) or len(y) > _ROWS_PER_WEIGHT * blend.weights.size:
        return blend, logits
    part = np.random.default_rng(seed).integers(_PARTS, size=bundle.max(initial=0) + 1)[bundle]
    for inside in (part == index for index in np.unique(part)):
        logits[inside] = fit_on(np.flatnonzero(~inside)).logits(
            {name: own[inside] for name, own in scores.items()}, mix.sizes
        )
    return blend, logits
