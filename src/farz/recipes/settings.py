"""Every setting that a recipe can hold, with its default. docs/recipes.md explains each one."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

Count = Annotated[int, "at least 1", lambda value: value >= 1]
Whole = Annotated[int, "at least 0", lambda value: value >= 0]
Positive = Annotated[float, "above 0", lambda value: value > 0]
Amount = Annotated[float, "at least 0", lambda value: value >= 0]
Share = Annotated[float, "from 0 to 1", lambda value: 0 <= value <= 1]
Fraction = Annotated[float, "from 0 to under 1", lambda value: 0 <= value < 1]


@dataclass(frozen=True)
class Ngrams:
    kind: str = "ngrams"
    shortest: Count = 2
    longest: Count = 4
    word_weight: Amount = 1.0
    pair_weight: Amount = 1.5
    telling: Amount = 0.4
    max_features: Count = 1_000_000
    learn_names: bool = False


@dataclass(frozen=True)
class Frozen:
    kind: str = "frozen"
    encoder: str = "UBC-NLP/MARBERTv2"
    pooling: Literal["cls", "mean"] = "cls"
    input: Literal["raw", "pair"] = "raw"
    prefix: str = ""
    max_tokens: Annotated[int, "at least 8", lambda value: value >= 8] = 256
    arithmetic: Literal["auto", "fp32"] = "auto"
    whiten: bool = False
    learn_names: bool = False


@dataclass(frozen=True)
class Tuned(Frozen):
    kind: str = "tuned"
    loss: Literal["cross-entropy", "focal", "class-balanced-focal", "contrastive"] = "cross-entropy"
    gamma: Amount = 2.0
    beta: Fraction = 0.999
    temperature: Positive = 0.1
    label_smoothing: Fraction = 0.0
    epochs: Count = 10
    patience: Whole = 3
    keep: Literal["best", "last"] = "best"
    lr: Positive = 2e-5
    head_lr: Amount = 0.0
    head_start: Literal["random", "logistic"] = "random"
    schedule: Literal["linear", "cosine"] = "linear"
    warmup: Fraction = 0.1
    weight_decay: Amount = 0.01
    batch_size: Count = 16
    step_tokens: Count = 4096
    freeze_embeddings: bool = False
    freeze_layers: Whole = 0
    attention_dropout: bool = True
    oversample_under: Whole = 0
    oversample_classes: list[str | int] = field(default_factory=list)
    oversample_times: Count = 2
    drop_answers: Share = 0.0
    refit: bool = False
    passes: Count = 1
    optional: bool = False


@dataclass(frozen=True)
class Member:
    head: str = ""
    on: str = ""
    weight: Amount = 1.0


@dataclass(frozen=True)
class Linear(Member):
    solver: Literal["hinge", "svc", "sgd", "logistic", "complement"] = "hinge"
    penalty: Positive = 1.0
    balance: Share = 0.5
    iterations: Count = 16
    oversample_classes: list[str | int] = field(default_factory=list)
    oversample_times: Count = 2


@dataclass(frozen=True)
class Bayes(Member):
    smoothing: Positive = 0.003


@dataclass(frozen=True)
class Neighbours(Member):
    voters: Count = 4000
    capacity: Count = 100_000


@dataclass(frozen=True)
class Vote(Member):
    k: Count = 10


@dataclass(frozen=True)
class Classifier(Member):
    adjust: Amount = 0.0


@dataclass(frozen=True)
class Boosted(Member):
    trees: Count = 500
    depth: Count = 6
    shrinkage: Positive = 0.1


@dataclass(frozen=True)
class Projection(Member):
    dimensions: Count = 128
    temperature: Positive = 0.1
    projection_epochs: Count = 30


@dataclass(frozen=True)
class Blend:
    method: Literal["learned", "mix", "stack"] = "learned"
    alpha: list[Share] = field(default_factory=list)


@dataclass(frozen=True)
class Validation:
    folds: Annotated[int, "at least 2", lambda value: value >= 2] = 5
    held_out_folds: Whole = 0
    enough_rows: Count = 30_000


Representation = Ngrams | Frozen
REPRESENTATIONS: dict[str, type[Representation]] = {"ngrams": Ngrams, "frozen": Frozen, "tuned": Tuned}
HEADS: dict[str, type[Member]] = {
    "linear": Linear,
    "centroid": Member,
    "bayes": Bayes,
    "neighbours": Neighbours,
    "names": Member,
    "vote": Vote,
    "classifier": Classifier,
    "boosted": Boosted,
    "projection": Projection,
}
