"""Find the red flags in patients' questions."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache

import numpy as np
from msgspec import to_builtins

from farz.arrays import Array
from farz.data.texts import Texts
from farz.errors import RecipeError, unknown_name
from farz.knowledge.red_flags.complaints import has_complaint
from farz.knowledge.red_flags.definitions import Definitions, Flag, built_in, flags_of, merged_flags, merged_signs
from farz.knowledge.red_flags.likeness import Likeness
from farz.knowledge.red_flags.prepared import prepared
from farz.knowledge.red_flags.signs import Signs
from farz.knowledge.red_flags.vocabulary import LOOK_ALIKE, Vocabulary

_LEAD_OF_A_FLAG_THAT_IS_OFF = 1.5
_LIKELY_TYPO = 0.85
"""How alike two names are, at least, where one is taken for a mistyping of the other."""
_NOTHING, _DOUBTFUL, _URGENT = 0, 1, 2
_DOUBTFUL_LIKENESS, _URGENT_LIKENESS = -1.8, -1.3
"""From these scores on, a text that is like the examples has that level."""


@dataclass(frozen=True)
class Alarm:
    flag: str
    is_urgent: bool
    """Otherwise it is doubtful."""
    rows: Array


@dataclass(frozen=True)
class Findings:
    alarms: list[Alarm]
    """The urgent ones first."""
    has_complaint: Array


@dataclass(frozen=True)
class Detector:
    flags: dict[str, Flag]
    """Those that are on."""
    vocabulary: Vocabulary
    likeness: Likeness | None
    """None where the built-in flags are off."""

    def in_arabic_letters(self, texts: Texts) -> Texts:
        """`find` takes the texts as this gives them."""
        reader = self.vocabulary.reader
        return reader.in_arabic_letters(texts.normalised_by(reader.normaliser))

    def find(self, texts: Texts) -> Findings:
        """Only the questions are read. A doctor's answer often warns of what the patient does not have."""
        texts = texts.without_answers() if any(texts.answers) else texts
        signs = Signs(self.vocabulary, texts.words)
        alarms = list(self._by_patterns(signs))
        levels = np.full(len(texts), _NOTHING)
        for alarm in alarms:
            levels[alarm.rows] = np.maximum(levels[alarm.rows], _URGENT if alarm.is_urgent else _DOUBTFUL)
        if self.likeness:
            alarms += self._by_likeness(self.likeness, signs, levels)
        return Findings(sorted(alarms, key=lambda alarm: not alarm.is_urgent), has_complaint(signs))

    def _by_patterns(self, signs: Signs) -> Iterator[Alarm]:
        for name, flag in self.flags.items():
            for level, patterns in ((_URGENT, flag.urgent), (_DOUBTFUL, flag.doubtful)):
                for pattern in patterns:
                    if len(positions := signs.where(pattern)):
                        levels = level - self._is_lessened(name, signs, positions)
                        yield from _alarms(name, signs.layout.rows_of(positions), levels)

    def _is_lessened(self, flag: str, signs: Signs, positions: Array) -> Array:
        reading = self.vocabulary.reading
        return signs.is_past(positions, is_an_event=flag in reading.events) & (flag not in reading.lasting)

    def _by_likeness(self, likeness: Likeness, signs: Signs, levels_so_far: Array) -> Iterator[Alarm]:
        """It names a flag only where it raises a row's level, since a pattern's name is the surer one."""
        rows = np.flatnonzero(signs.words.lengths[::2])
        if not len(rows):
            return
        scored = likeness.score(signs, 2 * rows)
        levels = np.searchsorted([_DOUBTFUL_LIKENESS, _URGENT_LIKENESS], scored.scores)
        raising = np.flatnonzero(levels > levels_so_far[rows])
        if not len(raising):
            return
        (words, firsts), numbers = scored.alarming_words(raising), self._likeliest_flags(scored.flag_votes(raising))
        for number, name in enumerate(built_in().flags):
            if name in self.flags and len(own := raising[numbers == number]):
                is_lessened = np.logical_and.reduceat(self._is_lessened(name, signs, words), firsts)
                own_levels = levels[own] - is_lessened[numbers == number]
                yield from _alarms(name, rows[own], own_levels * (own_levels > levels_so_far[rows[own]]))

    def _likeliest_flags(self, votes: Array) -> Array:
        """A flag that is off takes a text, and so silences it, only if it is far likelier than any that is on."""
        is_on = np.array([name in self.flags for name in built_in().flags])
        return np.where(is_on, votes, votes / _LEAD_OF_A_FLAG_THAT_IS_OFF).argmax(axis=1)


def _alarms(flag: str, rows: Array, levels: Array) -> Iterator[Alarm]:
    for level in (_URGENT, _DOUBTFUL):
        if (levels == level).any():
            yield Alarm(flag, level == _URGENT, np.unique(rows[levels == level]))


def detector_with(flags: Mapping[str, Flag], signs: Mapping[str, list[str]], has_built_in: bool = True) -> Detector:
    """With an operator's own flags and signs. Without the built-in flags, the built-in signs are still known."""
    return _remembered_detector(json.dumps(to_builtins([flags, signs])), has_built_in)


@lru_cache(maxsize=8)
def _remembered_detector(changes_json: str, has_built_in: bool) -> Detector:
    flag_tables, own_signs = json.loads(changes_json)
    own_flags, given = flags_of(flag_tables), built_in()
    definitions = replace(given, flags=merged_flags(given.flags, own_flags), signs=merged_signs(given.signs, own_signs))
    _check_names(own_flags, own_signs, definitions)
    flags = {name: flag for name, flag in (definitions.flags if has_built_in else own_flags).items() if not flag.off}
    ready = prepared()
    return Detector(flags, Vocabulary.of(ready.reader, definitions), ready.likeness if has_built_in else None)


def _check_names(own_flags: Mapping[str, Flag], own_signs: Mapping[str, list[str]], definitions: Definitions) -> None:
    """A mistyped name would start a new flag or sign, and leave the intended one as it was."""
    given, reading = built_in(), definitions.reading
    for name in own_flags.keys() - given.flags.keys():
        if get_close_matches(name.casefold(), given.flags, cutoff=_LIKELY_TYPO):
            raise unknown_name("red flag (a new one needs a name of its own):", name.casefold(), given.flags)
        if not (own_flags[name].urgent or own_flags[name].doubtful):
            raise unknown_name("red flag (a new one needs a pattern under urgent or doubtful):", name, given.flags)
    in_use = {*definitions.names_used, *reading.not_now, *reading.supposing, *reading.neutral, LOOK_ALIKE}
    if unused := sorted(own_signs.keys() - in_use):
        raise unknown_name("sign (a new one must stand in some flag's pattern):", unused[0], given.names_used)
    if empty := [name for name, patterns in own_signs.items() if not patterns]:
        raise RecipeError(f"The sign {empty[0]!r} has no wording. Give it one, or take it out.")
