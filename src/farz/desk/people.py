"""Users, their roles and their tokens."""

import hashlib
import secrets
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import sqlalchemy as sa

from farz.desk.database import Database
from farz.desk.events import record
from farz.desk.tables import NOT_HELD, questions, users
from farz.desk.values import timestamp
from farz.errors import FarzError

Role = Literal["client", "reviewer", "admin"]
"""Each may do all that those before it may."""
RECHECK_SECONDS = 0.25
"""A running service goes by a list of users that is at most this old."""
_LONGEST_NAME = 100
_ACCOUNT, _TYPED_NAME, _NAMELESS = "user:", "name:", "anyone:"


@dataclass(frozen=True)
class Actor:
    """Who makes a request: a user, or one of those who share `FARZ_TOKEN` or need no token."""

    name: str
    role: Role
    key: str
    """What holds and decisions belong to. Two people may have one name, but not one key."""
    seat: str = ""
    """Such as a browser's tab. Each seat holds a question of its own."""
    users_names: frozenset[str] = frozenset()

    @classmethod
    def without_account(cls, name: str, users_names: frozenset[str] = frozenset()) -> "Actor":
        """Nothing tells two such callers apart, so each request counts as another person's."""
        return cls(name, "admin", _NAMELESS + secrets.token_hex(8), users_names=users_names)

    def named(self, name: str | None, seat: str) -> "Actor":
        """A caller without an account says who they are. Their seat parts them from namesakes."""
        if self.has_account or not name:
            return replace(self, seat=seat)
        recorded = f"{name} ({self.name})" if " ".join(name.split()).casefold() in self.users_names else name
        return Actor(recorded, self.role, _TYPED_NAME + name + (f"\n{seat}" if seat else ""))

    @property
    def holder_key(self) -> str:
        return f"{self.key}@{self.seat}" if self.has_account else self.key

    @property
    def has_account(self) -> bool:
        return self.key.startswith(_ACCOUNT)

    @property
    def has_typed_name(self) -> bool:
        return is_typed_name(self.key)

    def is_at_least(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)

    def may_hold(self, holder_key: str) -> bool:
        """Whether a hold under this key may be theirs, at any seat."""
        if self.has_account:
            return holder_key.startswith(f"{self.key}@")
        return holder_key == self.key or holder_key.startswith(_NAMELESS)


def is_typed_name(key: str) -> bool:
    return key.startswith(_TYPED_NAME)


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    added_at: str


@dataclass(frozen=True)
class Accounts:
    by_token_hash: dict[str, Actor]
    has_any: bool
    """Also those that were removed, since removing the last user must not open the service to everyone."""

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(actor.name.casefold() for actor in self.by_token_hash.values())


def token_hash(token: bytes) -> str:
    """A token is 256 random bits, so a quick hash without a salt keeps it as well as a slow one would."""
    return hashlib.sha256(token).hexdigest()


def add_user(database: Database, name: str, role: Role, by: str) -> str:
    """Returns the token, which cannot be shown again."""
    name, token = " ".join(name.split()), "farz_" + secrets.token_urlsafe(32)
    if not (name and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise FarzError(f"A user's name needs 1 to {_LONGEST_NAME} visible characters.")
    with database.transaction() as connection:
        if _find(connection, name):
            raise FarzError(f"There is already a user {name!r}. Choose another name, or remove that user first.")
        row = {"name": name, "role": role, "token_hash": token_hash(token.encode()), "added_at": time.time()}
        connection.execute(users.insert(), row)
        record(connection, by, "user_added", details={"user": name, "role": role})
    return token


def remove_user(database: Database, name: str, by: str) -> None:
    """The token stops working, and any question that the user holds returns. Their decisions stay."""
    with database.transaction() as connection:
        if not (user := _find(connection, " ".join(name.split()))):
            raise FarzError(f"There is no user {name!r}. `farz users list` shows them.")
        connection.execute(users.update().where(users.c.id == user.id).values(token_hash=None, removed_at=time.time()))
        held = questions.update().where(questions.c.holder_key.startswith(f"{_ACCOUNT}{user.id}@"))
        connection.execute(held.values(NOT_HELD))
        record(connection, by, "user_removed", details={"user": user.name})


def list_users(database: Database) -> list[User]:
    with database.connection() as connection:
        return [User(user.name, user.role, timestamp(user.added_at)) for user in _current(connection)]


def read_accounts(database: Database) -> Accounts:
    with database.connection() as connection:
        rows = connection.execute(sa.select(users)).all()
    actors = {row.token_hash: Actor(row.name, row.role, f"{_ACCOUNT}{row.id}") for row in rows if row.token_hash}
    return Accounts(actors, bool(rows))


def _current(connection: sa.Connection) -> list[sa.Row]:
    return list(connection.execute(sa.select(users).where(users.c.removed_at.is_(None)).order_by(users.c.id)))


def _find(connection: sa.Connection, name: str) -> sa.Row | None:
    return next((user for user in _current(connection) if user.name.casefold() == name.casefold()), None)
