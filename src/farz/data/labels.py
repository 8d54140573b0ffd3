"""The user's labels and their names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.data.texts import is_missing
from farz.errors import DataError, unknown_name
from farz.text.characters import ARABIC_MARKS, INVISIBLE
from farz.text.folding import fold, fold_name, in_normal_form

Label = str | int
_INVISIBLE = re.compile(f"[{INVISIBLE}]".replace("\u200b-\u200f", "\u200b\u200e\u200f"))  # joiners spell Persian
_INTEGER = re.compile(r"(-?(?:[0\u0660\u06f0]|(?![0\u0660\u06f0])\d{1,18}))(?:[.,]0)?")
_TIDY_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_PADDED_INTEGER = re.compile(r"(-?\d{1,18})(?:[.,]00?)?")
_LATIN_LETTER = re.compile("[A-Za-z]")
_ARTICLE = re.compile("^ال|(?<=^و)ال")
_NUMBER, _SIGN = re.compile(r"\d{1,18}"), re.compile(r"[#%]|(?<=\w)[-+](?!\w)|(?<= )-(?=\d)|[<>=≤≥]")
_MARKS, _FOLDED_MARK = ("Mn", "Mc"), re.compile(f"[\u0300-\u036f{ARABIC_MARKS}]")
"""The vowel signs of other scripts, which folding drops although they spell a word."""
_NO_VALUE = {"", "#n/a", "n/a", "null", "nan", "<na>", "(null)", "\\n", "-", "–", "—", "?", "؟"}
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")


def tidy(value: Any) -> str | None:
    """A label cell as text: no padding, and 3, 3.0 and ٣ all as "3". None where the cell is empty."""
    if isinstance(value, str):
        return _tidy(value)
    if is_missing(value):
        return None
    whole = not isinstance(value, bool) and isinstance(value, Real) and float(value).is_integer()
    return str(int(value)) if whole or (isinstance(value, Integral) and not isinstance(value, bool)) else str(value)


@lru_cache(maxsize=4096)
def _tidy(value: str) -> str | None:
    text = " ".join(in_normal_form("NFC", _INVISIBLE.sub("", value)).split())
    number = _INTEGER.fullmatch(text)
    if text.casefold() in _NO_VALUE:
        return None
    return str(int(number[1])) if number else _GUARDED_FORMULA.sub("", text)


def spelling_key(label: Label) -> str:
    """Equal for labels that differ only in case, spacing, punctuation, Arabic spelling or the article."""
    text = str(label)
    return fold_name(text) if any(map(str.isalpha, fold(text).split())) else text


@lru_cache(maxsize=4096)
def class_key(label: Label) -> str:
    """Equal for spellings of one class. Unlike `spelling_key`, it keeps "A+" from "A-", and "1.2" from "12"."""
    text = " ".join(str(label).split())
    if whole_number := _PADDED_INTEGER.fullmatch(text):
        return str(int(whole_number[1]))
    if not any(map(str.isalpha, text)):
        return text
    letters = "".join(_ARTICLE.sub("", word) for word in fold(text).split())
    latin = len(_LATIN_LETTER.findall(in_normal_form("NFKD", text)))  # folding would shorten "AAA"
    vowels = "".join(sign for sign in text if unicodedata.category(sign) in _MARKS and not _FOLDED_MARK.match(sign))
    return f"{letters} {[int(number) for number in _NUMBER.findall(text)]} {vowels} {_SIGN.findall(text)} {latin}"


def near_identical(labels: Iterable[Label]) -> list[list[Label]]:
    alike = defaultdict(list)
    for label in labels:
        alike[spelling_key(label)].append(label)
    return [group for group in alike.values() if len(group) > 1]


@dataclass(frozen=True)
class Classes:
    """The classes in the one order that every score follows. A class's place in it is its position."""

    labels: list[Label]
    names: list[str | None]
    """Where a table has both `label` and `category`, each label's category."""

    def __len__(self) -> int:
        return len(self.labels)

    def extended(self, labels: Sequence[str | None], names: Sequence[str | None]) -> "Classes":
        """These classes, then those of the cells that are not among them. Labels are integers if all can be."""
        named: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for label, name in zip(labels, names, strict=True):
            if label is not None and name is not None:
                named[label][name] += 1
        for known, name in zip(self.labels, self.names, strict=True):
            if name is not None and str(known) in named:
                named[str(known)][name] += 1
        for label, seen in named.items():
            if len({spelling_key(name) for name in seen}) > 1:
                raise DataError(
                    f"Label {label!r} goes with several categories: {sorted(seen)[:3]}. Give each label one "
                    "category, the same in every file and in the model, or choose the column to "
                    "learn with --label-column and rename the other."
                )
        new = {label for label in labels if label is not None and label not in self._positions}
        whole = all(map(_TIDY_INTEGER.fullmatch, new)) and all(isinstance(old, int) for old in self.labels)
        added: list[Label] = [*sorted(map(int, new))] if whole else [*sorted(new)]
        titles = [named[str(label)].most_common(1)[0][0] if str(label) in named else None for label in added]
        return Classes(self.labels + added, self.names + titles)

    @cached_property
    def _positions(self) -> dict[str, int]:
        shared = Counter(self.names)
        by_name = {name: at for at, name in enumerate(self.names) if name is not None and shared[name] == 1}
        return by_name | {str(label): at for at, label in enumerate(self.labels)}

    def positions(self, labels: Iterable[str | None]) -> Array:
        """Each label's place in the order, found by label or by name; -1 for one that is not here."""
        return np.array([-1 if label is None else self._positions.get(label, -1) for label in labels], np.int64)

    def find(self, label: object) -> int:
        """The position of a class as a user named it in a setting, a rule or a mapping; -1 if it is not here."""
        exact = self._positions.get(str(label), -1)
        return exact if exact >= 0 else int(self.positions([tidy(label)])[0])

    def find_any_spelling(self, label: object) -> int:
        position = self.find(label)
        return position if position >= 0 else self._positions_by_key.get(class_key(str(label)), -1)

    @cached_property
    def _positions_by_key(self) -> dict[str, int]:
        return {class_key(title): position for title, position in self._positions.items()}

    def without(self, positions: Iterable[int]) -> "Classes":
        kept = sorted(set(range(len(self))) - set(positions))
        return Classes([self.labels[at] for at in kept], [self.names[at] for at in kept])

    def require(self, labels: Iterable[object], where: str) -> list[int]:
        """The positions of the classes that a user named in `where`. An unknown class is an error."""
        positions = []
        for label in labels:
            if (position := self.find_any_spelling(label)) < 0:
                raise unknown_name(f"class in {where}:", label, map(self.title, range(len(self))))
            positions.append(position)
        return positions

    def title(self, position: int) -> str:
        """How to call a class in a report."""
        return self.names[position] or str(self.labels[position])

    def name_in_words(self, position: int) -> str:
        """The class's title, unless that is only a number, which says nothing about the texts."""
        return "" if _INTEGER.fullmatch(title := self.title(position)) else title
