"""The routes of the review queue."""

from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi import Path as InPath

from farz.data.labels import Classes, spelling_key, tidy
from farz.data.writing import write_table
from farz.files import scratch_folder
from farz.server import schemas
from farz.server.queue import ReviewQueue

Format = Literal["csv", "tsv", "xlsx", "json", "jsonl"]
Number = Annotated[int, InPath(ge=1, lt=2**53)]
FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}, "description": "A table"}}
_MISSING = "There is no such question in the queue."


def download(path: Path) -> Response:
    return Response(
        path.read_bytes(),
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{path.name}"'},
    )


def routes(queue: ReviewQueue, classes: Classes) -> APIRouter:
    router = APIRouter(prefix="/v1/review", tags=["review"])
    by_spelling = {
        spelling_key(title): at for at, label in enumerate(classes.labels) for title in (classes.title(at), label)
    }

    @router.get("", response_model=schemas.Queue, response_model_exclude_unset=True)
    def waiting(
        limit: Annotated[int, Query(ge=1, le=100)] = 20, after: Annotated[int, Query(ge=0, lt=2**53)] = 0
    ) -> Any:
        """The questions that wait for a person, oldest first."""
        return queue.waiting(limit, after)

    @router.get("/export", response_class=Response, responses=FILE)
    def export(format: Format = "csv") -> Response:
        """The decisions, as a file for `farz add` or `farz train`."""
        with scratch_folder() as folder:
            write_table(path := folder / f"decisions.{format}", *queue.decisions())
            return download(path)

    @router.post("/questions/{number}")
    def decide(number: Number, decision: schemas.Decision) -> schemas.Decided:
        """Confirm or correct a question's class. Only the same person can change the decision afterwards."""
        label, reviewer = tidy(decision.label), decision.reviewer.strip()
        at = int(classes.positions([label])[0])
        at = by_spelling.get(spelling_key(label or ""), -1) if at < 0 else at
        if label is None or (at < 0 and not decision.new_class):
            raise HTTPException(422, "The model has no such class. Choose one of its labels, or set new_class.")
        chosen, name = (label, None) if at < 0 else (classes.labels[at], classes.names[at])
        decider = queue.decide(number, chosen, name, reviewer)
        if decider is None:
            raise HTTPException(404, _MISSING)
        if decider != reviewer:
            raise HTTPException(409, "Another person has already decided this question.")
        return schemas.Decided(number=number, label=chosen)

    @router.delete("/questions/{number}")
    def delete_one(number: Number) -> schemas.Deleted:
        """Erase one question and its decision."""
        if not queue.delete(number):
            raise HTTPException(404, _MISSING)
        return schemas.Deleted(deleted=1)

    @router.delete("")
    def delete_many(
        older_than_days: Annotated[float | None, Query(ge=0, allow_inf_nan=False)] = None,
        id: Annotated[str | None, Query(min_length=1, max_length=200)] = None,
    ) -> schemas.Deleted:
        """Erase questions and their decisions by age, or by the id that their sender gave them."""
        if (older_than_days is None) == (id is None):
            raise HTTPException(422, "Give either older_than_days or id.")
        return schemas.Deleted(deleted=queue.delete(None, id, older_than_days))

    return router
