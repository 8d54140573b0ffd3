"""Printing. Users' text stays text: it cannot move the cursor or reorder a line."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def say(*lines: str) -> None:
    print("\n".join(map(inert, lines)))


def say_json(content: Any) -> None:
    text = json.dumps(content, ensure_ascii=False, indent=2)
    print(_CONTROLS.sub(lambda match: match[0] if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text))


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def title(entry: Mapping[str, Any]) -> str:
    return f"{entry['label']} ({entry['name']})" if entry.get("name") else str(entry["label"])


def first_few(items: Sequence[Any], limit: int = 8) -> str:
    return ", ".join(map(str, items[:limit])) + (f" and {len(items) - limit} more" if len(items) > limit else "")


def say_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Figures first and the name last, where right-to-left text cannot upset the columns."""
    cells = [[str(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for *figures, name in cells:
        mark = "\u200e" if not name.isascii() else ""
        say(
            "  ".join(
                [*(cell.rjust(width) for cell, width in zip(figures, widths, strict=False)), mark + name]
            ).rstrip()
        )
