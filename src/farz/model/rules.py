"""The operator's rules: what always goes to a person, and which department takes each class."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from farz.arrays import Array
from farz.data.labels import Classes, Label
from farz.data.texts import Texts
from farz.errors import RecipeError
from farz.settings import build, expect_path, read_toml
from farz.text.normaliser import normalise


@dataclass(frozen=True)
class Rules:
    """What always goes to a person, and which department takes each class.

    Args:
        review_classes: A text goes to review whenever one of these classes is among its candidates.
        review_phrases: A text goes to review if its question or its answer holds one of these phrases.
        departments: For some or all classes, the department that each prediction then names.
    """

    review_classes: list[Label] = field(default_factory=list)
    review_phrases: list[str] = field(default_factory=list)
    departments: dict[str, str] = field(default_factory=dict)

    @cached_property
    def _phrases(self) -> re.Pattern[str]:
        return re.compile("|".join(_pattern(normalise(phrase)) for phrase in self.review_phrases))

    def apply_to(self, texts: Texts, candidates: Array, classes: Classes) -> Array:
        """Whether a rule sends each text to review."""
        applies: Any = candidates[:, classes.require(self.review_classes, "the rules")].any(axis=1)
        if self.review_phrases:
            for row, (question, answer) in enumerate(zip(texts.questions, texts.answers, strict=True)):
                applies[row] |= self._phrases.search(normalise(f"{question} {answer}") + " ") is not None
        return applies

    def departments_by_position(self, classes: Classes) -> dict[int, str]:
        return dict(zip(classes.require(self.departments, "the rules"), self.departments.values(), strict=True))


def load_rules(source: object, classes: Classes) -> Rules:
    """Check a `Rules` or a TOML file. A rule that could never apply is an error, since the operator relies on it."""
    if source is None:
        return Rules()
    if isinstance(source, Rules):
        table = {name: getattr(source, name) for name in ("review_classes", "review_phrases", "departments")}
        if isinstance(source.departments, dict):  # in Python a label may be a number, and in TOML a key is text
            table["departments"] = {str(label): department for label, department in source.departments.items()}
    else:
        table = read_toml(expect_path(source, "rules", "a farz.Rules"))
    rules = build(Rules, table, "rules")
    classes.require([*rules.review_classes, *rules.departments], "the rules")
    if not all(map(normalise, rules.review_phrases)):
        raise RecipeError("One of review_phrases has no words. Take it out.")
    return rules


def _pattern(phrase: str) -> str:
    """Between its words, في may be there or not: patients as often attach a ب."""
    return "(?:في )?".join(map(_loosely, phrase.replace(" في ", " ").split()))


def _loosely(word: str) -> str:
    """A word and the space after it, with or without its article, attached particles and usual endings."""
    stem = re.escape(re.sub(r"^[وفبك]?ال(?=\w\w)", "", word))
    stem = stem[:-1] + "(?:ه|ت|ات)" if len(stem) > 2 and stem.endswith("ه") else stem
    return rf"\b[وفبلكسا]{{0,4}}{stem}(?:ا|ي|ه|ها|ك|نا|هم|كم|ان|ين|ون|ات|يه|ت|وا|ني|[a-z]{{1,3}})? "
