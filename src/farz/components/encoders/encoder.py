"""A pretrained encoder as a representation: tokenising, batching and pooling, whatever runs the network."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from farz import progress
from farz.arrays import Array
from farz.components.vectors import Dense
from farz.data.texts import Texts
from farz.recipes.settings import Frozen, Tuned
from farz.text import template
from farz.text.normalising import clean

_BATCH_TOKENS = 2048
_WHITENING_FLOOR = 0.5
"""Added to each variance, as a share of their mean, so that the faintest directions are not blown up."""
_CHARACTERS_PER_TOKEN = 16
"""No tokenizer packs more into a token on average, so text past this many for each kept token is never read."""


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    types: list[int]


class Reader:
    """A tokenizer, set up once. It is never changed afterwards, so threads can share it."""

    def __init__(self, description: str, settings: Frozen, templated: bool) -> None:
        from tokenizers import Tokenizer

        self.description, self.settings, self.templated = description, settings, templated
        self.tokenizer = Tokenizer.from_str(description)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(settings.max_tokens, strategy="longest_first")

    def inputs(self, texts: Texts) -> list[str | tuple[str, str]]:
        most, prefix = _CHARACTERS_PER_TOKEN * self.settings.max_tokens, self.settings.prefix
        parts = [(clean(q)[:most], clean(a)[:most]) for q, a in zip(texts.questions, texts.answers, strict=True)]
        if self.settings.input == "pair":
            return [(prefix + question, answer) if answer else prefix + question for question, answer in parts]
        return [prefix + (template.join(*part) if self.templated else part[0]) for part in parts]

    def read(self, texts: Texts) -> list[Tokens]:
        return [Tokens(one.ids, one.type_ids) for one in self.tokenizer.encode_batch(self.inputs(texts))]

    def untruncated_lengths(self, texts: Texts) -> Array:
        whole = type(self.tokenizer).from_str(self.description)
        whole.no_padding()
        whole.no_truncation()
        return np.array([len(one.ids) for one in whole.encode_batch(self.inputs(texts))])


def padded(rows: Sequence[Tokens], pad: int) -> tuple[Array, Array, Array]:
    """Ids, attention mask and segment types, as long as the longest row."""
    ids = np.full((len(rows), max(len(row.ids) for row in rows)), pad, np.int64)
    attention, types = np.zeros_like(ids), np.zeros_like(ids)
    for at, row in enumerate(rows):
        length = len(row.ids)
        ids[at, :length], attention[at, :length], types[at, :length] = row.ids, 1, row.types
    return ids, attention, types


def similar_lengths(lengths: Array, most_tokens: int) -> Iterator[Array]:
    """Positions in groups of like length, none holding more than `most_tokens` once padded."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        stop = start + max(1, most_tokens // int(lengths[order[start]]))
        yield order[start:stop]
        start = stop


class Network(Protocol):
    """PyTorch or ONNX Runtime."""

    runtime: str

    def embed(self, rows: Sequence[Tokens], dropout_seed: int | None = None) -> Array: ...

    def save(self, folder: Path) -> None: ...


def embed(network: Network, rows: Sequence[Tokens], passes: int = 1) -> Array:
    """Rows by passes by dimensions. Dropout is seeded by the text, so a result never depends on its batch."""
    lengths = np.array([len(row.ids) for row in rows])
    vectors: dict[int, Array] = {}
    with progress.bar(int(lengths.sum()), "Encoding", "token") as bar:
        for batch in similar_lengths(lengths, _BATCH_TOKENS if passes == 1 else 1):
            some = [rows[at] for at in batch]
            if passes == 1:
                vectors.update(zip(batch.tolist(), network.embed(some)[:, None], strict=True))
            else:
                vectors[int(batch[0])] = network.embed(some * passes, zlib.crc32(repr(some[0].ids).encode()))
            bar.update(int(lengths[batch].sum()))
    return np.stack([vectors[at] for at in range(len(rows))])


@dataclass(frozen=True)
class Encoder:
    settings: Frozen
    reader: Reader
    network: Network
    centre: Array
    whitening: Array | None = None
    layer: Array | None = None

    @classmethod
    def fit(
        cls, settings: Frozen, reader: Reader, network: Network, vectors: Array, layer: Array | None = None
    ) -> "Encoder":
        """Whitening shrinks the few directions in which all texts vary most, which would drown a cosine."""
        rows, whitening = vectors.mean(axis=1), None
        centre = rows.mean(axis=0)
        if settings.whiten:
            variances, directions = np.linalg.eigh((rows - centre).T @ (rows - centre))
            whitening = directions / np.sqrt(variances / (variances.mean() + 1e-9) + _WHITENING_FLOOR)
        return cls(settings, reader, network, centre, whitening, layer)

    @property
    def passes(self) -> int:
        return self.settings.passes if isinstance(self.settings, Tuned) else 1

    def vectors(self, texts: Texts) -> Dense:
        passes = embed(self.network, self.reader.read(texts), self.passes)
        return self.transform(passes * (texts.word_counts > 0)[:, None, None])

    def transform(self, passes: Array) -> Dense:
        return Dense(passes, self.centre, self.whitening, self.layer)
