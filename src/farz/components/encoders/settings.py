"""The settings of the two representations that are built on a pretrained encoder."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from farz.components.base import RepresentationSettings
from farz.data.labels import Label
from farz.settings import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, Share, ShareBelowOne


class FrozenSettings(RepresentationSettings, frozen=True, kw_only=True):
    kind: str = "frozen"
    encoder: str = "UBC-NLP/MARBERTv2"
    revision: str = ""
    pooling: Literal["auto", "cls", "mean", "max", "last"] = "auto"
    projection: bool | None = None
    input: Literal["raw", "pair"] = "raw"
    prefix: str | None = None
    max_tokens: Annotated[int, Meta(ge=8)] | None = None
    arithmetic: Literal["auto", "fp32"] = "auto"
    whiten: bool = False
    from_encoder: list[str] = []


class TunedSettings(FrozenSettings, frozen=True, kw_only=True):
    kind: str = "tuned"
    loss: Literal["cross-entropy", "focal", "class-balanced-focal", "contrastive"] = "cross-entropy"
    gamma: NonNegativeFloat = 2.0
    beta: ShareBelowOne = 0.999
    temperature: PositiveFloat = 0.1
    label_smoothing: ShareBelowOne = 0.0
    epochs: PositiveInt = 10
    patience: NonNegativeInt = 3
    keep: Literal["best", "last"] = "best"
    lr: PositiveFloat = 2e-5
    head_lr: NonNegativeFloat = 0.0
    head_start: Literal["random", "logistic"] = "random"
    schedule: Literal["linear", "cosine"] = "linear"
    warmup: ShareBelowOne = 0.1
    weight_decay: NonNegativeFloat = 0.01
    batch_size: PositiveInt = 16
    step_tokens: PositiveInt = 4096
    freeze_embeddings: bool = False
    freeze_layers: NonNegativeInt = 0
    attention_dropout: bool = True
    oversample_under: NonNegativeInt = 0
    oversample_classes: list[Label] = []
    oversample_times: PositiveInt = 2
    drop_answers: Share = 0.0
    refit: bool = False
    passes: PositiveInt = 1
    optional: bool = False

    def named_classes(self) -> Sequence[Label]:
        return self.oversample_classes
