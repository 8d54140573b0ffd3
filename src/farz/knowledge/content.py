"""Read the knowledge's tables: the built-in ones, and any that a user adds. All have one format.

A row names its specialties, and then holds a concept's wordings, or a question, or a specialty's own names.
"""

import csv
import logging
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farz.data.account import tell_side_table
from farz.data.columns import Columns
from farz.data.labels import spelling_key, tidy
from farz.data.reading import open_table
from farz.data.texts import cell_text, check_length
from farz.errors import DataError

log = logging.getLogger(__name__)
TABLES = Path(__file__).parent / "tables"
SEPARATOR = "|"
ARABIC_DIALECTS = ("msa", "egyptian", "levantine", "gulf", "iraqi", "sudanese", "maghrebi")
WORDING_COLUMNS = (*ARABIC_DIALECTS, "english", "french", "wordings")
KINDS = ("symptom", "body part", "condition", "injury", "test", "procedure", "drug", "person", "topic")
DENIABLE_KINDS = ("symptom", "condition", "injury")
_COLUMNS = ("specialty", "concept", "kind", *WORDING_COLUMNS, "question", "dialect", "names", "near", "clinic")
_FORMAT = "It needs a column specialty, and beside it a column question, or the columns concept and wordings."


@dataclass
class Specialty:
    is_built_in: bool
    names: list[str] = field(default_factory=list)
    near: list[str] = field(default_factory=list)
    """The specialties that it is most like, the nearest first."""
    clinic: str | None = None
    """The class of the built-in model that takes its patients. One that cuts across the clinics has none."""


@dataclass
class Concept:
    name: str
    kind: str
    specialties: list[str] = field(default_factory=list)
    """The one that a nurse would choose comes first."""
    wordings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Question:
    text: str
    specialties: list[str]
    is_built_in: bool
    """A user's question may be a patient's, so none of its words is kept in a model."""


@dataclass
class Content:
    specialties: dict[str, Specialty] = field(default_factory=dict)
    concepts: dict[str, Concept] = field(default_factory=dict)
    """By the name in lower case."""
    questions: list[Question] = field(default_factory=list)


def built_in_files() -> list[Path]:
    return [TABLES / "specialties.csv", *sorted(TABLES.glob("*/*.csv"))]


def read_language() -> dict[str, Any]:
    return tomllib.loads((TABLES / "language.toml").read_text("utf-8"))


def read_clinics() -> list[dict[str, str]]:
    """The classes of the built-in model, each described by the specialties whose patients it takes."""
    specialties = list(_built_in_rows(TABLES / "specialties.csv"))
    return [
        {
            "label": clinic["label"],
            "name": clinic["name"],
            "description": "\n".join(row["specialty"] for row in specialties if row["clinic"] == clinic["label"]),
        }
        for clinic in _built_in_rows(TABLES / "clinics.csv")
    ]


def _built_in_rows(path: Path) -> Iterator[dict[str, str]]:
    """The tests check these tables as a user's are checked, so that training need not wait for it."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from (dict.fromkeys(_COLUMNS, "") | row for row in csv.DictReader(file))


def read_content(own_files: Sequence[str] = ()) -> Content:
    content = Content()
    for path in built_in_files():
        for row in _built_in_rows(path):
            _add_row(content, row, split_cell(row["specialty"]), is_built_in=True)
    by_any_name = {
        spelling_key(name): key for key, specialty in content.specialties.items() for name in (*specialty.names, key)
    }
    for own_file in own_files:
        for row in read_rows(Path(own_file)):
            # A name that farz does not know starts a specialty, such as one of the user's own clinics.
            named = [tidy(name) or name for name in split_cell(row["specialty"])]
            specialties = [by_any_name.setdefault(spelling_key(name), name) for name in named]
            row["near"] = SEPARATOR.join(by_any_name.get(spelling_key(name), name) for name in split_cell(row["near"]))
            for column in WORDING_COLUMNS:  # people part a list with commas, and no wording holds one
                row[column] = re.sub("[,،;؛]", SEPARATOR, row[column])
            _add_row(content, row, specialties, is_built_in=False)
            by_any_name |= {spelling_key(name): specialties[0] for name in split_cell(row["names"])}
    if new := [name for name, specialty in content.specialties.items() if not specialty.is_built_in]:
        log.info("Your knowledge starts %d specialties that farz does not have: %s.", len(new), ", ".join(new[:10]))
    return content


def split_cell(cell: str) -> list[str]:
    if not cell:
        return []
    return [item for piece in cell.replace("\n", SEPARATOR).split(SEPARATOR) if (item := piece.strip())]


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    """Each row's cells by column, with an empty one for each column that the table lacks."""
    table = open_table(path, Columns())
    header = [str(name).strip().casefold() for name in table.header]
    if "specialty" not in header or {"question", "names", "concept", *WORDING_COLUMNS}.isdisjoint(header):
        raise DataError(f"{table.source} is not a table of knowledge. {_FORMAT}")
    if unknown := [name for name in header if name and name not in _COLUMNS]:
        raise DataError(
            f"{table.source} has a column {unknown[0]!r}, which a table of knowledge cannot have. "
            f"Remove it, or rename it to one of: {', '.join(_COLUMNS)}."
        )
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise DataError(f"{table.source} has the column {repeated[0]!r} twice. Join its cells with {SEPARATOR!r}.")
    rows = list(table.rows)
    for number, cells in rows:
        where = f"{table.source}, row {number},"
        row = dict.fromkeys(_COLUMNS, "") | {
            name: cell_text(cell, where).strip() for name, cell in zip(header, cells, strict=False)
        }
        row["kind"] = row["kind"].casefold()
        _check_row(row, where)
        yield row
    if not rows:
        raise DataError(f"{table.source} has column names and no rows under them. Add the terms or the questions.")
    if TABLES not in path.parents:
        tell_side_table(table, len(rows), {"knowledge": [at for at, name in enumerate(header) if name]})


def _check_row(row: dict[str, str], where: str) -> None:
    check_length(sum(map(len, row.values())), where)
    if not split_cell(row["specialty"]):
        raise DataError(f"{where} names no specialty. Fill it in on every row.")
    if row["kind"] and row["kind"] not in KINDS:
        raise DataError(f"{where} has an unknown kind. Leave it empty, or choose from: {', '.join(KINDS)}.")
    if not any(row[column] for column in ("question", "names", "concept", *WORDING_COLUMNS)):
        raise DataError(f"{where} has a specialty and nothing about it. Add a wording or a question, or delete it.")


def _add_row(content: Content, row: dict[str, str], specialties: list[str], is_built_in: bool) -> None:
    for name in specialties:
        specialty = content.specialties.setdefault(name, Specialty(is_built_in))
        specialty.names += split_cell(row["names"])
        specialty.near += split_cell(row["near"])
        specialty.clinic = row["clinic"] or specialty.clinic
    if row["question"]:
        content.questions.append(Question(row["question"], specialties, is_built_in))
    wordings = [wording for column in WORDING_COLUMNS for wording in split_cell(row[column])]
    if name := row["concept"] or next(iter(wordings), ""):
        concept = content.concepts.setdefault(name.casefold(), Concept(name, row["kind"] or "topic"))
        concept.kind = row["kind"] or concept.kind
        # A later row's specialties come first, so that a user can send a built-in concept elsewhere.
        concept.specialties = list(dict.fromkeys(specialties + concept.specialties))
        concept.wordings += wordings or [name]
