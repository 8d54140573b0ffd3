"""From a class's name to the specialties that it stands for."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farz.arrays import Array
from farz.knowledge.content import Specialty
from farz.text.folding import fold

WHOLE_NAME, PART_OF_NAME = 1.0, 0.7
"""How strongly a class claims a specialty whose name is all of its own, and one whose name is a part of it."""
_SAME_CLINIC, _NEAREST = 0.5, 0.35
"""What is left of a claim when it passes to a specialty of the same clinic, and to the nearest one in the list."""
_NEXT_NEAREST = 0.75
"""What is left again for each further place in that list."""
_GENERAL_CLINIC, _ANY_PATIENT = "Internal medicine", 0.15
"""This clinic has that much of a claim on every patient, so it takes those whom no other class is near."""

_ARTICLE = re.compile(r"^(?:و?ال|لل)(?=..)")
_LIST_MARK = re.compile(r"[,،/&+]|\s(?:و|and\b|et\b)")


def _name_words(name: str) -> frozenset[str]:
    return frozenset(_ARTICLE.sub("", word) for word in fold(name).split()) - {"و", "and", "et", "of", "de"}


_GENERIC = _name_words(
    "عيادة عيادات قسم وحدة مركز تخصص طب طبيب طبيبة دكتور دكتورة أخصائي استشاري استشارات علم أمراض جهاز صحة جراحة "
    "clinic clinics department dept unit centre center doctor medicine disease diseases disorders system health surgery"
)
_NEGATIONS = _name_words("غير لا ليس ليست مش بدون عدا إلا not non no without except excluding pas sans hors")


def is_negated(title: str) -> bool:
    """Such as "not an emergency", which says what a class is not."""
    return not _NEGATIONS.isdisjoint(_name_words(title))


@dataclass(frozen=True)
class SpecialtyNames:
    specialties: list[str]
    names: list[list[str]]
    """Each specialty's other names."""
    nearness: Array
    """Specialties by specialties, from 0 to 1: how well a class of the first can take the patients of the second."""

    @classmethod
    def of(cls, specialties: dict[str, Specialty]) -> "SpecialtyNames":
        numbers = {name: number for number, name in enumerate(specialties)}
        clinics = np.array([specialty.clinic or "" for specialty in specialties.values()])
        nearness = np.float32(_SAME_CLINIC) * ((clinics[:, None] == clinics) & (clinics != ""))
        for number, specialty in enumerate(specialties.values()):
            for place, near in enumerate(name for name in dict.fromkeys(specialty.near) if name in numbers):
                nearness[numbers[near], number] += _NEAREST * _NEXT_NEAREST**place
        np.fill_diagonal(nearness, 1)
        nearness = np.array([(row[:, None] * nearness).max(axis=0) for row in nearness])  # also by two steps
        nearness[clinics == _GENERAL_CLINIC] = nearness[clinics == _GENERAL_CLINIC].clip(min=_ANY_PATIENT)
        # A question about a test or an X-ray is also about some organ, which is what should decide its class.
        is_cross_cutting = [specialty.is_built_in and not specialty.clinic for specialty in specialties.values()]
        nearness[:, is_cross_cutting] = 0
        np.fill_diagonal(nearness, 1)
        return cls(list(numbers), [specialty.names for specialty in specialties.values()], nearness)

    @cached_property
    def _known_words(self) -> frozenset[str]:
        return _GENERIC.union(*(_name_words(name) for names in (self.specialties, *self.names) for name in names))

    def _words(self, name: str) -> frozenset[str]:
        """Arabic writes "and" and "for" as the first letter of the next word."""
        known = self._known_words
        return frozenset(word[1:] if word[0] in "ول" and word[1:] in known else word for word in _name_words(name))

    @cached_property
    def _by_name(self) -> dict[frozenset[str], set[int]]:
        """A specialty's own name means it alone, though another may list it too."""
        by_name = defaultdict(set)
        for number, names in enumerate(self.names):
            for name in names:
                by_name[self._words(name)].add(number)
        own_names = {self._words(name): {number} for number, name in enumerate(self.specialties)}
        return {words: numbers for words, numbers in (by_name | own_names).items() if words}

    def named_by(self, title: str) -> dict[int, float]:
        """The specialties that a title names, by number, and how strongly."""
        words = self._words(title)
        if is_negated(title) and words not in self._by_name:
            return {}
        named = [name for name in self._by_name if name == words or (name < words and not name <= _GENERIC)]
        strengths: dict[int, float] = {}
        for name in named:
            # "Pediatric surgery" is not also pediatrics, but "kidneys and urinary tract" is each of the two.
            is_widest = not any(name < other for other in named)
            if is_widest or _LIST_MARK.search(title.casefold()):
                strength = WHOLE_NAME if is_widest and words - name <= _GENERIC else PART_OF_NAME
                for number in self._by_name[name]:
                    strengths[number] = max(strength, strengths.get(number, 0))
        return strengths

    def is_a_name(self, title: str) -> bool:
        return WHOLE_NAME in self.named_by(title).values()
