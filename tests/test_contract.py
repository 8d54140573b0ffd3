"""Every component keeps the contract in farz.testing, and that contract catches a component that does not."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from conftest import write_csv
from synthetic import tiny_bert

from farz import testing
from farz.components import Head, register, registry
from farz.components.heads.neighbours import NeighboursHead


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(tiny_bert(tmp_path_factory.mktemp("contract-bert"), words=testing.MADE_UP_WORDS))


@pytest.fixture(scope="module")
def knowledge(tmp_path_factory):
    """The made-up words, as the terms of made-up specialties."""
    rows = [[f"class {number // 10}", word] for number, word in enumerate(testing.MADE_UP_WORDS)]
    path = write_csv(tmp_path_factory.mktemp("contract") / "terms.csv", ["specialty", "wordings"], rows)
    return {"files": [str(path)]}


@pytest.mark.parametrize("name", [*registry.BUILT_IN, "class-mean", "trigrams"])
def test_every_component_keeps_the_contract(name, encoder, knowledge, outside_package):
    frozen = {"encoder": encoder, "pooling": "mean", "arithmetic": "fp32"}
    tuned = frozen | {"epochs": 6, "lr": 5e-3, "head_lr": 1e-2}
    settings = {"frozen": frozen, "tuned": tuned, "boosted": {"trees": 20}, "knowledge": knowledge}.get(name)
    representation = {"classifier": {"kind": "tuned", **tuned}, "specialties": {"kind": "knowledge", **knowledge}}.get(
        name
    )
    testing.check_component(name, settings, representation=representation)


@pytest.mark.parametrize("solver", ["svc", "sgd", "logistic", "complement"])
def test_every_solver_keeps_the_contract(solver):
    testing.check_component("linear", {"solver": solver})


@pytest.mark.parametrize("head", ["linear", "centroid", "neighbours", "names", "vote"])
def test_the_built_in_heads_work_on_an_outside_representation(head, outside_package):
    testing.check_component(head, representation={"kind": "trigrams"})


@dataclass(frozen=True)
class Sound(Head):
    sums: np.ndarray

    @classmethod
    def fit(cls, settings, data):
        return cls(data.class_sums.toarray())

    def scores(self, vectors):
        return vectors.matrix() @ self.sums

    def state(self):
        return {"sums": self.sums}

    @classmethod
    def from_state(cls, settings, state):
        return cls(state["sums"])


class LearnsNothing(Sound):
    def scores(self, vectors):
        return 0 * super().scores(vectors)


class IgnoresTheSeed(Sound):
    @classmethod
    def fit(cls, settings, data):
        return cls(data.class_sums.toarray() * np.random.default_rng().uniform(1, 100, size=(1, 1)))


class ForgetsOnSaving(Sound):
    def state(self):
        return {"sums": self.sums / 2}


class SavesWords(Sound):
    def state(self):
        return super().state() | {"vocabulary": testing.MADE_UP_WORDS}


class StoresRows(Sound):
    def state(self):
        return super().state() | {"rows": np.zeros((90, 4))}


class LooksAtTheBatch(Sound):
    def scores(self, vectors):
        return super().scores(vectors) / len(vectors)


class OnlyClaimsPartialFit(Sound):
    def partial_fit(self, data):
        sums = np.zeros((data.vectors.n_features, data.n_classes))
        sums[: len(self.sums), : self.sums.shape[1]] = self.sums
        return replace(self, sums=sums)


class KeepsRemovedRows(NeighboursHead):
    def renumber_cases(self, new_numbers):
        return replace(self, cases=new_numbers[self.cases])


class KeepsOldNumbers(NeighboursHead):
    def renumber_cases(self, new_numbers):
        kept = new_numbers[self.cases] >= 0
        return replace(self, vectors=self.vectors[kept], y=self.y[kept], cases=self.cases[kept])


@pytest.mark.parametrize(
    ("head", "promise"),
    [
        (LearnsNothing, "must learn classes"),
        (IgnoresTheSeed, "same rows and seed"),
        (ForgetsOnSaving, "from_state"),
        (SavesWords, "must not hold the training texts"),
        (StoresRows, "for `remove` to erase them"),
        (KeepsRemovedRows, "no removed case"),
        (KeepsOldNumbers, "no removed case|new numbers"),
        (LooksAtTheBatch, "must not depend on the other texts"),
        (OnlyClaimsPartialFit, "must learn a new class"),
    ],
)
def test_the_contract_names_the_promise_that_is_broken(head, promise, outside_package):
    register("faulty", head)
    with pytest.raises(AssertionError, match=promise):
        testing.check_component("faulty")


def test_a_model_can_travel_to_another_process(model):
    assert pickle.loads(pickle.dumps(model)).predict("ضرسي يؤلمني") == model.predict("ضرسي يؤلمني")
