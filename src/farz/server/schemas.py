"""The bodies of requests and responses. Those that only the review routes use are beside those routes."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StrictStr

from farz.data.texts import MAX_CHARACTERS
from farz.desk.intake import Receipt
from farz.desk.people import Actor, Role
from farz.desk.values import storable
from farz.server import limits

MOST_NUMBER = 2**53 - 1
Text = Annotated[StrictStr, Field(max_length=MAX_CHARACTERS)]
Short = Annotated[StrictStr, Field(max_length=200)]
Label = int | str
Id = Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Short
Context = Annotated[dict[Short, Short | bool | float | None], Field(max_length=20)]


class ErrorReply(BaseModel):
    detail: str
    code: str = Field(description="The cause, as a fixed name")
    choices: list[str] = Field([], description="The columns, sheets or encodings that would settle it")
    row: int | None = None


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="allow")  # the reply names any other field
    texts: list[Text] = Field(max_length=limits.BATCH_TEXTS)
    ids: list[Id] | None = Field(None, max_length=limits.BATCH_TEXTS, description="One for each text")
    patients: list[Id | None] | None = Field(
        None, max_length=limits.BATCH_TEXTS, description="One for each text, so that it can be erased by patient"
    )
    context: list[Context | None] | None = Field(
        None, max_length=limits.BATCH_TEXTS, description='One for each text, such as {"age": 3}'
    )


class Prediction(BaseModel):
    id: int | str | None
    label: Label | None
    name: str | None
    confidence: float
    review: bool
    reason: Literal["empty", "urgent", "rule", "unfamiliar", "uncertain"] | None
    candidates: list[Label]
    urgent: bool = Field(False, description="The text may describe an emergency")
    flags: list[str] = Field([], description="The red flags and the rules that fired")
    department: str | None = None
    entropy: float | None = None
    opinion: Label | None = Field(None, description="The label that a language model gave, where one was asked")


class PredictResponse(BaseModel):
    predictions: list[Prediction]
    model: str
    notices: list[str] = Field([], description="Only if the traffic has changed, or something was not understood")
    unread_context: list[str] = Field([], description="Only if a value under these names was not understood")
    queue: list[Receipt | None] = Field([], description="With a review queue: each text's place in it, if it has one")


class ExplainRequest(BaseModel):
    text: Text
    context: Context | None = None


class Word(BaseModel):
    word: str
    start: int = Field(description="In code points")
    end: int
    weight: float


class Concept(BaseModel):
    concept: str
    kind: str
    words: str = Field(description="As they were read: folded, and in Arabic letters if they were Arabizi")
    denied: bool
    specialties: list[str]


class Vote(BaseModel):
    member: str
    label: Label | None
    name: str | None
    agrees: bool


class Case(BaseModel):
    id: int | str | None
    label: Label
    name: str | None
    similarity: float
    text: str | None = Field(None, description="Only where the service was started with --cases")


class Explanation(Prediction):
    words: list[Word]
    concepts: list[Concept]
    members: list[Vote]
    cases: list[Case]


class Class(BaseModel):
    label: Label
    name: str | None
    rows: int


class ModelInfo(BaseModel):
    model: str
    previous_model: str | None = Field(description="The one that an undo would bring back")
    recipe: str
    classes: list[Class]
    precision: float
    coverage: float
    red_flags: bool
    context: list[str] = Field(description="The names of the context that it has learned from")
    accepted_context: dict[str, str] = Field(description="Each name that it takes, and its kind, such as age or sex")
    review_queue: bool
    retention_days: float | None
    limits: dict[str, int]


class Health(BaseModel):
    status: Literal["ok"]


class Caller(BaseModel):
    name: str
    role: Role
    has_account: bool


class Signature(BaseModel):
    """Who a caller without an account is. With a user's own token, only the seat is read."""

    reviewer: Annotated[Short, Field(pattern=r"\S")] | None = None
    seat: Short | None = Field(None, description="Anything that tells namesakes, or two windows, apart")


def signed(actor: Actor, signature: Signature | None) -> Actor:
    if signature is None:
        return actor
    return actor.named(storable(signature.reviewer or "").strip(), storable(signature.seat or ""))
