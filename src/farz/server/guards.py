"""What every request passes before the application sees it."""

import asyncio
import logging
import time
import traceback
from collections.abc import Collection, Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from farz.server import limits
from farz.server.access import Access
from farz.server.metrics import Metrics
from farz.server.problems import Problem, busy, refusal_response

log = logging.getLogger(__name__)
_UPLOAD_PATHS = ("/v1/classify-file", "/v1/preview-file")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"same-origin"),
]


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or bool(address and address.is_loopback)


@lru_cache(maxsize=64)
def hostname(authority: str) -> str:
    try:
        return urlsplit(authority if "//" in authority else f"//{authority}").hostname or ""
    except ValueError:
        return ""


class Guards:
    def __init__(
        self, app: ASGIApp, access: Access, hosts: Iterable[str], public: Collection[str], metrics: Metrics
    ) -> None:
        """`public` are the paths that need no token."""
        self.app, self.access, self.public, self.metrics = app, access, public, metrics
        self.hosts = set(map(hostname, hosts)) - {""}
        self.in_flight = 0

    def _check(self, scope: Scope, headers: Headers, most: int) -> None:
        authority = headers.get("host", "").lower()
        host, is_public = hostname(authority), scope["path"] in self.public
        # A foreign page can point its own name at this address, but cannot make a browser send a bare address.
        if not (is_loopback(host) or host in self.hosts or (self.access.needs_token and _address(host))):
            raise Problem(403, "foreign", "This host name is not allowed. Start the service with --allow-host NAME.")
        origin = headers.get("origin")
        is_own_origin = (
            origin is None or origin.lower().partition("://")[2] == authority or hostname(origin) in self.hosts
        )
        if not is_own_origin or not (is_public or headers.get("sec-fetch-site", "none") in ("same-origin", "none")):
            raise Problem(403, "foreign", "Requests from other web pages are refused.")
        if not is_public:
            scope["farz.caller"] = self.access.caller(headers.get("authorization", ""))
        if int(headers.get("content-length", 0)) > most:
            raise _too_large(most)
        if self.in_flight >= limits.REQUESTS_IN_FLIGHT and scope["path"] not in ("/healthz", "/metrics"):
            raise busy()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        most = limits.UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else limits.BODY_BYTES
        started, status, received, whole = time.monotonic(), 0, 0, False

        async def counted() -> Message:
            nonlocal received, whole
            try:
                async with asyncio.timeout(None if whole else started + limits.BODY_SECONDS - time.monotonic()):
                    message = await receive()
            except TimeoutError:
                raise Problem(408, "too_slow", f"The body took over {limits.BODY_SECONDS} seconds to arrive.") from None
            received, whole = received + len(message.get("body", b"")), not message.get("more_body")
            if received > most:
                raise _too_large(most)
            return message

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await self.access.refresh()
            self._check(scope, Headers(scope=scope), most)
            self.in_flight += 1
            try:
                await self.app(scope, counted, stamped)
            finally:
                self.in_flight -= 1
        except HTTPException as refusal:
            await refusal_response(refusal)(scope, receive, stamped)
        except Exception as error:  # an error's message may quote a patient, so only its kind and place are logged
            place = traceback.extract_tb(error.__traceback__)[-1]
            log.error("A request failed: %s in %s, line %s.", type(error).__name__, place.filename, place.lineno)
            if not status:
                await refusal_response(Problem(500, "failed", "The service failed. See its log."))(
                    scope, receive, stamped
                )
        self.metrics.request(getattr(scope.get("route"), "path", "other"), status, time.monotonic() - started)


def _too_large(most: int) -> Problem:
    return Problem(413, "too_large", f"The body is over the limit of {most // 2**20} MiB. Send less at a time.")
