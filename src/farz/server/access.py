"""Who is calling, and what they may do."""

import asyncio
import secrets
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request

from farz.desk.database import Database
from farz.desk.errors import StoreError
from farz.desk.people import RECHECK_SECONDS, Accounts, Actor, Role, read_accounts, token_hash
from farz.server.problems import Problem

SHARED_TOKEN_NAME, NO_TOKEN_NAME = "FARZ_TOKEN", "local"
"""How the record calls a caller who has no account and gives no name."""
_PATIENCE_SECONDS = 2


class Access:
    def __init__(self, shared_token: str | None, database: Database | None) -> None:
        self._shared_token, self._database = shared_token.encode() if shared_token else None, database
        self._read_at = time.monotonic()
        self._accounts = read_accounts(database) if database else Accounts({}, has_any=False)
        self._reading: asyncio.Task[None] | None = None
        self.is_store_failing, self._lock = False, threading.Lock()

    @property
    def needs_token(self) -> bool:
        return bool(self._shared_token or self._accounts.has_any)

    async def refresh(self) -> None:
        """While the store fails, the users that were last read can still predict."""
        if not self._database or time.monotonic() - self._read_at < RECHECK_SECONDS:
            return
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(asyncio.to_thread(self.read))
        if not self.is_store_failing:
            _, unfinished = await asyncio.wait([self._reading], timeout=_PATIENCE_SECONDS)
            self.is_store_failing |= bool(unfinished)

    def read(self) -> None:
        with self._lock:
            started = time.monotonic()
            try:
                self._accounts = read_accounts(self._database) if self._database else self._accounts
                self.is_store_failing = False
            except StoreError:
                self.is_store_failing = True
            self._read_at = started

    def caller(self, authorization: str) -> Actor:
        if not self.needs_token:
            return Actor.without_account(NO_TOKEN_NAME)
        scheme, _, given = authorization.partition(" ")
        token = given.strip().encode("latin-1")
        if scheme.lower() == "bearer":
            if self._shared_token and secrets.compare_digest(token, self._shared_token):
                return Actor.without_account(SHARED_TOKEN_NAME, self._accounts.names)
            if actor := self._accounts.by_token_hash.get(token_hash(token)):
                return actor
        message = "Send a valid token as Authorization: Bearer TOKEN."
        raise Problem(401, "no_token", message, {"WWW-Authenticate": "Bearer"})


def caller_of(request: Request) -> Actor:
    """The guards have found out."""
    return request.scope["farz.caller"]


def _with_role(role: Role) -> Callable[[Request], Awaitable[Actor]]:
    async def check(request: Request) -> Actor:
        if not (actor := caller_of(request)).is_at_least(role):
            raise Problem(403, "not_allowed", f"This needs the role {role}, and the token has the role {actor.role}.")
        return actor

    return check


Reviewer = Annotated[Actor, Depends(_with_role("reviewer"))]
Admin = Annotated[Actor, Depends(_with_role("admin"))]
