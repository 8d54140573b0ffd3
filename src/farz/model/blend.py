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


@dataclass(frozen=True)
class Learned:
    """A weight for each member that shifts with the class's size, and one for the size itself."""

    members: list[str]
    weights: Array
    """Members by two: the weight at a typical class size, and its change with the log of the size."""
    size_weight: float
    typical_size: float
    offsets: Array

    def logits(self, scores: Scores, sizes: Array) -> Array:
        size = size_feature(sizes, self.typical_size)
        total = self.size_weight * size + widened(self.offsets, len(sizes))
        for member, (weight, slope) in zip(self.members, self.weights, strict=True):
            if member in scores:
                own = scores[member][:, : len(sizes)]
                total = total + (own - own.mean(axis=1, keepdims=True)) * (weight + slope * size)
        return total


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
