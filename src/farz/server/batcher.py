"""Requests that arrive while a thread is busy are served together in its next batch."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from farz.server import limits

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class _Waiting(Generic[Item, Result]):
    items: Sequence[Item]
    results: asyncio.Future[list[Result]]


class Batcher(Generic[Item, Result]):
    """A lone request never waits for company.

    Under load, a batch waits up to `linger_seconds` for as many requests as were lately under way at once. Much of a
    model's work is the same for any number of texts, so one full batch takes far less than two halves.
    """

    def __init__(self, work: Callable[[list[Item]], list[Result]], linger_seconds: float = 0) -> None:
        self._work, self._linger_seconds, self._thread = work, linger_seconds, ThreadPoolExecutor(1)
        self._waiting: deque[_Waiting[Item, Result]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._company: asyncio.Event | None = None
        self._n_expected, self._expected_until = 0, 0.0

    async def submit(self, items: Sequence[Item]) -> list[Result]:
        request: _Waiting[Item, Result] = _Waiting(items, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._company and len(self._waiting) >= self._n_expected:
            self._company.set()
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await request.results

    async def _drain(self) -> None:
        while self._waiting:
            await self._linger()
            batch = self._next_batch()
            items = [item for request in batch for item in request.items]
            work = asyncio.get_running_loop().run_in_executor(self._thread, self._work, items)
            await asyncio.wait([work])
            self._n_expected = len(batch) + len(self._waiting)
            self._expected_until = time.monotonic() + self._linger_seconds
            start = 0
            for request in batch:
                its_rows, start = slice(start, start + len(request.items)), start + len(request.items)
                if request.results.cancelled():
                    continue
                if error := work.exception():
                    request.results.set_exception(error)
                else:
                    request.results.set_result(work.result()[its_rows])

    async def _linger(self) -> None:
        seconds = self._expected_until - time.monotonic()
        if seconds > 0 and len(self._waiting) < self._n_expected:
            self._company = asyncio.Event()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._company.wait(), seconds)
            self._company = None

    def _next_batch(self) -> list[_Waiting[Item, Result]]:
        batch = [self._waiting.popleft()]
        room = limits.BATCH_TEXTS - len(batch[0].items)
        while self._waiting and (room := room - len(self._waiting[0].items)) >= 0:
            batch.append(self._waiting.popleft())
        return batch
