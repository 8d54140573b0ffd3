"""Consultations: questions, each with or without a doctor's answer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from farz.arrays import Array, hash_sequences, scramble
from farz.errors import DataError
from farz.text import template
from farz.text.words import Words

MAX_CHARACTERS = 100_000
BATCH_ROWS = 20_000


def check_length(length: int, where: str) -> None:
    if length > MAX_CHARACTERS:
        raise DataError(
            f"{where} has {length:,} characters; the limit is {MAX_CHARACTERS:,}. Shorten that text or take it out."
        )


def is_missing(value: Any) -> bool:
    """None, NaN, or one of pandas' own markers for a missing value."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


@dataclass(frozen=True)
class Texts:
    questions: list[str]
    answers: list[str]
    """An empty string where there is no answer."""

    @classmethod
    def parse(cls, texts: Iterable[Any]) -> "Texts":
        """Split texts that may be in AbjadMed's template. A missing value counts as an empty text."""
        parsed = cls([], [])
        for number, value in enumerate(texts):
            text = value if isinstance(value, str) else "" if is_missing(value) else str(value)
            check_length(len(text), f"Text {number} (counting from 0)")
            question, answer = template.split(text)
            parsed.questions.append(question)
            parsed.answers.append(answer)
        return parsed

    def __len__(self) -> int:
        return len(self.questions)

    def __add__(self, other: "Texts") -> "Texts":
        joined = Texts(self.questions + other.questions, self.answers + other.answers)
        if "words" in self.__dict__:
            joined.__dict__["words"] = self.words + other.words
        return joined

    def text(self, row: int) -> str:
        """One consultation as a single string: the question alone, or the template if it has an answer."""
        question, answer = self.questions[row], self.answers[row]
        return template.join(question, answer) if answer else question

    @cached_property
    def words(self) -> Words:
        """Two texts for each consultation: its question, then its answer."""
        return Words.of(chain.from_iterable(zip(self.questions, self.answers, strict=True)))

    @property
    def has_question(self) -> Array:
        return self.words.lengths[0::2] > 0

    @property
    def has_answer(self) -> Array:
        return self.words.lengths[1::2] > 0

    @property
    def word_counts(self) -> Array:
        return np.diff(self.words.offsets[0::2])

    @cached_property
    def _hashes(self) -> Array:
        return hash_sequences(self.words.hashes[self.words.ids], self.words.offsets)

    @property
    def question_keys(self) -> Array:
        """A hash of each normalised question."""
        return self._hashes[0::2]

    @property
    def keys(self) -> Array:
        """A hash of each normalised consultation. Without an answer it equals the question's."""
        return self._hashes[0::2] + scramble(self._hashes[1::2])

    def take(self, rows: Array, bare: Array | bool = False) -> "Texts":
        """Those rows, without the answer where `bare` is true."""
        cut = np.broadcast_to(bare, len(rows))
        picked = rows.tolist()
        answers = ["" if gone else self.answers[row] for row, gone in zip(picked, cut.tolist(), strict=True)]
        taken = Texts([self.questions[row] for row in picked], answers)
        if "words" in self.__dict__:
            parts = np.column_stack([2 * rows, 2 * rows + 1]).ravel()
            emptied = np.column_stack([np.zeros(len(rows), bool), cut]).ravel()
            taken.__dict__["words"] = self.words.take(parts, emptied)
        return taken

    def batches(self) -> Iterator[tuple[Array, "Texts"]]:
        """The rows in runs short enough to score at once."""
        for start in range(0, len(self), BATCH_ROWS):
            rows = np.arange(start, min(start + BATCH_ROWS, len(self)))
            yield rows, self if len(rows) == len(self) else self.take(rows)

    def without_answers(self) -> "Texts":
        return self.take(np.arange(len(self)), bare=True)
