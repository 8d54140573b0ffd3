"""The red flags as they are written: the built-in tables, and what an operator's rules add to them."""

import csv
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from farz.errors import RecipeError
from farz.knowledge.content import WORDING_COLUMNS, split_cell
from farz.settings import build, expect_table
from farz.text.normaliser import normalise

TABLES = Path(__file__).parent / "tables"
ROUTINE = "routine"
"""In place of a flag, it marks an example that is no emergency."""
_MAX_SPELLINGS = 2000
_RANGE = re.compile(r"(\d{1,9})\.\.(\d{1,9})")
_LOOKS_LIKE_A_RANGE = re.compile(r"\.\.|[<>≤≥=]")


@dataclass(frozen=True)
class Flag:
    about: str = ""
    urgent: list[str] = field(default_factory=list)
    """Patterns that mark a text as urgent."""
    doubtful: list[str] = field(default_factory=list)
    """Patterns that only send it to review."""
    off: bool | None = None

    def __add__(self, later: "Flag") -> "Flag":
        return Flag(
            later.about or self.about,
            list(dict.fromkeys(self.urgent + later.urgent)),
            list(dict.fromkeys(self.doubtful + later.doubtful)),
            self.off if later.off is None else later.off,
        )


def flags_of(table: object) -> dict[str, Flag]:
    return {
        str(name): build(Flag, vars(flag) if isinstance(flag, Flag) else flag, f"flags.{name}")
        for name, flag in expect_table(table, "flags").items()
    }


def merged_flags(earlier: Mapping[str, Flag], later: Mapping[str, Flag]) -> dict[str, Flag]:
    return {name: earlier.get(name, Flag()) + later.get(name, Flag()) for name in {**earlier, **later}}


def merged_signs(earlier: Mapping[str, list[str]], later: Mapping[str, list[str]]) -> dict[str, list[str]]:
    return {name: list(dict.fromkeys(earlier.get(name, []) + later.get(name, []))) for name in {**earlier, **later}}


@dataclass(frozen=True)
class Reading:
    """flags.toml says what each of these is for."""

    anywhere: list[str]
    deniable: list[str]
    neutral: list[str]
    not_now: list[str]
    supposing: list[str]
    now: list[str]
    never_harmless: list[str]
    events: list[str]
    lasting: list[str]
    ages: dict[str, float]
    negations: frozenset[str]
    opening_negations: frozenset[str]
    units: frozenset[str]
    small_talk: frozenset[str]


@dataclass(frozen=True)
class Definitions:
    flags: dict[str, Flag]
    signs: dict[str, list[str]]
    """The patterns of the signs that are made of others."""
    reading: Reading
    grammar: dict[str, Any]
    """Changes to that of the knowledge."""

    @property
    def patterns(self) -> list[str]:
        return [pattern for flag in self.flags.values() for pattern in flag.urgent + flag.doubtful]

    @property
    def names_used(self) -> list[str]:
        """All that the patterns of the flags and of the signs name."""
        patterns = [*self.patterns, *(pattern for patterns in self.signs.values() for pattern in patterns)]
        return sorted({name for pattern in patterns for part in parts_of(pattern) for name in part.alternatives})


@cache
def built_in() -> Definitions:
    table: dict[str, Any] = tomllib.loads((TABLES / "flags.toml").read_text("utf-8"))
    reading = table["reading"]
    reading |= {name: frozenset(normalise(words).split()) for name, words in reading.items() if isinstance(words, str)}
    return Definitions(flags_of(table["flags"]), table["signs"], Reading(**reading), table["grammar"])


@dataclass(frozen=True)
class Part:
    """Of a pattern."""

    alternatives: tuple[str, ...]
    is_absent: bool


@cache
def parts_of(pattern: str) -> tuple[Part, ...]:
    parts = []
    for text in map(str.strip, pattern.split("+")):
        is_absent = text.startswith("not ")
        alternatives = tuple(map(str.strip, (text.removeprefix("not ") if is_absent else text).split("|")))
        parts.append(Part(alternatives, is_absent))
    if parts[0].is_absent or not all(all(part.alternatives) for part in parts):
        raise RecipeError(f"The pattern {pattern!r} has an empty part, or starts with `not`. Complete it.")
    return tuple(parts)


@cache
def number_range(name: str) -> tuple[int, int] | None:
    if not _LOOKS_LIKE_A_RANGE.search(name):
        return None
    if not (bounds := _RANGE.fullmatch(name)) or int(bounds[1]) > int(bounds[2]):
        raise RecipeError(
            f"{name!r} is not a range. Write two whole numbers, the lower first, as in `sugar + 400..900`."
        )
    return int(bounds[1]), int(bounds[2])


def is_a_wording(name: str) -> bool:
    """As against the name of a sign. A wording in Latin letters stands in quotes."""
    is_quoted = len(name) > 2 and name[0] == name[-1] and name[0] in "'\""
    return is_quoted or not (name.isascii() or number_range(name))


def spellings(wording: str) -> list[str]:
    """A slash gives alternatives for one word."""
    choices = [word.split("/") for word in wording.split()]
    if prod(map(len, choices)) > _MAX_SPELLINGS:
        raise RecipeError(f"The wording {wording!r} has over {_MAX_SPELLINGS} combinations. Split it.")
    return [" ".join(words) for words in product(*choices)]


def read_wordings() -> dict[str, list[str]]:
    """Each built-in sign's wordings, as they are written."""
    wordings: dict[str, list[str]] = {}
    for row in _rows("signs"):
        cells = (row.get(column, "") for column in (*WORDING_COLUMNS, "algerian"))
        wordings.setdefault(row["sign"], []).extend(wording for cell in cells for wording in split_cell(cell))
    return wordings


@dataclass(frozen=True)
class Example:
    text: str
    flag: str
    is_doubtful: bool = False


def read_examples() -> list[Example]:
    return [Example(row["text"], row["flag"], row.get("urgency") == "doubtful") for row in _rows("examples")]


def _rows(folder: str) -> Iterator[dict[str, str]]:
    for path in sorted((TABLES / folder).glob("*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from csv.DictReader(file)
