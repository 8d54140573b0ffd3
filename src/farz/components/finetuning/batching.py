"""Which rows a fine-tuning sees, and in what order."""

import numpy as np

from farz.arrays import Array
from farz.components.encoders.settings import TunedSettings
from farz.data.labels import Classes

_BATCHES_PER_POOL = 16
"""Rows are sorted by length within pools of this many batches, which saves padding and leaves the order random."""
_LARGE_BATCH = 64
"""A larger batch stays random, since it is cut by length into smaller steps anyway."""


def oversampled(y: Array, settings: TunedSettings, classes: Classes) -> Array:
    """Positions in `y`, with the rows of rare or listed classes repeated."""
    listed = classes.require(settings.oversample_classes, "oversample_classes")
    is_repeated = (np.bincount(y)[y] < settings.oversample_under) | np.isin(y, listed)
    return np.repeat(np.arange(len(y)), np.where(is_repeated, settings.oversample_times, 1))


def batches(lengths: Array, batch_size: int, rng: np.random.Generator) -> list[Array]:
    """Shuffled batches of rows of like length, so that little is padded."""
    pool_size = batch_size * (_BATCHES_PER_POOL if batch_size <= _LARGE_BATCH else 1)
    order = rng.permutation(len(lengths))
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // pool_size))]
    in_order = np.split(order, range(batch_size, len(order), batch_size))
    return [in_order[number] for number in rng.permutation(len(in_order))]
