"""Array helpers that several layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = 1e-12
"""Stands in for zero under a division or a logarithm."""
_RUNS_AT_ONCE = 10_000
"""Keeps the work of hashing in the processor's cache, and its memory small."""


def unit_length(rows: Array) -> Array:
    """Scale each row to length one. A row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), EPSILON)


def padded_to(values: Array, length: int) -> Array:
    """`values` with zeros at the end, such as for the classes that were added since."""
    return np.concatenate([values, np.zeros(length - len(values), values.dtype)])


def offsets_of(lengths: Array) -> Array:
    """Where each run starts when runs of these lengths are laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `arange(start, start + length)` for every pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def sorted_distinct(values: Array) -> Array:
    """What `np.unique` gives for whole numbers, several times as quickly."""
    ordered = np.sort(values, axis=None)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def scramble(values: Array) -> Array:
    """Spread 64-bit integers evenly over all 64 bits. Saved models depend on these constants."""
    values = values ^ (values >> np.uint64(31))
    values *= np.uint64(0x9E3779B97F4A7C15)
    values ^= values >> np.uint64(29)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(32)
    return values


def hash_sequences(values: Array, offsets: Array) -> Array:
    """One order-sensitive 64-bit hash for each run `values[offsets[i]:offsets[i + 1]]`; 0 for an empty one."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for first in range(0, len(hashes), _RUNS_AT_ONCE):
        bounds = offsets[first : first + _RUNS_AT_ONCE + 1]
        positions = (np.arange(bounds[0], bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))).view(np.uint64)
        terms = scramble(values[bounds[0] : bounds[-1]].astype(np.uint64) + (positions << np.uint64(32)))
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
        hashes[first : first + _RUNS_AT_ONCE] = np.diff(totals[bounds - bounds[0]])
    return hashes


def index_of(wanted: Array, keys: Array) -> Array:
    """The position of each wanted value in `keys` (the first, if it is repeated), or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    nearest = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[nearest] == wanted, nearest, -1)


def last_index_of(wanted: Array, keys: Array) -> Array:
    """Like `index_of`, but the last position of a repeated key."""
    from_the_end = index_of(wanted, keys[::-1])
    return np.where(from_the_end < 0, -1, len(keys) - 1 - from_the_end)


def balanced_sample(y: Array, total: int) -> Array:
    """The first rows of each class, in class order: about `total` in all, with large classes giving way first."""
    order = np.argsort(y, kind="stable")
    if len(y) <= total:
        return order
    rank_in_class = np.arange(len(y)) - offsets_of(np.bincount(y))[y[order]]
    highest_rank = np.partition(rank_in_class, total - 1)[total - 1]
    return order[rank_in_class <= highest_rank]
