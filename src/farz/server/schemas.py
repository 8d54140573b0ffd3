"""The bodies of requests and responses."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictInt, StrictStr

from farz.data.texts import MAX_CHARACTERS
from farz.server import limits

Text = Annotated[StrictStr, Field(max_length=MAX_CHARACTERS)]
Short = Annotated[StrictStr, Field(max_length=200)]
Label = int | str
Context = Annotated[dict[Short, Short | bool | float | None], Field(max_length=20)]


class Problem(BaseModel):
    detail: str
    code: str | None = Field(None, description="For a table that cannot be read: the cause, as a fixed name")
    choices: list[str] = Field([], description="The columns, sheets or encodings that would settle it")
    row: int | None = None


class PredictRequest(BaseModel):
    texts: list[Text] = Field(max_length=limits.BATCH_TEXTS)
    ids: list[Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Short] | None = Field(
        None, max_length=limits.BATCH_TEXTS, description="One for each text"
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


class PredictResponse(BaseModel):
    predictions: list[Prediction]
    model: str
    notices: list[str] = Field([], description="Only if the traffic has changed, or a context was not understood")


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
    recipe: str
    classes: list[Class]
    precision: float
    coverage: float
    red_flags: bool
    context: list[str] = Field(description="The names of the context that it has learned from")
    review_queue: bool
    limits: dict[str, int]


class Health(BaseModel):
    status: Literal["ok"]


class Waiting(BaseModel):
    number: int
    received_at: str
    text: str
    prediction: Prediction


class Queue(BaseModel):
    waiting: int
    decided: int
    items: list[Waiting]


class Decision(BaseModel):
    label: StrictInt | Short
    reviewer: Annotated[Short, Field(pattern=r"\S")]
    new_class: bool = Field(False, description="Allow a label that the model does not have")


class Decided(BaseModel):
    number: int
    label: Label


class Deleted(BaseModel):
    deleted: int
