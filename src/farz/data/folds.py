"""Stratified folds that never separate repeats of a question, nor the rows of one patient."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from farz.arrays import Array
from farz.data.texts import Texts

NEVER_HELD_OUT = -1


def bundles(texts: Texts, groups: Sequence[str | None]) -> Array:
    """A number for each row, shared by the rows that must stay together."""
    keys = np.where(texts.has_question, texts.question_keys, texts.keys)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    leaders: dict[str, int] = {}
    by_group = [row if group is None else leaders.setdefault(group, row) for row, group in enumerate(groups)]
    rows = np.arange(len(keys))
    links = (np.concatenate([rows, rows]), np.concatenate([first[inverse], by_group]))
    return connected_components(coo_array((np.ones(2 * len(rows)), links), shape=(len(rows),) * 2), directed=False)[1]


def assign(y: Array, bundle: Array, folds: int, seed: int) -> Array:
    """Each row's fold. A class that would fall wholly in one fold is never held out, so that it always trains."""
    sizes = np.bincount(y)
    # A bundle goes with its rarest class. Dealing class after class spreads each as evenly as it can be.
    by_rarity = np.lexsort((y, sizes[y]))
    _, first = np.unique(bundle[by_rarity], return_index=True)
    deal = np.lexsort((np.random.default_rng(seed).random(len(first)), y[by_rarity[first]]))
    fold_of_bundle = np.empty(len(first), np.int64)
    fold_of_bundle[deal] = np.arange(len(first)) % folds
    spread = np.zeros((len(sizes), folds), bool)
    spread[y, fold_of_bundle[bundle]] = True
    fold_of_bundle[bundle[spread.sum(axis=1)[y] == 1]] = NEVER_HELD_OUT
    return fold_of_bundle[bundle]
