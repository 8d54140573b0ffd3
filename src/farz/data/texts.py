"""The input side of examples: questions, each with an optional answer and optional context."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from itertools import chain
from numbers import Number, Real
from typing import Any, cast

import numpy as np

from farz.arrays import Array, hash_sequences, scramble
from farz.data.column_names import context_key, same_context
from farz.errors import TableError
from farz.lazy import cached_property
from farz.text import template
from farz.text.normaliser import Normaliser, latest
from farz.text.words import Words

MAX_CHARACTERS = 100_000
"""The longest question and answer together. It is far above any real one, and bounds what one row can cost."""
BATCH_ROWS = 20_000
"""How many rows are scored at once, which bounds memory."""
_LONGEST_CONTEXT = 200
"""A value is a number or a category, so anything past this many characters says nothing more."""
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d{1,17})?")


def check_length(length: int, where: str, row: int | None = None) -> None:
    if length > MAX_CHARACTERS:
        message = (
            f"{where} has {length:,} characters; the limit is {MAX_CHARACTERS:,}. Shorten that text or take it out."
        )
        raise TableError("text_too_long", message, row=row)


def is_missing(value: Any) -> bool:
    """None, NaN, or one of pandas' own markers for a missing value."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def context_value(cell: Any) -> Any:
    """A cell of a context column: None if it is empty, and a float if it is a plain number, in any kind of file."""
    if not isinstance(cell, str):
        return None if np.ndim(cell) == 0 and not isinstance(cell, Mapping) and is_missing(cell) else cell
    text = cell.strip()[:_LONGEST_CONTEXT]
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else text or None


def context_of(rows: Sequence[Mapping[str, Any] | None]) -> dict[str, Array]:
    """From each row's values by name, each name's values by row."""
    context: dict[str, Array] = {}
    name_of_key: dict[str, str] = {}
    for number, row in enumerate(rows):
        for given, cell in (row or {}).items():
            name = name_of_key.setdefault(context_key(given), str(given))
            if name not in context:
                context[name] = np.full(len(rows), None)
            context[name][number] = context_value(cell)
    return context


def _context_digest(name: str, value: Any) -> bytes:
    """Equal for 3 and 3.0, which a frame does not keep apart, and taken over every item of an array."""
    plain = float(value) if isinstance(value, Real) else value.tolist() if isinstance(value, np.ndarray) else value
    return hashlib.blake2b(f"{name}={plain}".encode(errors="replace"), digest_size=8).digest()


def cell_text(value: Any, where: str) -> str:
    """A cell as text. A row or any other object is refused: its printed form could carry a label into the input."""
    if isinstance(value, str):
        return value
    if hasattr(value, "as_py"):  # a cell of an Arrow column
        return cell_text(value.as_py(), where)
    if isinstance(value, list | tuple | np.ndarray) and len(value) == 1:  # a row of a table with one column
        return cell_text(value[0], where)
    if not isinstance(value, Iterable):
        if is_missing(value):
            return ""
        if isinstance(value, float) and value.is_integer():  # a workbook has no integers
            return str(int(value))
        if isinstance(value, Number | np.generic | date | time | timedelta):  # what a spreadsheet makes of some cells
            return str(value)
    raise TableError(
        "not_a_text",
        f"{where} is not a text: its type is {type(value).__name__}. "
        "Pass the texts alone, or a table with named columns.",
    )


@dataclass(frozen=True)
class Texts:
    """What a representation reads. It never holds a label."""

    questions: list[str]
    answers: list[str]
    """An empty string where there is no answer."""
    context: Mapping[str, Array] = field(default_factory=dict)
    """Further inputs by name, such as an age, each with one entry for each row."""
    normaliser: Normaliser = field(default_factory=latest)
    own_vectors: Array | None = None
    """The vectors that the user brought for these rows, once they are attached."""

    @classmethod
    def parse(cls, texts: Iterable[Any]) -> "Texts":
        """Split texts that may be in AbjadMed's template. A missing value counts as an empty text."""
        questions, answers = [], []
        for number, value in enumerate(texts):
            where = f"Text {number} (counting from 0)"
            text = cell_text(value, where)
            check_length(len(text), where)
            question, answer = template.split(text)
            questions.append(question)
            answers.append(answer)
        return cls(questions, answers)

    @classmethod
    def of_questions(cls, questions: list[str]) -> "Texts":
        return cls(questions, [""] * len(questions))

    def __len__(self) -> int:
        return len(self.questions)

    def __add__(self, other: "Texts") -> "Texts":
        if not len(other):
            return self
        names = {context_key(name): name for name in (*other.context, *self.context)}.values()
        context = {name: np.concatenate([self.context_values(name), other.context_values(name)]) for name in names}
        vectors = None if self.own_vectors is None else np.vstack([self.own_vectors, cast(Array, other.own_vectors)])
        joined = Texts(
            self.questions + other.questions, self.answers + other.answers, context, self.normaliser, vectors
        )
        if self._has_words:
            joined._set_words(self.words + other.normalised_by(self.normaliser).words)
        return joined

    def text(self, row: int) -> str:
        """One row as a single string: the question alone, or the template if it has an answer."""
        question, answer = self.questions[row], self.answers[row]
        return template.join(question, answer) if answer else question

    def normalised(self) -> list[str]:
        """Each row's question and answer as one string, with contact details masked and the spelling folded."""
        sections = self.words.lists()
        return [" ".join(question + answer) for question, answer in zip(sections[::2], sections[1::2], strict=True)]

    def context_values(self, name: str) -> Array:
        """One kind of context for each row, with None where it was not given."""
        name = next((own for own in (name, *self.context) if own in self.context and same_context(own, name)), name)
        return self.context[name] if name in self.context else np.full(len(self), None)

    def with_context(self, context: Mapping[str, Array]) -> "Texts":
        return self._with_same_words(context=context)

    def with_own_vectors(self, vectors: Array) -> "Texts":
        return self._with_same_words(own_vectors=vectors)

    def _with_same_words(self, **changes: Any) -> "Texts":
        changed = replace(self, **changes)
        if self._has_words:
            changed._set_words(self.words)
        return changed

    def read_as(self, words: Words) -> "Texts":
        """The same strings, which stand for other words: what a representation counts, though not what it encodes."""
        read = replace(self)
        read._set_words(words)
        return read

    def with_questions(self, questions: Mapping[int, str]) -> "Texts":
        """With other questions in some rows. Only those are split into words anew."""
        changed = replace(self, questions=[questions.get(row, own) for row, own in enumerate(self.questions)])
        sequences = np.arange(2 * len(self))
        sequences[[2 * row for row in questions]] = len(sequences) + np.arange(len(questions))
        changed._set_words((self.words + Words.of(questions.values(), self.normaliser)).take(sequences))
        return changed

    def normalised_by(self, normaliser: Normaliser) -> "Texts":
        return self if normaliser == self.normaliser else replace(self, normaliser=normaliser)

    @cached_property
    def words(self) -> Words:
        """Two sequences of words for each row: its question, then its answer."""
        return Words.of(chain.from_iterable(zip(self.questions, self.answers, strict=True)), self.normaliser)

    # Splitting words is the costly step, so texts that are made from others inherit the words where those are known.
    @property
    def _has_words(self) -> bool:
        return "words" in self.__dict__

    def _set_words(self, words: Words) -> None:
        self.__dict__["words"] = words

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
        """A hash of each normalised row, which identifies a case. Without answer and context it is the question's."""
        return self.text_keys + self._context_hashes

    @property
    def text_keys(self) -> Array:
        """The keys that the rows would have without their context."""
        return self._hashes[0::2] + scramble(self._hashes[1::2])

    @cached_property
    def _context_hashes(self) -> Array:
        hashes = np.zeros(len(self), np.uint64)
        for name, values in self.context.items():
            key = context_key(name)
            digests = (bytes(8) if value is None else _context_digest(key, value) for value in values)
            hashes += np.frombuffer(b"".join(digests), "<u8")
        return hashes

    @property
    def repeat_keys(self) -> Array:
        """Equal for rows that repeat a question, whatever their answers. A row without one goes by its answer."""
        return np.where(self.has_question, self.question_keys, self.keys)

    def take(self, rows: Array, cut_answers: Array | bool = False) -> "Texts":
        """Those rows, without the answer where `cut_answers` is true."""
        is_cut = np.broadcast_to(cut_answers, len(rows))
        numbers = rows.tolist()
        questions = [self.questions[row] for row in numbers]
        answers = ["" if cut else self.answers[row] for row, cut in zip(numbers, is_cut.tolist(), strict=True)]
        context = {name: values[rows] for name, values in self.context.items()}
        vectors = None if self.own_vectors is None else self.own_vectors[rows]
        taken = Texts(questions, answers, context, self.normaliser, vectors)
        if self._has_words:
            sequences = np.column_stack([2 * rows, 2 * rows + 1]).ravel()
            emptied = np.column_stack([np.zeros(len(rows), bool), is_cut]).ravel()
            taken._set_words(self.words.take(sequences, emptied))
        return taken

    def batches(self) -> Iterator[tuple[Array, "Texts"]]:
        """The rows in runs short enough to score at once."""
        for start in range(0, len(self), BATCH_ROWS):
            rows = np.arange(start, min(start + BATCH_ROWS, len(self)))
            yield rows, self if len(rows) == len(self) else self.take(rows)

    def without_answers(self) -> "Texts":
        return self.take(np.arange(len(self)), cut_answers=True)
