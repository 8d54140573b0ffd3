"""Find where the signs are in some texts, and where a pattern of them holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from farz.arrays import Array, sorted_distinct
from farz.knowledge.red_flags.definitions import number_range, parts_of
from farz.knowledge.red_flags.layout import TEXT_WIDTH, Layout
from farz.knowledge.red_flags.vocabulary import Vocabulary
from farz.knowledge.red_flags.wordings import Wordings
from farz.lazy import cached_property
from farz.text.words import Words

_LONG_AGO = "long ago"
SIGN_REACH, FLAG_REACH = 4, 15
"""How many words apart the parts of a sign may be, and those of a flag."""
_QUALIFIER_REACH = 7
"""How far a word such as "sometimes" or "what if" reaches."""
_TIME_REACH = 3
"""How soon after a sign a time must come to be its own."""
_NOWHERE = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Signs:
    """Positions are in `words.ids`, and come sorted."""

    vocabulary: Vocabulary
    words: Words
    _found: dict[str, Array] = field(default_factory=dict)
    _held: dict[tuple[str, int], Array] = field(default_factory=dict)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.vocabulary.reader, self.words)

    @cached_property
    def wordings(self) -> Wordings:
        return Wordings(self.vocabulary, self.layout)

    def of(self, name: str) -> Array:
        """The words of a sign, a concept, a wording or a number in a range."""
        if name not in self._found:
            found = [self.where(pattern, SIGN_REACH) for pattern in self.vocabulary.patterns.get(name, ())]
            found.append(self.wordings.positions_by_number.get(self.vocabulary.numbers.get(name, -1), _NOWHERE))
            if bounds := number_range(name):
                (lowest, highest), (positions, values) = bounds, self._readings
                found.append(positions[(lowest <= values) & (values <= highest)])
            if oldest := self.vocabulary.reading.ages.get(name):
                found.append(np.array([age.start for age in self.layout.ages if age.years <= oldest], np.int64))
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
                own_reach = TEXT_WIDTH // 2 if counts_anywhere else _QUALIFIER_REACH if part.is_absent else reach
                before = 0 if number_range(name) else own_reach  # a reading follows its name
                is_near |= self.layout.is_near(positions, self.of(name), before, own_reach)
            positions = positions[is_near != part.is_absent]
        return positions

    def is_past(self, positions: Array, is_an_event: bool) -> Array:
        """Whether each word is told as long ago, as over, or as something that has not happened.

        A time is mostly that of something else, as in "he has had diabetes for years and will not wake". So it counts
        only for the words just before it, or for a statement that it opens.
        """
        layout, (not_now, opening, story, now) = self.layout, self._times

        def shares(parts: Array, others: Array) -> Array:
            sorted_parts, own_parts = parts[others], parts[positions]
            return np.searchsorted(sorted_parts, own_parts, "right") > np.searchsorted(sorted_parts, own_parts)

        is_past = layout.is_near(positions, not_now, 0, _TIME_REACH) & shares(layout.statements, not_now)
        is_past |= layout.is_near(positions, opening, _QUALIFIER_REACH, 0) & shares(layout.statements, opening)
        if is_an_event:
            is_in_a_story = layout.is_near(positions, story, FLAG_REACH, 0) & shares(layout.clauses, story)
            is_past |= is_in_a_story & ~layout.is_near(positions, now, FLAG_REACH, FLAG_REACH)
        return is_past & ~shares(layout.statements, now)

    @cached_property
    def _times(self) -> tuple[Array, Array, Array, Array]:
        """The words for another time, those that reach forward, those that open a story, and the words for now."""
        reading, layout = self.vocabulary.reading, self.layout
        not_now, supposing, now = map(self._of_any, (reading.not_now, reading.supposing, reading.now))
        return not_now, _union([layout.opening(not_now), supposing]), layout.opening(self.of(_LONG_AGO)), now

    def _of_any(self, names: Iterable[str]) -> Array:
        return _union([self.of(name) for name in names])

    @cached_property
    def _readings(self) -> tuple[Array, Array]:
        """The positions and the values of the numbers that are no age, time, weight or dose."""
        words, units = self.words, self.vocabulary.reader.language.age.units.keys() | self.vocabulary.reading.units
        values = np.array([int(word) if word.isdecimal() and len(word) < 10 else -1 for word in words.distinct], int)
        drugs = self.wordings.all_matches.where(
            self.vocabulary.reader.kinds[self.wordings.all_matches.concepts] == "drug"
        )
        follows_a_drug = np.isin(np.arange(len(words.ids)), drugs.ends) & self.layout.follows_a_word
        is_a_reading = (values[words.ids] >= 0) & ~self.layout.is_in_an_age & ~follows_a_drug
        is_a_reading[:-1] &= ~(words.is_among(units)[1:] & (np.diff(words.text_of_each) == 0))
        return np.flatnonzero(is_a_reading), values[words.ids[is_a_reading]]


def _union(arrays: list[Array]) -> Array:
    filled = [array for array in arrays if len(array)]
    return _NOWHERE if not filled else filled[0] if len(filled) == 1 else sorted_distinct(np.concatenate(filled))
