"""Tell whether a person has edited a file since farz wrote it. A hidden file in the same folder has the hashes."""

import hashlib
import json
from pathlib import Path

from farz.data.writing import write_text

_RECORD = ".farz-written.json"


def remember(path: Path) -> None:
    write_text(path.with_name(_RECORD), json.dumps(_hashes(path) | {path.name: _hash(path)}, indent=1))


def is_as_written(path: Path) -> bool:
    return _hashes(path).get(path.name) == _hash(path)


def was_edited(path: Path) -> bool:
    """Unlike `not is_as_written`, it is false for a file of which nothing is known."""
    return path.exists() and path.name in _hashes(path) and not is_as_written(path)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hashes(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.with_name(_RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
