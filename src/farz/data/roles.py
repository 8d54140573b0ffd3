"""Give each column of a table its role, or say why that cannot be done."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from farz.data.answers import holds_statuses
from farz.data.column_names import PATIENT, USUAL, name_key
from farz.data.columns import Columns, Positions
from farz.data.formats.header import has_words, holds_sentences, is_surely_a_header
from farz.data.table import Table, is_empty
from farz.errors import TableError

log = logging.getLogger(__name__)
_LISTED_COLUMNS, _LONGEST_LISTED_NAME = 20, 150
_PREDICTION_COLUMNS = {"label", "confidence", "candidates"}


class Use(Enum):
    """What a table is read for, which decides the columns and the cells that it must have."""

    LEARNING = auto()
    """A row needs a text and a label."""
    SCORING = auto()
    """A row needs a label. One without words is a miss."""
    SAMPLING = auto()
    """Labels are read if there are any."""
    PREDICTING = auto()
    """No label is ever read."""
    RELABELLING = auto()
    """The table needs a column of labels, and no text."""
    IDENTIFYING = auto()
    """Rows are known by their text, their id or their group, whichever the table has."""


_NEEDED_ROLES = {
    Use.LEARNING: ("text", "label"),
    Use.SCORING: ("text", "label"),
    Use.SAMPLING: ("text",),
    Use.PREDICTING: ("text",),
    Use.RELABELLING: ("label",),
    Use.IDENTIFYING: (),
}
_WITHOUT_LABELS = (Use.PREDICTING, Use.IDENTIFYING)


@dataclass(frozen=True)
class Roles:
    positions: Positions
    """Only the roles that have a column. With both a label and a category, the category has the role `name`.

    An answer column that only says whether a row was answered has the role `status`, and is not read.
    """
    context_names: list[str]
    """What the user or the model calls each of the context columns."""


def find_roles(table: Table, columns: Columns, use: Use) -> Roles:
    matches, named = columns.matches(table.header), columns.named
    if use not in _WITHOUT_LABELS and "label" not in named:
        _check_not_predicted(table, matches["category"][""])
    _settle_category(matches, table)
    if use in _WITHOUT_LABELS:
        matches = {role: by_name for role, by_name in matches.items() if role not in ("label", "name")}
    positions: Positions = {}
    if use == Use.RELABELLING and len(matches["text"].get("", ())) > 1:  # which of them it is changes nothing
        matches["text"] = {}
    for role, by_name in matches.items():
        for name, places in by_name.items():
            if (
                len(places) > 1
                and table.sample
                and all(len({str(row[at]) for at in places}) == 1 for row in table.sample)
            ):
                del places[1:]  # copies of one column, as the id is in a table that farz wrote
            if len(places) > 1:
                raise _ambiguous(table, role, places)
            if not places and role in named:
                raise _missing(table, role, f"column named {name!r}", positions.get("text", ()))
        if found := list(dict.fromkeys(at for places in by_name.values() for at in places)):
            positions[role] = found
    for role in _NEEDED_ROLES[use]:
        if role not in positions:
            raise _missing(table, role, f"{role} column", positions.get("text", ()))
    if use == Use.IDENTIFYING:
        _find_patients(table, positions)
    if use != Use.RELABELLING and "text" in positions:
        _check_text(table, matches["text"], columns)
    inputs = {at for role in ("text", "answer", "context") for at in positions.get(role, ())}
    if not inputs.isdisjoint(positions.get("label", []) + positions.get("name", [])):
        raise TableError(
            "label_is_input", f"{table.source}: one column cannot be both the label and the input. Name different ones."
        )
    if (usual := matches["answer"].get("")) and holds_statuses([row[usual[0]] for row in table.sample]):
        positions["status"] = positions.pop("answer")
    if use not in (Use.IDENTIFYING, Use.RELABELLING) and not columns.is_one_of_several:
        for name in (name for name, places in matches.get("context", {}).items() if not places):
            log.warning("%s has no column %r, so its rows are read without that context.", table.source, name)
    return Roles(positions, [name for name, places in matches.get("context", {}).items() if places])


def _check_not_predicted(table: Table, categories: list[int]) -> None:
    """In a table that farz wrote, `label` is the prediction, unless a person has corrected it since."""
    if not _PREDICTION_COLUMNS.issubset(table.header):
        return
    if own := categories + [at for at, name in enumerate(table.header) if name.casefold() == "input_label"]:
        raise _ambiguous(table, "label", [*own, table.header.index("label")])
    log.warning("%s is a table of predictions. Its labels are true only if a person has checked them.", table.source)


def _find_patients(table: Table, positions: Positions) -> None:
    """Only a table that has neither texts nor ids is taken to list patients, unless the user says so."""
    if positions.keys().isdisjoint({"text", "id", "group"}):
        positions["group"] = [at for at, name in enumerate(table.header) if name_key(name) in PATIENT]
        if len(positions["group"]) != 1:
            raise _missing(table, "id", "column of texts, of ids or of patients")


def _settle_category(matches: dict[str, dict[str, list[int]]], table: Table) -> None:
    """A category is the label where there is no other, and the label's name beside a column such as `label`."""
    category, by_name = matches.pop("category")[""], matches["label"]
    labels = [at for places in by_name.values() for at in places]
    if not labels and "" in by_name:
        by_name[""] = category
    elif len(category) == 1 and len(labels) == 1 and name_key(table.header[labels[0]]) in USUAL["label"]:
        matches["name"] = {"": category}


def _check_text(table: Table, by_name: Mapping[str, list[int]], columns: Columns) -> None:
    """Classifying a title without its body, or a column of serial numbers, would go unnoticed."""
    lacking = [name for name, places in by_name.items() if name and not places]
    if lacking and not by_name.get("") and not columns.is_one_of_several:
        raise _missing(table, "text", f"column named {lacking[0]!r}, which the model was trained on")
    for at in by_name.get("", ()):
        filled = [row[at] for row in table.sample if not is_empty(row[at])]
        if filled and not any(map(has_words, filled)) and any(map(holds_sentences, zip(*table.sample, strict=True))):
            raise _missing(table, "text", f"text column: {table.header[at]!r} holds only numbers")


def _ambiguous(table: Table, role: str, places: list[int]) -> TableError:
    names = [table.header[at] for at in places]
    remedy = f"Choose one with --{role}-column" if len(set(names)) > 1 else "Rename one"
    if role == "text" and len(set(names)) > 1:
        remedy += ", or repeat that option to join them"
    message = f"{table.source}: the {role} could be in {' and '.join(map(repr, names))}. {remedy}."
    return TableError(f"ambiguous_{role}_column", message, choices=names)


def _missing(table: Table, role: str, what: str, text_columns: Sequence[int] = ()) -> TableError:
    option = f"--{role}-column, or in Python with columns=farz.Columns({role}=...)."
    if not is_surely_a_header(table, text_columns):
        return TableError(
            "no_header",
            f"{table.source} has no {what}, and seems to have no header. It needs a row of column names, such as "
            f"text,label, above the data. If it has one, name the column with {option}",
        )
    names = [name for name in table.header if name.strip() and len(name) <= _LONGEST_LISTED_NAME]
    listed = ", ".join(map(repr, names[:_LISTED_COLUMNS]))
    message = f"{table.source} has no {what}. Its columns are {listed}. Name the column with {option}"
    if role == "text" and {"id", "label"} == set(map(name_key, names)):
        message += " To apply a table of ids and labels, give it to `farz relabel` as --corrections."
    return TableError(f"no_{role}_column", message, choices=names)
