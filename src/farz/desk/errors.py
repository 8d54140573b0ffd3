"""What the desk refuses, and how its store fails."""

from typing import Literal

from farz.errors import FarzError

StoreProblem = Literal["store_busy", "store_full", "store_down"]
RefusalCode = Literal["no_such_question", "held", "decided", "not_decided", "ambiguous_id", "cursor_ahead"]


class StoreError(FarzError):
    """The store could not be read or written. Nothing of that transaction was kept, unless its reply was lost."""

    def __init__(self, code: StoreProblem, message: str) -> None:
        super().__init__(message)
        self.code = code


class Refusal(FarzError):
    """A request that the state of the queue does not allow."""

    def __init__(self, code: RefusalCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def no_such_question() -> Refusal:
    return Refusal("no_such_question", "There is no such question in the queue. It may have been erased.")


def not_answering() -> StoreError:
    return StoreError("store_down", "The review store does not answer. Send the request again later.")
