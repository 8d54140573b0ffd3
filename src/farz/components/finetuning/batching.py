"""Which rows a fine-tuning sees, and in what order."""

import numpy as np

from farz.arrays import Array
from farz.recipes.settings import Tuned

_POOL_BATCHES = 16


def oversampled(y: Array, settings: Tuned) -> Array:
    """Positions in `y`, with the rows of rare or listed classes repeated. Listed classes are given by position."""
    rare = (np.bincount(y)[y] < settings.oversample_under) | np.isin(y, settings.oversample_classes)
    return np.repeat(np.arange(len(y)), np.where(rare, settings.oversample_times, 1))


def batches(lengths: Array, size: int, draws: np.random.Generator) -> list[Array]:
    """Shuffled batches of rows of like length, so that little is padded.

    Batches of over 64 rows stay random: they are cut by length into smaller steps anyway.
    """
    order, pool = draws.permutation(len(lengths)), size * (_POOL_BATCHES if size <= 64 else 1)
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // pool))]
    cut = np.split(order, range(size, len(order), size))
    return [cut[at] for at in draws.permutation(len(cut))]
