"""A logistic regression in which a text has the score of its highest window of words."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farz.arrays import Array, offsets_of, ranges
from farz.probabilities import expit

WINDOW = 10
_FIXED_POINT = 1e6
"""Scores are summed as whole numbers, so that a text's score does not depend on what it is batched with."""
_CONTEXT_SHARE = 0.7
"""How often an example is learned with a routine one before it, and how often with one after it."""
_FRAGMENT_SHARE, _LONGEST_FRAGMENT = 0.2, 5
"""How often a routine example is cut down to a few words by themselves. Otherwise being short would be alarming."""
_L2 = 0.3
_STEPS, _STEP_SIZE, _INTERCEPT_STEP_SIZE, _DECAY = 70, 0.08, 4.0, 0.9


@dataclass(frozen=True)
class Windows:
    """The highest window of each of some texts."""

    scores: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, word_scores: Array, starts: Array, lengths: Array) -> "Windows":
        """Every text must have a word."""
        widths = np.minimum(lengths, WINDOW)
        n_windows = lengths - widths + 1
        all_starts, firsts = ranges(starts, n_windows), offsets_of(n_windows)[:-1]
        running = offsets_of(np.rint(word_scores * _FIXED_POINT).astype(np.int64))
        sums = running[all_starts + np.repeat(widths, n_windows)] - running[all_starts]
        highest = np.maximum.reduceat(sums, firsts)
        chosen = np.maximum.reduceat(np.where(sums == np.repeat(highest, n_windows), all_starts, 0), firsts)
        return cls(highest / _FIXED_POINT, chosen, chosen + widths)


def fit_windows(features: sparse.csr_array, lengths: Array, targets: Array) -> tuple[Array, float]:
    """The weights and the intercept, by RMSProp on all the examples at once. The later steps are averaged.

    `features` has a row for each word of each example. At each step the examples stand among other, routine ones, as
    a clause stands in a post. Learned alone, they would give routine words weights that could hide an emergency.
    """
    draws, starts, n_examples = np.random.default_rng(0), offsets_of(lengths)[:-1], len(targets)
    routine, transposed = np.flatnonzero(targets == 0), features.T.tocsr()
    weights, mean_square, summed_weights = np.zeros((3, features.shape[1]), np.float32)
    intercept, intercepts = -1.0, []
    for step in range(_STEPS):
        before, after = draws.choice(routine, (2, n_examples))
        posts = np.column_stack([before, np.arange(n_examples), after])
        part_lengths = lengths[posts] * (draws.random(posts.shape) < [_CONTEXT_SHARE, 1, _CONTEXT_SHARE])
        cut = routine[draws.random(len(routine)) < _FRAGMENT_SHARE]
        part_lengths[cut] = 0
        part_lengths[cut, 1] = np.minimum(draws.integers(1, _LONGEST_FRAGMENT + 1, len(cut)), lengths[cut])
        part_starts = starts[posts] + draws.integers(lengths[posts] - part_lengths + 1)
        positions, post_lengths = ranges(part_starts.ravel(), part_lengths.ravel()), part_lengths.sum(axis=1)
        windows = Windows.of((features @ weights)[positions], offsets_of(post_lengths)[:-1], post_lengths)

        errors, widths = expit(windows.scores + intercept) - targets, windows.ends - windows.starts
        by_word = np.bincount(positions[ranges(windows.starts, widths)], np.repeat(errors, widths), features.shape[0])
        gradient = transposed @ by_word.astype(np.float32) + _L2 * weights
        mean_square = _DECAY * mean_square + (1 - _DECAY) * gradient**2
        weights = weights - _STEP_SIZE * gradient / (np.sqrt(mean_square / (1 - _DECAY ** (step + 1))) + 1)
        intercept -= _INTERCEPT_STEP_SIZE * errors.mean()
        if step >= _STEPS // 2:
            summed_weights += weights
            intercepts.append(intercept)
    return summed_weights / len(intercepts), float(np.mean(intercepts))
