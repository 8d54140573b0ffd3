"""Join the members' scores into one logit for each class. A member missing from `scores` is switched off."""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array, softmax

Scores = dict[str, Array]


def widened(values: Array, classes: int, fill: float = 0) -> Array:
    """`values` with room for the classes that were added since."""
    return np.concatenate([values, np.full(classes - len(values), fill, values.dtype)])


def size_feature(sizes: Array, typical: float) -> Array:
    return (np.log(np.maximum(sizes, 1)) - typical).astype(np.float32)


def centred(scores: Array) -> Array:
    return scores - scores.mean(axis=-1, keepdims=True)


def consensus_terms(total: Array, usual: Array, related: Array) -> tuple[Array, Array]:
    """From the members' weighted sum: what each class's related classes score, and the square of its own lead."""
    # Double precision keeps the order in which a matrix library adds, and so the batch, out of the result.
    shared = ((total - usual).astype(float) @ related).astype(np.float32)
    return shared, np.maximum(total, 0) ** 2 / 4


@dataclass(frozen=True)
class Consensus:
    """A correction that looks across classes, so that a small class can lean on those that resemble it."""

    member_weights: Array
    usual: Array
    """The weighted sum's mean in each class."""
    related: Array
    """Classes by classes: how far their sums rise and fall together."""
    term_weights: Array

    def logits(self, own: dict[int, Array]) -> Array:
        total = centred(np.asarray(sum(values * self.member_weights[member] for member, values in own.items())))
        shared, lead = consensus_terms(total, self.usual, self.related)
        return self.term_weights[0] * shared + self.term_weights[1] * lead


@dataclass(frozen=True)
class Learned:
    """A weight for each member that shifts with the class's size, and one for the size itself."""

    members: list[str]
    weights: Array
    """Members by two: the weight at a typical class size, and its change with the log of the size."""
    size_weight: float
    typical_size: float
    offsets: Array
    consensus: Consensus | None = None

    def logits(self, scores: Scores, sizes: Array) -> Array:
        size = size_feature(sizes, self.typical_size)
        own = {at: scores[name][:, : len(sizes)] for at, name in enumerate(self.members) if name in scores}
        total = self.size_weight * size + widened(self.offsets, len(sizes))
        for at, values in own.items():
            weight, slope = self.weights[at]
            total = total + centred(values) * (weight + slope * size)
        return total + self.consensus.logits(own) if self.consensus else total


@dataclass(frozen=True)
class Mix:
    """A weighted mean of the members' probabilities."""

    members: list[str]
    weights: Array

    def logits(self, scores: Scores, sizes: Array) -> Array:
        pairs = zip(self.members, self.weights, strict=True)
        return np.log(
            sum(weight * softmax(scores[name][:, : len(sizes)]) for name, weight in pairs if name in scores) + 1e-30
        )


@dataclass(frozen=True)
class Stack:
    """A logistic regression over every member's probability for every class."""

    members: list[str]
    weights: Array
    """Members by classes by classes."""
    bias: Array

    def logits(self, scores: Scores, sizes: Array) -> Array:
        pairs = zip(self.members, self.weights, strict=True)
        return (
            sum(softmax(scores[name][:, : len(sizes)]) @ weight for name, weight in pairs if name in scores) + self.bias
        )


Blend = Learned | Mix | Stack
