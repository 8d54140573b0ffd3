"""Where stateless tasks run: in this process, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from farz.errors import FarzError, require

T = TypeVar("T")
_MAX_THREADS = 4
"""Each task holds a fold's matrices, so the number of threads also bounds memory."""


def is_first_process() -> bool:
    """Under torchrun or accelerate, only the first process prints and saves."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_order(submit: Callable[[Any], Any], items: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Results in the order of `items`, with only a few tasks in flight, so that a stream stays a stream."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class Workers:
    """Runs tasks in this process. `Cluster` runs them elsewhere."""

    def __init__(self, spare_threads: int = 0) -> None:
        """A thread more than there are cores keeps them busy where tasks often wait for the interpreter's lock."""
        self.spare_threads = spare_threads

    def map(self, task: Callable[[Any, Any], T], shared: Any, items: Iterable[Any], heavy: bool = False) -> Iterator[T]:
        """task(shared, item) for each item. A `heavy` task runs an encoder and uses the whole machine by itself."""
        if heavy:
            yield from (task(shared, item) for item in items)
            return
        from concurrent.futures import ThreadPoolExecutor

        from threadpoolctl import threadpool_limits

        threads = min(cores() + self.spare_threads, _MAX_THREADS)
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            yield from _in_order(lambda item: pool.submit(task, shared, item), items, threads)

    def whole_runs(
        self, task: Callable[[Any, Any], T], shared: Any, items: list[Any], heavy: list[bool]
    ) -> Iterator[T]:
        """Like `map`, for tasks that each use a whole machine and of which only some run an encoder."""
        return (task(shared, item) for item in items)


def map_values(function: Callable[[Any], T], values: Mapping[str, Any]) -> dict[str, T]:
    """The function of each value, computed side by side in this process."""
    return dict(zip(values, Workers().map(lambda _, value: function(value), None, values.values()), strict=True))


class Cluster(Workers):
    def __init__(self, client: Any) -> None:
        self.client = client

    def map(self, task: Callable[[Any, Any], T], shared: Any, items: Iterable[Any], heavy: bool = False) -> Iterator[T]:
        return self._spread(task, shared, ((item, heavy) for item in items), ahead=2)

    def whole_runs(
        self, task: Callable[[Any, Any], T], shared: Any, items: list[Any], heavy: list[bool]
    ) -> Iterator[T]:
        return self._spread(task, shared, zip(items, heavy, strict=True), ahead=len(items))

    def _spread(
        self, task: Callable[[Any, Any], T], shared: Any, items: Iterable[tuple[Any, bool]], ahead: int
    ) -> Iterator[T]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        gpu = {"GPU": 1} if any(worker["resources"].get("GPU") for worker in workers) else None
        # Sent once, as a task and not as scattered data, so that the scheduler can restore it if a worker dies.
        held = self.client.submit(_Parcel(shared).open, pure=False)

        def submit(item: tuple[Any, bool]) -> Any:
            return self.client.submit(
                _Parcel((task, item[0])).run, held, pure=False, resources=gpu if item[1] else None
            )

        yield from _in_order(submit, items, ahead * max(len(workers), 1))


class _Parcel:
    """Keeps Dask from walking through the data, and from quoting patients' text in its logs."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def open(self) -> "_Parcel":
        return self

    def run(self, shared: "_Parcel") -> Any:
        task, item = self.content
        return task(shared.content, item)


@contextmanager
def connect(address: str | None, spare_threads: int = 0) -> Iterator[Workers]:
    if address is None:
        yield Workers(spare_threads)
        return
    require("cluster", "distributed")
    import warnings

    from distributed import Client

    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise FarzError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise FarzError(
                f"The scheduler at {address} has no workers. Start some with `dask worker {address}`."
            ) from None
        yield Cluster(client)
