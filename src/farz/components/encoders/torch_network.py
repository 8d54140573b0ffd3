"""Encoders on PyTorch and transformers. Remote code is never run."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoTokenizer

from farz.arrays import Array
from farz.components.encoders.settings import FrozenSettings
from farz.components.encoders.tokenizer import Tokens, padded
from farz.errors import RecipeError

S = TypeVar("S", bound=FrozenSettings)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
_USUAL_TOKEN_LIMIT = 512
"""BERT's, for an encoder that states none."""
_ONE_AT_A_TIME = threading.Lock()  # dropout draws from torch's one global generator


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def mixed_precision(device: torch.device, arithmetic: str) -> str:
    """What training computes in: "bf16", "fp16", or "no" for plain fp32."""
    if arithmetic == "fp32":
        return "no"
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp16"
    return "bf16" if device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() else "no"


def attention_choices(device: torch.device, precision: str) -> list[str]:
    """Attention implementations to try, fastest first."""
    if device.type == "cpu" and precision == "bf16":  # SDPA's bf16 backward pass is a third slower on a CPU
        return ["eager"]
    flash = device.type == "cuda" and precision == "bf16" and find_spec("flash_attn") is not None
    return ["flash_attention_2"] * flash + ["sdpa", "eager"]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    if not Path(name).is_dir() and (name.startswith((".", "/", "~")) or "\\" in name or name.count("/") > 1):
        raise RecipeError(f"There is no encoder folder at {name}. Check the path, or give a hub id.")
    try:
        yield
    except (OSError, ValueError) as error:
        raise RecipeError(
            f"The encoder {name} cannot be had. "
            "Check its name and the connection, or give --encoder another hub id or a local folder. "
            f"farz does not run encoders that bring their own code.\ntransformers said: {error}"
        ) from None


def tokenizer_definition(encoder: str) -> str:
    """The encoder's tokenizer, as the content of a tokenizer.json."""
    with _explained(encoder):
        config = AutoConfig.from_pretrained(encoder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(encoder, config=config, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise RecipeError(f"The encoder {encoder} has no tokenizer.json or vocab.txt. Use one that has.")
    return tokenizer.backend_tokenizer.to_str()


def within_token_limit(settings: S) -> S:
    """The settings with `max_tokens` no higher than the encoder can read. Some tokenizers state no limit."""
    with _explained(settings.encoder):
        config = AutoConfig.from_pretrained(settings.encoder, trust_remote_code=False)
    limit = getattr(config, "max_position_embeddings", _USUAL_TOKEN_LIMIT)
    if "roberta" in config.model_type:
        limit -= 2  # this family spends two positions on padding
    return msgspec.structs.replace(settings, max_tokens=min(settings.max_tokens, limit))


class TorchNetwork(torch.nn.Module):
    runtime = "torch"

    def __init__(
        self, name: str, settings: FrozenSettings, training: bool = False, device: torch.device | None = None
    ) -> None:
        """While `training`, arithmetic is as quick as the hardware allows. A saved model predicts in fp32."""
        super().__init__()
        self.device, self.pooling = device or best_device(), settings.pooling
        self.precision = mixed_precision(self.device, settings.arithmetic if training else "fp32")
        with _explained(name):
            self.body = _load(
                name, attention_choices(self.device, self.precision), getattr(settings, "attention_dropout", True)
            )
        self.pad_id = self.body.config.pad_token_id or 0
        self.has_segments = getattr(self.body.config, "type_vocab_size", 0) > 1
        self.to(self.device).eval()

    def __getstate__(self) -> dict[str, Any]:
        """Between a cluster's machines the weights travel on the CPU, since only one of them may have a GPU."""
        body = self.body if self.device.type == "cpu" else copy.deepcopy(self.body).cpu()
        return super().__getstate__() | {"_modules": {"body": body}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"device": best_device()})
        self.to(self.device)

    def _run(self, ids: torch.Tensor, attention: torch.Tensor, types: torch.Tensor, **options: Any) -> Any:
        segments = {"token_type_ids": types} if self.has_segments else {}
        return self.body(input_ids=ids, attention_mask=attention, **segments, **options)

    def forward(self, ids: torch.Tensor, attention: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        states = self._run(ids, attention, types).last_hidden_state.float()
        if self.pooling == "cls":
            return states[:, 0]
        weights = attention.unsqueeze(-1).float()
        return (states * weights).sum(dim=1) / weights.sum(dim=1)

    def tensors(self, rows: Sequence[Tokens]) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in padded(rows, self.pad_id)]

    def autocast(self) -> torch.autocast:
        half = torch.float16 if self.precision == "fp16" else torch.bfloat16
        return torch.autocast(self.device.type, half, enabled=self.precision != "no")

    def embed(self, rows: Sequence[Tokens], dropout_seed: int | None = None) -> Array:
        with _ONE_AT_A_TIME, torch.no_grad(), self.autocast():
            self.train(dropout_seed is not None)
            if dropout_seed is not None:
                torch.manual_seed(dropout_seed)
            return self(*self.tensors(rows)).cpu().numpy()

    def attention(self, row: Tokens) -> Array:
        """The last layer's attention to each token, from the positions that pooling reads, averaged over heads."""
        with _ONE_AT_A_TIME, torch.no_grad():
            usual = self.body.config._attn_implementation
            self.eval().body.set_attn_implementation("eager")
            last = self._run(*self.tensors([row]), output_attentions=True).attentions[-1][0].mean(dim=0)
            self.body.set_attn_implementation(usual)
        return (last[0] if self.pooling == "cls" else last.mean(dim=0)).float().cpu().numpy()

    def for_prediction(self) -> None:
        """Leave mixed precision behind, so that the model predicts the same before and after it is saved."""
        self.precision = "no"
        self.float()
        with suppress(ValueError):  # a model without SDPA keeps what it has
            self.body.set_attn_implementation("sdpa")

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder)


def _load(name: str, attentions: list[str], attention_dropout: bool) -> Any:
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if not attention_dropout:  # on a CPU, drawing its masks is a quarter of the time on long texts
        config.attention_probs_dropout_prob = config.attention_dropout = 0.0
    for attention in attentions:
        try:
            body, report = AutoModel.from_pretrained(
                name,
                config=config,
                attn_implementation=attention,
                dtype=torch.float32,
                trust_remote_code=False,
                output_loading_info=True,
            )
            break
        except (ValueError, ImportError):
            if attention == attentions[-1]:
                raise
    if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
        raise ValueError(f"its weights lack {len(missing)} tensors, such as {missing[0]}")
    if getattr(body, "pooler", None) is not None:
        body.pooler = None
    return body
