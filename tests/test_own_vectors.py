import pickle
import zlib

import numpy as np
import polars as pl
import pytest
from synthetic import consultations

import farz
from farz.errors import DataError, ModelError, RecipeError
from farz.text import template

TRAIN, TEST = (consultations([60, 40, 20], seed, clarity=0) for seed in (0, 1))
CLASS_OF = {text: int(label[1]) for frame in (TRAIN, TEST) for text, label in frame.rows()}


def embed(texts):
    """These vectors know the class, which the words do not give away."""
    noise = np.array([np.random.default_rng(zlib.crc32(text.encode())).normal(0, 0.1, 4) for text in texts])
    return np.eye(4)[[CLASS_OF.get(text, 3) for text in texts]] + noise


def test_a_function_joins_the_recipe_and_is_given_again_after_loading(cli, tmp_path):
    model = farz.train(TRAIN, vectors=embed)
    assert farz.evaluate(farz.train(TRAIN), TEST).accuracy < 0.6 < 0.95 < farz.evaluate(model, TEST).accuracy
    model.save(tmp_path / "model")
    loaded = farz.load(tmp_path / "model")
    assert loaded.with_vectors(embed).predict(TEST) == loaded.predict(TEST, vectors=embed) == model.predict(TEST)
    assert "vectors-linear" in [vote.member for vote in farz.explain(model, TEST["text"][0]).members]
    assert farz.audit(model, TEST).words
    with pytest.raises(ModelError, match="with_vectors"):
        loaded.predict(TEST)
    cli("predict", tmp_path / "model", "--text", "ضرس", fails="your own vectors")


def test_arrays_go_by_row_also_where_rows_are_skipped():
    gaps = pl.DataFrame({"text": ["", "بلا تصنيف"], "label": ["c0", None]})
    train, test = pl.concat([gaps, TRAIN]), pl.concat([gaps, TEST])
    model, vectors = farz.train(train, vectors=embed(train["text"])), embed(test["text"])
    predictions = model.predict(test, vectors=vectors)
    assert [prediction.label for prediction in predictions[2:]] == TEST["label"].to_list()
    assert farz.evaluate(model, test, vectors=vectors).accuracy == pytest.approx(120 / 121)
    assert (
        farz.calibrate(model, test, vectors=vectors).training["updates"][-1]["calibrated"]["question"]["accuracy"] == 1
    )
    grown = farz.add(model, test, vectors=vectors)
    assert farz.remove(grown, TEST).sizes.tolist() == model.sizes.tolist()


def test_an_answered_rows_vector_is_never_used_for_its_bare_question():
    answered = TRAIN.with_columns(text=pl.Series([template.join(text, "نعم") for text in TRAIN["text"]]))
    with pytest.raises(DataError, match="without its answer"):
        farz.train(answered, vectors=embed(TRAIN["text"]))
    only_with_answers = np.vstack([embed(TRAIN["text"]), np.random.default_rng(0).normal(size=(len(TRAIN), 4))])
    known = farz.PrecomputedVectors([*answered["text"], *TRAIN["text"]], only_with_answers)
    scores = farz.train(answered, vectors=known).training["validation"]
    assert scores["question"]["accuracy"] < 0.6 < 0.95 < scores["answered"]["accuracy"]


def test_a_function_never_sees_contact_details_or_an_empty_text():
    seen = []
    model = farz.train(TRAIN, vectors=lambda texts: seen.extend(texts) or embed(texts))
    seen.clear()
    model.predict(["رقمي 0501234567", ""])
    assert seen == ["رقمي [phone]"]


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (np.zeros((3, 4)), "one row for each text"),
        (np.zeros(len(TRAIN)), "one row for each text"),
        (np.full((len(TRAIN), 4), np.nan), "NaN"),
        ("vectors.npy", "array of numbers"),
        (lambda texts: np.zeros((1, 4)), "one row for each text"),
    ],
    ids=["too few", "flat", "nan", "path", "function"],
)
def test_wrong_vectors_are_named(vectors, message):
    with pytest.raises(DataError, match=message):
        farz.train(TRAIN, vectors=vectors)


def test_vectors_must_fit_the_model_and_the_texts(model):
    with pytest.raises(DataError, match="trained on vectors of 4"):
        farz.train(TRAIN, vectors=embed).predict("ضرس", vectors=np.ones((1, 5)))
    with pytest.raises(DataError, match="same text and different vectors"):
        farz.PrecomputedVectors(["ضرس", "ضرس"], np.eye(2))
    with pytest.raises(ModelError, match="not trained with your own vectors"):
        model.with_vectors(embed)
    with pytest.raises(RecipeError, match="Pass them"):
        farz.train(TRAIN, farz.train(TRAIN, vectors=embed).recipe)


def test_the_estimator_looks_precomputed_vectors_up():
    from sklearn.model_selection import cross_val_score

    estimator = farz.FarzClassifier(vectors=farz.PrecomputedVectors(TRAIN, embed(TRAIN["text"])))
    assert cross_val_score(estimator, TRAIN["text"].to_list(), TRAIN["label"].to_list(), cv=2).mean() > 0.95


def test_added_rows_are_unlearned_with_their_vectors(caplog):
    model, vectors = farz.train(TRAIN, vectors=embed(TRAIN["text"])), embed(TEST["text"])
    grown = farz.add(model, TEST, vectors=vectors)

    def profiles(model):
        return model.ensemble.branches[1].heads["vectors-centroid"].sums.toarray()

    assert profiles(farz.remove(grown, TEST, vectors=vectors)) == pytest.approx(profiles(model), abs=1e-4)
    assert "Pass `vectors`" not in caplog.text
    farz.remove(grown, TEST)
    assert "Pass `vectors`" in caplog.text


def test_compare_and_audit_take_vectors():
    results = farz.compare(TRAIN, "fast", vectors=embed(TRAIN["text"])).results
    assert [result.recipe for result in results] == ["fast+vectors", "fast"]
    assert results[1].against_best.interval[1] < 0
    model = farz.train(TRAIN, vectors=pl.Series(embed(TRAIN["text"])))
    assert farz.audit(model, TEST, no_text=True, vectors=embed(TEST["text"])).scores.accuracy == 1


def test_precomputed_vectors_keep_no_text():
    assert TRAIN["text"][0].encode() not in pickle.dumps(farz.train(TRAIN, vectors=embed(TRAIN["text"])))


def test_texts_without_words_need_no_vectors():
    assert farz.train(TRAIN, vectors=embed).predict(["", "؟"])[1].reason == "empty"


def test_a_model_that_reads_questions_alone_takes_an_array_for_answered_rows():
    def with_one_answer(frame):
        return frame.with_columns(answer=pl.Series(["نعم"] + [None] * (len(frame) - 1)))

    model = farz.train(with_one_answer(TRAIN), vectors=embed(TRAIN["text"]))
    assert farz.evaluate(model, with_one_answer(TEST), vectors=embed(TEST["text"])).accuracy == 1
