import pytest
from conftest import TRAIN

import farz
from farz import recipes
from farz.errors import FarzError, RecipeError
from farz.training.budget import parse_seconds

PAPERS = (
    "hybridmed mc-dropout bert-xgboost tfidf-e5 ml-ensemble tfidf focal-oversample focal stacking bert "
    "logit-adjusted contrastive simple-ensemble metaswarm"
)


def test_every_recipe_is_listed(cli):
    assert {one["name"] for one in cli("recipes", "--json").json} == {"fast", "best", *PAPERS.split()}


def test_the_defaults_are_the_papers():
    hybrid, swarm = (recipes.load(name).encoders["encoder"] for name in ("hybridmed", "metaswarm"))
    assert (hybrid.encoder, hybrid.loss, hybrid.gamma, hybrid.input) == ("UBC-NLP/MARBERTv2", "focal", 2, "pair")
    assert (hybrid.max_tokens, hybrid.epochs, hybrid.lr, hybrid.batch_size, hybrid.patience) == (256, 10, 2e-5, 16, 3)
    assert (swarm.beta, swarm.gamma, swarm.label_smoothing, swarm.lr, swarm.batch_size) == (0.999, 2.5, 0.15, 9e-5, 256)


def test_a_file_extends_a_recipe(tmp_path):
    (path := tmp_path / "mine.toml").write_text('extends = "fast"\n[members]\nbayes = false\n[set]\npenalty = 3')
    recipe = farz.train(TRAIN, path).recipe
    assert (recipe.name, "bayes" in recipe.members, recipe.members["linear"].penalty) == ("mine", False, 3)


def test_a_bare_key_changes_every_part_and_a_dotted_key_one():
    changed = recipes.load("stacking").changed(dict(map(recipes.parse_setting, ["epochs=2", "arabert.lr=1e-4"])))
    assert [(part.epochs, part.lr) for part in changed.encoders.values()] == [(2, 2e-5), (2, 1e-4)]
    assert {part.encoder for part in changed.with_encoder("x/y").encoders.values()} == {"x/y"}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("epoch=3", "Did you mean 'epochs'"),
        ("epochs=0", "at least 1"),
        ("lr=fast", "must be a number"),
        ("loss=focl", "'focal'"),
        ("epochs", "KEY=VALUE"),
        ("alpha=2", "from 0 to 1"),
    ],
)
def test_a_bad_setting_says_what_is_right(cli, tmp_path, setting, message):
    cli("train", TRAIN, "--out", tmp_path / "m", "--recipe", "hybridmed", "--set", setting, fails=message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('extend = "fast"', "'extends'"),
        ('extends = "fast"\n[members.linear]\npenalti = 1', "'penalty'"),
        ('extends = "a.toml"', "itself"),
        ("[", "not valid TOML"),
    ],
)
def test_a_bad_file_says_what_is_right(tmp_path, content, message):
    (tmp_path / "a.toml").write_text(content)
    with pytest.raises(RecipeError, match=message):
        recipes.load(tmp_path / "a.toml")


def test_a_saved_recipe_repeats_the_run(cli, tmp_path):
    cli("train", TRAIN, "--out", tmp_path / "a", "--recipe", "tfidf", "--set", "penalty=0.2")
    (tmp_path / "again.toml").write_text(cli("recipes", tmp_path / "a").out, "utf-8")
    cli("train", TRAIN, "--out", tmp_path / "b", "--recipe", tmp_path / "again.toml")
    assert farz.load(tmp_path / "a").fingerprint == farz.load(tmp_path / "b").fingerprint


def test_a_missing_extra_is_named_before_any_work(monkeypatch):
    monkeypatch.setattr("farz.errors.find_spec", lambda name: None)
    with pytest.raises(FarzError, match=r"pip install .*\[encoders\]"):
        farz.train("no-such-file.csv", "hybridmed")


def test_epochs_without_a_fine_tuning_is_noted(cli, tmp_path):
    assert "no effect" in cli("train", TRAIN, "--out", tmp_path / "m", "--set", "epochs=2").err


def test_time_budgets():
    assert [parse_seconds(text) for text in ("45m", "1h30m", "90s")] == [2700, 5400, 90]
    with pytest.raises(RecipeError, match="45m"):
        parse_seconds("45")
