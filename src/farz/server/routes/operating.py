"""The model and its reloads, the monitor, the metrics and the health check."""

import asyncio
import logging
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import PlainTextResponse

from farz.data.column_names import context_key
from farz.data.texts import MAX_CHARACTERS
from farz.desk import monitor
from farz.desk.database import WAIT_SECONDS, Database
from farz.desk.errors import StoreError, not_answering
from farz.server import limits, schemas
from farz.server.access import Admin, caller_of
from farz.server.problems import Problem
from farz.server.served import Swap
from farz.server.service import Service

log = logging.getLogger(__name__)
MONITOR_DAYS = 30


class _Health:
    """The check writes, and anyone may ask for it. So callers who come together share one."""

    def __init__(self, database: Database | None) -> None:
        self._database, self._has_failed = database, False
        self._checking: asyncio.Task[StoreError | None] | None = None

    async def problem(self) -> StoreError | None:
        if not self._database:
            return None
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(asyncio.to_thread(_problem_of, self._database))
        finished, _ = await asyncio.wait([self._checking], timeout=WAIT_SECONDS + 1)
        problem = finished.pop().result() if finished else not_answering()
        if problem and not self._has_failed:
            log.warning("%s", problem)
        self._has_failed = bool(problem)
        return problem


def _problem_of(database: Database) -> StoreError | None:
    try:
        database.check()
    except StoreError as error:
        return error
    return None


def add_routes(app: FastAPI, service: Service) -> None:
    health = _Health(service.database)

    def report(days: int) -> monitor.Report:
        served = service.models.current
        return monitor.report(service.database, service.tally, served.model, served.fingerprint, days)

    @app.get("/v1/model")
    async def about() -> schemas.ModelInfo:
        """The model's classes and targets, and the service's limits."""
        served = service.models.current
        model = served.model
        classes = zip(model.classes.labels, model.classes.names, model.sizes.tolist(), strict=True)
        return schemas.ModelInfo(
            model=served.fingerprint,
            previous_model=service.models.previous_fingerprint,
            recipe=model.recipe.name,
            classes=[schemas.Class(label=label, name=name, rows=rows) for label, name, rows in classes],
            precision=model.policy.precision,
            coverage=model.policy.coverage,
            red_flags=model.has_red_flags,
            context=[column.name for column in model.context],
            accepted_context={name: context_key(name) for name in model.context_names},
            review_queue=service.database is not None,
            retention_days=service.settings.retention_days,
            limits={
                "text_characters": MAX_CHARACTERS,
                "texts": limits.BATCH_TEXTS,
                "body_bytes": limits.BODY_BYTES,
                "upload_bytes": limits.UPLOAD_BYTES,
            },
        )

    @app.get("/v1/me")
    async def me(request: Request) -> schemas.Caller:
        """Whose token this is."""
        caller = caller_of(request)
        return schemas.Caller(name=caller.name, role=caller.role, has_account=caller.has_account)

    @app.post("/v1/model/reload")
    def reload(admin: Admin, signature: schemas.Signature | None = None) -> Swap:
        """Load the served folder again, as SIGHUP does. If it cannot be loaded, the old model still serves."""
        return service.reload(schemas.signed(admin, signature).name)

    @app.post("/v1/model/undo")
    def undo(admin: Admin, signature: schemas.Signature | None = None) -> Swap:
        """Serve the model from before the last reload again."""
        return service.undo_reload(schemas.signed(admin, signature).name)

    @app.get("/v1/monitor")
    def show_monitor(days: Annotated[int, Query(ge=1, le=366)] = MONITOR_DAYS) -> monitor.Report:
        """Volume, waiting time, live precision, agreement, class mix and drift."""
        return report(days)

    @app.get("/healthz")
    async def check_health() -> schemas.Health:
        """It fails unless the store takes a write."""
        if problem := await health.problem():
            raise Problem(503, problem.code, "The review store cannot be written. The service's log says why.")
        return schemas.Health(status="ok")

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        if service.llm:
            service.metrics.asked(service.llm.usage)  # a call can outlast its request
        is_store_well = await health.problem() is None if service.database else None
        try:
            measured = None if service.access.is_store_failing else await asyncio.to_thread(report, MONITOR_DAYS)
        except StoreError:
            measured, is_store_well = None, False
        return PlainTextResponse(service.metrics.text(measured, is_store_well))
