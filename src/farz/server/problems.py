"""Errors as the API gives them: a sentence under `detail`, and a fixed `code` by which a page words it itself."""

import re
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from farz.data.column_names import is_plain_name
from farz.desk.errors import Refusal, StoreError
from farz.errors import DataError, TableError

_FOR_PYTHON = re.compile(r", or in Python with columns=\S+(?=\.)")
_OPTION = re.compile(r"--((?:text|answer|id|group)-column|header-row|sheet|encoding)\b")


class Problem(HTTPException):
    def __init__(self, status: int, code: str, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(status, detail, headers)
        self.code = code


def busy() -> Problem:
    return Problem(429, "busy", "The service is busy. Try again in a second.", {"Retry-After": "1"})


def refusal_response(error: HTTPException) -> Response:
    code = (
        error.code if isinstance(error, Problem) else "no_such_route" if error.status_code > 400 else "invalid_request"
    )
    return JSONResponse({"detail": error.detail, "code": code}, error.status_code, error.headers)


def store_response(error: StoreError, **more: Any) -> Response:
    status = 507 if error.code == "store_full" else 503
    return JSONResponse({"detail": str(error), "code": error.code, **more}, status, {"Retry-After": "5"})


def table_problem(error: DataError) -> dict[str, Any]:
    """The readers' messages name the command's options. Here they name the route's parameters."""
    detail = _FOR_PYTHON.sub("", str(error))
    detail = _OPTION.sub(lambda option: option[1].replace("group", "patient").replace("-", "_"), detail)
    if isinstance(error, TableError):
        return {"detail": detail, "code": error.code, "choices": error.choices, "row": error.row}
    return {"detail": detail, "code": "unusable_data"}


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return refusal_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        """FastAPI's own answer would quote the input."""
        problems = (f"{'.'.join(map(_quotable, one['loc']))}: {one['msg']}" for one in error.errors()[:3])
        return JSONResponse({"detail": "; ".join(problems), "code": "invalid_request"}, 422)

    @app.exception_handler(DataError)
    async def unusable(request: Request, error: DataError) -> Response:
        return JSONResponse(table_problem(error), 422)

    @app.exception_handler(Refusal)
    async def conflicting(request: Request, error: Refusal) -> Response:
        status = 404 if error.code == "no_such_question" else 409
        return JSONResponse({"detail": str(error), "code": error.code}, status)

    @app.exception_handler(StoreError)
    async def failing(request: Request, error: StoreError) -> Response:
        return store_response(error)

    @app.exception_handler(OSError)
    async def unwritable(request: Request, error: OSError) -> Response:
        detail = f"The service could not write a file: {error.strerror}. Ask its operator to check the disk."
        return JSONResponse({"detail": detail, "code": "cannot_write"}, 507)


def _quotable(name: str | int) -> str:
    return str(name) if isinstance(name, int) or is_plain_name(name) else "?"
