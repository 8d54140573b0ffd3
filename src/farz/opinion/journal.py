"""The replies so far, so that a run that was cut short does not pay for them again."""

import hashlib
import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Reply(NamedTuple):
    label: str | None
    """None where the language model refused, or named no class."""
    giver: str


def key_of(request: object) -> str:
    return hashlib.sha256(json.dumps(request).encode()).hexdigest()[:32]


class Journal:
    """A line for each reply: a hash of the request, and the class. It holds no text."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self.replies: dict[str, Reply] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, TypeError):  # the last line may have been cut off
                key, *reply = json.loads(line)
                self.replies[key] = Reply(*reply)

    def add(self, key: str, reply: Reply) -> None:
        with self._lock:
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch(0o600)
            with self._path.open("a") as file:
                file.write("\n" + json.dumps([key, *reply]))
            self.replies[key] = reply

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
