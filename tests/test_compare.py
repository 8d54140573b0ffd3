import json

import numpy as np
import polars as pl
import pytest
from conftest import TEST, TRAIN, assert_fits_a_phone, read_csv, write_csv
from synthetic import consultations, saved

import farz
from farz.comparison import runs
from farz.components.finetuning.learner import Learner


def test_recipes_and_an_outside_system_share_one_table(cli, model, tmp_path, page_of):
    outside = write_csv(
        tmp_path / "oracle.csv", ["Id", "Predicted"], [[row["id"], row["category"]] for row in reversed(read_csv(TEST))]
    )
    found = cli(
        "compare",
        TRAIN,
        "--test",
        TEST,
        "--recipes",
        "fast,tfidf",
        "--seeds",
        2,
        "--predictions",
        outside,
        "--out",
        tmp_path,
        "--json",
    ).json
    rows = {row["recipe"]: row for row in found["results"]}
    assert (found["results"][0]["recipe"], found["results"][0]["macro_f1"]) == (str(outside), 1)
    assert rows["fast"]["by_seed"][0] == pytest.approx(farz.evaluate(model, TEST)["macro_f1"])
    assert rows["fast"]["against_best"]["difference"] == pytest.approx(rows["fast"]["macro_f1"] - 1)
    with np.load(next(tmp_path.glob("runs/fast-42-*"))) as run:
        assert (run["probabilities"].shape, run["held_out_question_probabilities"].shape) == ((36, 9), (144, 9))
    assert len(read_csv(tmp_path / "results.csv")) == 3
    with page_of((tmp_path / "report.html").as_uri()) as page:
        assert page.locator(".js-plotly-plot").count() == 3


def test_finished_runs_are_kept_when_interrupted(cli, tmp_path, monkeypatch):
    started = []

    def train(data, recipe, **options):
        started.append(recipe.name)
        if len(started) == 2:
            raise KeyboardInterrupt
        return farz.train(data, recipe, **options)

    monkeypatch.setattr(runs, "train", train)
    command = "compare", TRAIN, "--recipes", "fast,tfidf", "--out", tmp_path
    cli(*command, fails="Stopped")
    cli(*command)
    cli(*command, "--set", "iterations=5")
    assert started == ["fast", "tfidf", "tfidf", "fast", "tfidf"]


def test_the_ablation_shares_fine_tunings(cli, tiny_encoder, tmp_path, monkeypatch, page_of):
    step, starts = Learner.step, []
    monkeypatch.setattr(Learner, "step", lambda self, number, *rest: starts.append(number) or step(self, number, *rest))
    data = saved(tmp_path / "a.csv", [60, 50, 30], 0, 0.9, answers=True)
    settings = [f"--set={one}" for one in ("epochs=4", "lr=5e-3", "head_lr=1e-2")]
    shown = cli(
        "compare",
        data,
        "--recipes",
        "mc-dropout,logit-adjusted",
        "--ablation",
        "--encoder",
        tiny_encoder,
        *settings,
        "--out",
        tmp_path / "out",
    ).out
    found = json.loads((tmp_path / "out/results.json").read_text("utf-8"))
    assert (len(found["results"]), starts.count(0)) == (6, 3)
    assert [step["recipe"] for step in found["ablation"]] == ["focal", "focal-pair", "hybridmed"]
    assert "by alpha" in shown
    with page_of((tmp_path / "out/report.html").as_uri()) as page:
        steps, alphas = (page.locator("section", has_text=title) for title in ("ablation", "by alpha"))
        assert steps.locator("td:first-child").all_inner_texts()[0] == "bert to focal"
        chosen = next(row["alpha"][0]["chosen"] for row in found["results"] if row["recipe"] == "hybridmed")
        assert alphas.locator("td").first.inner_text() == str(chosen)
        assert_fits_a_phone(page)


@pytest.mark.parametrize(("priors", "answers"), [("train", False), ("uniform", False), ("train", True)])
def test_the_table_of_alphas_has_the_recipes_own_score_at_the_chosen_one(tmp_path, priors, answers):
    (recipe := tmp_path / "mixed.toml").write_text(
        """
        representations.ngrams.kind = "ngrams"
        members.linear = { head = "linear", on = "ngrams" }
        members.centroid = { head = "centroid", on = "ngrams" }
        blend = { method = "mix", alpha = [0.1, 0.3, 0.5, 0.7, 0.9] }
        """
    )
    train = saved(tmp_path / "a.csv", [200, 60, 12], 0, 0.15, answers=answers)
    test = saved(tmp_path / "b.csv", [60, 60, 60], 1, 0.15)
    (result,) = farz.compare(train, [recipe], test=test, priors=priors, out=tmp_path / "out").results
    (search,) = result.alpha
    assert search["macro_f1"][str(search["chosen"])] == pytest.approx(result.macro_f1)
    assert len(set(search["macro_f1"].values())) > 1


def test_a_run_is_not_reused_once_a_class_has_another_name(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(runs, "train", lambda *given, **options: started.append(1) or farz.train(*given, **options))
    frame = consultations([20, 20]).to_dicts()
    for names, spacing in (("ab", " "), ("ab", " "), ("ac", " "), ("ac", ", ")):
        rows = [
            {
                "text": row["text"].replace(" ", spacing),
                "label": row["label"][1],
                "category": names[int(row["label"][1])],
            }
            for row in frame
        ]
        farz.compare(rows, "tfidf", out=tmp_path)
    assert len(started) == 3


def test_every_form_of_the_report_carries_its_warnings(cli, tmp_path, page_of):
    train, new = consultations([40, 40, 40], clarity=0.3), consultations([20, 20, 20], 1, 0.3)
    train.write_csv(tmp_path / "learn.csv")
    pl.concat([train, new]).write_csv(tmp_path / "check.csv")
    # It has the training rows by heart, and leaves ten new ones blank.
    guesses = [*train["label"], *[None] * 10, *["c0"] * 50]
    outside = write_csv(tmp_path / "by_heart.csv", ["Id", "Predicted"], enumerate(guesses))
    out, files = tmp_path / "out", [tmp_path / "learn.csv", "--test", tmp_path / "check.csv", "--predictions", outside]
    arguments = ["compare", *files, "--recipes", "tfidf", "--set", "penalty=1000", "--seeds", 2, "--out", out]
    found = cli(*arguments, "--json").json
    assert (found["overlap_rows"], found["results"][0]["recipe"]) == (120, "tfidf")
    assert found["results"][1]["macro_f1"] > found["results"][1]["without_overlap"] + 0.3
    for name in ("results.md", "results.tex", "results.csv", "report.html"):
        text = (out / name).read_text("utf-8")
        for said in (
            "learn.csv",
            "check.csv",
            "seeds 42, 43",
            "120 test questions",
            "10 test rows without a prediction",
        ):
            assert said in text, (name, said)
    assert r"by\_heart.csv & " in (out / "results.tex").read_text("utf-8")
    with page_of((out / "report.html").as_uri()) as page:
        assert page.inner_text("#verdict").startswith("tfidf scores highest on the new rows")
        assert page.locator("#plot-sizes .point").count() == 6
        assert_fits_a_phone(page)

    (out / "results.tex").write_text("my own caption")
    assert "results-2.tex" in cli(*arguments).err
    assert (out / "results.tex").read_text() == "my own caption"


def test_a_test_file_of_other_classes_is_refused():
    with pytest.raises(farz.FarzError, match="No label in"):
        farz.compare(consultations([9, 9]), "tfidf", test=consultations([5], first_class=4))
