"""The application: prediction, explanation, files and the page."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any, cast

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse

from farz import __version__
from farz.data.columns import Columns
from farz.data.texts import MAX_CHARACTERS, Texts, context_of
from farz.errors import DataError, TableError
from farz.files import clear_abandoned, scratch_folder
from farz.model import explanation
from farz.model.context import unread_notices
from farz.model.model import Model
from farz.model.prediction import Prediction
from farz.model.traffic import Traffic
from farz.server import limits, review, schemas
from farz.server.batcher import Batcher, Question
from farz.server.guards import UPLOAD_PATH, Guards, busy
from farz.server.metrics import Metrics
from farz.server.queue import ReviewQueue
from farz.server.uploads import account_header, classify_upload

_PAGE = {"/": ("index.html", "text/html"), "/page.css": ("page.css", "text/css")} | {
    f"/{name}": (name, "text/javascript") for name in ("page.js", "words.js")
}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem} for status in (400, 401, 403, 404, 408, 409, 413, 422, 429, 507)
}
_UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
Name = Annotated[str | None, Query(max_length=200)]
Names = Annotated[list[schemas.Short] | None, Query(max_length=20)]


class _SlowLane:
    """Explanations and files run one at a time, on a thread of their own, so that predictions do not wait for them."""

    def __init__(self) -> None:
        self.thread, self.inside = ThreadPoolExecutor(1), 0

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        if self.inside >= limits.SLOW_REQUESTS:
            raise busy()
        self.inside += 1
        try:
            yield
        finally:
            self.inside -= 1

    async def run(self, work: Callable[[], Any]) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self.thread, work)


def create_app(
    model: Model,
    token: str | None = None,
    hosts: Iterable[str] = (),
    queue: ReviewQueue | None = None,
    cases: explanation.CaseTexts | None = None,
) -> FastAPI:
    app = FastAPI(title="farz", version=__version__, docs_url=None, redoc_url=None, responses=_PROBLEMS)
    metrics, fingerprint, slow = Metrics(), model.fingerprint_in_use or "unsaved", _SlowLane()
    served = model.following_traffic()  # only the batcher's thread uses it
    traffic = cast(Traffic, served.recent_traffic)
    clear_abandoned()  # the uploads of a service that was killed
    app.add_middleware(Guards, token=token, hosts=hosts, metrics=metrics)

    def record(texts: Texts, predictions: list[Prediction]) -> None:
        if queue:
            queue.put(texts, predictions, fingerprint)
        metrics.predicted(predictions)

    def classify(questions: list[Question]) -> list[Prediction]:
        texts = Texts.parse(question.text for question in questions)
        texts = texts.with_context(context_of([question.context for question in questions]))
        record(texts, predictions := served.predict(texts, [question.id for question in questions]))
        metrics.traffic_changed.set(bool(traffic.notices))
        return predictions

    batcher = Batcher(classify)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        # FastAPI's own answer would quote the input.
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:3])
        return JSONResponse({"detail": "; ".join(problems)}, 422)

    @app.exception_handler(DataError)
    async def unusable(request: Request, error: DataError) -> Response:
        cause = (
            {"code": error.code, "choices": error.choices, "row": error.row} if isinstance(error, TableError) else {}
        )
        return JSONResponse({"detail": str(error), **cause}, 422)

    @app.exception_handler(OSError)
    async def unwritable(request: Request, error: OSError) -> Response:
        detail = f"The service could not write a file: {error.strerror}. Ask its operator to check the disk."
        return JSONResponse({"detail": detail, "code": "cannot_write"}, 507)

    @app.post("/v1/predict", response_model=schemas.PredictResponse)
    async def predict(request: schemas.PredictRequest) -> Response:
        """Classify texts. Those marked for review also join the queue, where there is one."""
        n_texts = len(request.texts)
        for name, values in (("ids", request.ids), ("contexts", request.context)):
            if values is not None and len(values) != n_texts:
                raise HTTPException(422, f"There are {len(values)} {name} for {n_texts} texts. Give one for each.")
        # Before the request joins a batch, which it must not fail.
        model.check_context(name for context in request.context or () for name in context or ())
        nothing = [None] * n_texts
        questions = list(map(Question, request.texts, request.ids or nothing, request.context or nothing))
        predictions = await batcher.predict(questions) if questions else []
        rows = [
            prediction.to_dict() | ({} if request.ids else {"id": row}) for row, prediction in enumerate(predictions)
        ]
        notices = traffic.notices
        if request.context:
            given = Texts.of_questions(request.texts).with_context(context_of(request.context))
            notices = notices + unread_notices(model.unread_context(given))
        return JSONResponse({"predictions": rows, "model": fingerprint} | ({"notices": notices} if notices else {}))

    @app.post("/v1/explain", response_model=schemas.Explanation, response_model_exclude_unset=True)
    async def explain(request: schemas.ExplainRequest) -> Any:
        """The words, the medical concepts, the members' votes and the similar cases behind one prediction."""
        async with slow.place():
            return await slow.run(
                lambda: explanation.explain(model, request.text, cases, context=request.context).to_dict()
            )

    @app.post(UPLOAD_PATH, response_class=Response, responses=review.FILE, openapi_extra=_UPLOAD)
    async def classify_file(
        request: Request,
        format: review.Format,
        text_column: Names = None,
        context_column: Names = None,
        id_column: Name = None,
        answer_column: Name = None,
        sheet: Name = None,
        encoding: Name = None,
        header_row: Annotated[int | None, Query(ge=1, le=limits.UPLOAD_ROWS)] = None,
    ) -> Response:
        """Send a table as the body, and get it back with the predictions. The header Farz-Read says what was read."""
        given = Columns(
            text_column,
            answer_column,
            id=id_column,
            sheet=sheet,
            context=context_column,
            encoding=encoding,
            header_row=header_row,
        )
        columns = model.input_columns(given)
        async with slow.place():
            with scratch_folder() as folder:
                source, out = folder / f"upload.{format}", folder / f"classified.{format}"
                with source.open("wb") as file:
                    async for piece in request.stream():
                        file.write(piece)
                account = await slow.run(lambda: classify_upload(model, source, out, columns, record))
                response = review.download(out)
        response.headers["Farz-Read"] = account_header(account)
        return response

    @app.get("/v1/model")
    async def about() -> schemas.ModelInfo:
        """The model's classes and targets, and the service's limits."""
        classes = zip(model.classes.labels, model.classes.names, model.sizes.tolist(), strict=True)
        return schemas.ModelInfo(
            model=fingerprint,
            recipe=model.recipe.name,
            classes=[schemas.Class(label=label, name=name, rows=rows) for label, name, rows in classes],
            precision=model.policy.precision,
            coverage=model.policy.coverage,
            red_flags=model.has_red_flags,
            context=[column.name for column in model.context],
            review_queue=queue is not None,
            limits={
                "text_characters": MAX_CHARACTERS,
                "texts": limits.BATCH_TEXTS,
                "body_bytes": limits.BODY_BYTES,
                "upload_bytes": limits.UPLOAD_BYTES,
            },
        )

    @app.get("/healthz")
    async def health() -> schemas.Health:
        return schemas.Health(status="ok")

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        return PlainTextResponse(metrics.text())

    for path, (name, kind) in _PAGE.items():
        app.add_api_route(
            path, _constant((files("farz.server") / "page" / name).read_bytes(), kind), include_in_schema=False
        )
    if queue:
        app.include_router(review.routes(queue, model.classes))
    if token:
        described = app.openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"], described["paths"]["/healthz"]["get"]["security"] = [{"token": []}], []
    return app


def _constant(content: bytes, kind: str) -> Callable[[], Any]:
    async def send() -> Response:
        return Response(content, media_type=kind)

    return send
