"""Find the ages that a text states, and tell them from how long something has lasted."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from farz.arrays import Array, offsets_of
from farz.text.language import AgeWords
from farz.text.remembering import Remembered
from farz.text.words import Words

_OLDEST = 110
_ADULT = 18
_YEARS_WITHOUT_A_CUE = 10
"""Less than this, with neither a cue nor a child, is how long something has lasted."""
_OLD = "old"
_LAST_TOOTH = 8
_TEN_DAYS = 0.027
_WORDS_BEFORE = 3
"""How far before an age the word for its person, or for a duration, may stand."""


@dataclass(frozen=True)
class Age:
    start: int
    end: int
    """The words that state it, by their positions."""
    years: float

    @property
    def description(self) -> str:
        return f"Aged {self.years:.0f}" if self.years >= 1 else "Aged under 1"


class _Part(NamedTuple):
    """What one word could give to an age."""

    is_a_cue: bool
    amount: float
    unit_in_years: float


@dataclass(frozen=True)
class AgeReader:
    lists: AgeWords

    @cached_property
    def _alternatives(self) -> list[str]:
        lists, cues = self.lists, self.lists.cues | self.lists.their_cues | self.lists.tooth_cues
        return [_any_of(words) for words in (cues, lists.hedges, lists.units, lists.duals, lists.numbers)]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """A number is often typed with no space beside it, and a decimal point has become a space."""
        cue, hedge, unit, dual, number = self._alternatives
        amount = rf"(?P<digits>\d{{1,3}})(?: \d)?|(?P<number>{number})(?: (?P<tens>{number}))?"
        return re.compile(
            rf"\b(?:و?(?P<cue>{cue}) ?(?:(?:{hedge}) )?)?"
            rf"(?:(?:{amount})(?: ?(?P<unit>{unit}))?|(?P<dual>{dual})|(?P<one>{unit}))\b"
        )

    @cached_property
    def _part_pattern(self) -> re.Pattern[str]:
        """What one word of a match can be."""
        cue, hedge, unit, dual, number = self._alternatives
        amount = rf"(?P<digits>\d{{1,3}})|(?P<number>{number})"
        return re.compile(rf"(?:و?(?P<cue>{cue}))?(?:(?:{amount})?(?P<unit>{unit})?|(?P<dual>{dual})|{hedge})")

    @cached_property
    def adult_words(self) -> frozenset[str]:
        return frozenset(word for word, start in self.lists.groups.items() if start >= _ADULT)

    @cached_property
    def names_a_child(self) -> Callable[[str], bool]:
        """An attached letter or the article may come first, as in "وابني"."""
        child_words = tuple(self.lists.children.union(self.lists.groups) - self.adult_words)
        return Remembered(methodcaller("endswith", child_words)).__getitem__

    def ages(self, words: Words) -> Iterator[Age]:
        """Those that the questions state, by their positions in `words.ids`."""
        starts, ends = self._stretches(words)
        texts = words.text_of_each[starts]
        firsts = np.maximum(starts - _WORDS_BEFORE, words.offsets[texts])
        lasts = np.minimum(ends + 1, words.offsets[texts + 1])
        for first, start, end, last in np.column_stack([firsts, starts, ends, lasts]).tolist():
            around = words.between(first, last)
            for age in self._ages_among(around, start - first, end - first):
                yield Age(first + age.start, first + age.end, age.years)

    def _ages_among(self, words: list[str], first: int, last: int) -> Iterator[Age]:
        """Those in `words[first:last]`. The other words tell what they are ages of."""
        text, start, counted_to = " ".join(words[first:last]), first, 0
        for match in self._pattern.finditer(text):
            start, counted_to = start + text.count(" ", counted_to, match.start()), match.start()
            end, years = start + match[0].count(" ") + 1, self._years(match)
            before, after = words[max(start - _WORDS_BEFORE, 0) : start], words[end : end + 1]
            if years <= _OLDEST and self._is_an_age(match, years, before, after):
                yield Age(start, end, years)

    def _stretches(self, words: Words) -> tuple[Array, Array]:
        """Where the runs of words start and end that may hold an age. It spares the pattern the many "three days".

        It must let through whatever `_is_an_age` could accept.
        """
        parts = list(map(self._part_of_word.__getitem__, words.distinct))
        is_a_part = np.fromiter((part is not None for part in parts), bool, len(parts))
        table = np.zeros((len(parts), len(_Part._fields)))
        table[is_a_part] = np.reshape([part for part in parts if part is not None], (-1, len(_Part._fields)))
        positions = np.flatnonzero(is_a_part[words.ids] & (words.text_of_each % 2 == 0))
        firsts = np.flatnonzero((np.diff(positions, prepend=-2) > 1) | words.starts_a_text[positions])
        starts = positions[firsts]
        ends = starts + np.diff(firsts, append=len(positions))

        is_a_cue, amount, unit = table[words.ids[positions]].T
        longest_unit = np.maximum.reduceat(unit, firsts)
        most_years = np.maximum(np.add.reduceat(amount, firsts), 1) * longest_unit
        hints = offsets_of(words.is_among(self.lists.children | {_OLD}))
        has_a_hint = hints.take(ends + 1, mode="clip") > hints.take(starts - _WORDS_BEFORE, mode="clip")
        has_a_cue = np.maximum.reduceat(is_a_cue, firsts) > 0
        may_hold = has_a_cue | (most_years >= _YEARS_WITHOUT_A_CUE) | (has_a_hint & (longest_unit > 0))
        return starts[may_hold], ends[may_hold]

    @cached_property
    def _part_of_word(self) -> Remembered[_Part | None]:
        return Remembered(self._part)

    def _part(self, word: str) -> _Part | None:
        """None for a word that no match of the pattern can hold."""
        if not (match := self._part_pattern.fullmatch(word)):
            return None
        lists = self.lists
        amount = int(match["digits"]) if match["digits"] else lists.numbers.get(match["number"], 0)
        return _Part(bool(match["cue"]), amount, lists.units.get(match["unit"]) or lists.duals.get(match["dual"], 0))

    def _years(self, match: re.Match[str]) -> float:
        lists = self.lists
        if match["dual"]:
            return lists.duals[match["dual"]]
        if match["one"]:
            return lists.units[match["one"]]
        spelled_out = lists.numbers.get(match["number"], 0) + lists.numbers.get(match["tens"], 0)
        return (int(match["digits"]) if match["digits"] else spelled_out) * lists.units.get(match["unit"], 1)

    def _is_an_age(self, match: re.Match[str], years: float, before: list[str], after: list[str]) -> bool:
        lists = self.lists
        previous, has_unit = before[-1] if before else "", bool(match["unit"] or match["dual"] or match["one"])
        # "يبلغ من العمر" is the formal way to give an age, though "من" elsewhere says when something began.
        if previous in lists.not_now and not (match["cue"] and lists.weak_cues.intersection(before[-2:])):
            return False
        if match["cue"] in lists.their_cues and years < _ADULT and before:
            return not (lists.children | lists.people).isdisjoint(before[-2:])
        if match["cue"] in lists.tooth_cues and years <= _LAST_TOOTH and not (has_unit and years >= 1):
            return False
        if match["cue"]:
            return previous not in lists.not_now_before_cue
        if not has_unit or not lists.durations.isdisjoint(before[-2:]):
            return False
        if after == [_OLD] or previous in lists.children:
            return True
        follows_a_child = not lists.children.isdisjoint(before)
        if previous in lists.weak_cues and follows_a_child:
            return years >= _TEN_DAYS  # "my son has three days of fever"
        # Without a cue or a child, only a number of years that no complaint is likely to have lasted.
        follows_a_person = not before or previous in lists.weak_cues or previous in lists.people
        return years >= _ADULT or (follows_a_person and years >= _YEARS_WITHOUT_A_CUE)

    def edits(self, words: Words, ages: Iterable[Age]) -> dict[int, str | None]:
        """By position: each age becomes the word for its age group, and a grown-up son or daughter is no child."""
        edits: dict[int, str | None] = {}
        group_starts, group_words = zip(
            *sorted((start, word) for word, start in self.lists.groups.items()), strict=True
        )
        is_a_child = words.is_among(self.lists.children)
        for age in ages:
            edits |= dict.fromkeys(range(age.start, age.end))
            edits[age.start] = group_words[bisect_right(group_starts, age.years) - 1]
            if age.years >= _ADULT:
                before = range(max(age.start - _WORDS_BEFORE, words.offsets[words.text_of_each[age.start]]), age.start)
                edits |= {position: None for position in before if is_a_child[position]}
        return edits


def _any_of(words: Iterable[str]) -> str:
    """The longest first, and in a fixed order."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))
