"""What the store has kept: the feed of decisions, exports, the record of events, and erasure."""

import math
import time
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, FastAPI, Query, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from farz.data.writing import write_table
from farz.desk import erasing, events, exports
from farz.desk.database import Database
from farz.desk.errors import no_such_question
from farz.desk.listing import seconds_of
from farz.desk.values import DAY
from farz.files import scratch_folder
from farz.server.access import Admin, Reviewer
from farz.server.problems import Problem
from farz.server.routes.downloads import FILE, download
from farz.server.routes.reviewing import Number
from farz.server.schemas import MOST_NUMBER, Signature, signed
from farz.server.service import Service


class FeedQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")
    after: Annotated[int, Field(ge=0, le=MOST_NUMBER), BeforeValidator(lambda cursor: cursor or 0)] = Field(
        0, description="The last reply's `next`"
    )
    limit: int = Field(500, ge=1, le=1000)


class Export(Signature):
    model_config = ConfigDict(extra="forbid")
    format: Literal["csv", "tsv", "xlsx", "json", "jsonl"] = "csv"
    sample: bool = Field(False, description="Only a random sample of the traffic, for `farz calibrate`")


class Erasure(Signature):
    model_config = ConfigDict(extra="forbid")
    id: str | None = Field(None, min_length=1, max_length=200)
    patient: str | None = Field(None, min_length=1, max_length=200)
    before: datetime | None = Field(None, description="Received before then. Without a zone it is in UTC")
    older_than_days: float | None = Field(None, ge=0, allow_inf_nan=False)
    every: bool = Field(False, description="Erase by an id even if several files, senders or patients have used it")
    dry_run: bool = Field(False, description="Only count")


class Events(BaseModel):
    events: list[events.Event]


def add_routes(app: FastAPI, service: Service, database: Database) -> None:
    router = APIRouter(prefix="/v1/review", tags=["review"])

    @router.get("/decisions")
    def feed(query: Annotated[FeedQuery, Query()]) -> events.Feed:
        """The decisions, changes and withdrawals after a cursor, in order and without any text."""
        return events.feed(database, query.after, query.limit)

    @router.get("/export", response_class=Response, responses=FILE)
    def export(query: Annotated[Export, Query()], admin: Admin) -> Response:
        """The decisions, as a file for `farz add`, `farz train` or `farz calibrate`."""
        rows = exports.decided_rows(database)
        if query.sample:
            rows = exports.random_sample(rows, service.tally.since(""))
        with scratch_folder() as folder:
            path = folder / f"{'sample' if query.sample else 'decisions'}.{query.format}"
            write_table(path, *exports.table_of(rows))
            response = download(path)
        events.note(database, signed(admin, query).name, "exported", rows=len(rows), sample=query.sample)
        response.headers["Farz-Result"] = f'{{"rows": {len(rows)}}}'
        return response

    @router.get("/questions/{number}/events")
    def history(number: Number, reader: Reviewer) -> Events:
        """Who decided, changed or withdrew this question's decision, newest first."""
        return Events(events=events.latest(database, 100, None, number, routine=True))

    @router.get("/events")
    def record(
        admin: Admin,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        before: Annotated[int | None, Query(ge=0, le=MOST_NUMBER, description="An event's position")] = None,
        routine: Annotated[bool, Query(description="Whether decisions and expiries are listed")] = True,
    ) -> Events:
        """Who did what and when, newest first."""
        return Events(events=events.latest(database, limit, before, None, routine))

    @router.delete("/questions/{number}")
    def erase_one(number: Number, signature: Annotated[Signature, Query()], admin: Admin) -> erasing.Erased:
        """Erase one question and its decision."""
        erased = erasing.erase(database, erasing.by_number(number), signed(admin, signature).name)
        if not erased.deleted:
            raise no_such_question()
        return erased

    @router.delete("")
    def erase_many(query: Annotated[Erasure, Query()], admin: Admin) -> erasing.Erased:
        """Erase questions and their decisions by patient, by id or by date."""
        selection = _selection(database, query)
        if query.dry_run:
            return erasing.Erased(erasing.count(database, selection), [], wiped=False)
        return erasing.erase(database, selection, signed(admin, query).name)

    app.include_router(router)


def _selection(database: Database, query: Erasure) -> erasing.Selection:
    match query.id, query.patient, query.before, query.older_than_days:
        case str(id), None, None, None:
            return erasing.by_id(database, id, query.every)
        case None, str(patient), None, None:
            return erasing.by_patient(patient)
        case None, None, datetime() as before, None:
            return erasing.by_date(math.nextafter(seconds_of(before), -math.inf))
        case None, None, None, float(days):
            return erasing.by_date(time.time() - days * DAY)
    raise Problem(422, "invalid_request", "Give exactly one of id, patient, before and older_than_days.")
