"""The precision target when the mix of classes changes."""

import numpy as np
import pytest
from synthetic import consultations

import farz
from farz.errors import DataError
from farz.model import tables

SIZES, CLARITY = [1500, 900, 70, 70, 60, 60, 55, 55], 0.27
CHANGED = "mix of classes"


@pytest.fixture(scope="module")
def skewed():
    return farz.train(consultations(SIZES, clarity=CLARITY))


@pytest.fixture(scope="module")
def even():
    return consultations([300] * len(SIZES), 1, CLARITY).sample(fraction=1, shuffle=True, seed=0)


def precision(predictions, rows):
    return np.mean(
        [one.label == label for one, label in zip(predictions, rows["label"], strict=True) if not one.review]
    )


def one_by_one(model, rows):
    """In batches too small to tell anything from."""
    return [one for start in range(0, len(rows), 40) for one in model.predict(rows[start : start + 40])]


def test_a_changed_file_keeps_the_target_and_its_labels(skewed, even, caplog):
    alone = one_by_one(skewed, even)
    assert CHANGED not in caplog.text
    together = skewed.predict(even)
    assert caplog.text.count(CHANGED) == 1
    assert precision(alone, even) < 0.85 and precision(together, even) > 0.88
    assert [(one.label, one.confidence) for one in together] == [(one.label, one.confidence) for one in alone]
    assert all(one.review for one, before in zip(together, alone, strict=True) if before.review)
    assert farz.evaluate(skewed, even).automatic_precision == pytest.approx(precision(together, even))


@pytest.mark.parametrize("seed", range(2, 7))
def test_unchanged_traffic_loses_nothing(skewed, seed, caplog):
    usual = consultations([size // 2 for size in SIZES], seed, CLARITY).sample(fraction=1, shuffle=True, seed=0)
    assert one_by_one(skewed.following_traffic(), usual) == one_by_one(skewed, usual)
    assert CHANGED not in caplog.text


def test_a_service_follows_its_traffic_there_and_back(skewed, even):
    service = skewed.following_traffic()
    assert precision(one_by_one(service, even)[400:], even[400:]) > 0.88
    assert service.recent_traffic.notices
    one_by_one(service, consultations(SIZES, 2, CLARITY).sample(fraction=1, shuffle=True, seed=0))
    service.predict([even["text"][0]] * 3000)  # a repeat is no evidence
    assert not service.recent_traffic.notices


def test_the_last_rows_of_a_file_are_judged_with_those_before(cli, skewed, even, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BATCH_ROWS", len(even) - 45)
    skewed.save(tmp_path / "m")
    even.write_csv(tmp_path / "a.csv")
    result = cli("predict", tmp_path / "m", tmp_path / "a.csv", "--out", tmp_path / "out.csv")
    assert result.err.count(CHANGED) == 1
    in_review = [",true," in line.lower() for line in (tmp_path / "out.csv").read_text("utf-8").splitlines()[-45:]]
    assert sum(in_review) > sum(one.review for one in skewed.predict(even[-45:]))


def test_calibrate_without_labels_adapts_to_the_mix(cli, skewed, even, tmp_path, caplog):
    skewed.save(tmp_path / "m")
    even[:300].select("text").write_csv(tmp_path / "sample.csv")
    assert "now adapted" in cli("calibrate", tmp_path / "m", tmp_path / "sample.csv", "--out", tmp_path / "new").out
    adapted, later = farz.load(tmp_path / "new"), even[300:]
    # Each model decides only some 300 of these rows, so one model's precision is off by chance by 0.02 or more.
    others = (farz.train(consultations(SIZES, seed, CLARITY)) for seed in (7, 8, 9))
    models = [adapted, *(farz.calibrate(other, tmp_path / "sample.csv") for other in others)]
    assert np.mean([precision(one_by_one(model, later), later) for model in models]) > 0.88
    assert farz.evaluate(adapted, later).macro_f1 > farz.evaluate(skewed, later).macro_f1 + 0.01
    corrected = farz.add(adapted, [{"text": later["text"][0], "label": "c0"}])
    assert corrected.predict([later["text"][0]])[0].label == "c0"


def test_calibrate_without_labels_leaves_an_unchanged_mix_alone(skewed, even):
    usual = consultations([size // 8 for size in SIZES], 3, CLARITY)["text"].to_list()
    assert farz.calibrate(skewed, usual).predict(even[:40]) == skewed.predict(even[:40])
    with pytest.raises(DataError, match="at least 50"):
        farz.calibrate(skewed, usual[:20])
    with pytest.raises(DataError, match="was calibrated on labelled rows"):
        farz.calibrate(farz.calibrate(skewed, even), usual)


def test_an_added_class_is_no_change_in_the_traffic(caplog):
    rows, usual = (consultations([300] * 4, seed, 0.4) for seed in (0, 1))
    is_new = rows["label"] == "c3"
    grown = farz.add(farz.train(rows.filter(~is_new)), rows.filter(is_new))
    before = farz.evaluate(grown, usual)
    assert before.automatic_share > 0.5 and CHANGED not in caplog.text
    skewed_sample = consultations([300, 30, 30, 100], 2, 0.4).select("text")
    twice = farz.calibrate(farz.calibrate(grown, skewed_sample), skewed_sample)
    assert [update["adapted"]["changed"] for update in twice.training["updates"][1:]] == [True, False]
    assert farz.evaluate(twice, usual).accuracy > before.accuracy - 0.05


def test_a_class_that_becomes_the_commonest_is_still_decided(skewed):
    sample, later = (consultations([20, 20, 400], seed, CLARITY) for seed in (4, 5))
    predictions = one_by_one(farz.calibrate(skewed, sample.select("text")), later)
    assert np.mean([not one.review for one in predictions]) > 0.5 and precision(predictions, later) > 0.88
