"""For an audit without text. A patient's words or contact details may also be in a cell of labels or of ids."""

import re
from dataclasses import replace

from farz.arrays import padded_to
from farz.auditing.scoring import AuditedRows
from farz.components.representations.knowledge import is_specialty_name
from farz.data.examples import Id
from farz.data.labels import Classes, Label
from farz.model.model import Model
from farz.text.masking import mask

_CODE = re.compile(r"[A-Za-z]{0,3}[-_]?\d{1,6}")
"""An id or a label that is too short for a phone number, and has no room for a name."""
_ROWS_OF_A_TRUE_CLASS = 2
_HIDDEN = "(hidden label "


def anonymised(audited: AuditedRows, model: Model) -> AuditedRows:
    labelled = audited.labelled
    examples = replace(labelled.examples, ids=list(map(_shown_id, labelled.examples.ids)))
    return replace(
        audited, labelled=replace(labelled, examples=examples, classes=_shown_classes(labelled.classes, model))
    )


def is_hidden(label: Label) -> bool:
    return str(label).startswith(_HIDDEN)


def _shown_id(id: Id) -> Id:
    return id if _CODE.fullmatch(str(id)) else None


def _shown_classes(classes: Classes, model: Model) -> Classes:
    """A class keeps its name if that is a code or a specialty, or if the model learned it from several rows."""
    sizes, shown = padded_to(model.sizes, len(classes)), Classes(list(classes.labels), list(classes.names))
    listed = model.training["data"].get("classes_without_rows", [])
    for at, label in enumerate(classes.labels):
        is_established = sizes[at] >= _ROWS_OF_A_TRUE_CLASS or label in listed
        if not _is_safe(str(label), is_established):
            shown.labels[at] = f"{_HIDDEN}{at + 1})"
        if (name := classes.names[at]) and not _is_safe(name, is_established):
            shown.names[at] = None
    return shown


def _is_safe(title: str, is_established: bool) -> bool:
    return mask(title) == title and bool(is_established or _CODE.fullmatch(title) or is_specialty_name(title))
