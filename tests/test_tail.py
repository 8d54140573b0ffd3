"""What helps a class with few rows: its name, the knowledge, and the classes that resemble it."""

import numpy as np
import polars as pl
from conftest import TRAIN
from scipy.special import log_softmax
from synthetic import consultations

import farz
from farz.components.standardising import Standardiser
from farz.training.blend import fit_learned
from farz.training.priors import ClassMix


def test_the_knowledge_routes_words_that_no_row_has():
    rows = pl.concat(
        [pl.read_csv(TRAIN).drop("id"), pl.DataFrame({"text": ["أحتاج استشارة"], "category": ["Oncology"]})]
    )
    assert farz.train(rows).predict(["خزعة ورم خبيث وجلسات كيماوي"])[0].label == "Oncology"


def test_a_name_is_learned_like_a_row_but_is_never_a_case():
    rows, word = consultations([30, 30, 3]), "polio"
    with_name, without = (
        farz.train(rows, descriptions={"c2": word}, settings={"learn_names": learn}) for learn in (True, False)
    )
    votes = [{one["member"]: one["label"] for one in farz.explain(m, word)["members"]} for m in (with_name, without)]
    assert [one["centroid"] for one in votes] == ["c2", None]
    assert sorted(with_name.ensemble.branches[0].heads["neighbours"].cases) == list(range(len(rows)))
    assert with_name.sizes.tolist() == [30, 30, 3]


def test_an_added_class_learns_its_name_too():
    model = farz.add(
        farz.train(consultations([30, 30])), consultations([3], first_class=2), descriptions={"c2": "polio"}
    )
    assert {one["member"]: one["label"] for one in farz.explain(model, "polio")["members"]}["centroid"] == "c2"
    assert sorted(model.ensemble.branches[0].heads["neighbours"].cases) == list(range(63))


def test_describing_a_class_anew_replaces_its_description():
    rows, more = consultations([30, 30]), consultations([2], seed=1)
    model = farz.train(rows, descriptions={"c0": "polio", "c1": "rabies"})
    grown = farz.add(model, more, descriptions={"c0": "tetanus"})
    votes = [farz.explain(grown, word)["members"][-1]["label"] for word in ("polio", "tetanus", "rabies")]
    assert votes == [None, "c0", "c1"]


def test_a_member_that_says_nothing_gets_no_weight():
    rows = consultations([20, 20]).with_columns(pl.col("label").str.strip_prefix("c"))
    blend = farz.train(rows).views["question"].blend
    assert blend.weights[blend.members.index("names")].tolist() == [0, 0]


def test_a_class_leans_on_those_that_rise_with_it():
    draws = np.random.default_rng(0)
    y = draws.integers(12, size=4000)
    scores = draws.normal(size=(4000, 12)) + np.eye(12)[y] + 1.5 * (np.arange(12) // 3 == y[:, None] // 3)
    scores, mix = scores.astype(np.float32), ClassMix("train", np.full(12, 1 / 12), np.bincount(y))
    plain, leaning = (
        fit_learned(["one"], {"one": scores[:2000]}, y[:2000], mix, 0, across) for across in (False, True)
    )
    losses = [
        -log_softmax(blend.logits({"one": scores[2000:]}, mix.class_sizes), axis=1)[np.arange(2000), y[2000:]].mean()
        for blend in (plain, leaning)
    ]
    assert losses[1] < losses[0] - 0.1
    assert leaning.cross_class.correlations[0, 1] > 0 > leaning.cross_class.correlations[0, 3]


def test_whitening_keeps_one_loud_direction_from_deciding_the_cosine():
    vectors = np.random.default_rng(0).normal(size=(500, 32)).astype(np.float32)
    vectors[:, 0] *= 8
    plain, whitened = (Standardiser.fit(vectors, whiten).vectors(vectors).embeddings for whiten in (False, True))
    assert np.abs(whitened @ whitened.T).mean() < np.abs(plain @ plain.T).mean() / 2
