"""Tell whether a file is still the output that farz wrote. A hidden file in the same folder has the hashes.

`role` names the kind of output, so that one kind is never taken for an earlier version of another.
"""

import hashlib
import json
from pathlib import Path

from farz.data.writing import write_text

_RECORD = ".farz-written.json"


def remember(path: Path, role: str) -> None:
    if path.is_file():
        write_text(path.with_name(_RECORD), json.dumps(_entries(path) | {path.name: _entry(path, role)}, indent=1))


def is_known(path: Path) -> bool:
    return path.name in _entries(path)


def is_someone_elses(path: Path, role: str) -> bool:
    """Whether the file is there, and was not written in this role or was edited since."""
    return path.is_file() and _entries(path).get(path.name) != _entry(path, role)


def _entry(path: Path, role: str) -> str:
    with path.open("rb") as file:
        return f"{role} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _entries(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.with_name(_RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
