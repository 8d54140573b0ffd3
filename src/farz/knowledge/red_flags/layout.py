"""How the words of some texts stand to each other: how far apart, and in which statement."""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.knowledge.matching import clause_numbers
from farz.knowledge.reader import Reader
from farz.lazy import cached_property
from farz.text.ages import Age
from farz.text.words import Words

_BREAK_WIDTH = 2
"""Punctuation parts two words as much as this many other words do."""
TEXT_WIDTH = 2**20
"""Parts each text from the next by more than any text's length."""


@dataclass(frozen=True)
class Layout:
    """Positions are in `words.ids`, and come sorted. As in `Texts.words`, a row is two texts: question, then answer."""

    reader: Reader
    words: Words

    def rows_of(self, positions: Array) -> Array:
        return self.words.text_of_each[positions] // 2

    def follows(self, is_marked: Array) -> Array:
        """Whether each word comes straight after a marked one."""
        return np.roll(is_marked, 1) & self.follows_a_word

    @cached_property
    def is_a_negation(self) -> Array:
        return self.words.is_among_without_and(self.reader.language.denial.negations)

    @cached_property
    def is_a_filler(self) -> Array:
        return self.words.is_among(self.reader.language.grammar.fillers)

    def is_near(self, positions: Array, others: Array, before: int, after: int) -> Array:
        """Whether one of the others stands at most so many words before each position, or so many after it."""
        if not len(others):
            return np.zeros(len(positions), bool)
        places, other_places = self._places[positions], self._places[others]
        return np.searchsorted(other_places, places + after, "right") > np.searchsorted(other_places, places - before)

    def opening(self, positions: Array) -> Array:
        """Those that are the first word of a statement, or the second after "and"."""
        firsts = np.searchsorted(self.statements, self.statements[positions])
        return positions[positions - firsts <= self.words.is_among({"و"})[firsts]] if len(positions) else positions

    @cached_property
    def _places(self) -> Array:
        words = self.words
        gaps = _BREAK_WIDTH * np.cumsum(words.after_break) + TEXT_WIDTH * words.text_of_each
        return np.arange(len(words.ids)) + gaps

    @cached_property
    def follows_a_word(self) -> Array:
        """In the same text, with no punctuation between."""
        return np.diff(self._places, prepend=-TEXT_WIDTH) == 1

    @cached_property
    def statements(self) -> Array:
        """Patients seldom punctuate, so "and" ends a statement too: "diabetes for years and my chest hurts"."""
        return self.clauses + np.cumsum(self.words.is_word_that(self.reader.matcher.starts_with_and))

    @cached_property
    def clauses(self) -> Array:
        return clause_numbers(self.words, self.reader.matcher.grammar)

    @cached_property
    def ages(self) -> list[Age]:
        return self.reader.ages(self.words)

    @cached_property
    def is_in_an_age(self) -> Array:
        is_in_an_age = np.zeros(len(self.words.ids), bool)
        for age in self.ages:
            is_in_an_age[age.start : age.end] = True
        return is_in_an_age
