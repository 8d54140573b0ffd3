"""Texts as an encoder's tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.components.encoders.settings import FrozenSettings
from farz.data.texts import Texts
from farz.text import template

_CHARACTERS_PER_TOKEN = 16
"""No tokenizer packs more into a token on average, so text past this many for each kept token is never read."""


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    type_ids: list[int]


class Tokenizer:
    """It is set up once and never changed afterwards, so threads can share it."""

    def __init__(self, definition: str, settings: FrozenSettings, uses_template: bool) -> None:
        """`definition` is the content of a tokenizer.json. With `uses_template`, raw input is in AbjadMed's form."""
        self.definition = definition
        self.settings = settings
        self.uses_template = uses_template
        assert settings.max_tokens is not None, "the settings have been resolved"
        self.max_tokens = settings.max_tokens
        self._truncating = self._backend()
        self._truncating.enable_truncation(self.max_tokens, strategy="longest_first")
        self.n_special_tokens = self._truncating.num_special_tokens_to_add(False)

    def _backend(self) -> Any:
        import tokenizers

        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.no_truncation()
        return backend

    def _inputs(self, texts: Texts) -> list[str | tuple[str, str]]:
        max_characters, prefix = _CHARACTERS_PER_TOKEN * self.max_tokens, self.settings.prefix or ""
        inputs: list[str | tuple[str, str]] = []
        for typed in zip(texts.questions, texts.answers, strict=True):
            question, answer = (texts.normaliser.clean(text)[:max_characters] for text in typed)
            if self.settings.input == "pair":
                inputs.append((prefix + question, answer) if answer else prefix + question)
            else:
                inputs.append(prefix + (template.join(question, answer) if self.uses_template else question))
        return inputs

    def tokenize(self, texts: Texts) -> list[Tokens]:
        """A decoder's tokenizer makes nothing of an empty text, and no network takes that."""
        rows = self._truncating.encode_batch(self._inputs(texts))
        return [Tokens(row.ids or [0], row.type_ids or [0]) for row in rows]

    def untruncated_lengths(self, texts: Texts) -> Array:
        return np.array([len(row.ids) for row in self._backend().encode_batch(self._inputs(texts))])

    def sum_by_word(self, texts: Texts, token_weights: Array) -> list[tuple[str, float]]:
        """The first text's words, each with the sum of its tokens' weights."""
        given = self._inputs(texts)[0]
        encoded = self._truncating.encode_batch([given])[0]
        tokens = list(zip(encoded.sequence_ids, encoded.offsets, token_weights, strict=False))
        words = []
        for number, sequence in enumerate([given] if isinstance(given, str) else given):
            token_ends = [(end, weight) for sequence_id, (_, end), weight in tokens if sequence_id == number]
            word_end = 0
            for word in sequence.split():
                word_start = sequence.index(word, word_end)
                word_end = word_start + len(word)
                words.append((word, float(sum(weight for end, weight in token_ends if word_start < end <= word_end))))
        return words


def token_lengths(rows: Sequence[Tokens]) -> Array:
    return np.array([len(row.ids) for row in rows])


def padded(rows: Sequence[Tokens], pad_id: int) -> tuple[Array, Array, Array]:
    """Ids, attention mask and type ids, as long as the longest row."""
    ids = np.full((len(rows), token_lengths(rows).max()), pad_id, np.int64)
    attention_mask, type_ids = np.zeros_like(ids), np.zeros_like(ids)
    for number, row in enumerate(rows):
        length = len(row.ids)
        ids[number, :length] = row.ids
        attention_mask[number, :length] = 1
        type_ids[number, :length] = row.type_ids
    return ids, attention_mask, type_ids


def similar_lengths(lengths: Array, max_tokens: int) -> Iterator[Array]:
    """Positions in groups of like length, none holding more than `max_tokens` once padded."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        stop = start + max(1, max_tokens // int(lengths[order[start]]))
        yield order[start:stop]
        start = stop
