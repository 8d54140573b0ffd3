"""Preview and classify an uploaded table, within limits that are tighter than the command's."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Literal

from fastapi import FastAPI, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from farz.data.account import Account
from farz.data.columns import Columns
from farz.data.examples import Examples
from farz.desk import intake
from farz.desk.identity import exported_id
from farz.desk.intake import Origin
from farz.files import scratch_folder
from farz.model.prediction import Prediction
from farz.model.tables import ClassifiedTable, classify_table
from farz.server import limits, upload_reading
from farz.server.routes.downloads import FILE, download
from farz.server.schemas import Short
from farz.server.served import Served
from farz.server.service import Service, arrivals_by_row

_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_RETURNED_AS = {"xls": "xlsx", "xlsm": "xlsx", "ods": "xlsx", "txt": "csv"}
_HEADER_BYTES = 3000
"""Proxies refuse a response whose headers are much longer."""


class Reading(BaseModel):
    """How to read the table."""

    model_config = ConfigDict(extra="forbid")
    format: Literal["csv", "tsv", "txt", "xlsx", "xlsm", "xls", "ods", "json", "jsonl"]
    text_column: list[Short] = Field([], max_length=20)
    context_column: list[Short] = Field([], max_length=20)
    id_column: Short | None = None
    patient_column: Short | None = None
    answer_column: Short | None = None
    sheet: Short | None = None
    encoding: Short | None = None
    header_row: int | None = Field(None, ge=1, le=limits.UPLOAD_ROWS)

    def columns(self) -> Columns:
        return Columns(
            self.text_column,
            self.answer_column,
            id=self.id_column,
            group=self.patient_column,
            sheet=self.sheet,
            context=self.context_column,
            encoding=self.encoding,
            header_row=self.header_row,
        )


def add_routes(app: FastAPI, service: Service) -> None:
    @asynccontextmanager
    async def received(request: Request, reading: Reading) -> AsyncIterator[Path]:
        async with service.slow_lane.place():
            with scratch_folder() as folder:
                with (source := folder / f"upload.{reading.format}").open("wb") as file:
                    async for piece in request.stream():
                        file.write(piece)
                yield source

    @app.post("/v1/preview-file", openapi_extra=_BODY)
    async def preview_file(request: Request, reading: Annotated[Reading, Query()]) -> upload_reading.Preview:
        """Send a table as the body, and see how it would be read. Nothing is classified or stored."""
        model = service.models.current.model
        columns = model.input_columns(reading.columns())
        async with received(request, reading) as source:
            return await service.slow_lane.run(lambda: upload_reading.preview(model, source, columns))

    @app.post("/v1/classify-file", response_class=Response, responses=FILE, openapi_extra=_BODY)
    async def classify_file(request: Request, reading: Annotated[Reading, Query()]) -> Response:
        """Send a table as the body, and get it back with the predictions.

        The header Farz-Read says what was read, and Farz-Result what came of it.
        """
        served = service.models.current
        columns = served.model.input_columns(reading.columns())
        async with received(request, reading) as source:
            out = source.with_name(f"classified.{_RETURNED_AS.get(reading.format, reading.format)}")
            table, n_waiting = await service.slow_lane.run(lambda: _classify(service, served, source, out, columns))
            response = download(out)
        result = {"rows": table.rows, "review": table.review, "urgent": table.urgent, "waiting": n_waiting}
        response.headers.update({"Farz-Read": _account_header(table.account), "Farz-Result": json.dumps(result)})
        return response


def _classify(
    service: Service, served: Served, source: Path, out: Path, columns: Columns
) -> tuple[ClassifiedTable, int]:
    """And how many of its questions wait. Where it has no ids, it comes back with those that the queue gave."""
    name, waiting = f"file:{secrets.token_hex(8)}", set[int]()

    def queue(examples: Examples, predictions: list[Prediction]) -> list[str | None]:
        """A row's number is no id, since every file has the same."""
        rows = zip(examples.ids, examples.has_own_id.tolist(), examples.groups, strict=True)
        origins = [Origin(name, id if is_own else None, patient) for id, is_own, patient in rows]
        outcomes = service.outcomes(served, examples.texts, predictions, origins)
        arrivals = arrivals_by_row(outcomes)
        stored = intake.put(service.database, list(arrivals.values())) if service.database else []
        receipts = {row: receipt for row, receipt in zip(arrivals, stored, strict=True) if receipt}
        service.count(served, predictions)
        waiting.update(receipt.number for receipt in receipts.values() if receipt.status == "waiting")
        return [exported_id(receipts[row].number) if row in receipts else None for row in range(len(outcomes))]

    table, roles = upload_reading.read_whole(source, columns)
    column = "review_id" if service.database and "id" not in roles.positions else None
    classified = classify_table(
        served.model, table, roles, out, keep_columns_of=source, watch=queue, watched_column=column
    )
    return classified, len(waiting)


def _account_header(account: Account) -> str:
    """As JSON in ASCII. Where that would be too long, the list of unread columns is cut."""
    content = account.to_dict()
    while len(header := json.dumps(content)) > _HEADER_BYTES and content["unread_columns"]:
        content["unread_columns"] = content["unread_columns"][: len(content["unread_columns"]) // 2]
    return header
