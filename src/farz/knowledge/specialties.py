"""What farz knows about medical specialties before it sees a row: AbjadMed's names, with model-written keywords."""

import csv
import re
from functools import cache
from importlib.resources import files

from farz.text.folding import fold

_AND_THE = re.compile(r"^و?ال(?=..)")


def _words(name: str) -> frozenset[str]:
    return frozenset(_AND_THE.sub("", word) for word in fold(name).split()) - {"و", "and"}


_GENERIC = _words(
    "عيادة قسم تخصص طب طبيب دكتور علم أمراض جهاز صحة جراحة "
    "clinic department medicine disease diseases disorders system health surgery"
)


@cache
def _known_names() -> list[tuple[frozenset[str], str]]:
    """The words of each name or synonym, and the text that describes its specialty."""

    def rows(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((files("farz") / "resources" / name).read_text("utf-8").splitlines()))

    arabic = {row["category"]: row["arabic"] for row in rows("abjadmed-labels.csv")}
    return [
        (_words(name), f"{row['category']} {arabic[row['category']]} {row['keywords']}")
        for row in rows("abjadmed-keywords.csv")
        for name in (row["category"], arabic[row["category"]], *row["synonyms"].split(";"))
        if name
    ]


def keywords(title: str) -> str:
    """The descriptions of the specialties that a class's title names, if it says nothing else.

    Any other word may change the meaning, as in "not an emergency" or "internal transfer".
    """
    known = _GENERIC.union(*(name for name, _ in _known_names()))
    words = {word if word in known else word.removeprefix("و") for word in _words(title)}
    named = [(name, text) for name, text in _known_names() if name == words or (name < words and not name <= _GENERIC)]
    if not words <= _GENERIC.union(*(name for name, _ in named)):
        return ""
    return " ".join(dict.fromkeys(text for name, text in named if not any(name < other for other, _ in named)))
