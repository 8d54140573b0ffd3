"""Any encoder is used as its authors meant, and a machine's troubles get a remedy."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import layouts
import numpy as np
import pytest
import torch
import xgboost
from huggingface_hub import constants
from sentence_transformers import SentenceTransformer
from synthetic import VOCABULARY, consultations

import farz
from farz import recipes
from farz.components.encoders import hardware, usage
from farz.components.encoders.settings import FrozenSettings
from farz.components.encoders.torch_network import TorchNetwork
from farz.components.finetuning.learner import Learner
from farz.components.representations.frozen import FrozenEncoder
from farz.data.texts import Texts
from farz.errors import FarzError, RecipeError, TrainingError
from farz.exporting import export

TRAIN, TEST = (consultations([40, 30, 20], seed, 0.9) for seed in (0, 1))
QUICK = {"epochs": 3, "lr": 5e-3, "head_lr": 1e-2, "arithmetic": "fp32"}
TEXTS = [" ".join(VOCABULARY[:length]) + " ABC" for length in (1, 2, 7, 60)]
"""They all start alike, and the last is too long."""
OWN_USAGE = {"extends": "bert", "set": {"pooling": "auto", "head_start": "logistic"}}


@dataclass
class Made:
    path: Path
    prefix: str


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    return {make.__name__: Made(path := folder / make.__name__, make(path) or "") for make in layouts.LAYOUTS}


each_layout = pytest.mark.parametrize("layout", [make.__name__ for make in layouts.LAYOUTS])


def train(recipe, encoder, checkpoints=None, **changes):
    settings = {key: value for key, value in QUICK.items() if recipes.load(recipe).has_setting(key)} | changes
    return farz.train(TRAIN, recipe, encoder=encoder, settings=settings, checkpoints=checkpoints)


def probabilities(model):
    return model.decide_texts(Texts.parse(TEST["text"])).probabilities


@each_layout
def test_the_vectors_are_those_of_sentence_transformers(made, layout):
    settings = usage.resolved(FrozenSettings(encoder=str(made[layout].path), arithmetic="fp32"))
    own = FrozenEncoder.precompute(settings, Texts.parse(TEXTS)).raw
    theirs = SentenceTransformer(str(made[layout].path), device="cpu").encode(TEXTS, prompt=made[layout].prefix)
    assert own == pytest.approx(theirs, abs=1e-5)
    assert len(np.unique(own.round(4), axis=0)) == len(TEXTS)


@each_layout
def test_each_layout_is_tuned_saved_and_exported(made, layout, tmp_path):
    model = train(OWN_USAGE, made[layout].path, freeze_embeddings=True, max_tokens=600, epochs=6)
    model.save(tmp_path / "m")
    loaded = farz.load(tmp_path / "m")
    assert farz.evaluate(loaded, TEST).accuracy > 0.7
    assert probabilities(loaded) == pytest.approx(probabilities(model), abs=1e-4)
    assert [one.label is None for one in loaded.predict(["", f"{VOCABULARY[0]} " * 700])] == [True, False]
    tuned = loaded.ensemble.branches[0].representation
    original = TorchNetwork.for_training(tuned.settings).body.get_input_embeddings().weight
    assert torch.equal(tuned.network.body.get_input_embeddings().weight, original)
    assert len(tuned.attention(Texts.parse(TEXTS[2:3]))) >= 8
    assert probabilities(export(loaded)) == pytest.approx(probabilities(model), abs=1e-3)


def resolved(recipe, encoder):
    settings = usage.resolved(recipes.load(recipe).with_encoder(str(encoder)).encoders["encoder"])
    return settings.pooling, settings.prefix, settings.projection, settings.max_tokens


def test_a_recipe_keeps_only_what_its_paper_states(made):
    e5, bge, qwen = (made[name].path for name in ("multilingual_e5_small", "bge_m3", "qwen3_embedding"))
    assert resolved("best", e5) == ("mean", "query: ", True, 24)
    assert resolved("best", bge) == resolved("tfidf-e5", bge) == ("cls", "", True, 24)
    assert resolved("hybridmed", e5) == ("cls", "query: ", False, 48)
    assert resolved("hybridmed", qwen)[0] == "last"  # a decoder's first token has seen nothing of the text
    assert resolved(train("tfidf-e5", e5).recipe, bge) == ("cls", "", True, 24)


def test_what_farz_cannot_apply_is_refused(made, tmp_path):
    folder = shutil.copytree(made["bge_m3"].path, tmp_path / "odd")
    layouts.write(folder / "1_Pooling/config.json", {"pooling_mode": "weightedmean"})
    with pytest.raises(RecipeError, match="pools by weightedmean"):
        train("tfidf-e5", folder)
    assert train("tfidf-e5", folder, pooling="mean").recipe.encoders["encoder"].pooling == "mean"


def test_the_revision_is_pinned_and_the_hardware_is_told(made, tmp_path, monkeypatch, caplog):
    repository, (first, second) = tmp_path / "models--someone--encoder", ("a" * 40, "b" * 40)
    shutil.copytree(made["bge_m3"].path, repository / "snapshots" / first)
    shutil.copytree(made["labse"].path, repository / "snapshots" / second)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(first)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    (snapshot := repository / "snapshots" / first).joinpath("modules.json").rename(snapshot / "not-yet-fetched")
    with pytest.raises(RecipeError, match="cannot be reached.*--set: pooling"):
        train("tfidf-e5", "someone/encoder")
    (snapshot / "not-yet-fetched").rename(snapshot / "modules.json")
    caplog.set_level(logging.INFO, "farz")
    model = train("tfidf-e5", "someone/encoder")
    assert "(revision aaaaaaaa) runs on the CPU in fp32" in caplog.text
    (repository / "refs/main").write_text(second)
    again = farz.train(TRAIN, model.recipe)
    assert again.recipe.encoders["encoder"].revision == first
    assert probabilities(again) == pytest.approx(probabilities(model))


def test_passes_differ_where_the_encoder_has_no_dropout(made):
    tuned = train("mc-dropout", made["modernbert"].path, head_start="logistic").ensemble.branches[0].representation
    assert tuned.transform(Texts.parse(TEXTS[:1])).logits[0].std(axis=0).min() > 0.01


@pytest.fixture
def fp16(monkeypatch):
    monkeypatch.setattr(hardware, "mixed_precision", lambda device, arithmetic: "fp16")


@pytest.mark.parametrize("recipe", ["tfidf-e5", "bert", "best"])
def test_an_overflow_in_fp16_goes_on_in_fp32(fp16, tiny_encoder, tmp_path, recipe, caplog):
    folder = shutil.copytree(tiny_encoder, tmp_path / "large")
    weights = torch.load(folder / "pytorch_model.bin")
    weights["encoder.layer.1.output.dense.bias"][0] = 1e5
    weights["encoder.layer.1.output.dense.weight"] *= 1e5
    torch.save(weights, folder / "pytorch_model.bin")
    model = train(recipe, folder, **{"head_start": "logistic"} if recipe == "best" else {})
    assert np.isfinite(probabilities(model)).all() and "goes on in fp32" in caplog.text


@pytest.mark.parametrize("recipe", ["tfidf-e5", "best"])
def test_an_encoder_that_gives_nan_saves_nothing(tiny_encoder, tmp_path, recipe):
    folder = shutil.copytree(tiny_encoder, tmp_path / "broken")
    weights = torch.load(folder / "pytorch_model.bin")
    weights["embeddings.LayerNorm.bias"][0] = np.nan
    torch.save(weights, folder / "pytorch_model.bin")
    with pytest.raises(TrainingError, match="NaN"):
        train(recipe, folder)


def interrupted(monkeypatch, *arguments):
    step = Learner.step

    def stop_in_the_second_epoch(self, number, *rest):
        if number == 8:
            raise KeyboardInterrupt
        return step(self, number, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Learner, "step", stop_in_the_second_epoch)
        train(*arguments)


def test_a_checkpoint_resumes_in_other_arithmetic_and_a_damaged_one_is_named(
    tiny_encoder, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "farz")
    interrupted(monkeypatch, "bert", tiny_encoder, tmp_path)
    monkeypatch.setattr(hardware, "mixed_precision", lambda device, arithmetic: "fp16")
    train("bert", tiny_encoder, tmp_path)
    assert "Resuming at step 6" in caplog.text
    (path,) = tmp_path.glob("*.pt")
    path.write_bytes(path.read_bytes()[:5000])
    assert farz.evaluate(train("bert", tiny_encoder, tmp_path), TEST).accuracy > 0.7
    assert f"{path} is damaged" in caplog.text


def with_memory_for(monkeypatch, n_tokens, only_with_gradients=False):
    forward = TorchNetwork.forward

    def limited(self, ids, *rest):
        if ids.numel() > n_tokens and (torch.is_grad_enabled() or not only_with_gradients):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, ids, *rest)

    monkeypatch.setattr(TorchNetwork, "forward", limited)


def test_little_memory_means_smaller_pieces_and_none_a_remedy(tiny_encoder, monkeypatch):
    with_memory_for(monkeypatch, 50)
    assert farz.evaluate(train("bert", tiny_encoder), TEST).accuracy > 0.7
    with_memory_for(monkeypatch, 1, only_with_gradients=True)
    assert train("best", tiny_encoder).recipe.encoders["encoder"].kind == "frozen"
    with_memory_for(monkeypatch, 1)
    for recipe in ("bert", "tfidf-e5"):
        with pytest.raises(FarzError, match="ran out of memory.*smaller --encoder"):
            train(recipe, tiny_encoder)


def test_trees_are_not_opened_by_an_older_xgboost(tiny_encoder, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(xgboost, "__version__", "9.1.0")
        train("bert-xgboost", tiny_encoder, trees=2).save(tmp_path / "m")
    with pytest.raises(FarzError, match="XGBoost 9.1 or later"):
        farz.load(tmp_path / "m")


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_holdout_has_every_class_of_two_rows_in_both_parts(seed):
    recipe = {"extends": "tfidf", "validation": recipes.load("hybridmed").to_dict()["validation"]}
    model = farz.train(consultations([100, 7, 7, 3, 2, 2, 1], seed), recipe, seed=seed)
    n_held_out = np.bincount(model.held_out["question"].y, minlength=7)
    assert n_held_out.tolist() == [10, 1, 1, 1, 1, 1, 0]
    assert model.views["question"].calibration.is_calibrated.tolist() == [True] * 6 + [False]
