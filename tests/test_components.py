"""Components from outside the package."""

import json
import sys

import httpx
import numpy as np
import pytest
from conftest import OUTSIDE, TEST, TOOTHACHE, TRAIN
from serving import serving
from synthetic import consultations

import farz
from farz.components import DenseVectors, Head, HeadSettings, register, registry
from farz.components.heads.neighbours import NeighboursHead
from farz.data.texts import Texts
from farz.errors import ComponentError, ModelError, RecipeError
from farz.model.decisions import NO_CLASS
from farz.model.storage import folder as storage

pytestmark = pytest.mark.usefixtures("outside_package")
AGES = [("children", 3), ("adults", 40)]
RECIPE = """
[representations]
letters = { kind = "trigrams" }

[members]
mean = { head = "class-mean", on = "letters" }
"""


def with_head(name, **settings):
    return {"extends": "fast", "members": {"mine": {"head": name, "on": "ngrams", **settings}}}


@pytest.fixture
def recipe(tmp_path):
    (path := tmp_path / "outside.toml").write_text(RECIPE)
    return path


def test_outside_components_train_save_load_explain_and_serve(cli, recipe, tmp_path):
    cli("train", TRAIN, "--recipe", recipe, "--set", "size=1024", "--out", folder := tmp_path / "model")
    model = farz.load(folder)
    assert (model.recipe.voters, model.recipe.representations["letters"].size) == (["mean"], 1024)
    assert farz.evaluate(model, TEST).accuracy > 0.5, "the largest class has a quarter of the rows"
    explanation = farz.explain(model, TOOTHACHE)
    assert explanation.members == [{"member": "mean", "label": "أسنان", "name": None, "agrees": True}]
    assert explanation.words[0].word in ("الضرس", "اللثة")
    with serving(folder) as (address, _), httpx.Client(base_url=address, trust_env=False) as client:
        served = client.post("/v1/predict", json={"texts": [TOOTHACHE]}).json()
        explained = client.post("/v1/explain", json={"text": TOOTHACHE}).json()
    assert served["predictions"] == [model.predict(TOOTHACHE)[0].to_dict()]
    assert explained == explanation


def test_outside_components_work_with_the_other_commands(cli, recipe, tmp_path):
    cli("train", TRAIN, "--recipe", recipe, "--out", folder := tmp_path / "model")
    (again := tmp_path / "again.toml").write_text(cli("recipes", folder).out, "utf-8")
    cli("train", TRAIN, "--recipe", again, "--out", tmp_path / "again")
    assert farz.load(tmp_path / "again").fingerprint == farz.load(folder).fingerprint
    cli("calibrate", folder, TEST, "--out", tmp_path / "calibrated")
    assert "copied as it is" in cli("export", folder, "--out", tmp_path / "exported").out
    assert farz.audit(folder, TRAIN).words


def test_a_comparison_runs_an_outside_component_again(recipe, tmp_path, monkeypatch):
    before = farz.compare(TRAIN, [recipe], out=tmp_path).results[0].accuracy
    head = registry.head_class("class-mean")
    monkeypatch.setattr(head, "scores", lambda self, vectors: np.zeros((len(vectors), self.means.shape[1])))
    assert farz.compare(TRAIN, [recipe], out=tmp_path).results[0].accuracy < before


def test_a_model_names_the_package_that_it_lacks(cli, recipe, tmp_path, monkeypatch):
    farz.train(TRAIN, recipe).save(tmp_path / "model")
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path != str(OUTSIDE)])
    monkeypatch.setattr(registry, "_loaded", {})
    cli("predict", tmp_path / "model", "--text", TOOTHACHE, fails="Install the package farz-outside")


def test_a_registered_component_must_be_registered_again(tmp_path, monkeypatch):
    register("from-a-notebook", head := registry.head_class("class-mean"))
    farz.train(TRAIN, with_head("from-a-notebook")).save(tmp_path)
    monkeypatch.setattr(registry, "_loaded", {})
    with pytest.raises(ModelError, match="'from-a-notebook'.*farz.components.register"):
        farz.load(tmp_path)
    register("from-a-notebook", head)
    assert farz.load(tmp_path).predict(TOOTHACHE)[0].label == "أسنان"


@pytest.mark.parametrize("name", ["planted", "planted:Head", "planted.Head"])
def test_loading_never_imports_what_a_folder_names(model, tmp_path, monkeypatch, name):
    model.save(folder := tmp_path / "model")
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    manifest = json.loads((folder / "manifest.json").read_bytes())
    parts = folder / f"parts-{manifest['fingerprint']}"
    manifest["recipe"]["members"]["linear"]["head"] = name
    manifest["packages"] = {name: "planted"}
    manifest["fingerprint"] = storage.fingerprint_of(manifest)
    parts.rename(folder / f"parts-{manifest['fingerprint']}")
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match="not installed"):
        farz.load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_package_cannot_replace_a_built_in_component():
    assert registry.head_class("linear").__module__ == "farz.components.heads.linear"
    with pytest.raises(ComponentError, match="built-in"):
        register("linear", registry.head_class("class-mean"))


@pytest.mark.parametrize(
    ("recipe", "error", "message"),
    [
        (with_head("class-meen"), RecipeError, "Did you mean 'class-mean'"),
        (with_head("class-mean", scale=-1), RecipeError, "members.mine.scale must be a number that is above 0"),
        (with_head("class-mean", scal=1), RecipeError, "Did you mean 'scale'"),
        (with_head("trigrams"), RecipeError, "not a head"),
        (with_head("vote"), RecipeError, "needs dense vectors"),
        (with_head("broken"), ComponentError, "reinstall the package farz-outside"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(recipe, error, message):
    with pytest.raises(error, match=message):
        farz.train(TRAIN, recipe)


@pytest.mark.parametrize(
    ("method", "replacement", "message"),
    [
        ("scores", lambda self, vectors: np.zeros(len(vectors)), "rows by classes"),
        ("scores", lambda self, vectors: np.zeros((len(vectors), 1)), "one for each class"),
        ("scores", lambda self, vectors: np.full((len(vectors), 9), np.nan), "finite"),
        ("state", lambda self: {"estimator": object()}, "members.mean.estimator cannot be saved"),
        ("transform", lambda self, texts: np.zeros((len(texts), 4)), "DenseVectors or SparseVectors"),
        ("transform", lambda self, texts: DenseVectors(np.zeros((1, 4))), "one for each"),
    ],
)
def test_a_mistake_in_a_component_is_named(recipe, tmp_path, monkeypatch, method, replacement, message):
    monkeypatch.setattr(registry.find("trigrams" if method == "transform" else "class-mean"), method, replacement)
    with pytest.raises(ComponentError, match=message):
        farz.train(TRAIN, recipe).save(tmp_path / "model")


def test_an_unfinished_component_is_refused():
    class Unfinished(Head):
        def scores(self, vectors): ...

    with pytest.raises(ComponentError, match="lacks these methods: fit, from_state, state"):
        register("unfinished", Unfinished)


def test_the_guard_goes_by_capability_and_not_by_name(model):
    register("lookalikes", type("Lookalikes", (NeighboursHead,), {}))
    recipe = farz.recipes.load("fast").to_dict()
    recipe["members"] = {
        name.replace("neighbours", "mine"): member | {"head": member["head"].replace("neighbours", "lookalikes")}
        for name, member in recipe["members"].items()
    }
    renamed = farz.train(TRAIN, recipe)
    assert ("nearest_case", "mine") in [(given.name, given.member) for given in renamed.ensemble.guard_inputs]
    assert "support" not in renamed.recipe.representations
    texts = [TOOTHACHE, "How do I reset my password?"]
    assert renamed.predict(texts) == model.predict(texts)


def test_an_outside_representation_joins_the_guard(recipe):
    model = farz.train(TRAIN, recipe)
    assert [given.name for given in model.ensemble.guard_inputs] == [
        "known_words",
        "known_pairs",
        "nearest_case",
        "usual_letters",
    ]
    assert model.views["question"].calibration.guard.weights[-1] > 0


def test_a_representation_reads_the_context():
    texts = consultations([120], clarity=0)["text"]
    examples = [
        farz.Example(text, labels="children" if row % 2 else "adults", context={"age": 5 if row % 2 else 40})
        for row, text in enumerate(texts)
    ]
    recipe = {"extends": "fast", "representations": {"age": {"kind": "age"}}}
    model = farz.train(examples, recipe | {"members": {"by-age": {"head": "linear", "on": "age"}}})
    asked = [farz.Example(texts[0], context={"age": age}) for age in (3, 70)]
    assert [prediction.label for prediction in model.predict(asked)] == ["children", "adults"]
    assert farz.explain(model, asked[0]).label == "children"
    assert model.predict(texts[0])[0].confidence < model.predict(asked[1])[0].confidence


def test_the_same_question_in_another_context_is_another_case():
    texts = consultations([60], clarity=0)["text"]
    examples = [farz.Example(text, labels=label, context={"age": age}) for text in texts for label, age in AGES]
    recipe = {"extends": "fast", "representations": {"age": {"kind": "age"}}}
    model = farz.train(examples, recipe | {"members": {"by-age": {"head": "linear", "on": "age"}}})
    assert farz.add(model, examples[:1]) is model
    held_out_accuracy = model.training["validation"]["question"]["accuracy"]
    assert farz.audit(model, examples, no_text=True).scores.accuracy == pytest.approx(held_out_accuracy)
    assert held_out_accuracy > 0.9
    grown = farz.add(model, [farz.Example("سؤال جديد", labels="children", context={"age": 3})])
    asked = Texts(["سؤال جديد"] * 2, [""] * 2, {"age": np.array([3, 40], object)})
    assert grown.output(asked).corrections.tolist() == [grown.classes.find("children"), NO_CLASS]
    assert farz.remove(model, examples[:1]).sizes.tolist() == [60, 59]
    assert farz.remove(model, texts[0]).sizes.tolist() == [59, 59]


class InPlace(Head):
    """It learns as scikit-learn's estimators do, by changing itself."""

    def __init__(self, sums):
        self.sums = sums

    @classmethod
    def fit(cls, settings, data):
        return cls(data.class_sums.toarray())

    def partial_fit(self, data):
        sums = data.class_sums.toarray()
        sums[: self.sums.shape[0], : self.sums.shape[1]] += self.sums
        self.sums = sums
        return self

    def scores(self, vectors):
        return vectors.matrix() @ self.sums

    def state(self):
        return {"sums": self.sums}

    @classmethod
    def from_state(cls, settings, state):
        return cls(state["sums"])


def test_a_head_that_changes_itself_leaves_the_old_model_alone():
    register("in-place", InPlace)
    model = farz.train(TRAIN, with_head("in-place"))
    before = model.predict(TEST, probabilities=True)
    assert farz.add(model, TEST).predict(TEST, probabilities=True) != before
    assert model.predict(TEST, probabilities=True) == before


@pytest.mark.parametrize(
    ("partial_fit", "message"),
    [
        (lambda self, data: None, "must return the head"),
        (lambda self, data: InPlace(np.zeros((data.vectors.n_features, 9))), "that `partial_fit` has brought"),
    ],
)
def test_a_mistake_in_partial_fit_is_named(partial_fit, message):
    register("in-place", type("Faulty", (InPlace,), {"partial_fit": partial_fit}))
    with pytest.raises(ComponentError, match=message):
        farz.add(farz.train(TRAIN, with_head("in-place")), [{"text": "لدغة عقرب", "label": "سموم"}])


def test_a_setting_without_a_type_is_named():
    class Untyped(InPlace):
        class Settings(HeadSettings):
            shrink = 1.0

    with pytest.raises(ComponentError, match="shrink of 'untyped' needs a type"):
        register("untyped", Untyped)
