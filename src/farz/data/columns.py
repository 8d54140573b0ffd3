"""What a user says about a table's columns, and which columns of a header that makes."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

from farz.data.column_names import LESS_USUAL, USUAL, context_key, name_key
from farz.errors import DataError

ROLES = ("text", "answer", "label", "id", "group", "context")
_REPEATABLE = ("text", "answer", "label", "context", "sheet")
Names = str | Sequence[str] | None
Positions = dict[str, list[int]]
"""By role, where its columns are in a header."""


@dataclass(frozen=True)
class Columns:
    """The names of a table's columns. Where one is None, the model's own and then the usual names are looked for.

    Args:
        text: The column of questions, or several, such as a title and a body, which are joined in that order.
        answer: The column of doctors' answers, or several.
        label: The column of classes, or several, each of which may give a row a class.
        id: The column of ids, which come back in predictions and reports.
        group: A column, such as a patient's number, whose equal values must stay in one fold.
        sheet: The sheet to read, in a workbook with several tables. To train or to score, it may be several.
        context: Columns of further input, such as an age and a sex. Each holds a number or a category.
        encoding: A text file's encoding, in place of the detected one.
        header_row: The number of the row that names the columns, from 1, in place of the detected one.
    """

    text: Names = None
    answer: Names = None
    label: Names = None
    id: str | None = None
    group: str | None = None
    sheet: Names = None
    _: KW_ONLY
    context: Names = None
    encoding: str | None = None
    header_row: int | None = None

    def __post_init__(self) -> None:
        for role in (*ROLES, "sheet"):
            value = getattr(self, role)
            names = value if role in _REPEATABLE and isinstance(value, list | tuple) else [value]
            if not all(isinstance(name, str | int | None) for name in names):  # a frame's columns may be numbered
                wanted = "a name or a list of names" if role in _REPEATABLE else "the name of one column"
                raise DataError(f"Columns({role}=...) takes {wanted}, not {type(value).__name__}.")
        if self.header_row is not None and not (isinstance(self.header_row, int) and self.header_row > 0):
            raise DataError("header_row must be a whole number from 1.")
        if self.encoding is not None:
            _check_encoding(self.encoding)

    @classmethod
    def of(cls, columns: object) -> "Columns":
        """The `columns` argument of a public function, checked."""
        if columns is None:
            return cls()
        if not isinstance(columns, cls):
            raise DataError(
                f'columns must be a farz.Columns, such as farz.Columns(text="body"), not {type(columns).__name__}.'
            )
        return columns

    @property
    def named(self) -> dict[str, list[str]]:
        """By role, the names that were given."""
        return {role: names for role in ROLES if (names := _as_names(getattr(self, role)))}

    @property
    def sheets(self) -> list[str]:
        return _as_names(self.sheet)

    def remembering(self, names: Mapping[str, list[str]]) -> "Columns":
        """These columns, and for any other role those `names` that a table has."""
        own = {field.name: getattr(self, field.name) for field in fields(Columns)}
        return _RememberingColumns(**own, remembered=dict(names) | self.remembered_names)

    def for_a_second_table(self) -> "Columns":
        """For a dev or a test table, which is read as a model that was trained with these columns would read it."""
        return Columns(sheet=self.sheet, encoding=self.encoding).remembering(self.remembered_names | self.named)

    def for_one_of_several(self) -> "Columns":
        """For a table that is joined to others. It may have any of the named columns and sheets, or none."""
        names = self.remembered_names | self.named
        return _RememberingColumns(sheet=self.sheet, encoding=self.encoding, remembered=names, is_lenient=True)

    @property
    def remembered_names(self) -> dict[str, list[str]]:
        return {}

    @property
    def is_one_of_several(self) -> bool:
        return False

    def matches(self, header: Sequence[Any]) -> dict[str, dict[str, list[int]]]:
        """By role, and by each name that was given or remembered, the columns that go by it.

        The columns with a usual name stand under the name "".
        """
        named, keys = self.named, list(map(name_key, header))
        matches = {
            role: {name: _called(name, header, context_key if role == "context" else name_key) for name in names}
            for role, names in (self.remembered_names | named).items()
        }
        chosen = _taken({role: matches[role] for role in named})
        for role in matches.keys() - named.keys() - {"group"}:  # what the user chooses now comes before any memory
            matches[role] = {name: [at for at in places if at not in chosen] for name, places in matches[role].items()}
        taken = _taken(matches)
        for role, usual in USUAL.items():
            by_name = matches.setdefault(role, {})
            is_settled = all(by_name.values()) if role == "text" else any(by_name.values())
            if role not in named and not (by_name and is_settled):
                tiers = (usual, LESS_USUAL.get(role, ()))
                found = ([at for at, key in enumerate(keys) if key in tier and at not in taken] for tier in tiers)
                by_name[""] = next(filter(None, found), [])
        return matches

    def roles_named_by(self, row: Sequence[Any]) -> set[str]:
        """Were this row the header."""
        return {role for role, by_name in self.matches(row).items() if any(by_name.values())}


@dataclass(frozen=True, kw_only=True)
class _RememberingColumns(Columns):
    remembered: dict[str, list[str]] = field(default_factory=dict)
    is_lenient: bool = False

    @property
    def remembered_names(self) -> dict[str, list[str]]:
        return self.remembered

    @property
    def is_one_of_several(self) -> bool:
        return self.is_lenient


def _as_names(value: Names) -> list[str]:
    names = value if isinstance(value, list | tuple) else [value]
    return [str(name) for name in dict.fromkeys(names) if name not in (None, "")]


def _called(name: str, header: Sequence[Any], key_of: Callable[[Any], str]) -> list[int]:
    """The columns with exactly this name, or else those with another spelling of it."""
    for same in (str, name_key, key_of):
        if same(name) and (places := [at for at, cell in enumerate(header) if same(cell) == same(name)]):
            return places
    return []


def _taken(matches: Mapping[str, Mapping[str, list[int]]]) -> set[int]:
    """The group may be any column, also the id."""
    return {at for role, by_name in matches.items() if role != "group" for found in by_name.values() for at in found}


def _check_encoding(name: object) -> None:
    try:
        "".encode(codecs.lookup(str(name)).name)
    except (LookupError, ValueError):
        raise DataError(f"{name!r} is not an encoding. Give one such as utf-8, utf-16, cp1256 or iso-8859-6.") from None
