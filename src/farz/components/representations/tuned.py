"""A pretrained encoder that is fine-tuned on the labels, under a classification layer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from farz.arrays import Array
from farz.components.base import RepresentationData, Trait
from farz.components.capabilities import FinetuningHistory
from farz.components.encoders.encoder import Encoder, encode
from farz.components.encoders.settings import FrozenSettings, TunedSettings
from farz.components.encoders.tokenizer import Tokenizer
from farz.components.standardising import Standardiser
from farz.components.state import State
from farz.components.vectors import DenseVectors
from farz.data.texts import Texts


@dataclass(frozen=True)
class TunedEncoder(Encoder):
    Settings = TunedSettings

    network: Any
    layer: Array
    """The classification layer: one row for each dimension and a last one for the bias, by classes."""
    history: FinetuningHistory | None = None
    """Known only to the encoder that has just been tuned."""

    @classmethod
    def traits(cls, settings: TunedSettings) -> set[Trait]:
        return {Trait.DENSE, Trait.LOGITS} | ({Trait.DROPOUT_PASSES} if settings.passes > 1 else set())

    @classmethod
    def fit(cls, settings: TunedSettings, data: RepresentationData) -> Self:
        return cls.fit_transform(settings, data)[0]

    @classmethod
    def fit_transform(cls, settings: TunedSettings, data: RepresentationData) -> tuple[Self, DenseVectors]:
        from farz.components.finetuning.loop import finetune, require_finite

        tokenizer = _tokenizer(settings, data)
        network, layer, history = finetune(settings, tokenizer, data)
        if data.heads_need_vectors:
            raw = require_finite(encode(tokenizer, network, data.inputs)[:, 0])
        else:
            raw = np.zeros((len(data.y), len(layer) - 1), np.float32)
        standardiser = Standardiser.fit(raw, settings.whiten)
        return cls(settings, tokenizer, network, standardiser, layer, history), standardiser.vectors(raw)

    def transform(self, texts: Texts) -> DenseVectors:
        passes = encode(self.tokenizer, self.network, texts, self.settings.passes)
        return self.standardiser.vectors(passes.mean(axis=1), logits=passes @ self.layer[:-1] + self.layer[-1])

    def state(self) -> State:
        return super().state() | {"classification_layer": self.layer}

    @classmethod
    def from_state(cls, settings: TunedSettings, state: State) -> Self:
        return cls(settings, *cls.parts_from_state(settings, state), state["classification_layer"])

    @classmethod
    def seconds_per_epoch(cls, settings: TunedSettings, data: RepresentationData) -> float:
        from farz.components.finetuning.timing import seconds_per_epoch

        return seconds_per_epoch(settings, _tokenizer(settings, data), data)

    @classmethod
    def without_finetuning(cls, settings: TunedSettings) -> FrozenSettings:
        """Whitening does part of what tuning would have done. On top of tuning it gains nothing."""
        shared = {name: getattr(settings, name) for name in FrozenSettings.__struct_fields__}
        shared.update(kind="frozen", whiten=True)
        return FrozenSettings(**shared)

    def finish_training(self) -> FinetuningHistory:
        assert self.history is not None
        self.network.for_prediction()
        return self.history


def _tokenizer(settings: TunedSettings, data: RepresentationData) -> Tokenizer:
    from farz.components.encoders.usage import tokenizer_definition

    has_answers = any(texts.has_answer.any() for texts in (data.inputs, data.validation_inputs) if texts is not None)
    return Tokenizer(tokenizer_definition(settings), settings, uses_template=has_answers)
