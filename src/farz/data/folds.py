"""Stratified folds that never separate repeats of a question, nor the rows of one patient."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from farz.arrays import Array
from farz.data.targets import Labelled
from farz.data.texts import Texts

NEVER_HELD_OUT = -1
"""The fold of a row that always trains."""


def group_numbers(texts: Texts, groups: Sequence[str | None]) -> Array:
    """A number for each row, shared by rows that are linked by a repeated question or by the user's group."""
    _, first_of_key, key_numbers = np.unique(texts.repeat_keys, return_index=True, return_inverse=True)
    first_of_group: dict[str, int] = {}
    same_group = [row if group is None else first_of_group.setdefault(group, row) for row, group in enumerate(groups)]
    rows = np.arange(len(texts))
    same_question = np.where(texts.word_counts > 0, first_of_key[key_numbers], rows)
    links = (np.concatenate([rows, rows]), np.concatenate([same_question, same_group]))
    graph = coo_array((np.ones(2 * len(rows)), links), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]


def target_groups(labelled: Labelled) -> Array:
    """The group number of each entry of the targets."""
    return group_numbers(labelled.examples.texts, labelled.examples.groups)[labelled.targets.examples]


def assign_folds(y: Array, groups: Array, n_folds: int, seed: int) -> Array:
    """Each row's fold. A class that would fall wholly in one fold is never held out, so that it always trains."""
    class_sizes = np.bincount(y)
    # A group goes with its rarest class. Dealing class after class spreads each as evenly as it can be.
    rarest_first = np.lexsort((y, class_sizes[y]))
    _, first_of_group = np.unique(groups[rarest_first], return_index=True)
    n_groups = len(first_of_group)
    class_of_group = y[rarest_first[first_of_group]]
    dealing_order = np.lexsort((np.random.default_rng(seed).random(n_groups), class_of_group))
    fold_of_group = np.empty(n_groups, np.int64)
    fold_of_group[dealing_order] = np.arange(n_groups) % n_folds

    class_is_in_fold = np.zeros((len(class_sizes), n_folds), bool)
    class_is_in_fold[y, fold_of_group[groups]] = True
    in_one_fold_only = class_is_in_fold.sum(axis=1) == 1
    fold_of_group[groups[in_one_fold_only[y]]] = NEVER_HELD_OUT
    return fold_of_group[groups]
