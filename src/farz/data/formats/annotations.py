"""The records of annotation tools, as rows with a column of labels."""

from collections import defaultdict
from typing import Any

Record = dict[str, Any]
_CONTROL = "\0control:"
"""Marks the column of one of Label Studio's questions until it is known how many there are."""


def as_row(record: Record) -> Record:
    """Any other record stays as it is."""
    match record:
        case {"data": dict(cells), "annotations": list(annotations)}:  # Label Studio's full export
            return {"id": record.get("id")} | cells | _choices_by_control(annotations)
        case {"answer": "reject" | "ignore"} if "label" in record or "accept" in record:  # Prodigy
            return record | {"label": None}
        case {"answer": "accept", "accept": list(accepted)}:
            return {"label": accepted} | record
    return record


def _choices_by_control(annotations: list[Any]) -> dict[str, list[Any]]:
    """Where annotators disagree, each of their labels counts."""
    choices: dict[str, list[Any]] = defaultdict(list)
    for annotation in annotations:
        match annotation:
            case {"result": list(results)} if not annotation.get("was_cancelled"):
                for result in results:
                    match result:
                        case {"value": {"choices": list(chosen)}}:
                            choices[f"{_CONTROL}{result.get('from_name', 'label')}"] += chosen
    return choices


def column_names(keys: list[str]) -> list[str]:
    """A single control is the label. Several, such as a specialty and a priority, keep their own names."""
    controls = [key for key in keys if key.startswith(_CONTROL)]
    if len(controls) == 1 and "label" not in keys:
        return ["label" if key in controls else key for key in keys]
    return [key.removeprefix(_CONTROL) for key in keys]
