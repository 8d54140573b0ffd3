"""For an audit without text. A patient's words or contact details may also be in a cell of labels or of ids."""

import re
from collections import Counter
from dataclasses import replace

from farz.auditing.scoring import AuditedRows
from farz.components.representations.knowledge import is_specialty_name
from farz.data.examples import Examples, Id
from farz.data.labels import Classes, Label
from farz.model.model import Model
from farz.text.masking import mask

_CODE = re.compile(r"(?:[A-Z]{0,3}|[a-z])[-_]?\d{1,6}")
"""An id or a label that is too short for a phone number, and has no room for a name."""
QUESTIONS_OF_A_TRUE_CLASS = 3
"""A label with fewer may be a piece of text that landed in the wrong cell."""
_HIDDEN = "(hidden label "


def anonymised(audited: AuditedRows, model: Model) -> AuditedRows:
    labelled = audited.labelled
    examples = replace(labelled.examples, ids=list(map(_shown_id, labelled.examples.ids)))
    classes = _shown_classes(labelled.classes, model, examples)
    return replace(audited, labelled=replace(labelled, examples=examples, classes=classes))


def is_hidden(label: Label) -> bool:
    return str(label).startswith(_HIDDEN)


def _shown_id(id: Id) -> Id:
    return id if _CODE.fullmatch(str(id)) else None


def _shown_classes(classes: Classes, model: Model, examples: Examples) -> Classes:
    """A label or a name is kept if it is a code or a specialty, or if several different questions have it."""
    learned = set(zip(model.cases.y.tolist(), model.cases.question_keys.tolist(), strict=True))
    named = set(zip(examples.label_names, examples.texts.question_keys.tolist(), strict=True))
    n_by_class, n_by_name = Counter(at for at, _ in learned), Counter(name for name, _ in named)
    listed = model.training["data"].get("classes_without_rows", [])
    shown = Classes(list(classes.labels), list(classes.names))
    for at, label in enumerate(classes.labels):
        if not _is_safe(str(label), n_by_class[at] >= QUESTIONS_OF_A_TRUE_CLASS or label in listed):
            shown.labels[at] = f"{_HIDDEN}{at + 1})"
        if (name := classes.names[at]) and not _is_safe(name, n_by_name[name] >= QUESTIONS_OF_A_TRUE_CLASS):
            shown.names[at] = None
    return shown


def _is_safe(title: str, is_established: bool) -> bool:
    return mask(title) == title and bool(is_established or _CODE.fullmatch(title) or is_specialty_name(title))
