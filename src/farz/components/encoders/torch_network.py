"""Encoders on PyTorch and transformers."""

import copy
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from farz.arrays import Array
from farz.components.encoders import hardware
from farz.components.encoders.readout import Readout
from farz.components.encoders.settings import FrozenSettings
from farz.components.encoders.source import Source
from farz.components.encoders.tokenizer import Tokens, padded
from farz.components.encoders.usage import source_of

log = logging.getLogger(__name__)
_ONE_AT_A_TIME = threading.Lock()  # dropout draws from torch's one global generator


class TorchNetwork(torch.nn.Module):
    runtime = "torch"

    def __init__(self, body: Any, readout: Readout, device: torch.device, precision: str, has_passes: bool) -> None:
        super().__init__()
        self.body, self.readout = body, readout
        self.device, self.precision, self.has_passes = device, precision, has_passes
        pad_id = body.config.pad_token_id
        self.pad_id = pad_id if isinstance(pad_id, int) and pad_id >= 0 else 0
        self.has_segments = getattr(body.config, "type_vocab_size", 0) > 1
        with hardware.explaining_memory():
            self.to(device).eval()

    @classmethod
    def for_training(cls, settings: FrozenSettings, device: torch.device | None = None) -> "TorchNetwork":
        """The pretrained encoder. Its arithmetic is as quick as the hardware allows."""
        source, device = source_of(settings), device or hardware.best_device()
        precision = hardware.mixed_precision(device, settings.arithmetic)
        attentions = hardware.attention_choices(device, precision, uses_dropout=hasattr(settings, "passes"))
        with source.explained():
            body = _load(source, attentions, getattr(settings, "attention_dropout", True))
            readout = Readout.of_encoder(settings, body.config.hidden_size, _has_dropout(body))
        return cls(body, readout, device, precision, _has_passes(settings))

    @classmethod
    def load(cls, folder: Path, settings: FrozenSettings) -> "TorchNetwork":
        """A saved model predicts in fp32."""
        source, device = Source(str(folder)), hardware.best_device()
        hardware.announce_prediction(device)
        attentions = hardware.attention_choices(device, "no", _has_passes(settings))
        with source.explained():
            body = _load(source, attentions, getattr(settings, "attention_dropout", True))
            return cls(body, Readout.load(folder, settings.pooling), device, "no", _has_passes(settings))

    def __getstate__(self) -> dict[str, Any]:
        """Between a cluster's machines the weights travel on the CPU, since only one of them may have a GPU."""
        modules = self._modules
        if self.device.type != "cpu":
            modules = {name: copy.deepcopy(module).cpu() for name, module in modules.items()}
        return super().__getstate__() | {"_modules": modules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"device": hardware.best_device()})
        self.to(self.device)

    @property
    def width(self) -> int:
        layers = self.readout.layout.layers
        return layers[-1].outputs if layers else self.body.config.hidden_size

    def _run(self, ids: torch.Tensor, attention: torch.Tensor, types: torch.Tensor, **options: Any) -> Any:
        segments = {"token_type_ids": types} if self.has_segments else {}
        return self.body(input_ids=ids, attention_mask=attention, **segments, **options)

    def forward(self, ids: torch.Tensor, attention: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        return self.readout(self._run(ids, attention, types).last_hidden_state.float(), attention)

    def tensors(self, rows: Sequence[Tokens]) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in padded(rows, self.pad_id)]

    def autocast(self) -> torch.autocast:
        half = torch.float16 if self.precision == "fp16" else torch.bfloat16
        return torch.autocast(self.device.type, half, enabled=self.precision != "no")

    def leave_fp16(self) -> bool:
        """For when a number has overflowed, as Gemma's and T5's do in fp16. False if that cannot be the cause."""
        if self.precision != "fp16":
            return False
        log.warning("The encoder overflows in fp16, so it goes on in fp32.")
        self.precision = "no"
        return True

    def embed(self, rows: Sequence[Tokens], dropout_seed: int | None = None) -> Array:
        with hardware.explaining_memory():
            try:
                vectors = self._embed(rows, dropout_seed)
            except RuntimeError as error:  # the passes of one text draw their dropout together, and stay together
                if not hardware.is_out_of_memory(error) or len(rows) == 1 or dropout_seed is not None:
                    raise
                vectors = None
        if vectors is None:
            return np.vstack([self.embed(rows[: len(rows) // 2]), self.embed(rows[len(rows) // 2 :])])
        return self.embed(rows, dropout_seed) if not np.isfinite(vectors).all() and self.leave_fp16() else vectors

    def _embed(self, rows: Sequence[Tokens], dropout_seed: int | None) -> Array:
        with _ONE_AT_A_TIME, torch.no_grad(), self.autocast():
            self.train(dropout_seed is not None)
            if dropout_seed is not None:
                torch.manual_seed(dropout_seed)
            vectors = self(*self.tensors(rows))
            return torch.nn.functional.dropout(vectors, self.readout.layout.pass_dropout, self.training).cpu().numpy()

    def attention(self, row: Tokens) -> Array:
        """The last layer's attention to each token, from the positions that pooling reads, averaged over heads."""
        with _ONE_AT_A_TIME, torch.no_grad():
            usual, inputs = self.body.config._attn_implementation, self.tensors([row])
            self.eval().body.set_attn_implementation("eager")
            last = self._run(*inputs, output_attentions=True).attentions[-1][0].mean(dim=0).float()
            self.body.set_attn_implementation(usual)
            weights = self.readout.token_weights(inputs[1])[0]
        return (weights @ last / weights.sum().clamp(min=1)).cpu().numpy()

    def for_prediction(self) -> None:
        """Leave mixed precision behind, so that the model predicts the same before and after it is saved."""
        self.precision = "no"
        self.float()
        with suppress(ValueError):  # a model without SDPA keeps what it has
            self.body.set_attn_implementation(hardware.attention_choices(self.device, "no", self.has_passes)[0])

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder)
        self.readout.save(folder)


def _has_passes(settings: FrozenSettings) -> bool:
    return getattr(settings, "passes", 1) > 1


def _has_dropout(body: Any) -> bool:
    """Some layers keep their rate as a number, and have no module for it."""
    rates = (
        module.p if isinstance(module, torch.nn.Dropout) else getattr(module, "attention_dropout", 0)
        for module in body.modules()
    )
    return any(isinstance(rate, float) and rate > 0 for rate in rates)


def _load(source: Source, attentions: list[str], attention_dropout: bool) -> Any:
    config = source.config()
    config.use_cache = False  # a decoder would keep every layer's keys, in order to go on writing
    if not attention_dropout:  # on a CPU, drawing its masks is a quarter of the time on long texts
        config.attention_probs_dropout_prob = config.attention_dropout = 0.0
    for attention in attentions:
        try:
            body, missing = source.body(config, attn_implementation=attention, dtype=torch.float32)
            break
        except (ValueError, ImportError):
            if attention == attentions[-1]:
                raise
    if missing:
        raise ValueError(f"its weights lack {len(missing)} tensors, such as {missing[0]}")
    if getattr(body, "pooler", None) is not None:
        body.pooler = None
    return body
