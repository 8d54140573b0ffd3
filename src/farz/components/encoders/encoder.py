"""What the frozen and the fine-tuned representation share: a tokenizer, a network, and their capabilities."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from farz.arrays import Array
from farz.components.base import Representation
from farz.components.encoders.network import Network, embed
from farz.components.encoders.settings import FrozenSettings
from farz.components.encoders.tokenizer import Tokenizer
from farz.components.standardising import Standardiser
from farz.components.state import Files, State
from farz.data.texts import Texts
from farz.errors import require

log = logging.getLogger(__name__)
_TOKENIZER_FILE = "tokenizer.json"


def encode(tokenizer: Tokenizer, network: Network, texts: Texts, passes: int = 1) -> Array:
    """Rows by passes by dimensions, with zeros for a text without words."""
    return embed(network, tokenizer.tokenize(texts), passes) * (texts.word_counts > 0)[:, None, None]


@dataclass(frozen=True)
class Encoder(Representation):
    is_heavy = True

    settings: Any
    tokenizer: Tokenizer
    network: Network
    standardiser: Standardiser

    @classmethod
    def check(cls, settings: FrozenSettings) -> None:
        require("encoders", "torch", "transformers", "accelerate")
        from farz.components.encoders.usage import resolved, tokenizer_definition

        tokenizer_definition(resolved(settings))

    @classmethod
    def resolve(cls, settings: FrozenSettings) -> FrozenSettings:
        from farz.components.encoders import hardware, usage

        filled, device = usage.resolved(settings), hardware.best_device()
        if settings.pooling == "cls" and filled.pooling != "cls":
            log.warning(
                "%s has no first token that stands for the text, so it is pooled in its own way.", filled.encoder
            )
        name = filled.encoder + (f" (revision {filled.revision[:8]})" if filled.revision else "")
        steps = [f"{filled.pooling} pooling", f"up to {filled.max_tokens} tokens"]
        steps += ["its own layers after the pooling"] if filled.projection else []
        steps += [f"the prefix {filled.prefix!r}"] if filled.prefix else []
        where = hardware.described(device, hardware.mixed_precision(device, filled.arithmetic))
        log.info("The encoder %s runs %s, with %s.", name, where, ", ".join(steps))
        return filled

    def state(self) -> State:
        return self.standardiser.state() | {
            "runtime": self.network.runtime,
            "uses_template": self.tokenizer.uses_template,
            "encoder": Files(self._write_files),
        }

    def _write_files(self, folder: Path) -> None:
        self.network.save(folder)
        (folder / _TOKENIZER_FILE).write_text(self.tokenizer.definition, "utf-8")

    @staticmethod
    def parts_from_state(settings: FrozenSettings, state: State) -> tuple[Tokenizer, Network, Standardiser]:
        folder = state["encoder"]
        network: Network
        if state["runtime"] == "onnx":
            require("onnx", "onnxruntime", "tokenizers")
            from farz.components.encoders.onnx_network import OnnxNetwork

            network = OnnxNetwork.load(folder)
        else:
            require("encoders", "torch", "transformers")
            from farz.components.encoders.torch_network import TorchNetwork

            network = TorchNetwork.load(folder, settings)
        tokenizer = Tokenizer((folder / _TOKENIZER_FILE).read_text("utf-8"), settings, state["uses_template"])
        return tokenizer, network, Standardiser.from_state(state)

    def to_onnx(self, samples: Texts, int8: bool) -> Self:
        require("export", "torch", "onnx", "onnxruntime")
        from farz.components.encoders.onnx_conversion import convert

        return replace(self, network=convert(self.network, self.tokenizer.tokenize(samples), int8))

    def token_counts(self, texts: Texts) -> tuple[Array, Array]:
        lengths = self.tokenizer.untruncated_lengths(texts)
        return lengths - self.tokenizer.n_special_tokens, lengths > self.tokenizer.max_tokens

    def attention(self, texts: Texts) -> list[tuple[str, float]] | None:
        weights = self.network.attention(self.tokenizer.tokenize(texts)[0])
        return None if weights is None else self.tokenizer.sum_by_word(texts, weights)
