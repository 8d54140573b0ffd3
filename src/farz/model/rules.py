"""The operator's rules: what always goes to a person, and which department takes each class."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from farz.arrays import Array
from farz.data.labels import Classes, tidy
from farz.data.texts import Texts
from farz.errors import RecipeError
from farz.settings import build, read_toml, unknown
from farz.text.normalising import normalise


@dataclass(frozen=True)
class Rules:
    review_classes: list[str | int] = field(default_factory=list)
    review_phrases: list[str] = field(default_factory=list)
    departments: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, source: "str | PathLike[str] | Rules", classes: Classes) -> "Rules":
        """Load a TOML file. A rule that could never apply is an error, since the operator is relying on it."""
        rules = source if isinstance(source, Rules) else build(cls, read_toml(Path(source)), "rules")
        for label in [*rules.review_classes, *rules.departments]:
            if classes.positions([tidy(label)])[0] < 0:
                raise unknown("class in the rules:", label, map(classes.title, range(len(classes))))
        if not all(map(normalise, rules.review_phrases)):
            raise RecipeError("One of review_phrases has no words. Take it out.")
        return rules

    @cached_property
    def _phrases(self) -> re.Pattern[str]:
        return re.compile("|".join(_pattern(normalise(phrase)) for phrase in self.review_phrases))

    def mentioned(self, texts: Texts) -> Array:
        """Whether each question or its answer holds one of the phrases."""
        if not self.review_phrases:
            return np.zeros(len(texts), bool)
        whole = (
            normalise(f"{question} {answer}") for question, answer in zip(texts.questions, texts.answers, strict=True)
        )
        return np.array([self._phrases.search(f"{text} ") is not None for text in whole], bool)

    def guarded(self, classes: Classes) -> Array:
        return classes.positions(map(tidy, self.review_classes))

    def department_of(self, classes: Classes) -> dict[int, str]:
        return dict(
            zip(classes.positions(map(tidy, self.departments)).tolist(), self.departments.values(), strict=True)
        )


def _pattern(phrase: str) -> str:
    """Between its words, في may be there or not: patients as often attach a ب."""
    return "(?:في )?".join(map(_loosely, phrase.replace(" في ", " ").split()))


def _loosely(word: str) -> str:
    """A word and the space after it, with or without its article, attached particles and usual endings."""
    stem = re.escape(re.sub(r"^[وفبك]?ال(?=\w\w)", "", word))
    stem = stem[:-1] + "(?:ه|ت|ات)" if len(stem) > 2 and stem.endswith("ه") else stem
    return rf"\b[وفبلكسا]{{0,4}}{stem}(?:ا|ي|ه|ها|ك|نا|هم|كم|ان|ين|ون|ات|يه|ت|وا|ني|[a-z]{{1,3}})? "
