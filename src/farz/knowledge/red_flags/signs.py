"""Find where the signs are in some texts, and where a pattern of them holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from farz.arrays import Array
from farz.errors import RecipeError
from farz.knowledge.matching import MAX_WORDS, ConceptMatcher, Matches, clause_numbers
from farz.knowledge.reader import Reader, stems_of
from farz.knowledge.red_flags.definitions import Definitions, Reading, is_a_wording, number_range, parts_of, spellings
from farz.text.ages import Age
from farz.text.words import Words

LOOK_ALIKE = "look-alike"
"""The sign for harmless phrases, such as "dying of hunger". Its words count for no shorter wording."""
COMPLAINT_KINDS = ("symptom", "condition", "injury", "test", "procedure", "drug")
_LONG_AGO = "long ago"
SIGN_REACH, FLAG_REACH = 4, 15
"""How many words apart the parts of a sign may be, and those of a flag."""
_QUALIFIER_REACH = 7
"""How far a word such as "sometimes" or "years ago" reaches."""
_BREAK_WIDTH = 2
"""Punctuation parts two words as much as this many other words do."""
_TEXT_WIDTH = 2**20
"""Parts each text from the next by more than any text's length."""
_NOWHERE = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Vocabulary:
    """All that a pattern may name."""

    reader: Reader
    """Its concepts include the signs that have wordings."""
    reading: Reading
    patterns: Mapping[str, list[str]]
    """Of the signs that are made of others."""
    own_wordings: list[str]
    """Those that stand in the patterns themselves."""
    own_matcher: ConceptMatcher

    @classmethod
    def of(cls, reader: Reader, definitions: Definitions) -> "Vocabulary":
        """A pattern that names something unknown is an error, since it would never hold."""
        own = [name for name in definitions.names_used if is_a_wording(name)]
        spelled = [(spelling, number) for number, name in enumerate(own) for spelling in spellings(name)]
        stems = stems_of((spelling for spelling, _ in spelled), reader.normaliser)
        matcher = ConceptMatcher.of(zip(stems, (number for _, number in spelled), strict=True), reader.matcher.grammar)
        for number in set(range(len(own))).difference(matcher.concepts.tolist()):
            raise RecipeError(f"The wording {own[number]!r} must have 1 to {MAX_WORDS} words. Part it with +.")
        vocabulary = cls(reader, definitions.reading, definitions.signs, own, matcher)
        known = vocabulary.numbers.keys() | definitions.signs.keys() | definitions.reading.ages.keys()
        for name in definitions.names_used:
            if name not in known and not number_range(name):
                closest = "".join(f"Did you mean {one!r}? " for one in get_close_matches(name, sorted(known), n=1))
                raise RecipeError(f"Unknown sign {name!r}. {closest}To match these very words, put them in quotes.")
        _refuse_circles(definitions.signs)
        return vocabulary

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Of the concepts, the signs and then the own wordings."""
        names = [*(name for name, _, _ in self.reader.concepts), *self.own_wordings]
        return {name: number for number, name in enumerate(names)}

    def numbers_of(self, names: list[str]) -> list[int]:
        return [self.numbers[name] for name in names]


def _refuse_circles(signs: Mapping[str, list[str]]) -> None:
    made_of = {
        sign: {name for pattern in patterns for part in parts_of(pattern) for name in part.alternatives}
        for sign, patterns in signs.items()
    }
    try:
        TopologicalSorter(made_of).prepare()
    except CycleError as error:
        raise RecipeError(f"The sign {error.args[1][0]!r} is made of itself. Give the new sign another name.") from None


@dataclass(frozen=True)
class Signs:
    """Each method gives sorted positions in `words.ids`."""

    vocabulary: Vocabulary
    words: Words
    _found: dict[str, Array] = field(default_factory=dict)
    _held: dict[tuple[str, int], Array] = field(default_factory=dict)

    def of(self, name: str) -> Array:
        """The words of a sign, a concept, a wording or a number in a range."""
        if name not in self._found:
            found = [self.where(pattern, SIGN_REACH) for pattern in self.vocabulary.patterns.get(name, ())]
            found.append(self.positions_by_number.get(self.vocabulary.numbers.get(name, -1), _NOWHERE))
            if bounds := number_range(name):
                found.append(self._readings[0][(bounds[0] <= self._readings[1]) & (self._readings[1] <= bounds[1])])
            if oldest := self.vocabulary.reading.ages.get(name):
                found.append(np.array([age.start for age in self._ages if age.years <= oldest], np.int64))
            self._found[name] = _union(found)
        return self._found[name]

    def where(self, pattern: str, reach: int = FLAG_REACH) -> Array:
        """The words of its first part that have all the other parts near them."""
        if (pattern, reach) not in self._held:
            self._held[pattern, reach] = self._where(pattern, reach)
        return self._held[pattern, reach]

    def _where(self, pattern: str, reach: int) -> Array:
        first, *others = parts_of(pattern)
        positions = _union([self.of(name) for name in first.alternatives])
        for part in others:
            if not len(positions):
                break
            is_near = np.zeros(len(positions), bool)
            for name in part.alternatives:
                counts_anywhere = name in self.vocabulary.reading.anywhere
                own_reach = _TEXT_WIDTH // 2 if counts_anywhere else _QUALIFIER_REACH if part.is_absent else reach
                is_near |= self._is_near(positions, self.of(name), own_reach, own_reach)
            positions = positions[is_near != part.is_absent]
        return positions

    def is_past(self, positions: Array, is_an_event: bool) -> Array:
        """Whether each word is told as long ago, as over, or as something that has not happened."""
        reading = self.vocabulary.reading
        not_now, supposing, now = (
            _union([*map(self.of, names)]) for names in (reading.not_now, reading.supposing, reading.now)
        )
        # In "diabetes for years, fainted", the time is the diabetes's alone.
        opening = _union([not_now[self._opens_a_story[not_now]], supposing])
        is_past = self._is_told_with(positions, not_now, 0, _QUALIFIER_REACH)
        is_past |= self._is_told_with(positions, opening, _QUALIFIER_REACH, 0)
        if is_an_event:
            long_ago = self.of(_LONG_AGO)
            is_in_the_story = self._is_near(positions, long_ago[self._opens_a_story[long_ago]], FLAG_REACH, 0)
            is_in_the_story |= self._is_near(positions, long_ago, 0, _QUALIFIER_REACH)
            is_past |= is_in_the_story & ~self._is_near(positions, now, FLAG_REACH, FLAG_REACH)
        return is_past & ~np.isin(self._statements[positions], self._statements[now])

    def _is_told_with(self, positions: Array, others: Array, before: int, after: int) -> Array:
        is_in_their_statement = np.isin(self._statements[positions], self._statements[others])
        return is_in_their_statement & self._is_near(positions, others, before, after)

    @cached_property
    def _opens_a_story(self) -> Array:
        """Whether no illness or treatment comes before the word in its statement."""
        matches = self.all_matches
        named = np.sort(matches.starts[np.isin(self.vocabulary.reader.kinds[matches.concepts], COMPLAINT_KINDS)])
        n_named = np.searchsorted(named, np.arange(len(self.words.ids)))
        return n_named == n_named[np.searchsorted(self._statements, self._statements)]

    def _is_near(self, positions: Array, others: Array, before: int, after: int) -> Array:
        """Whether one of the others stands at most so many words before each position, or so many after it."""
        if not len(others):
            return np.zeros(len(positions), bool)
        places, other_places = self._places[positions], self._places[others]
        return np.searchsorted(other_places, places + after, "right") > np.searchsorted(other_places, places - before)

    @cached_property
    def _places(self) -> Array:
        words = self.words
        return (
            np.arange(len(words.ids)) + _BREAK_WIDTH * np.cumsum(words.after_break) + _TEXT_WIDTH * words.text_of_each
        )

    @cached_property
    def _follows_a_word(self) -> Array:
        """In the same text, with no punctuation between."""
        return np.diff(self._places, prepend=-_TEXT_WIDTH) == 1

    @cached_property
    def _statements(self) -> Array:
        """Patients seldom punctuate, so "and" ends a statement too: "diabetes for years and my chest hurts"."""
        matcher = self.vocabulary.reader.matcher
        starts_with_and = self.is_word_that(matcher.starts_with_and)
        return clause_numbers(self.words, matcher.grammar) + np.cumsum(starts_with_and)

    def is_word_that(self, holds: Callable[[str], bool]) -> Array:
        return np.fromiter(map(holds, self.words.distinct), bool, len(self.words.distinct))[self.words.ids]

    def _follows(self, holds: Callable[[str], bool]) -> Array:
        return np.roll(self.is_word_that(holds), 1) & self._follows_a_word

    @cached_property
    def _ages(self) -> list[Age]:
        return self.vocabulary.reader.ages(self.words)

    @cached_property
    def is_in_an_age(self) -> Array:
        is_in_an_age = np.zeros(len(self.words.ids), bool)
        for age in self._ages:
            is_in_an_age[age.start : age.end] = True
        return is_in_an_age

    @cached_property
    def _readings(self) -> tuple[Array, Array]:
        """The positions and the values of the numbers that are no age, time, weight or dose."""
        words, units = self.words, self.vocabulary.reader.language.age.units.keys() | self.vocabulary.reading.units
        values = np.array([int(word) if word.isdecimal() and len(word) < 10 else -1 for word in words.distinct], int)
        is_a_reading = (values[words.ids] >= 0) & ~self.is_in_an_age
        is_a_reading[:-1] &= ~(self.is_word_that(units.__contains__)[1:] & (np.diff(words.text_of_each) == 0))
        return np.flatnonzero(is_a_reading), values[words.ids[is_a_reading]]

    @cached_property
    def all_matches(self) -> Matches:
        """Of the concepts and the signs, before anything is found to be denied or harmless."""
        return self._with_whole_negations(self.vocabulary.reader.matcher.matches(self.words))

    def _with_whole_negations(self, matches: Matches) -> Matches:
        """A negation belongs to the word after it, so "no breath" is not in "no shortness of breath"."""
        language = self.vocabulary.reader.language
        is_a_negation = self.is_word_that(lambda word: word.removeprefix("و") in language.denial.negations)
        is_a_filler = np.r_[self.is_word_that(language.grammar.fillers.__contains__), False]
        following = matches.positions + 1
        is_followed = (following[:, :, None] == matches.positions[:, None, :]).any(axis=2)
        is_followed |= is_a_filler[following] & ((following + 1)[:, :, None] == matches.positions[:, None, :]).any(
            axis=2
        )
        return matches.where((is_followed | ~is_a_negation[matches.positions]).all(axis=1))

    @cached_property
    def is_denied(self) -> Array:
        """By the knowledge's denials, or by a negation just before a sign, as in "he did not faint"."""
        vocabulary, matches, words = self.vocabulary, self.all_matches, self.words
        is_denied = vocabulary.reader.denied(words, matches)
        is_in_a_match = np.zeros(len(words.ids), bool)
        is_in_a_match[matches.positions] = True
        deniable = matches.where(np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.deniable)))
        follows_a_negation = np.roll(self._is_a_verb_negation & ~is_in_a_match, 1) & self._follows_a_word
        is_denied[deniable.positions[follows_a_negation[deniable.starts]]] = True
        return is_denied

    @cached_property
    def _is_a_verb_negation(self) -> Array:
        """The commonest one also means "that", as in "after he fell", so it counts only where a statement starts."""
        reading = self.vocabulary.reading
        starts_a_statement = np.diff(self._statements, prepend=-1) != 0
        is_plain = self.is_word_that(lambda word: word.removeprefix("و") in reading.negations)
        return is_plain | (
            self.is_word_that(lambda word: word.removeprefix("و") in reading.opening_negations) & starts_a_statement
        )

    @cached_property
    def matches(self) -> Matches:
        """Those that count, with the own wordings after the concepts and the signs."""
        built_in, own = self.all_matches, self._with_whole_negations(self.vocabulary.own_matcher.matches(self.words))
        built_in = built_in.where(~self._is_harmless(built_in) & ~self._is_a_misread_time(built_in))
        matches = built_in + Matches(own.concepts + len(self.vocabulary.reader.concepts), own.positions, own.n_words)
        return matches.where(np.all(~self.is_denied[matches.positions], axis=1))

    def _is_harmless(self, matches: Matches) -> Array:
        """Whether a word of it is in a longer look-alike, or is a unit: سم is a poison, but after a number a length."""
        vocabulary = self.vocabulary
        look_alikes = matches.where((matches.concepts == vocabulary.numbers[LOOK_ALIKE]) & _is_tight(matches))
        lengths = np.zeros(len(self.words.ids), int)
        np.maximum.at(lengths, look_alikes.positions, np.maximum(look_alikes.n_words, 2)[:, None])
        lengths[self.is_word_that(vocabulary.reading.units.__contains__) & self._follows(str.isdecimal)] = MAX_WORDS
        can_be_harmless = ~np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.never_harmless))
        return can_be_harmless & (lengths[matches.positions] > matches.n_words[:, None]).any(axis=1)

    def _is_a_misread_time(self, matches: Matches) -> Array:
        """Neither "aged two years, an hour ago" nor "the bleeding has not stopped" is over."""
        vocabulary = self.vocabulary
        is_negated = self._follows(lambda word: word.removeprefix("و") in vocabulary.reader.language.denial.negations)
        is_doubtful = self.is_in_an_age[matches.positions].any(axis=1) | is_negated[matches.positions].any(axis=1)
        is_of_time = np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.not_now))
        return is_of_time & (is_doubtful | ~_is_tight(matches))

    @cached_property
    def positions_by_number(self) -> dict[int, Array]:
        """The positions of each concept, sign or wording that occurs, by its number."""
        matches = self.matches
        keys = np.unique(matches.concepts[:, None].astype(np.int64) << 32 | matches.positions)
        numbers, starts = np.unique(keys >> 32, return_index=True)
        return dict(zip(numbers.tolist(), np.split(keys & 0xFFFFFFFF, starts[1:]), strict=False))


def _is_tight(matches: Matches) -> Array:
    """With at most one other word among its own."""
    return matches.ends - matches.starts <= matches.n_words + 1


def _union(arrays: list[Array]) -> Array:
    filled = [array for array in arrays if len(array)]
    return _NOWHERE if not filled else filled[0] if len(filled) == 1 else np.unique(np.concatenate(filled))
