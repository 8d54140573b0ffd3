"""The connection to the store, which is a SQLite file or a PostgreSQL database.

Writers take turns, across all processes and servers. So a transaction may read and then write without a race, and
events are numbered in the order in which they become visible, which the feed's cursor relies on.
"""

import json
import os
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from farz.desk.errors import StoreError
from farz.desk.tables import marks
from farz.errors import FarzError

WAIT_SECONDS = 8
"""How long a transaction waits for its turn."""
_LOCK_NUMBER = 0x6661727A  # "farz"
_PROBE_CHARACTERS = 2**20
"""After a failed write, the store must take this much before it counts as well again."""
_QUICK_REBUILD, _PAUSE_AFTER_FAILURE = 0.5, 60
"""In seconds."""
_PAUSE_TO_REBUILD = 20
"""Slower rebuilds take up no more than one part in this many of the time."""


def _busy() -> StoreError:
    return StoreError("store_busy", "The review store is locked by another program. Try again when that has finished.")


def _full() -> StoreError:
    return StoreError("store_full", "The review store cannot be written: its disk is full or failing. Free some space.")


class Database(ABC):
    """A change is on the disk before its transaction ends. No error's message quotes what is stored."""

    def __init__(self, engine: sa.Engine, name: str) -> None:
        self.engine = engine
        self.name = name
        """How messages call it, without any password."""
        self._turn = threading.Lock()
        self._has_run_out_of_space = False

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        """For reading. It does not wait for writers."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.TimeoutError:
            raise _busy() from None
        except (sa.exc.ProgrammingError, sa.exc.IntegrityError, sa.exc.DataError):
            raise  # a fault of the statement, and not of the store
        except sa.exc.DBAPIError as error:
            problem = self._problem(error.orig)
            self._has_run_out_of_space |= problem.code == "store_full"
            raise problem from None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """For writing. All of it is kept, or none."""
        with self._own_turn(), self.connection() as connection:
            self._begin_writing(connection)
            yield connection
            connection.commit()

    @contextmanager
    def _own_turn(self) -> Iterator[None]:
        """The threads of one process queue here, which is quicker and fairer than asking the database again."""
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise _busy()
        try:
            yield
        finally:
            self._turn.release()

    def check(self) -> None:
        """Raise a `StoreError` unless the store takes a write."""
        padding = os.urandom(_PROBE_CHARACTERS // 2 if self._has_run_out_of_space else 8).hex()
        with self.transaction() as connection:
            set_mark(connection, "probe", padding)
        self._has_run_out_of_space = False

    def close(self) -> None:
        self.engine.dispose()

    @abstractmethod
    def wipe(self) -> bool:
        """Clear what was deleted out of the files. False if that must be tried again later."""

    @abstractmethod
    def _begin_writing(self, connection: sa.Connection) -> None: ...

    @abstractmethod
    def _problem(self, error: Any) -> StoreError: ...


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        if not path.exists():
            path.touch(0o600)
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
            pool_timeout=WAIT_SECONDS,
            hide_parameters=True,
            json_serializer=partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
        )
        settings = "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON"
        sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(settings))
        super().__init__(engine, str(path))
        self.path, self._file = path.absolute(), path.stat()
        self._next_rebuild = 0.0

    def _begin_writing(self, connection: sa.Connection) -> None:
        if not (self.path.exists() and os.path.samestat(self.path.stat(), self._file)):
            message = "The review store's file was moved or deleted. Put it back, and start the service again."
            raise StoreError("store_down", message)  # SQLite would write on, into a file that nobody can find
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _problem(self, error: sqlite3.Error) -> StoreError:
        kind = error.sqlite_errorcode & 0xFF
        if kind in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return _busy()
        if kind in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return _full()
        if kind == sqlite3.SQLITE_NOTADB:
            return StoreError("store_down", "The file is not a farz review queue, or any other database.")
        return StoreError("store_down", f"The review store cannot be used: {error}.")

    def wipe(self) -> bool:
        """A deleted row is overwritten with zeros, but copies stay in the log, and in pages that it once moved out of.

        So the file is rebuilt. Writers wait meanwhile, so a large one is not rebuilt again straight away.
        """
        if time.monotonic() < self._next_rebuild:
            return False
        with self._own_turn(), self.connection() as connection:
            if not _empty_the_log(connection):
                return False
            started = time.monotonic()
            self._next_rebuild = started + _PAUSE_AFTER_FAILURE
            connection.exec_driver_sql("VACUUM")
            seconds = time.monotonic() - started
            self._next_rebuild = started + _PAUSE_TO_REBUILD * seconds if seconds > _QUICK_REBUILD else 0
            return _empty_the_log(connection)


def _empty_the_log(connection: sa.Connection) -> bool:
    """False if a reader still needs it."""
    connection.exec_driver_sql("PRAGMA busy_timeout = 500")  # writers wait for as long as this does
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")


class PostgreSQL(Database):
    def __init__(self, address: str) -> None:
        try:
            url = sa.make_url(address).set(drivername="postgresql+psycopg")
        except (sa.exc.ArgumentError, ValueError):
            raise FarzError("Write the store's address as postgresql://USER:PASSWORD@HOST/DATABASE.") from None
        patience = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 2 * WAIT_SECONDS * 1000}
        engine = sa.create_engine(
            url, connect_args=patience, pool_pre_ping=True, pool_timeout=WAIT_SECONDS, hide_parameters=True
        )
        super().__init__(engine, f"the PostgreSQL database {url.database}")

    def _begin_writing(self, connection: sa.Connection) -> None:
        # A server that freezes in its turn is cut off, so that the others can go on.
        connection.exec_driver_sql(
            f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{2 * WAIT_SECONDS}s'; "
            f"SELECT pg_advisory_xact_lock({_LOCK_NUMBER})"
        )

    def _problem(self, error: Any) -> StoreError:
        if error.sqlstate == "55P03":
            return _busy()
        if error.sqlstate == "53100":
            return _full()
        # Without a state, the error is the driver's own, about the connection. The server's may quote a row.
        cause = f"error {error.sqlstate}" if error.sqlstate else str(error).partition("\n")[0]
        return StoreError("store_down", f"The review store cannot be reached: {cause}.")

    def wipe(self) -> bool:
        """PostgreSQL reuses the space in its own time. Its logs and backups are beyond the reach of a client."""
        return True


def connect(address: str | Path) -> Database:
    scheme, is_url, _ = str(address).partition("://")
    if not is_url:
        return SQLite(Path(address))
    if scheme not in ("postgresql", "postgres", "postgresql+psycopg"):
        raise FarzError("--review-db takes the name of a SQLite file, or an address that starts with postgresql://.")
    return PostgreSQL(str(address))


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that takes `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def set_mark(connection: sa.Connection, name: str, value: str) -> None:
    insert = upsert(connection, marks).values(name=name, value=value)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def get_mark(connection: sa.Connection, name: str) -> str | None:
    return connection.scalar(sa.select(marks.c.value).where(marks.c.name == name))
