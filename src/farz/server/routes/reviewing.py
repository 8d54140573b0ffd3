"""A reviewer's routes: find, claim and decide questions."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query
from fastapi import Path as InPath
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

from farz.data.labels import Label, tidy
from farz.desk import decisions, holds, listing
from farz.desk.database import Database
from farz.desk.items import Item
from farz.desk.people import Actor
from farz.desk.values import storable
from farz.server.access import NO_TOKEN_NAME, Reviewer
from farz.server.problems import Problem
from farz.server.schemas import MOST_NUMBER, Short, Signature, signed
from farz.server.service import Service

Number = Annotated[int, InPath(ge=1, le=MOST_NUMBER)]


class Search(Signature):
    model_config = ConfigDict(extra="forbid")
    status: listing.Status = "waiting"
    reason: listing.Reason | None = None
    label: Short | None = Field(None, description="The decision, or for a waiting question the model's label")
    search: Short | None = Field(None, description="Words of the text, in any spelling, or an id")
    id: Short | None = None
    patient: Short | None = None
    decided_by: Short | None = None
    since: datetime | None = Field(None, description="Received then or later. Without a zone it is in UTC")
    until: datetime | None = Field(None, description="Received before then")
    limit: int = Field(20, ge=1, le=100)
    after: int = Field(0, ge=0, le=MOST_NUMBER, description="The number of the last item of the page before")


class Queue(BaseModel):
    waiting: int
    urgent: int
    decided: int
    matching: int
    items: list[Item]


class Status(BaseModel):
    counts: listing.Counts
    new_classes: list[str] = Field(description="Those that reviewers have added, and the model does not have")
    model: str


class Claim(Signature):
    skip: list[Annotated[int, Field(ge=1, le=MOST_NUMBER)]] = Field([], max_length=1000)


class Held(BaseModel):
    item: Item | None


class Change(Signature):
    replace: StrictBool | None = Field(None, description="For an admin: whether another's decision may be replaced")


class DecisionRequest(Change):
    label: StrictInt | Short
    new_class: bool = Field(False, description="Allow a label that the model does not have")


class Decided(BaseModel):
    number: int
    label: Label | None


def add_routes(app: FastAPI, service: Service, database: Database) -> None:
    router, hold_seconds = APIRouter(prefix="/v1/review", tags=["review"]), service.settings.hold_seconds

    def found(search: Search, reader: Actor) -> Queue:
        filters = listing.Filters(**search.model_dump(include=set(listing.Filters.__dataclass_fields__)))
        items, n_matching = listing.search(database, filters, signed(reader, search), search.limit, search.after)
        counts = listing.counts(database)
        return Queue(
            waiting=counts.waiting, urgent=counts.urgent, decided=counts.decided, matching=n_matching, items=items
        )

    @router.get("")
    def list_questions(search: Annotated[Search, Query()], reader: Reviewer) -> Queue:
        """The questions that wait for a person: the urgent ones, those that a rule caught, and then the oldest."""
        return found(search, reader)

    @router.post("/search")
    def search_questions(search: Search, reader: Reviewer) -> Queue:
        """The same, with the filters in the body, where no proxy logs them."""
        return found(search, reader)

    @router.get("/status")
    def status(reader: Reviewer) -> Status:
        """How much waits."""
        served = service.models.current
        new_classes = decisions.new_classes(database, served.model.classes)
        return Status(counts=listing.counts(database), new_classes=new_classes, model=served.fingerprint)

    @router.post("/claim")
    def claim(reviewer: Reviewer, claim: Claim | None = None) -> Held:
        """The most pressing question that nobody else holds, now held for the caller."""
        return Held(item=holds.claim(database, signed(reviewer, claim), hold_seconds, claim.skip if claim else ()))

    @router.post("/release")
    def release(reviewer: Reviewer, signature: Signature | None = None) -> Held:
        """Give back the question that the caller holds."""
        holds.release(database, signed(reviewer, signature))
        return Held(item=None)

    @router.get("/questions/{number}")
    def show(number: Number, signature: Annotated[Signature, Query()], reader: Reviewer) -> Item:
        """One question, with its decision if it has one."""
        return listing.get_item(database, number, signed(reader, signature))

    @router.post("/questions/{number}/hold")
    def hold(number: Number, reviewer: Reviewer, signature: Signature | None = None) -> Held:
        """Take this very question, or keep it for longer."""
        return Held(item=holds.hold(database, number, signed(reviewer, signature), hold_seconds))

    @router.post("/questions/{number}")
    def decide(number: Number, decision: DecisionRequest, reviewer: Reviewer) -> Decided:
        """Confirm or correct a question's class. Only the same person or an admin can change the decision."""
        actor, label = signed(reviewer, decision), tidy(storable(str(decision.label)))
        if not (actor.has_account or actor.has_typed_name) and actor.name == NO_TOKEN_NAME:
            raise Problem(422, "no_name", "Give your name as `reviewer`. It is recorded with the decision.")
        choice = decisions.find_class(database, service.models.current.model.classes, label) if label else None
        if choice is None:
            if not (label and decision.new_class):
                message = "The model has no such class. Choose one of its labels, or set new_class."
                raise Problem(422, "no_such_class", message)
            choice = decisions.Choice(label, is_new_class=True)
        decisions.decide(database, number, choice, actor, decision.replace)
        return Decided(number=number, label=choice.label)

    @router.post("/questions/{number}/withdraw")
    def withdraw(number: Number, reviewer: Reviewer, change: Change | None = None) -> Decided:
        """Take a decision back. The question waits again."""
        decisions.withdraw(database, number, signed(reviewer, change), change.replace if change else None)
        return Decided(number=number, label=None)

    app.include_router(router)
