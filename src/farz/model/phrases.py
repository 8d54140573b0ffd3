"""Find the operator's phrases in texts.

A phrase only sends a text to a person, so matching it too often does less harm than missing it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.text.normaliser import normalise
from farz.text.words import Words

_SLACK = 3
"""How many other words may stand among a phrase's own."""
_PREPOSITIONS = frozenset(normalise("في ف على ع من عن").split())
_ARTICLE = re.compile(r"^[وفبك]?ال(?=\w\w)")
_ATTACHED_BEFORE = "(?:و?(?:في|علي|ع|ه|ح))?[وفبلكسا]{0,4}"
_ATTACHED_AFTER = "(?:ا|ي|يا|ه|و|ها|ك|نا|هم|كم|ان|ين|ون|ات|يه|يها|ت|وا|ني|[a-z]{1,3})?"
_SINGULARS_AND_PLURALS = [
    ("123", "ا12ا3"),  # وجع, أوجاع
    ("ا23", "ا2ا3"),  # ألم, آلام
    ("123", "12و3"),  # جرح, جروح
    ("1ا23", "1وا23"),  # حادث, حوادث
    ("1234", "12ا34"),  # مفصل, مفاصل
    ("123ه", "123"),  # حقنة, حقن
    ("123ي4", "12ا3ي4"),  # تقرير, تقارير
    ("12ا", "ا12يه"),  # دوا, أدوية
    ("12اء", "ا12يه"),
]
"""The patterns of the usual broken plurals, as they are folded. A digit is any letter."""


@dataclass(frozen=True)
class Phrase:
    forms: list[re.Pattern[str]]
    """For each of its words, how a text may have it."""

    @classmethod
    def of(cls, phrase: str) -> "Phrase":
        words = normalise(phrase).split()
        content_words = [word for word in words if word not in _PREPOSITIONS] or words
        return cls([_forms(word) for word in dict.fromkeys(content_words)])

    def is_in(self, words: Words) -> Array:
        """For each text, whether it has all the phrase's words close together, in any order."""
        starts = np.arange(len(words.ids))
        ends = np.minimum(starts + len(self.forms) + _SLACK, words.offsets[words.text_of_each + 1])
        has_all = np.ones(len(starts), bool)
        for forms in self.forms:
            is_a_form = np.array([forms.fullmatch(word) is not None for word in words.distinct], bool)
            n_before = np.r_[0, np.cumsum(is_a_form[words.ids])]
            has_all &= n_before[ends] > n_before[starts]
        return np.isin(np.arange(len(words.lengths)), words.text_of_each[has_all])


def _forms(word: str) -> re.Pattern[str]:
    """With or without the article, attached particles and the usual endings, in the singular or the plural."""
    stem = _ARTICLE.sub("", word)
    stems = {stem, *_other_numbers(stem), *_other_numbers(word)}  # folded, آلام seems to start with the article
    if len(stem) > 4 and stem.endswith("ات"):
        stems |= {stem[:-2], stem[:-2] + "ه"}
    if len(stem) > 3 and stem.isascii():
        stems.add(stem.removesuffix("s"))
    feminine = (one[:-1] + "(?:ه|ت|ات)" if len(one) > 2 and one.endswith("ه") else one for one in sorted(stems))
    return re.compile(f"{_ATTACHED_BEFORE}(?:{'|'.join(feminine)}){_ATTACHED_AFTER}")


def _other_numbers(word: str) -> Iterator[str]:
    """What its plural may be, and its singular."""
    if word.isascii():
        return
    for pair in _SINGULARS_AND_PLURALS:
        for own, other in (pair, pair[::-1]):
            if len(word) == len(own) and all(mark.isdigit() or mark == at for mark, at in zip(own, word, strict=True)):
                yield other.translate(str.maketrans(own, word))
