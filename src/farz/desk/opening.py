"""Open a store, and bring it up to this farz's schema."""

from pathlib import Path

import sqlalchemy as sa

from farz.desk.database import Database, SQLite, connect
from farz.desk.errors import StoreError
from farz.errors import FarzError

SCHEMA = 2
"""Alembic's revisions are named after the schemas that they lead to."""
_APPLICATION = 0x6661727A  # "farz"


def open_store(address: str | Path) -> Database:
    """`address` is a SQLite file, which is made if need be, or a postgresql:// address."""
    database = connect(address)
    try:
        if isinstance(database, SQLite):
            _prepare_file(database)
        with database.connection() as connection:
            is_current = _schema_of(connection, database.name) == SCHEMA
        if not is_current:
            with database.transaction() as connection:
                _migrate(connection)
            database.wipe()
    except StoreError as error:
        database.close()
        raise StoreError(error.code, f"Cannot open {database.name}. {error}") from None
    except sa.exc.ProgrammingError:
        database.close()
        raise FarzError(f"Cannot set up {database.name}. Give its user the right to create and use tables.") from None
    return database


def _not_a_store(name: str) -> FarzError:
    return FarzError(f"{name} is not a farz review queue, and holds something else. Give --review-db another.")


def _too_new(name: str, schema: object) -> FarzError:
    return FarzError(f"{name} was written by a newer farz (schema {schema}). Upgrade farz.")


def _prepare_file(database: SQLite) -> None:
    """Another program's file is left as it is. In WAL mode, a program that reads ours never holds up a write."""
    with database.connection() as connection:
        owner, schema, n_changes = connection.exec_driver_sql(
            "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
        ).one()
        if n_changes and owner != _APPLICATION:
            raise _not_a_store(database.name)
        if schema > SCHEMA:
            raise _too_new(database.name, schema)
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _schema_of(connection: sa.Connection, name: str) -> int | None:
    """None before Alembic has run: for a new store, and for a file of schema 1."""
    tables = sa.inspect(connection).get_table_names()
    if "farz_schema" not in tables:
        if tables and connection.dialect.name != "sqlite":
            raise _not_a_store(name)
        return None
    schema = int(connection.exec_driver_sql("SELECT version_num FROM farz_schema").scalar_one())
    if schema > SCHEMA:
        raise _too_new(name, schema)
    return schema


def _migrate(connection: sa.Connection) -> None:
    """In one transaction, so that a store is never half migrated. Alembic skips what another server has just done."""
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "farz.desk:migrations")
    command.upgrade(settings, str(SCHEMA))
    if connection.dialect.name == "sqlite":  # by these, farz 0.1.0 knows to leave the file alone
        connection.exec_driver_sql(f"PRAGMA application_id = {_APPLICATION}")
        connection.exec_driver_sql(f"PRAGMA user_version = {SCHEMA}")
