"""The papers' losses, on PyTorch."""

import torch
from torch.nn import functional

from farz.arrays import EPSILON

_MASKED = -1e9
"""A logit that the softmax ignores. Minus infinity would turn into NaN when it is multiplied by zero."""


def class_balanced_weights(sizes: torch.Tensor, beta: float) -> torch.Tensor:
    """The inverse effective number of samples (Cui et al. 2019), scaled to sum to the number of classes."""
    weights = (1 - beta) / (1 - beta ** sizes.double().clamp(min=1))
    return (weights * len(sizes) / weights.sum()).float()


def focal(
    logits: torch.Tensor, y: torch.Tensor, gamma: float = 0, smoothing: float = 0, weights: torch.Tensor | None = None
) -> torch.Tensor:
    """The mean of w[y] * (1 - p[y]) ** gamma * the smoothed cross-entropy. With the defaults it is cross-entropy.

    p comes from the plain softmax: neither the weights nor the smoothing enter it.
    """
    row_losses = functional.cross_entropy(logits.float(), y, reduction="none", label_smoothing=smoothing)
    if gamma:
        true_probability = (-functional.cross_entropy(logits.float(), y, reduction="none")).exp()
        row_losses = row_losses * (1 - true_probability).clamp(min=EPSILON) ** gamma
    return (row_losses if weights is None else row_losses * weights[y]).mean()


def supervised_contrastive(projected: torch.Tensor, y: torch.Tensor, temperature: float) -> torch.Tensor:
    """Khosla et al. 2020, with the sum over positives outside the log, averaged over the rows that have one."""
    rows = functional.normalize(projected.float(), dim=1)
    itself = torch.eye(len(y), dtype=torch.bool, device=y.device)
    log_p = (rows @ rows.T / temperature).masked_fill(itself, _MASKED).log_softmax(dim=1)
    positive = (y[:, None] == y) & ~itself
    counts = positive.sum(dim=1)
    return -((log_p * positive).sum(dim=1) / counts.clamp(min=1)).sum() / (counts > 0).sum().clamp(min=1)
