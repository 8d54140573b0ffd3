"""What a service does in the background: follow reloads and users, save its counts, and erase what has expired."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from farz.desk import erasing
from farz.desk.errors import StoreError
from farz.errors import FarzError
from farz.server.service import Service

log = logging.getLogger(__name__)
_FOLLOW_SECONDS, _SAVE_SECONDS, _EXPIRE_SECONDS = 0.1, 2, 3600
_WIPE_AFTER_SECONDS, _STOP_SECONDS = 10, 10


@contextmanager
def chores(service: Service) -> Iterator[None]:
    stop, database = threading.Event(), service.database
    tasks: list[tuple[Callable[[], object], float]] = [(service.models.follow, _FOLLOW_SECONDS)]
    if database:
        expire = partial(erasing.expire, database, service.settings.retention_days)
        tasks += [(expire, _EXPIRE_SECONDS), (service.tally.save, _SAVE_SECONDS)]
        tasks += [(partial(erasing.finish_wiping, database, _WIPE_AFTER_SECONDS), _SAVE_SECONDS)]
        tasks += [(service.access.read, _SAVE_SECONDS)]  # so that they are up to date if the store should fail
    threads = [threading.Thread(target=_repeat, args=(*task, stop), daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if not service.access.is_store_failing:
            with suppress(StoreError):
                service.tally.save()


def _repeat(task: Callable[[], object], seconds: float, stop: threading.Event) -> None:
    """A failure is logged once, and the task is tried again."""
    last_failure = None
    while not stop.is_set():
        try:
            task()
            last_failure = None
        except Exception as error:  # only farz's own messages are known not to quote a patient
            failure = str(error) if isinstance(error, FarzError) else f"A chore failed: {type(error).__name__}."
            if failure != last_failure:
                log.warning("%s", failure)
            last_failure = failure
        stop.wait(seconds)
