"""Run the application in this process."""

import asyncio
import gc
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

import uvicorn
from threadpoolctl import threadpool_limits
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from farz.errors import FarzError
from farz.server import limits
from farz.server.app import create_app
from farz.server.problems import Problem
from farz.server.service import Service

SHUTDOWN_SECONDS = 120
_KEEP_ALIVE_SECONDS = 75
"""Longer than proxies keep an idle connection, so that none sends a request into one that is just closing."""
_SWITCH_SECONDS = 0.005
"""Python's default. The shorter turns that suit the commands only cost a service time."""


class _Protocol(HttpToolsProtocol):
    """uvicorn would wait for ever for the rest of a request's headers."""

    _header_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_headers()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self._await_headers()

    def on_headers_complete(self) -> None:
        self._stop_timer()
        super().on_headers_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _await_headers(self) -> None:
        self._header_timer = self._header_timer or self.loop.call_later(limits.HEADER_SECONDS, self.transport.close)

    def _stop_timer(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()
        self._header_timer = None


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise FarzError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def reload_on_hangup(service: Service) -> None:
    def reload() -> None:
        with suppress(Problem):  # it has been logged
            service.reload("SIGHUP")

    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reload, daemon=True).start())


def run(service: Service, listener: socket.socket) -> None:
    """Until SIGTERM or Ctrl+C. There is no access log, since a caller may put a patient's text in a URL."""
    config = uvicorn.Config(
        create_app(service),
        http=_Protocol,
        ws="none",
        proxy_headers=False,
        access_log=False,
        log_level="warning",
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # the model stays for good, so no search for garbage needs to go through it
    # Between small batches, the idle threads of the linear algebra library would keep a core busy by spinning.
    with suppress(KeyboardInterrupt), threadpool_limits(1, user_api="blas"):
        uvicorn.Server(config).run([listener])
