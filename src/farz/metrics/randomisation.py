"""What the difference between two systems' F1 would be if they were equally good.

Each row's predictions could then as well have come from the other system. So they are swapped at random, which is the
approximate randomisation test. It is valid however few rows differ, where a bootstrap is not.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from farz.arrays import Array

_ALL_SWAPS_UP_TO = 10
"""With at most this many differing rows, every way to swap them is tried."""
_CHUNK_CELLS = 2_000_000


def swapped_differences(y: Array, first: Array, second: Array, n_classes: int, n_draws: int) -> Iterator[Array]:
    """In chunks of draws by classes: F1 of `first` less that of `second`. The very first draw swaps nothing.

    Both are runs by rows, and F1 is the mean over the runs. A row's predictions in all the runs are swapped together.
    They have as many runs as each other, or one has a single run.
    """
    n_runs = max(len(first), len(second))
    first, second = (np.broadcast_to(runs, (n_runs, len(y))) for runs in (first, second))
    differing, n_rows = np.flatnonzero((first != second).any(axis=0)), np.bincount(y, minlength=n_classes)
    hits, given = (
        [_by_class(y, runs, n_classes, only_hits) for runs in (first, second)] for only_hits in (True, False)
    )
    hit_changes, given_changes = ((theirs - ours)[differing] for ours, theirs in (hits, given))

    def mean_f1(system: int, hit_change: Array, given_change: Array) -> Array:
        n_hits, n_given = (
            (counts[system].sum(axis=0) + change).reshape(-1, n_runs, n_classes)
            for counts, change in ((hits, hit_change), (given, given_change))
        )
        return (2 * n_hits / np.maximum(n_rows + n_given, 1)).mean(axis=1)

    for swaps in _swaps(len(differing), n_draws, max(len(differing), n_runs * n_classes)):
        hit_change, given_change = swaps @ hit_changes, swaps @ given_changes
        yield mean_f1(0, hit_change, given_change) - mean_f1(1, -hit_change, -given_change)


def _by_class(y: Array, runs: Array, n_classes: int, only_hits: bool) -> sparse.csr_array:
    """Rows by the classes of each run in turn, with a 1 where the run gave the row that class."""
    run, row = np.nonzero(runs == y if only_hits else runs >= 0)
    columns = run * n_classes + runs[run, row]
    return sparse.csr_array((np.ones(len(row)), (row, columns)), shape=(len(y), len(runs) * n_classes))


def _swaps(n_rows: int, n_draws: int, cells_per_draw: int) -> Iterator[Array]:
    if n_rows <= _ALL_SWAPS_UP_TO:
        yield (np.arange(2**n_rows)[:, None] >> np.arange(n_rows) & 1).astype(float)
        return
    rng, size = np.random.default_rng(0), max(_CHUNK_CELLS // cells_per_draw, 1)
    yield np.zeros((1, n_rows))
    for start in range(1, n_draws, size):
        yield rng.integers(2, size=(min(size, n_draws - start), n_rows), dtype=np.int8).astype(float)


def seed_noise(systems: list[Array], n_draws: int) -> Array:
    """How far other seeds could move the sum or difference of some systems' mean scores. Each has its scores by seed.

    This is Welch's t distribution, which allows for how little a few seeds say about their own spread.
    """
    variances = [(scores.var(ddof=1) / len(scores), len(scores) - 1) for scores in systems if len(scores) > 1]
    total = sum(variance for variance, _ in variances)
    if not total:
        return np.zeros(n_draws)
    freedom = total**2 / sum(variance**2 / own_freedom for variance, own_freedom in variances)
    return np.sqrt(total) * np.random.default_rng(1).standard_t(freedom, n_draws)
