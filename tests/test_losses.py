"""Each loss against values worked out from its formula."""

from math import exp, log

import numpy as np
import pytest
import torch

from farz.components.encoders.settings import TunedSettings
from farz.components.finetuning import losses
from farz.components.finetuning.batching import batches, oversampled
from farz.data.labels import Classes

LOGITS = torch.tensor([[0.7, 0.2, 0.1], [0.25, 0.25, 0.5]]).log() + 3
Y = torch.tensor([0, 1])


def test_cross_entropy():
    assert float(losses.focal(LOGITS, Y)) == pytest.approx(-(log(0.7) + log(0.25)) / 2)


def test_focal():
    assert float(losses.focal(LOGITS, Y, gamma=2)) == pytest.approx(-(0.3**2 * log(0.7) + 0.75**2 * log(0.25)) / 2)


def test_class_balanced_focal_with_smoothing():
    inverse = [0.001 / (1 - 0.999**size) for size in (600, 7, 50)]
    weights = [3 * one / sum(inverse) for one in inverse]
    first = weights[0] * 0.3**2.5 * -(0.85 * log(0.7) + 0.05 * log(0.7 * 0.2 * 0.1))
    second = weights[1] * 0.75**2.5 * -(0.85 * log(0.25) + 0.05 * log(0.25 * 0.25 * 0.5))
    found = losses.focal(LOGITS, Y, 2.5, 0.15, losses.class_balanced_weights(torch.tensor([600, 7, 50]), 0.999))
    assert float(found) == pytest.approx((first + second) / 2, rel=1e-5)


def test_supervised_contrastive():
    rows = torch.tensor([[2.0, 0], [0.6, 0.8], [0, 1]])  # cosines: 0.6 within the class, 0 and 0.8 to the third row
    first, second = (-log(exp(1.2) / (exp(1.2) + exp(other))) for other in (0, 1.6))
    assert float(losses.supervised_contrastive(rows, torch.tensor([0, 0, 1]), 0.5)) == pytest.approx(
        (first + second) / 2
    )


def test_oversampling_by_size_or_by_list():
    y, classes = np.array([0, 0, 0, 1, 2, 2]), Classes(["a", "b", "c"], [None] * 3)
    assert oversampled(y, TunedSettings(oversample_under=2), classes).tolist() == [0, 1, 2, 3, 3, 4, 5]
    listed = TunedSettings(oversample_classes=["c"], oversample_times=3)
    assert oversampled(y, listed, classes).tolist() == [0, 1, 2, 3, 4, 4, 4, 5, 5, 5]


def test_batches_hold_every_row_once_and_little_padding():
    lengths = np.random.default_rng(0).integers(5, 200, 1000)
    cut = batches(lengths, 16, np.random.default_rng(0))
    assert sorted(np.concatenate(cut)) == list(range(1000))
    assert sum(len(batch) * lengths[batch].max() for batch in cut) < 1.1 * lengths.sum()
