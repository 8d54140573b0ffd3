"""Run several workers on one socket, and replace any that ends."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import cast

from prometheus_client.multiprocess import mark_process_dead

from farz.errors import FarzError
from farz.files import scratch_folder
from farz.model.model import Model
from farz.server.exchange import Exchange, Lineup
from farz.server.metrics import SHARED_FOLDER
from farz.server.running import SHUTDOWN_SECONDS
from farz.workers import cores

log = logging.getLogger(__name__)
Work = Callable[[Exchange], None]
_REFRESH_SECONDS = 3600


def supervise(work: Work, n_workers: int, load_model: Callable[[], Model], when_ready: Callable[[], None]) -> None:
    """Until SIGTERM or Ctrl+C. `work` runs in each worker, so it must be picklable."""
    with scratch_folder() as folder, suppress(KeyboardInterrupt):
        exchange = Exchange(folder)
        _publish(exchange, load_model())
        (folder / "metrics").mkdir()
        os.environ[SHARED_FOLDER] = str(folder / "metrics")
        os.environ.setdefault("OMP_NUM_THREADS", str(max(cores() // n_workers, 1)))
        workers = [_start(work, exchange) for _ in range(n_workers)]
        try:
            _await_start(workers, exchange)
            if hasattr(signal, "SIGHUP"):
                signal.signal(signal.SIGHUP, lambda *_: _pass_on_hangup(workers, exchange))
            when_ready()
            while True:
                wait([worker.sentinel for worker in workers], _REFRESH_SECONDS)
                _replace_ended(workers, work, exchange)
                exchange.keep_fresh()
        finally:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join(SHUTDOWN_SECONDS)
                worker.kill()


def _publish(exchange: Exchange, model: Model) -> None:
    exchange.publish(Lineup(model.fingerprint_in_use or "unsaved", None), model)


def _start(work: Work, exchange: Exchange) -> BaseProcess:
    worker = multiprocessing.get_context("spawn").Process(target=_run_worker, args=(work, exchange))
    worker.start()
    return worker


def _run_worker(work: Work, exchange: Exchange) -> None:
    def stop_with_the_supervisor() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=stop_with_the_supervisor, daemon=True).start()
    work(exchange)


def _id_of(worker: BaseProcess) -> int:
    return cast(int, worker.pid)


def _await_start(workers: list[BaseProcess], exchange: Exchange) -> None:
    while not all(exchange.has_reported(_id_of(worker)) for worker in workers):
        if wait([worker.sentinel for worker in workers], 0.1):
            raise FarzError("A worker could not start. See its message above.")


def _pass_on_hangup(workers: list[BaseProcess], exchange: Exchange) -> None:
    """One worker reloads, and the others follow it."""
    ready = [_id_of(worker) for worker in workers if worker.is_alive() and exchange.has_reported(_id_of(worker))]
    if ready:
        os.kill(ready[0], signal.SIGHUP)


def _replace_ended(workers: list[BaseProcess], work: Work, exchange: Exchange) -> None:
    for place, worker in enumerate(workers):
        if not worker.is_alive():
            exchange.forget(_id_of(worker))
            mark_process_dead(_id_of(worker))
            time.sleep(1)  # so that one that cannot start does not keep a core busy
            log.warning("A worker ended with status %s. Starting another.", worker.exitcode)
            workers[place] = _start(work, exchange)
