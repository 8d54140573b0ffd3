"""The contract that every component keeps, as checks that its author can run. farz runs them on its own too."""

import tomllib
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from farz import recipes
from farz.arrays import Array
from farz.builtin import load
from farz.components import registry
from farz.components.base import Head, Trait
from farz.components.capabilities import SupportsNearestCases, SupportsPartialFit
from farz.data.examples import Example
from farz.data.texts import Texts
from farz.errors import ComponentError
from farz.model.explanation import explain
from farz.model.model import Model
from farz.training.erase import remove
from farz.training.train import train
from farz.training.update import add

MADE_UP_WORDS = ["".join(letters) for letters in permutations("بتجدرس", 3)]
"""The words of the made-up rows that the checks train on."""
_MEMBER = "under-test"
_WORDS_PER_CLASS, _WORDS_PER_TEXT, _ROWS_PER_CLASS, _N_CLASSES = 10, 6, 30, 3
_MIN_ACCURACY = 0.6
"""Each class has words of its own, and guessing scores a third."""
_TOLERANCE = 1e-3
"""Scores may differ by rounding, where a library adds in another order."""


def check_component(
    name: str, settings: Mapping[str, Any] | None = None, *, representation: Mapping[str, Any] | None = None
) -> None:
    """Train a registered component on made-up rows, and raise `AssertionError` at the first promise that it breaks.

    Args:
        name: The name under which the head or the representation is registered.
        settings: Its settings, where the defaults do not suit a hundred short rows.
        representation: For a head, the representation to put it on, such as `{"kind": "ngrams"}`. By default it is
            put on n-grams, or on dense vectors if it needs those.
    """
    if not isinstance(name, str):
        raise ComponentError("Call farz.components.register(name, component) first, and pass that name.")
    subject = Subject.of(name, settings, representation)
    for check in CHECKS:
        check(subject)


@dataclass(frozen=True)
class Subject:
    """A recipe of one member, which is the head under test or a linear head on the representation under test."""

    recipe: recipes.Recipe

    @classmethod
    def of(cls, name: str, settings: Mapping[str, Any] | None, representation: Mapping[str, Any] | None) -> "Subject":
        component = registry.find(name)
        head: dict[str, Any]
        if component is not None and not issubclass(component, Head):
            head, representation = {"head": "linear"}, {"kind": name, **(settings or {})}
        else:
            head, head_class = {"head": name, **(settings or {})}, registry.head_class(name)
            needs_dense = Trait.DENSE in head_class.needs(head_class.Settings(**head))
            representation = representation or {"kind": "supplied" if needs_dense else "ngrams", "learn_names": True}
        members = {_MEMBER: {**head, "on": "vectors"}}
        table = {"representations": {"vectors": representation}, "members": members, "validation": {"folds": 2}}
        return cls(recipes.load(table))

    def train(self, n_classes: int = _N_CLASSES, describe: Callable[[int], str] | None = None) -> Model:
        """By default each class is described by the words of its rows."""
        descriptions = {
            f"class {number}": describe(number) if describe else " ".join(_words_of_class(number))
            for number in range(n_classes)
        }
        vectors = _word_counts if self.recipe.takes_own_vectors else None
        return train(_rows(range(n_classes), seed=0), self.recipe, descriptions=descriptions, vectors=vectors)

    @cached_property
    def model(self) -> Model:
        return self.train()

    def reloaded(self, model: Model) -> Model:
        with TemporaryDirectory() as folder:
            model.save(folder)
            loaded = load(folder)
        return loaded.with_vectors(_word_counts) if self.recipe.takes_own_vectors else loaded


def _words_of_class(number: int) -> list[str]:
    return MADE_UP_WORDS[number * _WORDS_PER_CLASS : (number + 1) * _WORDS_PER_CLASS]


def _rows(classes: range, seed: int) -> list[Example]:
    rng = np.random.default_rng(seed)
    return [
        Example(" ".join(rng.choice(_words_of_class(number), _WORDS_PER_TEXT)), labels=f"class {number}")
        for number in classes
        for _ in range(_ROWS_PER_CLASS)
    ]


def _word_counts(texts: list[str]) -> Array:
    """Stands in for a user's own vectors."""
    vectors = np.zeros((len(texts), len(MADE_UP_WORDS)))
    for row, text in enumerate(texts):
        for word in text.split():
            vectors[row, zlib.crc32(word.encode()) % vectors.shape[1]] += 1
    return vectors


def _scores(model: Model, rows: list[Example]) -> Array:
    return model.output(Texts.parse(row.question for row in rows)).member_scores[_MEMBER]


def _accuracy(model: Model, classes: range) -> float:
    rows = _rows(classes, seed=1)
    return float(np.mean(_scores(model, rows).argmax(axis=1) == [model.classes.find(row.labels) for row in rows]))


def _expect(holds: Any, promise: str) -> None:
    if not holds:
        raise AssertionError(f"The component breaks its contract: {promise}.")


def _expect_same(first: Array, second: Array, promise: str) -> None:
    _expect(first.shape == second.shape and np.allclose(first, second, _TOLERANCE, _TOLERANCE), promise)


_TEST_ROWS = _rows(range(_N_CLASSES), seed=1)[::10]


def check_settings_survive_toml(subject: Subject) -> None:
    written = recipes.to_toml(subject.recipe.to_dict())
    _expect(recipes.load(tomllib.loads(written)) == subject.recipe, "its settings must survive being written as TOML")


def check_it_learns(subject: Subject) -> None:
    accuracy = _accuracy(subject.model, range(_N_CLASSES))
    _expect(accuracy >= _MIN_ACCURACY, f"it must learn classes that have words of their own (accuracy {accuracy:.2f})")


def check_two_classes(subject: Subject) -> None:
    _expect(_accuracy(subject.train(n_classes=2), range(2)) >= _MIN_ACCURACY, "it must learn two classes as well")


def check_the_seed_decides(subject: Subject) -> None:
    scores, again = _scores(subject.model, _TEST_ROWS), _scores(subject.train(), _TEST_ROWS)
    _expect_same(scores, again, "the same rows and seed must give the same model")


def check_saving(subject: Subject) -> None:
    scores, loaded = _scores(subject.model, _TEST_ROWS), _scores(subject.reloaded(subject.model), _TEST_ROWS)
    _expect_same(scores, loaded, "`from_state` must give back a component that scores the same")


def check_no_text_is_saved(subject: Subject) -> None:
    # A model keeps the descriptions of its classes, so here they share no word with the rows.
    model = subject.train(describe=lambda number: f"kind{number} of question")
    with TemporaryDirectory() as folder:
        model.save(folder)
        # A pretrained tokenizer's words were not learned from the rows.
        files = [file for file in Path(folder).rglob("*") if file.is_file() and file.name != "tokenizer.json"]
        saved = b"".join(file.read_bytes() for file in files)
    words = [word.encode(encoding) for word in MADE_UP_WORDS for encoding in ("utf-8", "utf-32-le")]
    _expect(not any(word in saved for word in words), "its state must not hold the training texts or their words")


def check_stored_rows_can_be_erased(subject: Subject) -> None:
    row_counts = {len(subject.model.cases), len(subject.model.cases) + _N_CLASSES}  # the names may be rows too
    for branch in subject.model.ensemble.branches:
        head = branch.heads.get(_MEMBER)
        if head and not isinstance(head, SupportsNearestCases):
            shapes = [(len(value),) if isinstance(value, list) else np.shape(value) for value in head.state().values()]
            keeps_rows = any(row_counts.intersection(shape) for shape in shapes)
            _expect(
                not keeps_rows, "a head that stores its rows needs `SupportsNearestCases`, for `remove` to erase them"
            )


def check_the_batch_does_not_matter(subject: Subject) -> None:
    alone = np.vstack([_scores(subject.model, [row]) for row in _TEST_ROWS])
    _expect_same(_scores(subject.model, _TEST_ROWS), alone, "a text's scores must not depend on the other texts")


def check_odd_texts(subject: Subject) -> None:
    for texts in ([""], ["?!", "words that it has never seen", "ب" * 5000]):
        predictions = subject.model.predict(texts)
        _expect(all(prediction.review for prediction in predictions), "empty and unknown texts must go to review")


def check_explaining(subject: Subject) -> None:
    explanation = explain(subject.model, _TEST_ROWS[0].question)
    _expect(explanation.words and explanation.cases, "its model must be able to explain a prediction")


def check_adding_and_removing(subject: Subject) -> None:
    new_class = range(_N_CLASSES, _N_CLASSES + 1)
    rows = _rows(new_class, seed=0)
    descriptions = {rows[0].labels: " ".join(_words_of_class(_N_CLASSES))}
    grown = subject.reloaded(add(subject.model, rows, descriptions=descriptions))
    head = subject.recipe.head_class(_MEMBER)
    if issubclass(head, SupportsPartialFit):
        _expect(_accuracy(grown, new_class) >= _MIN_ACCURACY, "`partial_fit` must learn a new class")
    _expect(_accuracy(grown, range(_N_CLASSES)) >= _MIN_ACCURACY, "it must still know the old classes after `add`")
    _expect(len(remove(grown, rows).cases) == len(subject.model.cases), "the added cases must be removable")


def check_removed_cases_are_erased(subject: Subject) -> None:
    """The first class is removed, so that every other case gets a new number."""
    rows = _rows(range(_N_CLASSES), seed=0)
    reduced = subject.reloaded(remove(subject.model, rows[:_ROWS_PER_CLASS]))
    last_row = reduced.prepared(Texts.parse([rows[-1].question]))
    for branch in reduced.ensemble.branches:
        if isinstance(memory := branch.heads.get(_MEMBER), SupportsNearestCases):
            numbers, _ = memory.nearest_cases(branch.representation.transform(last_row), 2 * len(rows))
            are_cases = (numbers >= 0).all() and (numbers < len(reduced.cases)).all()
            _expect(are_cases, "it must keep no removed case, and no row whose number is `NOT_A_CASE`")
            is_renumbered = len(numbers) and reduced.cases.y[numbers[0]] == reduced.classes.find(rows[-1].labels)
            _expect(is_renumbered and len(set(numbers)) == len(numbers), "its cases must take their new numbers")


CHECKS: list[Callable[[Subject], None]] = [
    check_settings_survive_toml,
    check_it_learns,
    check_two_classes,
    check_the_seed_decides,
    check_saving,
    check_no_text_is_saved,
    check_stored_rows_can_be_erased,
    check_the_batch_does_not_matter,
    check_odd_texts,
    check_explaining,
    check_adding_and_removing,
    check_removed_cases_are_erased,
]
