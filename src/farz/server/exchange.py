"""A private folder through which the workers of one service share their model.

It has copies of the current model and of the one before, because the user's folder may be replaced or damaged by the
time that a worker needs them. The copies are pickles, which only this service's own processes can write.
"""

import json
import os
import pickle
import time
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from pathlib import Path

from farz.files import lock_of, locked, replacing
from farz.model.model import Model

_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Lineup:
    """By fingerprint."""

    current: str
    previous: str | None


@dataclass(frozen=True)
class Exchange:
    folder: Path

    def turn(self) -> AbstractContextManager[None]:
        return locked(self.folder / "turn.lock")

    def lineup(self) -> Lineup:
        return _read(self.folder / "lineup")

    def model(self, fingerprint: str) -> Model:
        return pickle.loads((self.folder / f"{fingerprint}.model").read_bytes())

    def publish(self, lineup: Lineup, current: Model) -> None:
        with replacing(self.folder / f"{lineup.current}.model") as copy:
            copy.write_bytes(pickle.dumps(current))
        _write(self.folder / "lineup", lineup)
        for copy in self.folder.glob("*.model"):
            if copy.stem not in astuple(lineup):
                copy.unlink()

    def report(self, lineup: Lineup) -> None:
        """Say what this worker serves."""
        _write(self._report_of(os.getpid()), lineup)

    def has_reported(self, process: int) -> bool:
        return self._report_of(process).exists()

    def forget(self, process: int) -> None:
        self._report_of(process).unlink(missing_ok=True)

    def wait_for_workers(self) -> None:
        """Until every worker serves the current model."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                if set(map(_read, self.folder.glob("worker-*"))) <= {self.lineup()}:
                    return
            except FileNotFoundError:  # a worker has just ended
                continue
            time.sleep(0.05)

    def keep_fresh(self) -> None:
        """Some systems delete temporary files that have not been touched for days."""
        with self.turn():
            for path in [self.folder, lock_of(self.folder), *self.folder.rglob("*")]:
                os.utime(path)

    def _report_of(self, process: int) -> Path:
        return self.folder / f"worker-{process}"


def _read(path: Path) -> Lineup:
    return Lineup(*json.loads(path.read_bytes()))


def _write(path: Path, lineup: Lineup) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(astuple(lineup)))
