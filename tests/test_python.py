"""farz as researchers call it: any table in, results that display, and mistakes that are named."""

import copy
import json
import pickle
from collections import namedtuple
from types import SimpleNamespace

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import NO_KNOWLEDGE, TEST, TOOTHACHE, TRAIN, read_csv
from synthetic import consultations

import farz
from farz.errors import DataError, FarzError, RecipeError

MARKUP = "<img src=x onerror=alert(1)>"
TABLES = {
    "list of dicts": lambda rows: rows,
    "generator of dicts": lambda rows: (row for row in rows),
    "dict of columns": lambda rows: pl.DataFrame(rows).to_dict(as_series=False),
    "pandas": pd.DataFrame,
    "pandas to_dict": lambda rows: pd.DataFrame(rows).to_dict(),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": lambda rows: pl.DataFrame(rows).to_arrow(),
    "dataset": datasets.Dataset.from_list,
    "dataset slice": lambda rows: datasets.Dataset.from_list(rows)[: len(rows)],
    "formatted dataset": lambda rows: datasets.Dataset.from_list(rows).with_format("pandas"),
    "streamed dataset": lambda rows: datasets.Dataset.from_list(rows).to_iterable_dataset(),
    "examples": lambda rows: [farz.Example(row["text"], labels=row["category"], id=row["id"]) for row in rows],
}


@pytest.mark.parametrize("kind", TABLES)
def test_predict_reads_the_texts_of_any_table_and_never_its_labels(model, kind):
    rows = read_csv(TEST)
    expected = model.predict([row["text"] for row in rows], [row["id"] for row in rows], probabilities=True)
    for label in ("أسنان", "عيون"):
        table = TABLES[kind]([row | {"category": label} for row in rows])
        assert model.predict(table, probabilities=True) == expected


@pytest.mark.parametrize("kind", TABLES)
def test_any_table_trains_and_scores_as_the_file_does(model, kind):
    trained = farz.train(TABLES[kind](read_csv(TRAIN)))
    assert trained.training == model.training
    assert farz.evaluate(trained, TABLES[kind](read_csv(TEST))) == farz.evaluate(model, TEST)


def test_every_other_data_argument_takes_a_list_of_dicts(model):
    train, test = read_csv(TRAIN), read_csv(TEST)
    assert farz.add(model, test).sizes.sum() == len(train) + len(test)
    assert farz.remove(model, train[:3]).sizes.sum() == len(train) - 3
    assert farz.calibrate(model, test).training["updates"][-1]["calibrated"]["question"]["rows"] == len(test)
    assert farz.train(train, dev=test).training["validation"]["question"]["rows"] == len(test)
    assert farz.explain(model, train[0], cases=train).cases[0].text == train[0]["text"]
    described = farz.train(train, descriptions=[{"class": "تطعيمات", "keywords": "polio booster"}])
    assert described.predict("polio booster")[0].label == "تطعيمات"
    counts = pd.DataFrame(test)["category"].value_counts()
    assert (
        farz.train(train, priors=counts).training["priors"] == farz.train(train, priors=dict(counts)).training["priors"]
    )


def test_predict_takes_a_path_one_row_or_one_column(model):
    rows, frame = read_csv(TEST), pd.read_csv(TEST, dtype=str)
    assert model.predict(TEST) == model.predict(str(TEST)) == model.predict(rows)
    assert (
        model.predict(rows[0])
        == model.predict(frame.iloc[0])
        == model.predict(next(frame.itertuples()))
        == model.predict(rows)[:1]
    )
    expected = model.predict([row["text"] for row in rows])
    for column in (
        frame["text"],
        frame[["text"]].to_numpy(),
        datasets.Dataset.from_list(rows)["text"],
        pl.DataFrame(rows).to_arrow()["text"],
    ):
        assert model.predict(column) == expected
    assert model.predict([]) == []


def test_a_mistyped_path_is_not_classified(model):
    with pytest.raises(DataError, match="no file at"):
        model.predict("tset.csv")
    assert len(model.predict(["tset.csv"]) + model.predict("أرسلت التحليل في ملف results.xlsx")) == 2
    assert model.predict("https://example.com/results.xlsx")[0].review


def test_a_text_in_place_of_a_table_is_not_quoted(model):
    with pytest.raises(DataError, match="neither the path") as caught:
        farz.evaluate(model, TOOTHACHE * 50)
    assert "الضرس" not in str(caught.value)


def test_predictions_line_up_with_their_pandas_frame(model):
    frame = pd.read_csv(TEST).sample(10, random_state=0)
    predictions = model.predict(frame)
    assert frame.assign(given=predictions.to_pandas().label)["given"].tolist() == [row.label for row in predictions]
    assert predictions[2:5].to_pandas().index.tolist() == frame.index[2:5].tolist()


@pytest.mark.parametrize(
    "rows",
    [
        [(TOOTHACHE, "أسنان")],
        np.array([[TOOTHACHE, "أسنان"]]),
        [namedtuple("Row", "text label")(TOOTHACHE, "أسنان")],
        [SimpleNamespace(text=TOOTHACHE, label="أسنان")],
        [pd.Series({"text": TOOTHACHE, "label": "أسنان"})],
        ["a text", {"text": TOOTHACHE, "label": "أسنان"}],
        [{"text": {"question": TOOTHACHE, "label": "أسنان"}}],
        [{"body": TOOTHACHE, "label": "أسنان"}],
        datasets.DatasetDict(test=datasets.Dataset.from_list([{"text": TOOTHACHE, "label": "أسنان"}])),
    ],
    ids=lambda rows: type(rows[-1] if isinstance(rows, list) else rows).__name__,
)
def test_a_row_is_never_classified_by_its_printed_form(model, rows):
    with pytest.raises(DataError) as caught:
        model.predict(rows)
    assert "الضرس" not in str(caught.value)


def test_a_label_column_with_an_inputs_name_is_not_read_as_input(cli, tmp_path):
    frame = consultations([40, 40], answers=True).rename({"label": "response"})
    farz.train(frame, columns=farz.Columns(label="response")).save(tmp_path / "model")
    model, bare = farz.load(tmp_path / "model"), consultations([5, 5], 1).rename({"label": "response"})
    assert model.predict(bare) == model.predict(bare["text"])
    bare.write_csv(tmp_path / "in.csv")
    cli("predict", tmp_path / "model", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    confidences = [float(row["confidence"]) for row in read_csv(tmp_path / "out.csv")]
    assert confidences == [prediction.confidence for prediction in model.predict(bare["text"])]


def test_a_class_label_keeps_its_numbers_and_gets_its_names():
    rows = [{"text": row["text"], "label": row["category"]} for row in read_csv(TRAIN)]
    dataset = datasets.Dataset.from_list(rows).class_encode_column("label")
    dataset = dataset.map(lambda row, number: {"label": row["label"] if number else -1}, with_indices=True)
    model = farz.train(dataset)
    (prediction,) = model.predict(TOOTHACHE)
    assert (prediction.label, prediction.name) == (dataset.features["label"].str2int("أسنان"), "أسنان")
    assert model.training["data"]["skipped"]["without_label"] == 1
    assert farz.evaluate(model, TEST).accuracy > 0.7


def test_a_model_of_names_scores_and_takes_in_a_class_label(model):
    dataset = datasets.Dataset.from_list(read_csv(TEST)).class_encode_column("category")
    assert farz.evaluate(model, dataset).macro_f1 == farz.evaluate(model, TEST).macro_f1
    assert farz.add(model, dataset).classes == model.classes


@pytest.mark.parametrize(
    "labels", [([0, 1, 0], [1, 0, 0]), (np.eye(2)[0], np.eye(2)[1]), ({"name": "a"}, {"name": "b"})]
)
def test_labels_that_are_not_classes_are_refused(labels):
    with pytest.raises(DataError, match="zeros and ones"):
        farz.train([{"text": text, "label": label} for text, label in zip(["ضرس", "جلد"], labels, strict=True)])


def test_a_row_with_several_labels_teaches_each_and_any_is_right():
    rows = consultations([40, 40, 40], clarity=1).to_dicts()
    both = [row | {"label": ["c1", "extra"] if row["label"] == "c1" else [row["label"]]} for row in rows]
    model = farz.train(both)
    assert dict(zip(model.classes.labels, model.sizes, strict=True)) == {"c0": 40, "c1": 40, "c2": 40, "extra": 40}
    assert [model.training["validation"]["question"][key] for key in ("rows", "accuracy")] == [120, 1]
    test = consultations([0, 10], 1, 1).to_dicts()
    assert {prediction.label for prediction in model.predict(test)} <= {"c1", "extra"}
    either = [row | {"label": ["c0", "extra", "c1"]} for row in test]
    assert (farz.evaluate(model, either).accuracy, farz.audit(model, either).scores.accuracy) == (1, 1)
    assert farz.compare(both, "fast", test=either).results[0].accuracy == 1
    assert farz.add(model, both) is model
    assert farz.add(model, [farz.Example("جديد", labels=["c2", "c0"])]).predict("جديد")[0].label == "c2"
    assert farz.remove(model, [row for row in both if "extra" in row["label"]]).sizes.tolist() == [40, 0, 40, 0]


def test_numpy_numbers_are_numbers(tmp_path):
    def saved(whole, real, flag):
        settings = {"penalty": real(2), "iterations": whole(8), "learn_names": flag(True)}
        model = farz.train(TRAIN, settings=settings, seed=whole(3), precision=real(0.75), time_budget=whole(60))
        model.with_policy(coverage=real(0.5)).save(tmp_path)
        return farz.load(tmp_path).fingerprint, json.dumps(model.predict("ضرس", [whole(7)])[0].to_dict())

    assert saved(np.int64, np.float32, np.bool_) == saved(int, float, bool)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"shortest": 5, "longest": 3}}, r"shortest \(5\) must not be above longest \(3\)"),
        ({"settings": {"penalty": np.inf}}, "must be a number"),
        ({"settings": {"iterations": 2.5}}, "must be a whole number"),
        ({"settings": {"oversample_classes": ["أسنام"]}}, "Did you mean 'أسنان'"),
        ({"settings": ["penalty=2"]}, "settings must be a dict"),
        ({"columns": {"text": "text"}}, "must be a farz.Columns"),
        ({"columns": "text"}, "must be a farz.Columns"),
        ({"rules": {"review_phrases": ["ألم"]}}, "must be a path or a farz.Rules"),
        ({"rules": ["ألم"]}, "must be a path or a farz.Rules"),
        ({"rules": farz.Rules(review_phrases=[3])}, "review_phrases must be a list in which each item is text"),
        ({"rules": farz.Rules(departments=["أسنان"])}, "departments must be a table"),
        ({"recipe": 3}, "recipe must be"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"seed": -1}, "seed must be a whole number from 0"),
        ({"precision": "high"}, "between 0 and 1"),
        ({"priors": 0.5}, "Expected a path"),
        ({"descriptions": 3}, "Expected a path"),
        ({"checkpoints": 3}, "checkpoints must be a path"),
    ],
    ids=str,
)
def test_a_wrong_argument_is_named(options, message):
    with pytest.raises(FarzError, match=message):
        farz.train(TRAIN, **options)


def test_wrong_columns_and_rules_are_named_everywhere(model):
    for call in (farz.evaluate, farz.add, farz.remove, farz.calibrate, farz.audit, farz.Model.predict):
        with pytest.raises(DataError, match="farz.Columns"):
            call(model, TEST, columns=["text"])
    with pytest.raises(DataError, match="one column"):
        farz.Columns(id=["title", "body"])
    with pytest.raises(RecipeError, match="farz.Rules"):
        model.with_policy(rules=3)


def test_one_phrase_is_a_list_of_one_and_not_its_letters(model):
    ruled = model.with_policy(rules=farz.Rules(review_phrases="ألم في الصدر"))
    assert ruled.policy.rules.review_phrases == ["ألم في الصدر"]


@pytest.fixture(scope="module")
def results():
    rows = [row | {"category": row["category"].replace("أسنان", MARKUP)} for row in read_csv(TRAIN)]
    model = farz.train(rows, settings=NO_KNOWLEDGE)
    return {
        "predictions": model.predict([TOOTHACHE, ""], probabilities=True),
        "evaluation": farz.evaluate(model, rows),
        "explanation": farz.explain(model, TOOTHACHE, cases=rows),
        "comparison": farz.compare(rows, ["fast", {"name": MARKUP, "extends": "tfidf"}]),
        "audit": farz.audit(model, rows),
    }


@pytest.mark.parametrize("kind", ["predictions", "evaluation", "explanation", "comparison", "audit"])
def test_results_display_as_tables_in_which_text_stays_text(results, kind):
    result = results[kind]
    shown = result._repr_html_()
    assert "<table>" in shown and "&lt;img" in shown and "<img" not in shown
    assert result.to_pandas().shape == result.to_polars().shape
    assert len(result.to_pandas()) == len(result.main_rows()) > 1


@pytest.mark.parametrize("kind", ["evaluation", "explanation", "comparison", "audit"])
def test_results_are_still_dicts(results, kind):
    result = results[kind]
    assert isinstance(result, dict) and type(result.to_dict()) is dict
    assert result == result.to_dict() == pickle.loads(pickle.dumps(result)) == copy.deepcopy(result)
    assert json.dumps(result) == json.dumps(result.to_dict())
    assert all(getattr(result, key) is value for key, value in result.items())


def test_compare_and_audit_give_what_the_commands_give(cli, folder, tmp_path):
    def without_times(comparison):
        return [{key: value for key, value in row.items() if key != "seconds"} for row in comparison["results"]]

    printed = cli("compare", TRAIN, "--test", TEST, "--recipes", "fast,tfidf", "--out", tmp_path / "c", "--json").json
    assert without_times(farz.compare(read_csv(TRAIN), ["fast", "tfidf"], test=TEST)) == without_times(printed)
    cli("audit", folder, TEST, "--out", tmp_path / "a.html", "--findings", tmp_path / "a.json")
    assert json.loads(json.dumps(farz.audit(folder, TEST))) == json.loads((tmp_path / "a.json").read_bytes())
    assert callable(farz.audit) and callable(farz.compare)


def test_compare_takes_another_systems_predictions_as_a_table():
    oracle = [{"id": row["id"], "predicted": row["category"]} for row in read_csv(TEST)]
    best = farz.compare(TRAIN, "fast", test=TEST, predictions={"oracle": oracle}).results[0]
    assert (best.recipe, best.macro_f1) == ("oracle", 1)


def test_compare_applies_settings_together():
    assert farz.compare(TRAIN, "fast", settings={"shortest": 5, "longest": 6}).results[0].accuracy > 0.5
