"""Run an encoder's network over many texts, whichever runtime holds it."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from farz import progress
from farz.arrays import Array
from farz.components.encoders.tokenizer import Tokens, similar_lengths, token_lengths

_BATCH_TOKENS = 2048
"""Tokens in one forward pass: enough to keep a CPU busy, in little memory."""


class Network(Protocol):
    """PyTorch or ONNX Runtime."""

    runtime: str

    def embed(self, rows: Sequence[Tokens], dropout_seed: int | None = None) -> Array: ...

    def attention(self, row: Tokens) -> Array | None: ...

    def save(self, folder: Path) -> None: ...


def embed(network: Network, rows: Sequence[Tokens], passes: int = 1) -> Array:
    """Rows by passes by dimensions. Dropout is seeded by the text, so a result never depends on its batch."""
    lengths = token_lengths(rows)
    vectors: dict[int, Array] = {}
    with progress.bar(int(lengths.sum()), "Encoding", "token") as bar:
        for batch in similar_lengths(lengths, _BATCH_TOKENS if passes == 1 else 1):
            if passes == 1:
                vectors.update(zip(batch.tolist(), network.embed([rows[at] for at in batch])[:, None], strict=True))
            else:
                row = rows[batch[0]]
                vectors[int(batch[0])] = network.embed([row] * passes, zlib.crc32(repr(row.ids).encode()))
            bar.update(int(lengths[batch].sum()))
    return np.stack([vectors[number] for number in range(len(rows))])
