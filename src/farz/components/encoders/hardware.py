"""Which device an encoder runs on, and how it computes there."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from farz.errors import FarzError, FinetuningError

log = logging.getLogger(__name__)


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


def attention_choices(device: torch.device, precision: str, uses_dropout: bool) -> list[str]:
    """Attention implementations to try, fastest first. On a GPU, SDPA picks FlashAttention's kernel by itself."""
    is_slow = device.type == "cpu" and precision == "bf16"  # SDPA's bf16 backward pass is a third slower on a CPU
    is_missing = device.type == "mps" and uses_dropout  # Apple's kernel has no dropout
    return ["eager"] if is_slow or is_missing else ["sdpa", "eager"]


def described(device: torch.device, precision: str) -> str:
    names = {"cpu": "the CPU", "mps": "the Apple GPU"}
    name = names.get(device.type) or f"the GPU {torch.cuda.get_device_name(device)}"
    return f"on {name} in {'fp32' if precision == 'no' else precision}"


@cache
def announce_prediction(device: torch.device) -> None:
    """Once, however many encoders a model has."""
    log.info("The encoder predicts %s.", described(device, "no"))


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's error has a type of its own."""
    return isinstance(error, torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )


@contextmanager
def explaining_memory(is_finetuning: bool = False) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        cause = "The encoder ran out of memory."
        remedy = "Free the GPU, lower --set max_tokens, or choose a smaller --encoder."
        if is_finetuning:
            raise FinetuningError(cause, f"{remedy} --set freeze_layers=6 also needs less.") from None
        raise FarzError(f'{cause} {remedy} To use the CPU instead, set CUDA_VISIBLE_DEVICES="".') from None
