"""Which column holds the text, the answer, the label and the id."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from farz.errors import DataError
from farz.text.folding import fold

_LONGEST_NAME = 200
"""A longer cell is a patient's text, and not worth normalising as a possible column name."""


def _key(name: Any) -> str:
    """A column's name without case, spacing, decoration or the Arabic article."""
    return "".join(word.removeprefix("ال") for word in fold("" if name is None else str(name)).split())


_USUAL = {
    role: {_key(name) for name in names.split(",")}
    for role, names in {
        "text": "text,texts,question,questions,question text,query,message,sentence,consultation,content,complaint,"
        "النص,السؤال,نص السؤال,سؤال المريض,الأسئلة,الاستشارة,الاستفسار,الشكوى,الرسالة,متن",
        "answer": "answer,answers,answer text,reply,response,doctor answer,"
        "الجواب,الإجابة,الرد,نص الجواب,نص الإجابة,رد الطبيب,جواب الطبيب,إجابة الطبيب,پاسخ",
        "label": "label,labels,label id,target,التسمية,الوسم",
        "category": "category,class,specialty,speciality,department,intent,topic,"
        "التخصص,الاختصاص,التصنيف,الفئة,الصنف,القسم",
        "id": "id,question id,case id,row id,المعرف,الرقم,رقم السؤال,رقم الحالة",
    }.items()
}


@dataclass(frozen=True)
class Columns:
    """The names of a table's columns. Where one is None, the usual names are looked for.

    Args:
        text: The column of questions.
        answer: The column of doctors' answers.
        label: The column of classes.
        id: The column of ids, which come back in predictions and reports.
        group: A column, such as a patient's number, whose equal values must stay in one fold.
        sheet: The sheet to read, in a workbook with several tables.
    """

    text: str | None = None
    answer: str | None = None
    label: str | None = None
    id: str | None = None
    group: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for role, name in vars(self).items():
            if not isinstance(name, str | int | None):  # a frame's columns may be numbered
                raise DataError(f"Columns({role}=...) takes the name of one column, not {type(name).__name__}.")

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

    def _given(self) -> dict[str, str]:
        return {role: str(name) for role, name in vars(self).items() if name not in (None, "") and role != "sheet"}

    def _matches(self, header: Sequence[Any]) -> dict[str, list[int]]:
        keys = [_key(cell) if len(str(cell)) < _LONGEST_NAME else "" for cell in header]
        matches = {
            role: [at for at, cell in enumerate(header) if cell == name]
            or [at for at, key in enumerate(keys) if key and key == _key(name)]
            for role, name in self._given().items()
        }
        taken = {at for role, places in matches.items() if role != "group" for at in places}
        for role, usual in _USUAL.items():
            matches.setdefault(role, [at for at, key in enumerate(keys) if key in usual and at not in taken])
        return matches

    def likeness(self, row: Sequence[Any]) -> int:
        """How many of the columns this row names, were it the header."""
        return sum(bool(places) for places in self._matches(row).values())

    def names_text(self, row: Sequence[Any]) -> bool:
        return bool(self._matches(row)["text"])

    def locate(self, header: Sequence[Any], source: str, labelled: bool | None) -> dict[str, int]:
        """The position of each role's column. With both a label and a category, the category is its `name`.

        Where `labelled` is None, the table may have a label column or not.
        """
        matches = self._matches(header)
        category = matches.pop("category")
        if "label" not in self._given() and not matches["label"]:
            matches["label"] = category
        elif len(category) == 1 and len(matches["label"]) == 1 and _key(header[matches["label"][0]]) in _USUAL["label"]:
            matches["name"] = category
        if labelled is False or (labelled is None and not matches["label"]):
            matches = {role: places for role, places in matches.items() if role not in ("label", "name")}
        given = self._given()
        for role, places in matches.items():
            if len(places) > 1:
                names = " and ".join(repr(header[at]) for at in places)
                remedy = f"Choose one with --{role}-column" if len({header[at] for at in places}) > 1 else "Rename one"
                raise DataError(f"{source}: the {role} could be in {names}. {remedy}.")
            if not places and (role in given or role in ("text", "label")):
                wanted = f"column named {given[role]!r}" if role in given else f"{role} column"
                raise DataError(
                    f"{source} has no {wanted}. {_describe(header)} "
                    f"Name the column with --{role}-column, or in Python with columns=farz.Columns({role}=...)."
                )
        positions = {role: places[0] for role, places in matches.items() if places}
        if positions.get("label", -1) in (positions["text"], positions.get("answer")):
            raise DataError(f"{source}: one column cannot be both the label and the input. Name two different ones.")
        return positions


def _describe(header: Sequence[Any]) -> str:
    names = [str(cell) for cell in header if cell not in (None, "")]
    if not all(name.isascii() and len(name) <= 30 and len(name.split()) <= 2 for name in names):
        # This may be a patient's row, so it is not quoted.
        return "It needs a row of column names, such as text,label, above the data."
    return f"Its columns are {', '.join(map(repr, names[:20]))}."
