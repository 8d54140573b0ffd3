import numpy as np
import pytest
from scipy import special, stats
from simulation import SIZES, Population
from sklearn.metrics import f1_score

from farz import probabilities
from farz.metrics.confidence import calibration_error, precision_by_share
from farz.metrics.intervals import f1_interval, macro_f1_interval, share_interval
from farz.metrics.scores import paired_difference
from farz.metrics.shapley import shapley_values
from farz.wording import signed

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
        "interval": [-3 / len(Y), 3 / len(Y)],
        "p_value": 1,
    }


def test_a_clear_lead_has_the_least_p_value_whichever_way_round():
    better, worse = with_errors(0.05, 0), with_errors(0.4, 1)
    lead, lag = paired_difference(Y, better, worse), paired_difference(Y, worse, better)
    expected = f1_score(Y, better[0], average="macro") - f1_score(Y, worse[0], average="macro")
    assert (lead.difference, lag.difference) == pytest.approx((expected, -expected))
    assert 0 < lead.interval[0] < lead.difference < lead.interval[1]
    assert lead.p_value == lag.p_value == 1 / 2000


@pytest.mark.parametrize("n_differing", [1, 2, 3, 4, 5])
def test_a_few_rows_never_make_a_winner(n_differing):
    y = np.repeat(np.arange(len(SIZES["22 classes"])), SIZES["22 classes"])
    worse = y.copy()
    worse[-n_differing:] = 0  # the rarest classes, where one row moves macro-F1 most
    result = paired_difference(y, y[None], worse[None])
    assert result.p_value == 2 / 2**n_differing
    assert result.interval[0] <= 0 < result.difference


@pytest.mark.parametrize("differing_share", [0.004, 0.05, 1])
def test_equal_systems_are_seldom_called_different_and_the_interval_agrees(differing_share):
    rng, results = np.random.default_rng(0), []
    for _ in range(200):
        population = Population.draw(SIZES["7 classes"] if differing_share == 1 else SIZES["22 classes"], rng)
        results.append(paired_difference(*population.equal_systems(differing_share, rng)))
    assert np.mean([result.is_significant for result in results]) <= 0.06
    assert all(result.is_significant == (result.interval[0] * result.interval[1] > 0) for result in results)


def test_a_lucky_seed_makes_no_winner_and_a_steady_lead_does():
    base = np.vstack([with_errors(0.25, seed) for seed in range(3)])
    lucky = np.vstack([with_errors(share, seed) for seed, share in enumerate((0.02, 0.25, 0.26), 10)])
    steady = np.vstack([with_errors(0.15, seed) for seed in range(10, 13)])
    assert not paired_difference(Y, lucky, base).is_significant
    assert paired_difference(Y, steady, base).is_significant
    assert np.ptp(macro_f1_interval(Y, lucky)) > 2 * np.ptp(macro_f1_interval(Y, steady))


def test_several_tests_are_corrected_for():
    pair = with_errors(0.17, 0), with_errors(0.25, 1)
    alone, among_ten = paired_difference(Y, *pair), paired_difference(Y, *pair, n_comparisons=10)
    assert alone.is_significant and among_ten.p_value == pytest.approx(10 * alone.p_value, abs=0.05)
    assert among_ten.interval[0] < alone.interval[0]


@pytest.mark.parametrize(
    ("sizes", "recalls"),
    [("22 classes", None), ("7 classes", None), ("20 tiny classes", None), ("2 classes and 30 of one row", (0.1, 0.9))],
)
def test_intervals_cover_the_truth_with_tiny_classes(sizes, recalls):
    rng, n_covered = np.random.default_rng(0), 0
    for _ in range(150):
        population = Population.draw(SIZES[sizes], rng, recalls)
        y = population.labels(rng)
        low, high = macro_f1_interval(y, population.predictions(y, rng)[None])
        n_covered += low <= population.macro_f1(y) <= high
    assert n_covered >= 0.9 * 150


@pytest.mark.parametrize("n_changed", [0, 1, 5])
def test_a_few_changed_rows_leave_both_directions_open(n_changed):
    changed = np.r_[Y[:n_changed] + 1, Y[n_changed:]]
    low, high = paired_difference(Y, Y[None], changed[None]).interval
    assert low < 0 < high


def test_one_right_row_proves_little():
    assert macro_f1_interval(np.array([0]), np.array([[0]]))[0] < 0.5
    assert f1_interval(1, 1, 1) == pytest.approx([0.342, 1], abs=1e-3)
    assert (signed(-0.0001), signed(-0.01)) == ("0.000", "-0.010")


def test_shapley_values_are_exact_for_few_players_and_for_additive_ones():
    def backed_up(coalitions):
        return (coalitions[:, 0] | coalitions[:, 1]) - 0.2 * coalitions[:, 2]

    assert shapley_values(backed_up, 4, 16) == pytest.approx([0.5, 0.5, -0.2, 0], abs=1e-5)
    assert shapley_values(backed_up, 30, 400) == pytest.approx([0.5, 0.5, -0.2] + [0] * 27, abs=1e-4)
    weights = np.random.default_rng(0).normal(size=50)
    assert shapley_values(lambda coalitions: 3 + coalitions @ weights, 50, 200) == pytest.approx(weights)


def test_wilsons_interval():
    assert share_interval(8, 10) == pytest.approx([0.4902, 0.9433], abs=1e-4)


def test_calibration_error_and_precision_by_share():
    confidence, correct = np.repeat([0.95, 0.55], 10), np.repeat([True, True, False], [10, 4, 6])
    assert calibration_error(confidence, correct) == pytest.approx((0.05 + 0.15) / 2)
    assert [point.precision for point in precision_by_share(confidence, correct)][6:] == [1, 14 / 16, 14 / 18, 0.7]
