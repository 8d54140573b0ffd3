"""The four functions of `scipy.special` that a prediction needs, each over the last axis.

Importing that module would add a tenth to the time of a cold prediction, so the code that predicts uses these. All
other code uses SciPy's, and a test holds the two equal.
"""

import numpy as np

from farz.arrays import EPSILON, Array

_MAX_LOG_ODDS = 30
"""The logistic function is flat past this, and its exponential would overflow far beyond it."""


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def expit(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)))


def entropy(probabilities: Array) -> Array:
    """In nats."""
    return -(probabilities * np.log(np.maximum(probabilities, EPSILON))).sum(axis=-1)
