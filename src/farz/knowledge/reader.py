"""Read a text as a nurse would: Arabizi as Arabic, without what the patient denies, and with ages as age groups."""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from farz.arrays import Array, sorted_distinct
from farz.data.texts import Texts
from farz.knowledge.content import DENIABLE_KINDS, Content
from farz.knowledge.denials import Role, denied_words, in_a_clause_with_a_cue
from farz.knowledge.matching import ConceptMatcher, Matches
from farz.knowledge.naming import PART_OF_NAME, SpecialtyNames, is_negated
from farz.results import Record
from farz.text.ages import Age, AgeReader
from farz.text.arabizi import Transliterator
from farz.text.language import Language
from farz.text.normaliser import VERSIONS, Normaliser
from farz.text.remembering import Remembered
from farz.text.words import Words

_ARTICLE = re.compile(r"\bال(?=\w\w)")
"""It is taken off before folding, after which "آلام" too would seem to start with one."""
_LIST_ITEM = re.compile(r"[^,،;؛|]+")
_EVERYDAY_KINDS = ("person", "topic")
"""Concepts such as a son or a price, which texts on any subject mention."""


@dataclass(frozen=True)
class Mention(Record):
    """A concept that was recognised in a text."""

    concept: str
    kind: str
    words: str
    """As they were read: folded, and in Arabic letters if they were Arabizi."""
    denied: bool
    specialties: list[str]


@dataclass(frozen=True)
class Reader:
    language_table: dict[str, Any]
    normaliser: Normaliser
    names: SpecialtyNames
    concepts: list[tuple[str, str, list[int]]]
    """Each one's name, its kind and its specialties by number."""
    matcher: ConceptMatcher
    transliterator: Transliterator

    @classmethod
    def of(cls, content: Content, language_table: dict[str, Any], normaliser: Normaliser) -> "Reader":
        language, concepts = Language.of(language_table, normaliser), content.concepts.values()
        wordings = [wording for concept in concepts for wording in concept.wordings]
        concept_numbers = [number for number, concept in enumerate(concepts) for _ in concept.wordings]
        stems = stems_of(wordings, normaliser)
        questions = [question.text for question in content.questions if question.is_built_in]
        drugs = [wording for concept in concepts if concept.kind == "drug" for wording in concept.wordings]
        numbers = {name: number for number, name in enumerate(content.specialties)}
        return cls(
            language_table,
            normaliser,
            SpecialtyNames.of(content.specialties),
            [(concept.name, concept.kind, [numbers[name] for name in concept.specialties]) for concept in concepts],
            ConceptMatcher.of(zip(stems, concept_numbers, strict=True), language.grammar),
            Transliterator.of(wordings, questions, drugs, language, normaliser),
        )

    @property
    def language(self) -> Language:
        return self.transliterator.language

    @cached_property
    def _age_reader(self) -> AgeReader:
        return AgeReader(self.language.age)

    @cached_property
    def kinds(self) -> Array:
        return np.array([kind for _, kind, _ in self.concepts])

    @cached_property
    def _roles(self) -> Array:
        conditions = [np.isin(self.kinds, DENIABLE_KINDS), self.kinds == "body part"]
        return np.select(conditions, [Role.COMPLAINT, Role.BODY_PART], Role.OTHER)

    def read(self, texts: Texts, arabizi: bool = True, denials: bool = True, ages: bool = True) -> Texts:
        texts = self.in_arabic_letters(texts) if arabizi else texts
        words, edits = texts.words, dict[int, str | None]()
        if denials:
            matches = self.matcher.matches(words, where=in_a_clause_with_a_cue(words, self.language))
            edits |= dict.fromkeys(np.flatnonzero(self.denied(words, matches)).tolist())
        if ages:
            edits |= self._age_reader.edits(words, self.ages(words))
        return texts.read_as(words.edited(edits, texts.normaliser)) if edits else texts

    def in_arabic_letters(self, texts: Texts) -> Texts:
        """Only questions are read as Arabizi. The Latin words of a doctor's answer are mostly drugs."""
        rows = _questions_with(texts.words, map(self._may_be_arabizi, texts.words.distinct))
        spelled = {row: self.transliterator.to_arabic(texts.questions[row]) for row in rows}
        changed = {row: question for row, question in spelled.items() if question != texts.questions[row]}
        return texts.with_questions(changed) if changed else texts

    @cached_property
    def _may_be_arabizi(self) -> Callable[[str], bool]:
        return Remembered(self.transliterator.may_be_arabizi).__getitem__

    def denied(self, words: Words, matches: Matches) -> Array:
        return denied_words(words, matches, self._roles, self.language)

    def ages(self, words: Words) -> list[Age]:
        """Those that the questions state, by their positions in `words.ids`."""
        return list(self._age_reader.ages(words))

    def is_about_an_adult(self, read: Texts) -> Array:
        """Whether each question, once it has been read, gives an adult's age and speaks of no child."""
        words, ages, rows = read.words, self._age_reader, np.arange(len(read))
        of_adults = _questions_with(words, map(ages.adult_words.__contains__, words.distinct))
        of_children = _questions_with(words, map(ages.names_a_child, words.distinct))
        return np.isin(rows, of_adults) & ~np.isin(rows, of_children)

    @cached_property
    def childrens_specialties(self) -> Array:
        return np.flatnonzero(np.isin(self.names.specialties, self.language_table["childrens_specialties"]))

    def is_medical(self, texts: Texts) -> Array:
        """Whether each row mentions a medical concept."""
        matches = self.matcher.matches(texts.words)
        matches = matches.where(~np.isin(self.kinds[matches.concepts], _EVERYDAY_KINDS))
        return np.isin(np.arange(len(texts)), texts.words.text_of_each[matches.starts] // 2)

    def mentions(self, texts: Texts, arabizi: bool = True, denials: bool = True, ages: bool = True) -> list[Mention]:
        """The concepts and the ages in one row, in the order of its words."""
        words = (self.in_arabic_letters(texts) if arabizi else texts).words
        matches, in_order = self.matcher.matches(words), words.between(0, len(words.ids))
        is_denied = self.denied(words, matches) & denials
        stated_ages = self.ages(words) if ages else []
        found = [
            (age.start, Mention(age.description, "age", " ".join(in_order[age.start : age.end]), False, []))
            for age in stated_ages
        ]
        replaced, longest = self._age_reader.edits(words, stated_ages), matches.longest()
        for concept, positions in zip(longest.concepts, longest.positions.tolist(), strict=True):
            start, (name, kind, numbers) = min(positions), self.concepts[concept]
            if start not in replaced:
                typed, denied = " ".join(in_order[start : max(positions) + 1]), bool(is_denied[positions].any())
                found.append((start, Mention(name, kind, typed, denied, [self.names.specialties[n] for n in numbers])))
        in_place = (mention for _, mention in sorted(found, key=lambda placed: placed[0]))
        return list({(mention.concept, mention.denied): mention for mention in in_place}.values())

    def claims(self, class_names: list[str]) -> Array:
        """Classes by specialties. Each text is a class's name, and then its descriptions, each on a line."""
        remembered = self._claims_by_text  # every fold and head asks about the same classes
        remembered |= {text: self._claims_of(text) for text in set(class_names) - remembered.keys()}
        return np.array([remembered[text] for text in class_names], np.float32)

    @cached_property
    def _claims_by_text(self) -> dict[str, Array]:
        return {}

    def _claims_of(self, text: str) -> Array:
        """A class claims the specialties that it names, those of the concepts that it lists, and their neighbours."""
        is_a_name, lines = self.names.is_a_name, text.split("\n")
        items = [item for line in lines for item in ([line] if is_a_name(line) else _LIST_ITEM.findall(line))]
        strengths, concept_counts = np.zeros((2, len(self.names.specialties)), np.float32)
        for item in items:
            for number, strength in self.names.named_by(item).items():
                strengths[number] = max(strengths[number], strength)
        terms = Words.of([item for item in items if not is_negated(item) and not is_a_name(item)], self.normaliser)
        for concept in self.matcher.matches(terms).longest().concepts:
            _, _, specialties = self.concepts[concept]
            concept_counts[specialties[0]] += 1
        strengths = np.maximum(strengths, PART_OF_NAME * concept_counts / max(concept_counts.max(), 1))
        return (strengths[:, None] * self.names.nearness).max(axis=0)

    def state(self) -> dict[str, Any]:
        """The lists of words go in one compressed block."""
        lists = {
            "language": self.language_table,
            "specialties": self.names.specialties,
            "specialty_names": self.names.names,
            "concepts": self.concepts,
            "stems": self.matcher.stems,
            "arabic_words": self.transliterator.arabic_words,
            "arabic_counts": self.transliterator.counts,
            "foreign_words": sorted(self.transliterator.foreign_words),
        }
        return {
            "normaliser": self.normaliser.version,
            "lists_json_zlib": np.frombuffer(zlib.compress(json.dumps(lists, ensure_ascii=False).encode()), np.uint8),
            "nearness": self.names.nearness,
            "wordings": self.matcher.wordings,
            "wording_concepts": self.matcher.concepts,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Reader":
        lists, normaliser = json.loads(zlib.decompress(state["lists_json_zlib"])), VERSIONS[state["normaliser"]]
        language, foreign_words = Language.of(lists["language"], normaliser), frozenset(lists["foreign_words"])
        return cls(
            lists["language"],
            normaliser,
            SpecialtyNames(lists["specialties"], lists["specialty_names"], state["nearness"]),
            lists["concepts"],
            ConceptMatcher(language.grammar, lists["stems"], state["wordings"], state["wording_concepts"]),
            Transliterator(language, normaliser, lists["arabic_words"], lists["arabic_counts"], foreign_words),
        )


def stems_of(wordings: Iterable[str], normaliser: Normaliser) -> list[list[str]]:
    """Each wording's folded words, without their articles."""
    return Words.of((_ARTICLE.sub("", wording) for wording in wordings), normaliser).lists()


def _questions_with(words: Words, is_wanted: Iterable[bool]) -> list[int]:
    """The rows whose question has a wanted word. Each row is two texts: its question, then its answer."""
    texts = sorted_distinct(words.text_of_each[np.fromiter(is_wanted, bool, len(words.hashes))[words.ids]])
    return (texts[texts % 2 == 0] // 2).tolist()
