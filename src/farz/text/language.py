"""The word lists by which denials, ages and Arabizi are read. They are data, and a model keeps its own copy."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from farz.text.normaliser import Normaliser

Phrases = frozenset[tuple[str, ...]]
_PHRASE_LISTS = ("cues", "without_cues", "list_cues", "look_alikes", "exceptions")


@dataclass(frozen=True)
class Grammar:
    """The fields with a default are for the red flags, and their flags.toml explains them."""

    articles: frozenset[str]
    prefixes: frozenset[str]
    suffixes: frozenset[str]
    fillers: frozenset[str]
    turns: frozenset[str]
    everyday_words: frozenset[str]
    verb_particles: frozenset[str] = frozenset()
    short_stems: frozenset[str] = frozenset()
    after_and: frozenset[str] = frozenset()
    is_generous: bool = False


@dataclass(frozen=True)
class DenialWords:
    cues: Phrases
    without_cues: Phrases
    list_cues: Phrases
    look_alikes: Phrases
    exceptions: Phrases
    negations: frozenset[str]
    degrees: frozenset[str]
    stops: frozenset[str]
    later_stops: frozenset[str]
    links: frozenset[str]
    complaints: frozenset[str]
    between: frozenset[str]

    @cached_property
    def all_cues(self) -> Phrases:
        return self.cues | self.without_cues | self.list_cues

    @cached_property
    def longest_cue(self) -> int:
        return max(map(len, self.all_cues))

    @cached_property
    def first_words(self) -> frozenset[str]:
        return frozenset(cue[0] for cue in self.all_cues)


@dataclass(frozen=True)
class AgeWords:
    cues: frozenset[str]
    their_cues: frozenset[str]
    tooth_cues: frozenset[str]
    weak_cues: frozenset[str]
    hedges: frozenset[str]
    not_now: frozenset[str]
    not_now_before_cue: frozenset[str]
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

        def folded(entry: str | bool | Mapping[str, float]) -> Any:
            if isinstance(entry, str | bool):
                return entry if isinstance(entry, bool) else words(entry)
            return {word: value for spellings, value in entry.items() for word in words(spellings)}

        def phrases(text: str) -> Phrases:
            return frozenset(tuple(normaliser.fold(phrase).split()) for phrase in text.split("|"))

        denial: dict[str, Any] = {
            name: phrases(text) if name in _PHRASE_LISTS else words(text) for name, text in table["denial"].items()
        }
        arabizi = table["arabizi"]
        return cls(
            Grammar(**{name: folded(entry) for name, entry in table["grammar"].items()}),
            DenialWords(**denial),
            AgeWords(**{name: folded(entry) for name, entry in table["age"].items()}),
            words(arabizi["foreign_words"]),
            words(arabizi["units"]),
            dict(arabizi["words"]),
            {latin: [x.strip("-") for x in arabic.split()] for latin, arabic in arabizi["letters"].items()},
        )
