"""The review queue, in SQLite. A change is on the disk before its method returns."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from farz.data.labels import Label
from farz.data.texts import Texts
from farz.errors import FarzError
from farz.model.prediction import Prediction
from farz.text.masking import mask

_APPLICATION = 0x6661727A  # "farz"
# One script for each version of the schema. A database is brought up to date by those that it has not run.
_MIGRATIONS = [
    """
    CREATE TABLE questions (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        received_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
        case_id TEXT NOT NULL,
        content_key TEXT NOT NULL,
        text TEXT NOT NULL,
        prediction TEXT NOT NULL,
        model TEXT,
        label TEXT,
        name TEXT,
        decided_by TEXT,
        decided_at TEXT
    );
    CREATE UNIQUE INDEX waiting_once ON questions (content_key, case_id) WHERE label IS NULL;
    CREATE INDEX waiting ON questions (number) WHERE label IS NULL;
    """
]


class ReviewQueue:
    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self._lock = threading.Lock()
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            self._db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
            owner, version, tables = (
                self._db.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "schema_version")
            )
        except sqlite3.DatabaseError:
            owner, version, tables = 0, 0, 1
        if tables and owner != _APPLICATION:
            raise FarzError(f"{path} is not a farz review queue. Give --review-db a new file name.")
        if version > len(_MIGRATIONS):
            raise FarzError(f"{path} was written by a newer farz (schema {version}). Upgrade farz.")
        for reached, script in enumerate(_MIGRATIONS[version:], version + 1):
            self._db.executescript(
                f"BEGIN; {script} PRAGMA user_version = {reached}; PRAGMA application_id = {_APPLICATION}; COMMIT"
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            yield self._db

    def put(self, texts: Texts, predictions: Sequence[Prediction], model: str | None) -> None:
        """Keep the questions that need review, with contact details masked, unless they already wait."""
        rows = [
            (
                "" if prediction.id is None else str(prediction.id),
                str(key),
                mask(texts.text(row)),
                json.dumps(prediction.to_dict() | {"probabilities": None}),
                model,
            )
            for row, (prediction, key) in enumerate(zip(predictions, texts.keys.tolist(), strict=True))
            if prediction.review and prediction.label is not None
        ]
        if rows:
            with self._transaction() as db:
                db.executemany(
                    "INSERT OR IGNORE INTO questions (case_id, content_key, text, "
                    "prediction, model) VALUES (?, ?, ?, ?, ?)",
                    rows,
                )

    def waiting(self, limit: int, after: int) -> dict[str, Any]:
        with self._transaction() as db:
            total, decided = db.execute("SELECT count(*), count(label) FROM questions").fetchone()
            rows = db.execute(
                "SELECT * FROM questions WHERE label IS NULL AND number > ? ORDER BY number LIMIT ?", (after, limit)
            ).fetchall()
        items = [
            {key: row[key] for key in ("number", "received_at", "text")} | {"prediction": json.loads(row["prediction"])}
            for row in rows
        ]
        return {"waiting": total - decided, "decided": decided, "items": items}

    def decide(self, number: int, label: Label, name: str | None, reviewer: str) -> str | None:
        """Record a decision, unless another person has made one. Returns whose it is, or None for no such question."""
        with self._transaction() as db:
            db.execute(
                "UPDATE questions SET label = ?, name = ?, decided_by = ?, decided_at = strftime('%Y-%m-%dT%H:%M:%SZ') "
                "WHERE number = ? AND (label IS NULL OR decided_by = ?)",
                (str(label), name, reviewer, number, reviewer),
            )
            row = db.execute("SELECT decided_by FROM questions WHERE number = ?", (number,)).fetchone()
        return row and row[0]

    def decisions(self) -> tuple[list[str], list[list[Any]]]:
        """A header and rows that `farz add` and `farz train` read as they are."""
        with self._transaction() as db:
            rows = db.execute("SELECT * FROM questions WHERE label IS NOT NULL ORDER BY decided_at, number").fetchall()
        named = any(row["name"] for row in rows)
        return ["id", "text", "label", *["category"] * named, "decided_by", "decided_at"], [
            [
                row["case_id"] or f"review-{row['number']}",
                row["text"],
                row["label"],
                *[row["name"]] * named,
                row["decided_by"],
                row["decided_at"],
            ]
            for row in rows
        ]

    def delete(
        self, number: int | None = None, case_id: str | None = None, older_than_days: float | None = None
    ) -> int:
        """Erase the questions, waiting or decided, that meet any of the conditions."""
        with self._transaction() as db:
            condition = "number = ? OR case_id = ? OR julianday('now') - julianday(received_at) >= ?"
            return db.execute(f"DELETE FROM questions WHERE {condition}", (number, case_id, older_than_days)).rowcount
