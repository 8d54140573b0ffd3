"""Printing. Users' text stays text: it cannot move the cursor or reorder a line."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def _print(text: str) -> None:
    """If the reader has left, as `head` does, the rest goes nowhere and the work carries on."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        discard(sys.stdout)


def discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(text: str) -> None:
    """To standard error. A note that cannot be written never stops the work."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def say(*lines: str) -> None:
    _print("\n".join(map(inert, lines)))


def say_json(content: Any) -> None:
    text = json.dumps(content, ensure_ascii=False, indent=2)
    _print(_CONTROLS.sub(lambda match: match[0] if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text))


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
