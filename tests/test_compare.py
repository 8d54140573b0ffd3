import json

import numpy as np
import pytest
from conftest import TEST, TRAIN, read_csv, write_csv
from synthetic import saved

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
        assert page.locator(".js-plotly-plot").count() == 2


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


def test_the_ablation_shares_fine_tunings(cli, tiny_encoder, tmp_path, monkeypatch):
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
