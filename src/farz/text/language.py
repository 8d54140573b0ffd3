"""The word lists by which denials, ages and Arabizi are read. They are data, and a model keeps its own copy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from farz.text.normaliser import Normaliser


@dataclass(frozen=True)
class Grammar:
    articles: frozenset[str]
    prefixes: frozenset[str]
    suffixes: frozenset[str]
    fillers: frozenset[str]
    turns: frozenset[str]
    everyday_words: frozenset[str]


@dataclass(frozen=True)
class DenialWords:
    cues: frozenset[tuple[str, ...]]
    links: frozenset[str]
    complaints: frozenset[str]
    between: frozenset[str]


@dataclass(frozen=True)
class AgeWords:
    cues: frozenset[str]
    weak_cues: frozenset[str]
    durations: frozenset[str]
    children: frozenset[str]
    people: frozenset[str]
    units: dict[str, float]
    duals: dict[str, float]
    numbers: dict[str, float]
    groups: dict[str, float]


@dataclass(frozen=True)
class Language:
    """knowledge/tables/language.toml says what each list is for."""

    grammar: Grammar
    denial: DenialWords
    age: AgeWords
    foreign_words: frozenset[str]
    units: frozenset[str]
    arabizi_words: dict[str, str]
    arabizi_letters: dict[str, list[str]]

    @classmethod
    def of(cls, table: Mapping[str, Any], normaliser: Normaliser) -> "Language":
        """From the file's content, with every word folded as the words of a text are."""

        def words(text: str) -> frozenset[str]:
            return frozenset(normaliser.fold(text).split())

        def folded(entry: str | Mapping[str, float]) -> Any:
            if isinstance(entry, str):
                return words(entry)
            return {word: value for spellings, value in entry.items() for word in words(spellings)}

        denial, arabizi = table["denial"], table["arabizi"]
        cues = frozenset(tuple(normaliser.fold(cue).split()) for cue in denial["cues"].split("|"))
        return cls(
            Grammar(**{name: folded(entry) for name, entry in table["grammar"].items()}),
            DenialWords(cues, words(denial["links"]), words(denial["complaints"]), words(denial["between"])),
            AgeWords(**{name: folded(entry) for name, entry in table["age"].items()}),
            words(arabizi["foreign_words"]),
            words(arabizi["units"]),
            dict(arabizi["words"]),
            {latin: [x.strip("-") for x in arabic.split()] for latin, arabic in arabizi["letters"].items()},
        )
