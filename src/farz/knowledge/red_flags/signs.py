"""Find where the signs are in some texts, and where a pattern of them holds."""

from collections.abc import Callable, Iterable, Mapping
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
_LONG_AGO = "long ago"
SIGN_REACH, FLAG_REACH = 4, 15
"""How many words apart the parts of a sign may be, and those of a flag."""
_QUALIFIER_REACH = 7
"""How far a word such as "sometimes" or "what if" reaches."""
_TIME_REACH = 3
"""How soon after a sign a time must come to be its own."""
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
        if left_out := set(range(len(own))).difference(matcher.concepts.tolist()):
            raise RecipeError(f"The wording {own[min(left_out)]!r} must have 1 to {MAX_WORDS} words. Part it with +.")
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

    @cached_property
    def look_alikes(self) -> list[int]:
        own = [name for pattern in self.patterns.get(LOOK_ALIKE, ()) for name in parts_of(pattern)[0].alternatives]
        return [self.numbers[name] for name in (LOOK_ALIKE, *own) if name in self.numbers]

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
    """Positions are in `words.ids`, and come sorted. As in `Texts.words`, a row is two texts: question, then answer."""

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
        positions = self._of_any(first.alternatives)
        for part in others:
            if not len(positions):
                break
            is_near = np.zeros(len(positions), bool)
            for name in part.alternatives:
                counts_anywhere = name in self.vocabulary.reading.anywhere
                own_reach = _TEXT_WIDTH // 2 if counts_anywhere else _QUALIFIER_REACH if part.is_absent else reach
                before = 0 if number_range(name) else own_reach  # a reading follows its name
                is_near |= self._is_near(positions, self.of(name), before, own_reach)
            positions = positions[is_near != part.is_absent]
        return positions

    def is_past(self, positions: Array, is_an_event: bool) -> Array:
        """Whether each word is told as long ago, as over, or as something that has not happened.

        A time is mostly that of something else, as in "he has had diabetes for years and will not wake". So it counts
        only for the words just before it, or for a statement that it opens.
        """
        reading, statements = self.vocabulary.reading, self._statements
        not_now, supposing, now = map(self._of_any, (reading.not_now, reading.supposing, reading.now))
        opening = _union([self._opening(not_now), supposing])
        is_past = self._is_near(positions, not_now, 0, _TIME_REACH) & np.isin(
            statements[positions], statements[not_now]
        )
        is_past |= self._is_near(positions, opening, _QUALIFIER_REACH, 0) & np.isin(
            statements[positions], statements[opening]
        )
        if is_an_event:
            story, clauses = self._opening(self.of(_LONG_AGO)), self._clauses
            is_in_it = self._is_near(positions, story, FLAG_REACH, 0) & np.isin(clauses[positions], clauses[story])
            is_past |= is_in_it & ~self._is_near(positions, now, FLAG_REACH, FLAG_REACH)
        return is_past & ~np.isin(statements[positions], statements[now])

    def rows_of(self, positions: Array) -> Array:
        return self.words.text_of_each[positions] // 2

    def _of_any(self, names: Iterable[str]) -> Array:
        return _union([self.of(name) for name in names])

    def _opening(self, positions: Array) -> Array:
        """Those that are the first word of a statement, or the second after "and"."""
        firsts = np.searchsorted(self._statements, self._statements[positions])
        return positions[positions - firsts <= self.is_word_that("و".__eq__)[firsts]] if len(positions) else positions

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
        return self._clauses + np.cumsum(self.is_word_that(self.vocabulary.reader.matcher.starts_with_and))

    @cached_property
    def _clauses(self) -> Array:
        return clause_numbers(self.words, self.vocabulary.reader.matcher.grammar)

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
        drugs = self.all_matches.where(self.vocabulary.reader.kinds[self.all_matches.concepts] == "drug")
        follows_a_drug = np.isin(np.arange(len(words.ids)), drugs.ends) & self._follows_a_word
        is_a_reading = (values[words.ids] >= 0) & ~self.is_in_an_age & ~follows_a_drug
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
        deniable = matches.where(np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.deniable)))
        is_denied[deniable.positions[self._follows_a_negation[deniable.starts]]] = True
        return is_denied

    @cached_property
    def _follows_a_negation(self) -> Array:
        """Of one that is no part of a sign. ما also means "that", so it counts only where it opens a statement."""
        reading, opens_a_statement = self.vocabulary.reading, np.diff(self._statements, prepend=-1) != 0
        is_a_negation = self.is_word_that(lambda word: word.removeprefix("و") in reading.opening_negations)
        is_a_negation &= opens_a_statement
        is_a_negation |= self.is_word_that(lambda word: word.removeprefix("و") in reading.negations)
        is_a_negation[self.all_matches.positions] = False
        return np.roll(is_a_negation, 1) & self._follows_a_word

    @cached_property
    def matches(self) -> Matches:
        """Those that count, with the own wordings after the concepts and the signs."""
        built_in, own = self.all_matches, self._with_whole_negations(self.vocabulary.own_matcher.matches(self.words))
        own = Matches(own.concepts + len(self.vocabulary.reader.concepts), own.positions, own.n_words)
        look_alikes = (built_in + own).where(np.isin((built_in + own).concepts, self.vocabulary.look_alikes))
        built_in = built_in.where(~self._is_harmless(built_in, look_alikes) & ~self._is_a_misread_time(built_in))
        matches = built_in + own.where(~self._follows_a_negation[own.starts])
        return matches.where(np.all(~self.is_denied[matches.positions], axis=1))

    def _is_harmless(self, matches: Matches, look_alikes: Matches) -> Array:
        """Whether a word of it is in a longer look-alike, is the number of an age, or is a unit after a number.

        An age of 40 is no fever of 40, and سم after a number is no poison but a length.
        """
        vocabulary = self.vocabulary
        look_alikes = look_alikes.where(_is_tight(look_alikes))
        lengths = np.zeros(len(self.words.ids), int)
        np.maximum.at(lengths, look_alikes.positions, np.maximum(look_alikes.n_words, 2)[:, None])
        lengths[self.is_word_that(vocabulary.reading.units.__contains__) & self._follows(str.isdecimal)] = MAX_WORDS
        lengths[self.is_in_an_age & self.is_word_that(str.isdecimal)] = MAX_WORDS
        can_be_harmless = ~np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.never_harmless))
        return can_be_harmless & (lengths[matches.positions] > matches.n_words[:, None]).any(axis=1)

    def _is_a_misread_time(self, matches: Matches) -> Array:
        """Neither "aged two years, an hour ago" nor "the bleeding has not stopped" is over."""
        vocabulary = self.vocabulary
        is_negated = self._follows(lambda word: word.removeprefix("و") in vocabulary.reader.language.denial.negations)
        is_doubtful = self.is_in_an_age[matches.positions].any(axis=1) | is_negated[matches.positions].any(axis=1)
        is_doubtful |= self.is_word_that(vocabulary.reader.language.grammar.fillers.__contains__)[matches.ends - 1]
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
