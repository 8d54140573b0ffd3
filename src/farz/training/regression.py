"""Small softmax regressions, by Newton's method."""

import numpy as np

from farz.arrays import Array, log_softmax, offsets_of

_MOST_CELLS = 400_000


def sample(y: Array, class_weights: Array, seed: int) -> tuple[Array, Array]:
    """Enough rows to fit a handful of weights, with large classes thinned and weighted up to match."""
    sizes = np.bincount(y, minlength=len(class_weights))
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    rank = np.arange(len(y)) - offsets_of(sizes)[y[order]]
    wanted = max(2000, _MOST_CELLS // len(sizes))
    most = np.partition(rank, wanted)[wanted] + 1 if len(y) > wanted else len(y)
    rows = np.sort(order[rank < most])
    return rows, (class_weights * sizes / np.maximum(np.minimum(sizes, most), 1))[y[rows]]


def fit_softmax(
    features: Array, y: Array, weights: Array, start: Array, pull: Array | float, offsets: Array | float = 0
) -> Array:
    """The coefficients b under which softmax(b @ features + offsets) best predicts `y`.

    `features` is coefficients by rows by classes. b is pulled towards `start` with the force of `pull` rows,
    so that a handful of rows cannot move it far.
    """
    if not len(y):
        return start
    flat, rows = features.reshape(len(features), -1), np.arange(len(y))
    weights = (weights / weights.mean()).astype(np.float32)
    observed = features[:, rows, y] @ weights

    def measure(b: Array) -> tuple[float, Array]:
        logs = log_softmax((b.astype(np.float32) @ flat).reshape(len(y), -1) + offsets)
        return float(-(weights * logs[rows, y]).sum(dtype=float) + (pull * (b - start) ** 2).sum() / 2), logs

    b = start.astype(float)
    loss, logs = measure(b)
    for _ in range(30):
        p = np.exp(logs.clip(min=-40), dtype=np.float32)
        means = np.einsum("kij,ij->ki", features, p)
        gradient = means @ weights - observed + pull * (b - start)
        hessian = (flat * (p * weights[:, None]).ravel()) @ flat.T - (means * weights) @ means.T
        step = np.linalg.solve(hessian + np.diag(pull + 1e-5 * hessian.diagonal().clip(min=0)), gradient)
        for shrink in 0.5 ** np.arange(20):
            trial, trial_logs = measure(b - shrink * step)
            if trial < loss:
                break
        else:
            break
        b, gain, loss, logs = b - shrink * step, loss - trial, trial, trial_logs
        if gain < 1e-4 * len(y):
            break
    return b
