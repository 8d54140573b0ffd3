"""Find the ages that a text states, and tell them from how long something has lasted."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain, compress
from operator import methodcaller

from farz.text.language import AgeWords
from farz.text.remembering import Remembered

_OLDEST = 110
_ADULT = 18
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


@dataclass(frozen=True)
class AgeReader:
    lists: AgeWords

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """A number is often typed with no space beside it, and a decimal point has become a space."""
        lists = self.lists
        cue, hedge = _any_of(lists.cues | lists.their_cues | lists.tooth_cues), _any_of(lists.hedges)
        unit, dual, number = map(_any_of, (lists.units, lists.duals, lists.numbers))
        amount = rf"(?P<digits>\d{{1,3}})(?: \d)?|(?P<number>{number})(?: (?P<tens>{number}))?"
        return re.compile(
            rf"\b(?:و?(?P<cue>{cue}) ?(?:(?:{hedge}) )?)?"
            rf"(?:(?:{amount})(?: ?(?P<unit>{unit}))?|(?P<dual>{dual})|(?P<one>{unit}))\b"
        )

    @cached_property
    def adult_words(self) -> frozenset[str]:
        return frozenset(word for word, start in self.lists.groups.items() if start >= _ADULT)

    @cached_property
    def names_a_child(self) -> Callable[[str], bool]:
        """An attached letter or the article may come first, as in "وابني"."""
        child_words = tuple(self.lists.children.union(self.lists.groups) - self.adult_words)
        return Remembered(methodcaller("endswith", child_words)).__getitem__

    @cached_property
    def may_state_an_age(self) -> Callable[[str], bool]:
        """A text without such a word need not be searched."""
        return Remembered(self._may_state_an_age).__getitem__

    def _may_state_an_age(self, word: str) -> bool:
        return self._pattern.search(word) is not None

    def ages(self, words: list[str]) -> Iterator[Age]:
        text, n_words_before, counted_to = " ".join(words), 0, 0
        for match in self._matches(text, words):
            n_words_before += text.count(" ", counted_to, match.start())
            start, counted_to = n_words_before, match.start()
            end, years = start + match[0].count(" ") + 1, self._years(match)
            before, after = words[max(start - _WORDS_BEFORE, 0) : start], words[end : end + 1]
            if years <= _OLDEST and self._is_an_age(match, years, before, after):
                yield Age(start, end, years)

    def _matches(self, text: str, words: list[str]) -> Iterator[re.Match[str]]:
        """Those of `finditer`. The pattern is slow, so it is tried only where a word may start a match."""
        starts, matched_to = accumulate((len(word) + 1 for word in words), initial=0), 0
        for start in compress(starts, map(self._may_start_a_match, words)):
            if start >= matched_to and (match := self._pattern.match(text, start)):
                matched_to = match.end()
                yield match

    @cached_property
    def _may_start_a_match(self) -> Callable[[str], bool]:
        lists = self.lists
        phrases = chain(lists.cues, lists.their_cues, lists.tooth_cues, lists.units, lists.duals, lists.numbers)
        first_words = _any_of({phrase.split()[0] for phrase in phrases})
        return Remembered(partial(_starts_with, re.compile(rf"\d|و?(?:{first_words})"))).__getitem__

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
        if after == ["old"] or previous in lists.children:
            return True
        follows_a_child = not lists.children.isdisjoint(before)
        if previous in lists.weak_cues and follows_a_child:
            return years >= _TEN_DAYS  # "my son has three days of fever"
        # Without a cue or a child, only a number of years that no complaint is likely to have lasted.
        follows_a_person = not before or previous in lists.weak_cues or previous in lists.people
        return years >= _ADULT or (follows_a_person and years >= 10)

    def edits(self, words: list[str]) -> dict[int, str | None]:
        """By position: each age becomes the word for its age group, and a grown-up son or daughter is no child."""
        edits: dict[int, str | None] = {}
        for age in self.ages(words):
            edits |= dict.fromkeys(range(age.start, age.end))
            edits[age.start] = max((start, word) for word, start in self.lists.groups.items() if start <= age.years)[1]
            before = range(max(age.start - _WORDS_BEFORE, 0), age.start)
            if age.years >= _ADULT:
                edits |= {position: None for position in before if words[position] in self.lists.children}
        return edits


def _starts_with(pattern: re.Pattern[str], word: str) -> bool:
    return pattern.match(word) is not None


def _any_of(words: Iterable[str]) -> str:
    """The longest first, and in a fixed order."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))
