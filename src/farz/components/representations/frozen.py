"""A pretrained encoder's vectors, as it comes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from farz.arrays import Array
from farz.components.base import RepresentationData, Trait
from farz.components.encoders.encoder import Encoder, encode
from farz.components.encoders.network import Network
from farz.components.encoders.settings import FrozenSettings
from farz.components.encoders.tokenizer import Tokenizer
from farz.components.standardising import Standardiser
from farz.components.state import State
from farz.components.vectors import DenseVectors
from farz.data.texts import Texts
from farz.errors import TrainingError


@dataclass(frozen=True)
class Encoded:
    """Texts that the encoder has read. Every fold shares them, and the encoder too."""

    tokenizer: Tokenizer
    network: Network
    raw: Array

    def take(self, rows: Array) -> "Encoded":
        return replace(self, raw=self.raw[rows])


class FrozenEncoder(Encoder):
    Settings = FrozenSettings

    @classmethod
    def traits(cls, settings: FrozenSettings) -> set[Trait]:
        return {Trait.DENSE}

    @classmethod
    def precompute(cls, settings: FrozenSettings, texts: Texts) -> Encoded:
        from farz.components.encoders.torch_network import TorchNetwork
        from farz.components.encoders.usage import tokenizer_definition

        tokenizer = Tokenizer(tokenizer_definition(settings), settings, bool(texts.has_answer.any()))
        network = TorchNetwork.for_training(settings)
        raw = encode(tokenizer, network, texts)[:, 0]
        if not np.isfinite(raw).all():
            raise TrainingError(
                f"The encoder {settings.encoder} gives NaN. Its weights are damaged, so fetch it again."
            )
        network.for_prediction()
        return Encoded(tokenizer, network, raw)

    @classmethod
    def fit(cls, settings: FrozenSettings, data: RepresentationData) -> Self:
        encoded: Encoded = data.inputs
        return cls(settings, encoded.tokenizer, encoded.network, Standardiser.fit(encoded.raw, settings.whiten))

    def transform_precomputed(self, inputs: Encoded) -> DenseVectors:
        return self.standardiser.vectors(inputs.raw)

    def transform(self, texts: Texts) -> DenseVectors:
        return self.standardiser.vectors(encode(self.tokenizer, self.network, texts)[:, 0])

    @classmethod
    def from_state(cls, settings: FrozenSettings, state: State) -> Self:
        return cls(settings, *cls.parts_from_state(settings, state))
