"""Predict and explain."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from farz.data.column_names import is_plain_name
from farz.data.texts import Texts, context_of
from farz.desk.errors import StoreError
from farz.desk.intake import Origin
from farz.model import explanation
from farz.model.context import unread_notices
from farz.server import schemas
from farz.server.access import caller_of
from farz.server.problems import Problem, store_response
from farz.server.served import Served
from farz.server.service import Question, Service


def add_routes(app: FastAPI, service: Service) -> None:
    @app.post("/v1/predict", response_model=schemas.PredictResponse)
    async def predict(body: schemas.PredictRequest, request: Request) -> Response:
        """Classify texts. Those marked for review also join the queue, where there is one."""
        served, caller = service.models.current, caller_of(request)
        outcomes = await service.classify(_questions(body, served, caller.name if caller.has_account else ""))
        predictions = [outcome.prediction.to_dict() for outcome in outcomes]
        if not body.ids:
            predictions = [prediction | {"id": row} for row, prediction in enumerate(predictions)]
        reply: dict[str, Any] = {"predictions": predictions, "model": served.fingerprint}
        unread = _unread_context(body, served)
        if notices := served.notices + unread_notices(unread) + _unread_fields(body):
            reply["notices"] = notices
        if any(unread.values()):
            reply["unread_context"] = [name for name, count in unread.items() if count]
        if service.database:
            try:
                reply["queue"] = [receipt and vars(receipt) for receipt in await service.queue(outcomes)]
            except StoreError as error:
                return store_response(error, **reply)  # the caller can still act on an emergency
        return JSONResponse(reply)

    @app.post("/v1/explain", response_model=schemas.Explanation, response_model_exclude_unset=True)
    async def explain(body: schemas.ExplainRequest) -> Any:
        """The words, the medical concepts, the members' votes and the similar cases behind one prediction."""
        served = service.models.current
        async with service.slow_lane.place():
            return await service.slow_lane.run(
                lambda: explanation.explain(served.model, body.text, served.cases, context=body.context).to_dict()
            )


def _questions(body: schemas.PredictRequest, served: Served, source: str) -> list[Question]:
    """They are checked before they join a batch, which they must not fail."""
    n_texts = len(body.texts)
    for name, values in (("ids", body.ids), ("patients", body.patients), ("contexts", body.context)):
        if values is not None and len(values) != n_texts:
            message = f"There are {len(values)} {name} for {n_texts} texts. Give one for each."
            raise Problem(422, "invalid_request", message)
    if body.context:
        served.model.check_context(name for context in body.context for name in context or ())
    nothing = [None] * n_texts
    rows = zip(body.texts, body.context or nothing, body.ids or nothing, body.patients or nothing, strict=True)
    return [Question(served, text, context, Origin(source, id, patient)) for text, context, id, patient in rows]


def _unread_context(body: schemas.PredictRequest, served: Served) -> dict[str, int]:
    if not body.context:
        return {}
    return served.model.unread_context(Texts.of_questions(body.texts).with_context(context_of(body.context)))


def _unread_fields(body: schemas.PredictRequest) -> list[str]:
    names = ", ".join(name if is_plain_name(name) else "?" for name in list(body.model_extra or ())[:5])
    return [f"These fields were not read: {names}. The fields are texts, ids, patients and context."] * bool(names)
