"""More than one column of input: joined texts, and context such as an age."""

import numpy as np
import polars as pl
import pytest
from conftest import read_csv, write_csv
from serving import Client
from synthetic import consultations

import farz
from farz.data.loading import load_examples
from farz.model.context import numbers

COLUMNS = farz.Columns(text=["title", "body"], context=["age", "sex"])


def clinic(seed, size=200):
    """The text tells three organs apart. Only the age tells c0's children, and only the sex c1's women."""
    frame, draws = consultations([size] * 3, seed=seed, clarity=0.7), np.random.default_rng(seed)
    ages, is_female = draws.choice([2, 5, 9, 25, 40, 60], len(frame)), draws.random(len(frame)) < 0.5
    organs = frame["label"].to_numpy()
    labels = np.select(
        [(organs == "c0") & (ages < 12), (organs == "c1") & is_female],
        ["children", "women"],
        organs,
    )
    words = frame["text"].str.split(" ")
    return pl.DataFrame(
        {
            "title": words.list.head(3).list.join(" "),
            "body": words.list.tail(-3).list.join(" "),
            "age": [f"{age} سنة" for age in ages],
            "sex": np.where(is_female, "أنثى", "ذكر"),
            "label": labels.tolist(),
        }
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    farz.train(clinic(0), columns=COLUMNS).save(path := tmp_path_factory.mktemp("context") / "model")
    return path


@pytest.fixture(scope="module")
def with_context(saved):
    return farz.load(saved)


@pytest.fixture(scope="module")
def text_of_c0():
    return consultations([1], seed=9, clarity=1)["text"][0]


@pytest.mark.parametrize(
    ("written", "years"),
    [
        (38, 38),
        ("38 سنة", 38),
        ("٣٨سنه", 38),
        ("٦ شهور", 0.5),
        ("20+", 20),
        ("20-29", 24.5),
        ("من 20 إلى 30", 25),
        ("سنتين", 2),
        ("سنة ونصف", 1.5),
        ("سنة و٣ أشهر", 1.25),
        ("خمسة وعشرين عاما", 25),
        ("٢٫٥", 2.5),
        ("3y 6m", 3.5),
        ("45 years old", 45),
        ("أقل من سنة", 0.5),
        ("حديث الولادة", 0.02),
        ("عمره شهر", 0.08),
        *((unknown, np.nan) for unknown in (None, "-1", 240, "غير معروف", "2020-03-12", "M", "1A", "9" * 400)),
    ],
)
def test_ages_as_people_write_them(written, years):
    assert numbers("العمر", np.array([written], object))[0] == pytest.approx(years, abs=0.01, nan_ok=True)


def test_text_columns_are_joined_in_order():
    rows = [{"body": "ب", "title": "أ", "label": "x"}, {"body": "ج", "title": None, "label": "x"}]
    assert load_examples(rows, farz.Columns(text=["title", "body"])).texts.questions == ["أ\nب", "ج"]


@pytest.mark.parametrize(("missing", "accuracy"), [([], 0.95), (["age"], 0.78), (["sex"], 0.78), (["age", "sex"], 0.6)])
def test_the_precision_target_holds_with_any_context_missing(with_context, missing, accuracy):
    result = farz.evaluate(with_context, clinic(1, 400).drop(missing))
    assert result.accuracy > accuracy
    assert result.automatic_share > 0.25 and result.automatic_precision > 0.89


def test_the_target_holds_where_the_rows_without_an_age_are_the_harder_ones():
    def two_channels(seed):
        noisy = consultations([100] * 3, seed + 10, 0.8).with_columns(age=None)
        noisy = noisy.with_columns(noisy["label"].scatter(range(0, 300, 2), "c0"))
        clean = consultations([900] * 3, seed, 0.8).with_columns(age=pl.int_range(2700) % 80)
        return pl.concat([clean, noisy]), noisy

    model = farz.train(two_channels(0)[0], columns=farz.Columns(context="age"))
    result = farz.evaluate(model, two_channels(1)[1])
    assert result.accuracy < 0.75
    assert result.automatic_share == 0 or result.automatic_precision > 0.87


def test_a_value_that_is_not_understood_is_counted(cli, saved):
    assert (
        "'age' that are not understood, and count as missing: 1"
        in cli("predict", saved, "--text", "أ", "--context", "age=لا أعرف").err
    )


def test_context_works_with_a_recipe_that_does_not_learn_its_blend():
    assert farz.evaluate(farz.train(clinic(0), "tfidf", columns=COLUMNS), clinic(1)).accuracy > 0.9


def test_a_prediction_does_not_depend_on_the_other_rows_context(with_context):
    rows = clinic(2, 4).to_dicts()
    rows[0]["age"] = rows[3]["sex"] = None
    together = with_context.predict(rows, probabilities=True)
    assert [with_context.predict([row], [at], True)[0] for at, row in enumerate(rows)] == together


def test_the_model_finds_its_columns_under_other_names(cli, saved, text_of_c0, tmp_path):
    rows = [[text_of_c0, "٦ شهور", "F"], [text_of_c0, 33, "male"], [text_of_c0, "", ""]]
    path = write_csv(tmp_path / "a.csv", ["السؤال", "العمر", "الجنس"], rows)
    assert "context: 'العمر', 'الجنس'" in cli("predict", saved, path, "--out", out := tmp_path / "out.csv").err
    child, adult, unknown = read_csv(out)
    assert (child["label"], adult["label"], unknown["review"]) == ("children", "c0", "true")
    assert cli("predict", saved, "--text", text_of_c0, "--context", "age=3", "--json").json["label"] == "children"


def test_half_of_the_text_and_an_unknown_context_are_refused(cli, saved, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["title", "details"], [["أ", "ب"]])
    cli("predict", saved, path, "--out", tmp_path / "out.csv", fails="no column named 'body'")
    cli("predict", saved, "--text", "أ", "--context", "weight=3", fails="It takes 'age', 'sex'")


def test_the_api_takes_context(with_context, text_of_c0):
    client = Client(with_context)

    def post(context):
        return client.post("/v1/predict", json={"texts": [text_of_c0] * 2, "context": context})

    assert [one["label"] for one in post([{"age": 3}, {"age": "40 سنة"}]).json()["predictions"]] == ["children", "c0"]
    assert post([{"age": 3}]).status_code == 422
    assert post([{"agee": 3}, None]).json()["choices"] == client.get("/v1/model").json()["context"] == ["age", "sex"]
    assert client.post("/v1/explain", json={"text": text_of_c0, "context": {"age": 3}}).json()["label"] == "children"


def test_a_model_with_context_can_be_audited_calibrated_and_updated(with_context):
    training = clinic(0)
    assert farz.audit(with_context, training).scores.accuracy == pytest.approx(
        with_context.training["validation"]["question with age, sex"]["accuracy"]
    )
    calibrated = farz.calibrate(with_context, clinic(3).drop("sex"))
    assert list(calibrated.training["updates"][-1]["calibrated"]) == ["question", "question with age"]
    assert farz.remove(with_context, training.head(2).drop("age", "sex")).sizes.sum() == len(training) - 2
    grown = farz.add(with_context, consultations([3], first_class=5))
    assert grown.predict(consultations([1], first_class=5, clarity=1)["text"], context={"age": 3})[0].label == "c5"


def test_a_category_is_not_stored_as_it_was_written(tmp_path):
    frame = clinic(0, 30).with_columns(city=pl.col("label") + "-Zwyxq", phone=pl.int_range(90) + 501234567)
    farz.train(frame, columns=farz.Columns(text="body", context=["city", "phone"])).save(tmp_path)
    assert not any(b"wyxq" in file.read_bytes() for file in tmp_path.rglob("*.*"))
    assert [column.name for column in farz.load(tmp_path).context] == ["city"]


def test_a_newborns_age_in_a_column_reaches_the_red_flags(model):
    newborn, adult = model.predict(["عنده حرارة 38.5"] * 2, context=[{"age": "٣ أسابيع"}, {"age": 30}])
    assert (newborn.urgent, adult.urgent) == (True, False)
