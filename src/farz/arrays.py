"""Array helpers that several layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def entropy(probabilities: Array) -> Array:
    return -(probabilities * np.log(np.maximum(probabilities, 1e-12))).sum(axis=-1)


def unit(rows: Array) -> Array:
    """Scale each row to length one. A row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def offsets_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `arange(start, start + length)` for every pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def scramble(values: Array) -> Array:
    """Spread 64-bit integers evenly over all 64 bits. Saved models depend on these constants."""
    values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return values ^ (values >> np.uint64(32))


def hash_sequences(values: Array, offsets: Array) -> Array:
    """One order-sensitive 64-bit hash for each run `values[offsets[i]:offsets[i + 1]]`; 0 for an empty one."""
    position = np.arange(len(values)) - np.repeat(offsets[:-1], np.diff(offsets))
    terms = scramble(values.astype(np.uint64) + (position.astype(np.uint64) << np.uint64(32)))
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])[offsets])


def find(wanted: Array, keys: Array) -> Array:
    """The position of each wanted value in `keys` (the first, if it is repeated), or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)
