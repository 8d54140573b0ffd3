import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import f1_score

from farz import probabilities
from farz.metrics.confidence import calibration_error, precision_by_share
from farz.metrics.scores import paired_difference, share_interval

Y = np.repeat([0, 1, 2], [200, 100, 60])


def with_errors(share, seed):
    is_wrong = np.random.default_rng(seed).random(len(Y)) < share
    return np.where(is_wrong, (Y + 1) % 3, Y)[None]


def test_the_functions_of_the_prediction_path_equal_scipys():
    logits = np.random.default_rng(0).normal(0, 20, (50, 7))
    assert probabilities.softmax(logits) == pytest.approx(special.softmax(logits, axis=1))
    assert probabilities.log_softmax(logits) == pytest.approx(special.log_softmax(logits, axis=1))
    assert probabilities.expit(logits) == pytest.approx(special.expit(logits))
    shares = special.softmax(logits, axis=1)
    assert probabilities.entropy(shares) == pytest.approx(stats.entropy(shares, axis=1), abs=1e-9)


def test_a_system_does_not_differ_from_itself():
    assert paired_difference(Y, with_errors(0.2, 0), with_errors(0.2, 0)) == {
        "difference": 0,
        "interval": [0, 0],
        "p_value": 1,
    }


def test_a_clear_lead_has_the_least_p_value_whichever_way_round():
    better, worse = with_errors(0.05, 0), with_errors(0.4, 1)
    lead, lag = paired_difference(Y, better, worse), paired_difference(Y, worse, better)
    expected = f1_score(Y, better[0], average="macro") - f1_score(Y, worse[0], average="macro")
    assert (lead.difference, lag.difference) == pytest.approx((expected, -expected))
    assert 0 < lead.interval[0] < lead.difference < lead.interval[1]
    assert lead.p_value == lag.p_value == 2 / 1001


def test_equal_systems_seldom_get_a_small_p_value_and_it_agrees_with_the_interval():
    results = [paired_difference(Y, with_errors(0.25, seed), with_errors(0.25, seed + 100)) for seed in range(30)]
    assert sum(result.p_value < 0.05 for result in results) <= 4, "1.5 are expected, and over 4 has a chance of 2%"
    assert all((result.p_value < 0.05) == (result.interval[0] * result.interval[1] > 0) for result in results)


def test_wilsons_interval():
    assert share_interval(8, 10) == pytest.approx([0.4902, 0.9433], abs=1e-4)


def test_calibration_error_and_precision_by_share():
    confidence, correct = np.repeat([0.95, 0.55], 10), np.repeat([True, True, False], [10, 4, 6])
    assert calibration_error(confidence, correct) == pytest.approx((0.05 + 0.15) / 2)
    assert [point.precision for point in precision_by_share(confidence, correct)][6:] == [1, 14 / 16, 14 / 18, 0.7]
