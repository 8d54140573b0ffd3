"""From the vectors of a text's tokens to one vector for the text."""

import json
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors.torch import load_file, save_file

from farz.components.encoders import usage
from farz.components.encoders.settings import FrozenSettings, TunedSettings
from farz.components.encoders.source import Source

_LAYOUT_FILE, _WEIGHTS_FILE = "readout.json", "readout.safetensors"
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid")
LAYER_DROPOUT = 0.1
"""BERT's usual dropout before a classification layer."""


class Dense(msgspec.Struct, frozen=True):
    inputs: int
    outputs: int
    has_bias: bool
    activation: str


class Layout(msgspec.Struct, frozen=True):
    """What follows the pooling. A model that was saved without one has none of this."""

    skipped_tokens: int = 0
    """Those of a prefix that the pooling leaves out."""
    layers: list[Dense] = []
    length: float | None = None
    """That the vector is brought to."""
    pass_dropout: float = 0.0
    """For passes with dropout on, where the encoder itself has none."""


class Readout(torch.nn.Module):
    def __init__(self, pooling: str, layout: Layout) -> None:
        super().__init__()
        self.pooling, self.layout = pooling, layout
        self.linears = torch.nn.ModuleList(torch.nn.Linear(d.inputs, d.outputs, d.has_bias) for d in layout.layers)
        self.activations = torch.nn.ModuleList(_activation(dense.activation) for dense in layout.layers)

    @classmethod
    def of_encoder(cls, settings: FrozenSettings, width: int, has_dropout: bool) -> "Readout":
        source = usage.source_of(settings)
        stages = [stage for stage in usage.stages_of(source) if stage.kind != "Pooling" and settings.projection]
        is_normalised = bool(stages) and stages[-1].kind == "Normalize"
        dense_stages = stages[: len(stages) - is_normalised]
        layers = [_dense(source, stage) for stage in dense_stages]
        # A classification layer learns slowly from numbers as small as those of a unit vector.
        length = (layers[-1].outputs if layers else width) ** 0.5 if isinstance(settings, TunedSettings) else 1.0
        layout = Layout(
            skipped_tokens=_skipped_tokens(source, settings.prefix or ""),
            layers=layers,
            length=length if is_normalised else None,
            pass_dropout=0.0 if has_dropout else LAYER_DROPOUT,
        )
        readout = cls(settings.pooling, layout)
        for linear, stage in zip(readout.linears, dense_stages, strict=True):
            linear.load_state_dict({name.removeprefix("linear."): value for name, value in _weights(source, stage)})
        return readout

    @classmethod
    def load(cls, folder: Path, pooling: str) -> "Readout":
        path = folder / _LAYOUT_FILE
        readout = cls(pooling, msgspec.json.decode(path.read_bytes(), type=Layout) if path.exists() else Layout())
        if readout.layout.layers:
            readout.load_state_dict(load_file(folder / _WEIGHTS_FILE))
        return readout

    def save(self, folder: Path) -> None:
        (folder / _LAYOUT_FILE).write_text(json.dumps(msgspec.to_builtins(self.layout)))
        if self.layout.layers:
            save_file(self.state_dict(), folder / _WEIGHTS_FILE)

    def token_weights(self, attention: torch.Tensor) -> torch.Tensor:
        """Rows by tokens: 1 for those that the pooling reads. Padding is on the right."""
        places = attention.cumsum(dim=1) * attention
        if self.pooling == "last":
            return (places == attention.sum(dim=1, keepdim=True)).float()
        first = self.layout.skipped_tokens + 1
        return (places == first if self.pooling == "cls" else places >= first).float()

    def forward(self, states: torch.Tensor, attention: torch.Tensor) -> torch.Tensor:
        weights = self.token_weights(attention).unsqueeze(-1)
        if self.pooling == "max":
            vectors = torch.where(weights > 0, states, states.amin(dim=1, keepdim=True)).amax(dim=1)
        else:
            vectors = (states * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1)
        for linear, activation in zip(self.linears, self.activations, strict=True):
            vectors = activation(linear(vectors)).float()
        length = self.layout.length
        return vectors if length is None else length * torch.nn.functional.normalize(vectors, dim=1)


def _activation(name: str) -> torch.nn.Module:
    if name not in _ACTIVATIONS:
        raise ValueError(f"it has the activation {name}")
    return getattr(torch.nn, name)()


def _dense(source: Source, stage: usage.Stage) -> Dense:
    config = source.json(f"{stage.folder}/config.json") if stage.kind == "Dense" else {}
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if not config or activation not in _ACTIVATIONS or config.get("use_residual"):
        raise usage.not_supported(source, f"applies its own module {stage.folder or stage.kind}")
    return Dense(config["in_features"], config["out_features"], config.get("bias", True), activation)


def _weights(source: Source, stage: usage.Stage) -> Any:
    if path := source.file(f"{stage.folder}/model.safetensors"):
        return load_file(path).items()
    if path := source.file(f"{stage.folder}/pytorch_model.bin"):
        return torch.load(path, map_location="cpu", weights_only=True).items()
    raise ValueError(f"{stage.folder} has no weights")


def _skipped_tokens(source: Source, prefix: str) -> int:
    if not prefix or usage.pooling_config(source).get("include_prompt", True):
        return 0
    tokenizer = source.tokenizer()
    ids = tokenizer(prefix)["input_ids"]
    return len(ids) - (ids[-1] in tokenizer.all_special_ids)
