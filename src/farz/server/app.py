"""The application: its guards, its routes and its page."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import FastAPI, Response

from farz import __version__
from farz.files import clear_abandoned
from farz.server import schemas
from farz.server.chores import chores
from farz.server.guards import Guards
from farz.server.problems import handle_errors
from farz.server.routes import operating, predicting, records, reviewing, uploads
from farz.server.service import Service

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.ErrorReply} for status in (400, 401, 403, 404, 408, 409, 413, 422, 429, 503, 507)
}


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with chores(service):
            yield

    app = FastAPI(
        title="farz", version=__version__, docs_url=None, redoc_url=None, responses=_PROBLEMS, lifespan=lifespan
    )
    clear_abandoned()  # the uploads of a service that was killed
    handle_errors(app)
    for module in (predicting, uploads, operating):
        module.add_routes(app, service)
    if service.database:
        records.add_routes(app, service, service.database)
        reviewing.add_routes(app, service, service.database)

    access = service.access
    public = {"/healthz", "/openapi.json", *_add_page(app)}
    app.add_middleware(Guards, access=access, hosts=service.settings.hosts, public=public, metrics=service.metrics)
    if access.needs_token:
        described = app.openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"], described["paths"]["/healthz"]["get"]["security"] = [{"token": []}], []
    return app


def _add_page(app: FastAPI) -> list[str]:
    """Returns the paths of its files."""
    paths = []
    for file in (files("farz.server") / "page").iterdir():
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            paths.append("/" + file.name.removesuffix("index.html"))
            app.add_api_route(paths[-1], _constant(file.read_bytes(), media_type), include_in_schema=False)
    return paths


def _constant(content: bytes, media_type: str) -> Callable[[], Awaitable[Response]]:
    async def send() -> Response:
        return Response(content, media_type=media_type)

    return send
