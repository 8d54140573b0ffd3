import numpy as np
import polars as pl
import pytest
from conftest import TEST, TOOTHACHE, TRAIN, read_csv, write_csv
from synthetic import consultations, saved

import farz
from farz.errors import DataError, RecipeError

SIZES = [600, 400, 200, 100, 45, 40, 30, 30]


@pytest.fixture(scope="module")
def hard():
    return farz.train(consultations(SIZES, clarity=0.2, answers=True))


@pytest.fixture(scope="module")
def traffic():
    return consultations([2 * size for size in SIZES], 1, 0.2, answers=True)


@pytest.mark.parametrize("bare", [False, True])
def test_the_promises_hold_in_both_views(hard, traffic, bare):
    found = farz.evaluate(hard, traffic, question_only=bare)
    assert found["accuracy"] < 0.88, "the data must be hard enough for review to matter"
    assert found["calibration_error"] < 0.05
    assert found["automatic_precision"] > 0.88
    assert found["automatic_share"] > 0.05
    assert found["coverage"] > 0.88
    assert found["tail"]["coverage"] > 0.83
    assert sum(one["wrongly_routed_in"] for one in found["per_class"]) == round(
        found["rows"] * found["automatic_share"] * (1 - found["automatic_precision"])
    )


def test_targets_change_without_retraining(hard, traffic):
    loose, strict = (farz.evaluate(hard.with_policy(target, target), traffic) for target in (0.85, 0.96))
    assert strict["automatic_precision"] > 0.94 > loose["automatic_precision"]
    assert strict["automatic_share"] < loose["automatic_share"]
    assert strict["coverage"] > 0.94 > loose["coverage"]
    with pytest.raises(RecipeError, match="between 0 and 1"):
        hard.with_policy(90)


def test_data_that_cannot_support_the_target_sends_all_to_review(cli, tmp_path):
    path = saved(tmp_path / "a.csv", [80] * 4, clarity=0)
    assert "All bare questions will go to review" in cli("train", path, "--out", tmp_path / "m").err
    assert cli("evaluate", tmp_path / "m", path, "--json").json["automatic_share"] == 0


def test_strange_texts_are_unfamiliar(model):
    found = model.predict(["How do I reset my password?", "ضصثقف غعهخح شسيبل", "12345", "", None])
    assert [one.reason for one in found] == ["unfamiliar"] * 3 + ["empty"] * 2


def test_calibrate_follows_harder_traffic():
    model = farz.train(consultations([200] * 4, clarity=0.45))
    sample, later = (consultations([400] * 4, seed, 0.17) for seed in (1, 2))
    before, after = (farz.evaluate(one, later) for one in (model, farz.calibrate(model, sample)))
    assert before["automatic_precision"] < 0.85 < 0.88 < after["automatic_precision"]
    assert after["calibration_error"] < 0.05 < before["calibration_error"]
    assert after["macro_f1"] == before["macro_f1"]


def test_calibrate_refuses_the_training_rows(model):
    with pytest.raises(DataError, match="has not learned from"):
        farz.calibrate(model, TRAIN)
    with pytest.raises(DataError, match="1 different rows"):
        farz.calibrate(model, pl.DataFrame({"text": [TOOTHACHE] * 40, "label": ["أسنان"] * 40}))


def test_explain_quotes_cases_only_from_the_file(cli, folder, tmp_path):
    rows, text = read_csv(TRAIN), "عندي  ألمٌ في الضِّـرس"
    found = cli("explain", folder, "--text", text, "--json").json
    assert found["words"][0]["word"] == "الضِّـرس"
    assert all(text[word["start"] : word["end"]] == word["word"] for word in found["words"])
    assert [vote["member"] for vote in found["members"]] == farz.recipes.load("fast").voters
    assert found["cases"] and not any("text" in case for case in found["cases"])
    resorted = write_csv(tmp_path / "a.csv", ["text"], [[row["text"]] for row in reversed(rows)])
    quoted = cli("explain", folder, "--text", text, "--cases", resorted, "--json").json["cases"]
    assert [case["text"] for case in quoted] == [
        next(row["text"] for row in rows if row["id"] == case["id"]) for case in quoted
    ]
    assert "الضِّـرس" in cli("explain", folder, "--text", text).out


def test_words_that_back_each_other_up_all_speak_for_the_label(model):
    explanation = farz.explain(model, "سناني بتوجعني اوي وضرس العقل وارم ومش عارف انام")
    weights = {word.word: word.weight for word in explanation.words}
    assert explanation.label == "أسنان" and min(weights["سناني"], weights["وضرس"]) > max(0.1, weights["انام"])
    assert sum(weights.values()) == pytest.approx(1 - 1 / len(model.classes), abs=0.1)


def test_a_word_that_alone_gives_the_label_is_never_against_it(model):
    for text in (row["text"] for row in read_csv(TEST)):
        explanation = farz.explain(model, text)
        against = [word.word for word in explanation.words if word.weight < 0]
        assert explanation.label not in [one.label for one in model.predict(against)]


def test_the_top_words_matter_more_than_random_ones(model):
    draws, falls = np.random.default_rng(0), []
    for text in (row["text"] for row in read_csv(TEST)):
        found = farz.explain(model, text)
        words = [word["word"] for word in found["words"]]
        shorter = [
            " ".join(word for word in text.split() if word.strip("؟") not in gone)
            for gone in (words[:2], draws.permutation(words)[:2])
        ]
        falls.append([one.probabilities[found["label"]] for one in model.predict(shorter, probabilities=True)])
    top, random = np.mean(falls, axis=0)
    assert top < random - 0.2


def test_an_added_class_is_learned_and_reviewed_until_calibrated(cli, tmp_path):
    old, new = consultations([80, 60, 40, 10], clarity=0.45), saved(tmp_path / "new.csv", [10], 1, 0.45, first_class=4)
    test = consultations([40] * 5, 2, 0.45)
    farz.train(old).save(tmp_path / "old")
    cli("add", tmp_path / "old", new, "--out", tmp_path / "grown")
    grown, retrained = farz.load(tmp_path / "grown"), farz.train(pl.concat([old, pl.read_csv(new)]))
    added, full = (
        {one["label"]: one["f1"] for one in farz.evaluate(model, test)["per_class"]} for model in (grown, retrained)
    )
    assert added["c4"] >= 0.85 * full["c4"]
    assert all(one.review for one in grown.predict(test["text"]) if one.label == "c4")
    trusted = farz.calibrate(grown, consultations([40] * 5, 3, 0.45))
    assert not all(one.review for one in trusted.predict(test["text"]) if one.label == "c4")
    assert farz.add(grown, new) is grown


def test_an_added_correction_changes_that_prediction(model):
    row = read_csv(TRAIN)[0]
    corrected = farz.add(model, pl.DataFrame({"text": [row["text"]], "label": ["تطعيمات"]}))
    assert corrected.predict([row["text"]])[0].label == "تطعيمات" != row["category"]
    assert farz.add(model, pl.DataFrame({"text": ["ضرس"], "label": ["اسنان"]})).classes == model.classes


def test_the_last_label_counts_and_an_added_class_can_be_withdrawn(model):
    rows = pl.DataFrame({"text": ["لدغة عقرب في الصحراء"] * 2, "label": ["جلدية", "سموم"]})
    grown = farz.add(model, rows)
    assert (grown.predict(rows["text"])[0].label, farz.add(grown, rows)) == ("سموم", grown)
    assert "سموم" not in farz.remove(grown, rows).predict(rows["text"])[0].candidates


def test_a_label_must_mean_what_it_meant_in_training():
    frame = pl.DataFrame({"text": ["ضرس", "جلد"], "label": [0, 1], "category": ["أسنان", "جلدية"]})
    with pytest.raises(DataError, match="several categories"):
        farz.add(farz.train(frame), frame.with_columns(pl.col("category").reverse()))


def test_a_removed_case_is_no_longer_retrieved(cli, model, folder, tmp_path):
    first, second = read_csv(TRAIN)[:2]
    assert farz.explain(model, first["text"])["cases"][0]["id"] == first["id"]
    cli("remove", folder, write_csv(tmp_path / "a.csv", ["text"], [[first["text"]]]), "--out", tmp_path / "m")
    smaller = farz.load(tmp_path / "m")
    assert first["id"] not in smaller.cases.ids
    assert farz.explain(smaller, first["text"])["cases"][0]["similarity"] < 0.9
    assert farz.explain(smaller, second["text"])["cases"][0]["id"] == second["id"]
    cli("remove", folder, TEST, "--out", tmp_path / "n", fails="No row")


def test_a_small_model_asks_more_often_about_other_subjects(plain_model, monkeypatch):
    openings = ["ما هي", "هل يمكن معرفة", "عندي مشكلة في", "لماذا تأخرت", "أريد تغيير", "لا أجد"]
    openings += ["كيف أعرف", "ما سبب تغير", "أحتاج إلى"]
    subjects = ["مواعيد العمل", "رسوم التحويل", "بطاقتي الجديدة", "فاتورة الكهرباء", "رحلة الغد", "كلمة المرور"]
    subjects += ["عنوان الشركة", "طلب الشراء", "رقم الحساب"]
    texts = [f"{opening} {subject}" for opening in openings for subject in subjects]
    careful = [plain_model.predict([text])[0] for text in texts]
    monkeypatch.setattr("farz.model.calibration.SMALL_MODEL_ROWS", 0)
    caught = [
        one for one, text in zip(careful, texts, strict=True) if one.review != plain_model.predict([text])[0].review
    ]
    assert len(caught) >= 5 and all(one.review and one.confidence < 0.9 for one in caught)


@pytest.mark.parametrize("label", ["c1", "new"])
def test_adding_and_removing_again_and_again_changes_nothing_further(label):
    base, test = farz.train(consultations([60, 40], clarity=0.4)), consultations([10, 10, 10], 2, 0.4)
    rows = consultations([5], 1, 0.4, first_class=2).with_columns(label=pl.lit(label))
    model = once = farz.add(base, rows)
    for _ in range(3):
        model = farz.remove(model, rows)
        assert model.sizes.sum() == 100
        model = farz.add(model, rows)
    assert model.sizes.tolist() == once.sizes.tolist()
    first, last = (
        np.array([[*row.probabilities.values()] for row in m.predict(test, None, True)]) for m in (once, model)
    )
    assert last == pytest.approx(first, abs=1e-4)


def test_a_correction_moves_its_case_to_the_other_class(cli, tmp_path):
    rows = consultations([60, 40])
    farz.train(rows).save(tmp_path / "model")
    rows.filter(label="c0").head(16).with_columns(label=pl.lit("c1")).write_csv(tmp_path / "corrections.csv")
    said = cli("add", tmp_path / "model", tmp_path / "corrections.csv", "--out", tmp_path / "corrected").out
    assert "Added 16 cases" in said and "16 take the place" in said
    assert farz.load(tmp_path / "corrected").sizes.tolist() == [44, 56]


def test_a_model_still_works_once_a_class_has_lost_all_its_cases():
    rows = consultations([60, 40, 5])
    model = farz.calibrate(farz.remove(farz.train(rows), rows.filter(label="c2")), consultations([30, 30, 5], 1))
    assert model.sizes.tolist() == [60, 40, 0]
    assert farz.evaluate(model, consultations([30, 30], 2)).accuracy > 0.9


@pytest.mark.parametrize("recipe", ["fast", "tfidf"])
def test_no_class_mix_outweighs_a_correction(recipe):
    rows = consultations([100, 100], clarity=0.3)
    model = farz.train(rows, recipe, priors={"c0": 1e6, "c1": 1})
    corrections = rows.filter(label="c0").head(5).with_columns(label=pl.lit("c1"))
    assert {prediction.label for prediction in model.predict(corrections)} == {"c0"}
    assert {prediction.label for prediction in farz.add(model, corrections).predict(corrections)} == {"c1"}


def test_removing_training_rows_leaves_the_calibration_as_it_was():
    rows, test = consultations([250, 150, 100], clarity=0.25), consultations([50, 30, 20], 1, 0.25)
    model = farz.train(rows, settings={"neighbours.weight": 0})
    smaller = farz.remove(model, rows.filter(label="c0"))
    assert smaller.sizes.tolist() == [0, 150, 100]
    assert [row.probabilities for row in smaller.predict(test, None, True)] == [
        row.probabilities for row in model.predict(test, None, True)
    ]


def test_add_refuses_half_a_question_as_a_label(model):
    with pytest.raises(DataError, match="whole sentence") as caught:
        farz.add(model, [{"text": "عندي مرض", "label": "وزوجتي لا تعرف عن هذا الأمر شيئا"}])
    assert "زوجتي" not in str(caught.value)


def test_a_misspelled_class_can_be_removed_and_added_rightly(model):
    text = "حرقان في البول وحصوة"
    withdrawn = farz.remove(farz.add(model, [farz.Example(text, labels="كلي")]), text)
    assert farz.add(withdrawn, [farz.Example(text, labels="كلى")]).predict(text)[0].label == "كلى"


def test_context_tells_cases_apart_by_its_value(model):
    text = read_csv(TRAIN)[0]["text"]
    grown = farz.add(model, [farz.Example(text, labels="قلب", context={"age": 3})])
    assert farz.remove(grown, farz.Example(text, context={"age": 3.0})).sizes.tolist() == model.sizes.tolist()
    assert farz.remove(model, farz.Example(text, context={"age": np.nan})).sizes.sum() == model.sizes.sum() - 1
