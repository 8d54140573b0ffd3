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
from farz.desk.intake import Origin
from farz.files import scratch_folder
from farz.model.prediction import Prediction
from farz.model.tables import ClassifiedTable, classify_table
from farz.server import limits, upload_reading
from farz.server.routes.downloads import FILE, download
from farz.server.schemas import Short
from farz.server.served import Served
from farz.server.service import Outcome, Service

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
            table, outcomes = await service.slow_lane.run(lambda: _classify(service, served, source, out, columns))
            response = download(out)
            # Only now, so that no question of a refused file reaches the queue. A prediction can go between the parts.
            receipts = []
            for start in range(0, len(outcomes), limits.BATCH_TEXTS):
                receipts += await service.queue(outcomes[start : start + limits.BATCH_TEXTS])
        service.count(served, [outcome.prediction for outcome in outcomes])
        result = {"rows": table.rows, "review": table.review, "urgent": table.urgent, "empty": table.empty}
        result["waiting"] = len({receipt.number for receipt in receipts if receipt and receipt.status == "waiting"})
        response.headers.update({"Farz-Read": _account_header(table.account), "Farz-Result": json.dumps(result)})
        return response


def _classify(
    service: Service, served: Served, source: Path, out: Path, columns: Columns
) -> tuple[ClassifiedTable, list[Outcome]]:
    outcomes, name = [], f"file:{secrets.token_hex(8)}"

    def watch(examples: Examples, predictions: list[Prediction]) -> None:
        """A row's number is no id, since every file has the same."""
        rows = zip(examples.ids, examples.has_own_id.tolist(), examples.groups, strict=True)
        origins = [Origin(name, id if is_own else None, patient) for id, is_own, patient in rows]
        outcomes.extend(service.outcomes(served, examples.texts, predictions, origins))

    table = upload_reading.open_upload(source, columns)
    roles = upload_reading.roles_of(table, columns)
    upload_reading.count_rows(table)
    return classify_table(served.model, table, roles, out, keep_columns_of=source, watch=watch), outcomes


def _account_header(account: Account) -> str:
    """As JSON in ASCII. Where that would be too long, the list of unread columns is cut."""
    content = account.to_dict()
    while len(header := json.dumps(content)) > _HEADER_BYTES and content["unread_columns"]:
        content["unread_columns"] = content["unread_columns"][: len(content["unread_columns"]) // 2]
    return header
