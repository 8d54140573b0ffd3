import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from synthetic import VOCABULARY, consultations, saved

import farz
from farz import recipes
from farz.components.encoders import hardware, usage
from farz.components.encoders.onnx_network import OnnxNetwork
from farz.components.encoders.settings import FrozenSettings
from farz.components.encoders.tokenizer import Tokenizer
from farz.components.finetuning import loop
from farz.components.finetuning.learner import Learner
from farz.components.heads.neighbours import search
from farz.data.texts import Texts
from farz.errors import ModelError, RecipeError, TrainingError
from farz.exporting import export
from farz.text import template
from farz.training import budget

SIZES = [50, 40, 20, 10]
TRAIN, TEST = (consultations(SIZES, seed, 0.9, answers=True) for seed in (0, 1))
QUICK = {"epochs": 4, "lr": 5e-3, "head_lr": 1e-2, "batch_size": 16, "trees": 20, "arithmetic": "fp32"}


@pytest.fixture(scope="module")
def train(tiny_encoder, tmp_path_factory):
    shared = tmp_path_factory.mktemp("checkpoints")

    def trained(name, checkpoints=shared, time_budget=None, **changes):
        recipe = recipes.load(name)
        settings = {key: value for key, value in QUICK.items() if recipe.has_setting(key)} | changes
        encoder = tiny_encoder if recipe.encoders else None
        return farz.train(
            TRAIN, name, encoder=encoder, settings=settings, checkpoints=checkpoints, time_budget=time_budget
        )

    return trained


def tokenizer_for(settings):
    return Tokenizer(usage.tokenizer_definition(settings), settings, uses_template=True)


def table(model):
    return model.decide_texts(Texts.parse(TEST["text"])).probabilities


@pytest.mark.parametrize("name", recipes.names())
def test_every_recipe_keeps_the_whole_contract(train, tmp_path, name):
    model = train(name)
    model.save(tmp_path / "m")
    loaded = farz.load(tmp_path / "m")
    assert not [file for file in (tmp_path / "m").rglob("*.*") if file.suffix not in (".json", ".safetensors")]
    assert table(loaded) == pytest.approx(table(model), abs=1e-4)
    assert set(model.views) == {"answered", "question"}
    assert farz.evaluate(loaded, TEST)["accuracy"] > 0.85, "always guessing the largest class scores 0.42"
    found = farz.explain(loaded, TEST["text"][0])
    assert found["words"] and found["cases"] and found["candidates"][0] == found["label"]
    assert ("entropy" in found) == (name == "mc-dropout")
    assert [one.reason for one in loaded.predict(["", "completely other words"])] == ["empty", "unfamiliar"]
    grown = farz.add(loaded, consultations([10], 2, 0.9, True, first_class=4))
    assert (
        sum(one.label == "c4" for one in grown.predict(consultations([10], 3, 0.9, True, first_class=4)["text"])) >= 7
    )


def test_hybridmed_is_the_published_mix(train):
    model = train("hybridmed", alpha=0.7, k=1000)
    output = model.output(Texts.parse(TEST["text"]))
    mixed = 0.7 * np.exp(output.member_scores["classifier"]) + 0.3 * np.array(SIZES) / sum(
        SIZES
    )  # k is clamped to all rows
    assert np.exp(output.logits) == pytest.approx(mixed, abs=1e-4)
    assert (model.decide(output).predicted == mixed.argmax(axis=1)).all()


def test_macos_searches_without_faiss_and_finds_the_same(monkeypatch):
    stored, queries = np.random.default_rng(0).random((2, 60, 8), np.float32)
    expected = np.sort(search(stored, queries, 5))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert (np.sort(search(stored, queries, 5)) == expected).all()


def test_question_and_answer_both_survive_truncation(tiny_encoder):
    settings = usage.resolved(FrozenSettings(encoder=str(tiny_encoder), input="pair"))
    (row,) = tokenizer_for(settings).tokenize(Texts.parse([template.join(*[f"{VOCABULARY[0]} " * 200] * 2)]))
    assert len(row.ids) == 48
    assert 23 <= sum(row.type_ids) <= 24


def test_early_stopping_keeps_the_best_epoch(train):
    (history,) = train("bert", epochs=30, patience=2).training["history"]
    scores = [epoch["validation_macro_f1"] for epoch in history["epochs"]]
    assert history["kept_epoch"] == scores.index(max(scores)) + 1 == len(scores) - 2


def test_folds_make_an_ensemble_and_a_refit_uses_every_row(train):
    assert [branch.name for branch in train("metaswarm", folds=2, held_out_folds=0).ensemble.branches].count(
        "encoder"
    ) == 2
    refitted = train("bert", refit=True)
    assert [run["rows"] for run in refitted.training["history"]] == [108, 120]
    assert [branch.name for branch in refitted.ensemble.branches].count("encoder") == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": "contrastive"},
        {"freeze_layers": 1, "arithmetic": "auto", "pooling": "mean"},
        {"oversample_classes": ["c3"]},
    ],
)
def test_other_ways_to_tune_learn(train, changes):
    assert farz.evaluate(train("bert", epochs=8, **changes), TEST)["accuracy"] > 0.7


def test_accumulated_steps_equal_one_large_step(tiny_encoder):
    gradients = []
    for tokens in (10_000, 30):
        settings = usage.resolved(
            recipes.load("metaswarm")
            .changed({"encoder": str(tiny_encoder), "step_tokens": tokens, "arithmetic": "fp32"})
            .encoders["encoder"]
        )
        learner = Learner(settings, np.array(SIZES), 10, 0)
        learner.frozen_modules = [learner.model]  # no dropout
        learner.optimiser.zero_grad = lambda: None
        learner.step(0, tokenizer_for(settings).tokenize(Texts.parse(TRAIN["text"][:9])), np.arange(9) % 4)
        gradients.append(learner.model.layer.weight.grad.numpy())
    assert gradients[0] == pytest.approx(gradients[1], abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"), [({"lr": 1e30}, "NaN|collapsed"), ({"lr": 3.0, "head_lr": 1e-3}, "collapsed.*--set lr=")]
)
def test_a_collapse_fails_with_the_remedy(train, changes, message):
    with pytest.raises(TrainingError, match=message):
        train("bert", **changes)


def test_an_interrupted_run_resumes_to_the_same_model(train, tmp_path, monkeypatch):
    whole, step, taken = train("focal", checkpoints=None), Learner.step, []

    def counted(self, number, *rest):
        taken.append(number)
        if len(taken) == 11:
            raise KeyboardInterrupt
        return step(self, number, *rest)

    monkeypatch.setattr(Learner, "step", counted)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train("focal", checkpoints=tmp_path)
    assert table(train("focal", checkpoints=tmp_path)) == pytest.approx(table(whole), abs=1e-5)
    assert taken[9:13] == [9, 10, 10, 11]


def test_two_processes_train_one_model(tiny_encoder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    settings = [f"--set={key}={value}" for key, value in QUICK.items() if key != "trees"] + [
        "--set=batch_size=107",
        "--set=epochs=20",
        "--set=patience=0",
    ]
    TRAIN.write_csv(tmp_path / "a.csv")
    command = [
        "-m",
        "farz",
        "train",
        tmp_path / "a.csv",
        "--out",
        tmp_path / "m",
        "--recipe=hybridmed",
        "--encoder",
        tiny_encoder,
    ]
    done = subprocess.run(
        [*launcher, *command, *settings],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Scores on") == 1
    model = farz.load(tmp_path / "m")
    assert model.training["history"][0]["processes"] == 2
    assert farz.evaluate(model, TEST)["accuracy"] > 0.7


@pytest.mark.parametrize(("capability", "precision"), [((9, 0), "bf16"), ((8, 0), "bf16"), ((7, 5), "fp16")])
def test_precision_and_attention_follow_the_gpu(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert hardware.mixed_precision(gpu := torch.device("cuda"), "auto") == precision
    assert hardware.attention_choices(gpu, precision, uses_dropout=True)[0] == "sdpa"
    assert [hardware.attention_choices(torch.device("mps"), "no", dropout)[0] for dropout in (False, True)] == [
        "sdpa",
        "eager",
    ]


@pytest.mark.parametrize(("name", "message"), [("nobody/nothing", "cannot be had"), ("./missing", "no encoder folder")])
def test_an_encoder_that_cannot_be_had_stops_before_any_work(name, message):
    with pytest.raises(RecipeError, match=message):
        farz.train("no-such-file.csv", "bert", encoder=name)


def test_remote_code_is_never_run(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "custom")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.C"}}))
    with pytest.raises(RecipeError, match="own code"):
        farz.train(TRAIN, "bert", encoder=folder)
    assert not (tmp_path / "ran").exists()


def test_best_fits_its_budget_and_says_how(train, monkeypatch, caplog):
    monkeypatch.setattr(budget, "_seconds_per_epoch", lambda settings, data: 600.0)
    caplog.set_level("INFO", "farz")
    assert train("best", time_budget="5m").recipe.encoders["encoder"].kind == "frozen"
    assert "stays frozen" in caplog.text
    tuned = train("best", time_budget="90m").recipe
    assert (tuned.encoders["encoder"].kind, tuned.encoders["encoder"].optional, tuned.validation.held_out_folds) == (
        "tuned",
        False,
        1,
    )
    with pytest.raises(TrainingError, match="--time-budget"):
        train("bert", time_budget="1m")


def test_best_falls_back_to_a_frozen_encoder_after_a_collapse(train, caplog):
    assert train("best", lr=1e30).recipe.encoders["encoder"].kind == "frozen"
    assert "stays frozen instead" in caplog.text


@pytest.mark.parametrize("name", ["hybridmed", "best"])
def test_an_exported_model_predicts_the_same_without_torch(cli, train, tmp_path, name):
    (model := train(name)).save(tmp_path / "m")
    cli("export", tmp_path / "m", "--out", tmp_path / "onnx")
    assert table(farz.load(tmp_path / "onnx")) == pytest.approx(table(model), abs=1e-3)
    script = (
        "import sys, farz\nsys.modules.update(torch=None, transformers=None, faiss=None)\n"
        "print(farz.load(sys.argv[1]).predict([sys.argv[2]])[0].label)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "onnx", TEST["text"][0]], capture_output=True, text=True
    )
    assert done.stdout.strip() == model.predict([TEST["text"][0]])[0].label, done.stderr


def test_int8_is_checked_on_labelled_rows(cli, train, tmp_path):
    train("best").save(tmp_path / "m")
    cli("export", tmp_path / "m", "--out", tmp_path / "onnx", "--int8", fails="--check")
    rows = saved(tmp_path / "a.csv", SIZES, 1, 0.9)
    assert "Macro-F1" in cli("export", tmp_path / "m", "--out", tmp_path / "onnx", "--int8", "--check", rows).out
    model, texts = farz.load(tmp_path / "onnx"), TEST["text"][:6]
    assert model.predict(texts, probabilities=True) == [
        model.predict([text], [row], True)[0] for row, text in enumerate(texts)
    ]


def test_dropout_passes_repeat_but_cannot_be_exported(train):
    model = train("mc-dropout")
    assert model.predict(TEST["text"][:3])[0] == model.predict(TEST["text"][:1])[0]
    with pytest.raises(ModelError, match="dropout"):
        export(model)


def with_noisy_export(monkeypatch, deviation):
    embed, rng = OnnxNetwork.embed, np.random.default_rng(0)

    def noisy(self, rows, dropout_seed=None):
        vectors = embed(self, rows)
        return vectors + rng.normal(0, deviation, vectors.shape).astype(np.float32)

    monkeypatch.setattr(OnnxNetwork, "embed", noisy)


def test_an_export_that_changes_the_probabilities_is_refused(cli, train, tmp_path, monkeypatch):
    train("bert").save(tmp_path / "m")
    with_noisy_export(monkeypatch, 0.3)
    cli("export", tmp_path / "m", "--out", tmp_path / "onnx", fails="probabilities differ by up to")
    assert not (tmp_path / "onnx").exists()


def test_an_int8_export_that_lowers_macro_f1_is_refused(cli, train, tmp_path, monkeypatch):
    train("bert").save(tmp_path / "m")
    with_noisy_export(monkeypatch, 10)
    rows = saved(tmp_path / "a.csv", SIZES, 1, 0.9, answers=True)
    cli("export", tmp_path / "m", "--out", tmp_path / "onnx", "--int8", "--check", rows, fails="int8 lowers macro-F1")
    assert not (tmp_path / "onnx").exists()


def test_a_model_is_exported_only_once(train):
    with pytest.raises(ModelError, match="already exported"):
        export(export(train("bert")))


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("linear", [0.5, 1, 1, 0.75, 0.5, 0.25]), ("cosine", [0.5, 1, 1, 0.853553, 0.5, 0.146447])],
)
def test_the_learning_rate_warms_up_and_then_falls(tiny_encoder, schedule, expected):
    changes = {"encoder": str(tiny_encoder), "schedule": schedule, "warmup": 0.3, "lr": 1e-3, "max_tokens": 48}
    settings = usage.resolved(recipes.load("bert").changed(changes).encoders["encoder"])
    learner, tokens = Learner(settings, np.array(SIZES), 6, 0), tokenizer_for(settings).tokenize(Texts.parse(["a"]))
    rates = []
    for step in range(6):
        learner.step(step, tokens, np.array([0]))
        rates.append(learner.optimiser.param_groups[0]["lr"] / 1e-3)
    assert rates == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["bert", "hybridmed"])
def test_a_recipe_that_cannot_do_without_its_fine_tuning_keeps_it_even_if_optional(train, name):
    assert train(name, optional=True).recipe.encoders["encoder"].kind == "tuned"
