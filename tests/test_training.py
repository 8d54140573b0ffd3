import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import ROOT, TEST, TOOTHACHE, TRAIN, labels_of, read_csv, write_csv
from scipy import sparse
from sklearn.metrics import accuracy_score, f1_score
from sklearn.svm import LinearSVC
from synthetic import consultations, saved

import farz
from farz.components import DenseVectors, SparseVectors
from farz.components.heads.linear import LinearSettings
from farz.components.heads.svm import Solver
from farz.data import folds
from farz.data.loading import load_examples
from farz.errors import DataError
from farz.training.regression import weighted_sample


def test_the_main_job(cli, tmp_path):
    assert "macro-F1" in cli("train", TRAIN, "--out", model := tmp_path / "model").out
    assert cli("evaluate", model, TEST, "--json").json["accuracy"] > 0.7
    assert "top-3" in cli("evaluate", model, TEST).out
    found = cli("predict", model, "--text", TOOTHACHE, "--json").json
    assert list(found) == ["id", "label", "name", "confidence", "review", "reason", "candidates", "urgent", "flags"]
    assert found["label"] == found["candidates"][0] == "أسنان"


def test_the_same_seed_gives_the_same_model(folder, tmp_path):
    for seed in (42, 1):
        farz.train(TRAIN, seed=seed).save(tmp_path / str(seed))
    assert (
        farz.load(folder).fingerprint == farz.load(tmp_path / "42").fingerprint != farz.load(tmp_path / "1").fingerprint
    )


def test_a_prediction_does_not_depend_on_its_batch(model):
    texts = [row["text"] for row in read_csv(TEST)]
    assert model.predict(texts, probabilities=True) == [
        model.predict([text], [row], True)[0] for row, text in enumerate(texts)
    ]


def test_a_blend_that_looks_across_classes_does_not_depend_on_its_batch():
    model, texts = farz.train(consultations([90, 60, 40, 20, 10], clarity=0.3)), consultations([9] * 5, 1, 0.3)["text"]
    assert model.views["question"].blend.cross_class
    assert model.predict(texts, probabilities=True) == [
        model.predict([text], [row], True)[0] for row, text in enumerate(texts)
    ]


@pytest.mark.parametrize("size", [1, 2, 7])
def test_not_even_the_last_bit_of_a_probability_depends_on_the_batch(model, size):
    texts = load_examples(TEST).texts
    parts = [model.decide_texts(texts.take(np.arange(len(texts))[at : at + size])) for at in range(0, len(texts), size)]
    assert np.array_equal(np.vstack([part.probabilities for part in parts]), model.decide_texts(texts).probabilities)


def test_a_sparse_product_equals_the_dense_one(model):
    vectors = model.ensemble.branches[0].representation.transform(load_examples(TEST).texts)
    weights = sparse.random_array((len(vectors.features), 50), density=0.01, format="csr", dtype=np.float32, rng=0)
    assert np.array_equal(vectors.active_sparse_dot(weights), vectors.active_dot(weights.toarray()))


TOLERANCE = LinearSettings().tolerance


def svm_beside_scikit_learn(model, iterations):
    """The objective and the weights of each solver, for one class of the sample against the rest."""
    data = load_examples(TRAIN)
    vectors = model.ensemble.branches[0].representation.transform(data.texts)
    signs, rows = np.where(np.array(labels_of(data)) == "أسنان", 1, -1).astype(np.float32), vectors.active_matrix()
    solver = Solver.of(vectors, np.ones(len(signs), np.float32), 1.0, TOLERANCE, len(model.classes))
    coefficients = solver.fit(signs[:, None], iterations)
    exact = LinearSVC(C=0.5, tol=1e-7).fit(rows, signs)
    ours = vectors.active_transposed_dot(coefficients)[:, 0], coefficients.sum()
    return [
        ((np.maximum(0, 1 - signs * (rows @ weights + bias)) ** 2).sum() + weights @ weights + bias**2, weights)
        for weights, bias in (ours, (exact.coef_[0], exact.intercept_[0]))
    ]


def test_the_solver_converges_to_the_svm(model):
    (_, weights), (_, exact) = svm_beside_scikit_learn(model, 60)
    assert weights == pytest.approx(exact, abs=2e-3)


def test_a_large_penalty_leaves_the_linear_member_its_weights():
    model = farz.train(TRAIN, settings={"linear.penalty": 1e5, "knowledge.use": "never"})
    assert model.ensemble.branches[0].heads["linear"].weights.astype(bool).mean() > 0.5


@pytest.mark.parametrize("share", [1 / 8, 1 / 500])
def test_a_large_fit_stops_early_and_near_the_least_objective(share):
    rng = np.random.default_rng(0)
    rows = sparse.random_array((6000, 3000), density=0.01, rng=rng, dtype=np.float32) / 3
    signs = np.where(rng.random((6000, 8)) < share, np.float32(1), np.float32(-1))
    solver = Solver.of(SparseVectors(rows), np.ones(6000, np.float32), 1.0, TOLERANCE, n_classes=100)

    def objective(coefficients):
        weights, bias = rows.T @ coefficients, coefficients.sum(axis=0)
        return (np.maximum(0, 1 - signs * (rows @ weights + bias)) ** 2).sum() + (weights**2).sum() + bias @ bias

    assert np.array_equal(solver.fit(signs, 15), solver.fit(signs, 100))
    assert objective(solver.fit(signs, 15)) < 1.01 * objective(replace(solver, tolerance=0).fit(signs, 100))


@pytest.mark.parametrize("rows", [np.zeros((5, 3)), np.eye(2), np.arange(40.0)[:, None] / 40])
def test_the_solver_takes_fewer_rows_or_features_than_it_has_directions(rows):
    signs = np.where(np.arange(len(rows)) < len(rows) / 2, np.float32(-1), np.float32(1))
    coefficients = Solver.of(DenseVectors(rows), np.ones(len(rows), np.float32), 1.0, TOLERANCE, 2).fit(
        signs[:, None], 16
    )
    exact = LinearSVC(C=0.5, tol=1e-7).fit(rows, signs)
    assert rows @ rows.T @ coefficients[:, 0] + coefficients.sum() == pytest.approx(
        exact.decision_function(rows), abs=1e-2
    )


def test_a_blend_of_thousands_of_classes_is_fitted_on_a_bounded_sample():
    y = np.repeat(np.arange(3000), [6000] + [2] * 2999)
    for seed in range(5):
        rows, weights = weighted_sample(y, np.ones(3000), seed)
        assert 500 <= len(set(rows)) == len(rows) <= 1000
        assert np.average(y[rows] == 0, weights=weights) == pytest.approx(0.5, abs=0.08)


def test_the_default_iterations_reach_the_least_objective_and_a_few_do_not(model):
    (objective, _), (least, _) = svm_beside_scikit_learn(model, LinearSettings().iterations)
    assert objective == pytest.approx(least, rel=1e-4)
    (too_soon, _), _ = svm_beside_scikit_learn(model, 1)
    assert too_soon > 1.01 * least


@pytest.mark.parametrize(
    "texts",
    [["tooth pain", "itchy skin"], ["دانت میں درد", "جلد پر خارش"], ["دندانم درد می‌کند", "پوستم می‌خارد"]],
    ids=["English", "Urdu", "Persian"],
)
def test_classes_of_one_row_train_and_go_to_review(texts):
    found = farz.train(pl.DataFrame({"text": texts, "label": [-5, 1000]})).predict(texts)
    assert [(one.label, one.review) for one in found] == [(-5, True), (1000, True)]


def test_a_class_of_one_row_among_large_ones_can_be_chosen():
    lone = pl.DataFrame({"text": ["لدغني عقرب أسود فجرا"], "label": ["z"], "id": ["0"]})
    model = farz.train(
        pl.concat([pl.read_csv(TRAIN, infer_schema=False).rename({"category": "label"}), lone], how="diagonal")
    )
    assert model.predict(lone["text"])[0].label == "z"


def test_repeats_and_patients_stay_in_one_fold():
    frame = consultations([30, 30]).with_columns(patient=pl.int_range(60) // 3)
    again = frame.with_columns(pl.col("text") + "ـ\n\nالجواب\n-------\nنعم", patient=pl.lit(None, pl.Int64))
    data = load_examples(pl.concat([frame, again]), farz.Columns(group="patient"))
    fold = folds.assign_folds(
        (np.array(labels_of(data)) == "c1").astype(int), folds.group_numbers(data.texts, data.groups), 5, 0
    )
    assert set(fold) == {0, 1, 2, 3, 4}
    assert (fold[:60] == fold[60:]).all()
    assert (fold[:60].reshape(20, 3) == fold[:60:3, None]).all()


def test_held_out_scores_do_not_leak():
    frame = consultations([100] * 4, clarity=0)
    frame = frame.with_columns(pl.col("label").shuffle(0))
    assert farz.train(pl.concat([frame, frame])).training["validation"]["question"]["accuracy"] < 0.35


def test_rows_without_text_or_label_are_counted(cli, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["text", "label"], [["ضرس", "a"], ["جلد", "b"], ["…", "a"], ["عين", " "]])
    assert "2 skipped (1 without text, 1 without a label)" in cli("train", path, "--out", tmp_path / "m").err


def test_half_a_question_in_the_label_column_is_refused_unquoted():
    spilled = pl.DataFrame({"text": ["عندي مرض"], "label": ["وزوجتي لا تعرف عن هذا الأمر شيئا"]})
    with pytest.raises(DataError, match="id 10: the label is a whole sentence") as caught:
        farz.train(pl.concat([consultations([5, 5]), spilled]))
    assert "زوجتي" not in str(caught.value)


def test_one_class_is_refused():
    with pytest.raises(DataError, match="only one class"):
        farz.train(consultations([5]))


def test_a_dev_file_replaces_the_folds(cli, tmp_path):
    train, dev = saved(tmp_path / "a.csv", [30, 30]), saved(tmp_path / "b.csv", [8, 9], seed=1)
    found = cli("train", train, "--dev", dev, "--out", tmp_path / "m", "--json").json
    assert (found["data"]["rows"], found["validation"]["question"]["rows"]) == (60, 17)
    cli("train", train, "--dev", train, "--out", tmp_path / "n", fails="other rows")


def test_priors_move_the_decisions(tmp_path):
    train, texts = consultations([400, 20], clarity=0.15), consultations([150, 150], 1, 0.15)["text"]
    stated = write_csv(tmp_path / "priors.csv", ["class", "share"], [["c0", "5%"], ["c1", "95%"]])
    rare = [
        sum(one.label == "c1" for one in farz.train(train, priors=priors).predict(texts))
        for priors in ("train", "uniform", stated)
    ]
    assert rare[0] < rare[1] < rare[2]
    with pytest.raises(DataError, match="'c1'"):
        farz.train(train, priors={"c0": 1})


def test_descriptions_teach_words_that_no_row_has(tmp_path):
    described = write_csv(tmp_path / "d.csv", ["class", "keywords"], [["تطعيمات", "polio vaccine booster"]])
    assert farz.train(TRAIN, descriptions=described).predict(["polio booster"])[0].label == "تطعيمات"


def test_evaluate_equals_scikit_learn():
    model, test = farz.train(consultations([60, 30, 10, 5], clarity=0.2)), consultations([30, 20, 0, 9, 4], 1, 0.2)
    test = pl.concat([test, pl.DataFrame({"text": ["؟"], "label": ["c0"]})])
    given, found = [one.label or "none" for one in model.predict(test["text"])], farz.evaluate(model, test)
    assert found["macro_f1"] == pytest.approx(
        f1_score(test["label"], given, labels=test["label"].unique(), average="macro")
    )
    assert found["accuracy"] == pytest.approx(accuracy_score(test["label"], given))
    assert found["macro_f1_interval"][0] < found["macro_f1"] < found["macro_f1_interval"][1]
    assert (found["unknown_classes"], found["absent_classes"]) == (["c4"], ["c2"])


def test_check_finds_what_is_wrong(cli, tmp_path):
    rows = [
        ["ألم الضرس", "أسنان"],
        ["الم الضرس!", "جلدية"],
        ["حكة", "اسنان"],
        ["", "جلدية"],
        ["سعال\nالجواب\n---\nراحة", "صدر"],
    ]
    path, test = (
        write_csv(tmp_path / "a.csv", ["text", "label"], rows),
        write_csv(tmp_path / "b.csv", ["text"], [["حكه"], ["عين"]]),
    )
    found = cli("check", path, "--test", test, "--json").json
    assert (found["rows_without_text"], found["repeated_rows"], found["answered_share"], found["test"]["overlap"]) == (
        1,
        1,
        0.25,
        1,
    )
    assert (found["conflicts"][0]["ids"], found["similar_labels"]) == ([0, 1], [["أسنان", "اسنان"]])
    assert "conflicting labels: 1" in cli("check", path).out


def test_labels_cannot_drive_the_terminal(cli, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["text", "label"], [["ضرس", "\x1b[2Ja"], ["جلد", "b\x9b"]])
    assert not {"\x1b", "\x9b"} & set(cli("check", path).out + cli("check", path, "--json").out)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "polars", "scipy", "msgspec"}),
        (
            ["predict", "MODEL", "--text", "ضرس"],
            {"torch", "sklearn", "polars", "scipy.special", "farz.training", "farz.evaluation"},
        ),
    ],
)
def test_commands_load_only_what_they_need(folder, arguments, unwanted):
    arguments = [str(folder) if one == "MODEL" else one for one in arguments]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "farz", *arguments], capture_output=True, text=True, check=True
    )
    assert "farz.cli.main" in done.stderr
    assert not unwanted & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


# Each floor is about 0.01 under the score in docs/benchmarks.md, and above the tuned SVM's there.
@pytest.mark.parametrize(("name", "floor"), [("triage", 0.74), ("exams", 0.525), ("banking-tail", 0.745)])
def test_real_sets(name, floor):
    if not (data := ROOT.parent / "shared/data" / name).exists():
        pytest.skip("the benchmark data is not beside the project")
    assert farz.evaluate(farz.train(data / "train.csv"), data / "test.csv")["macro_f1"] >= floor
