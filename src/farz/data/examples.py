"""Examples: questions with their optional answers, context, labels, groups and ids."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, TypedDict

import numpy as np

from farz.arrays import Array
from farz.data.account import Account
from farz.data.labels import Label
from farz.data.texts import Texts
from farz.errors import DataError

Id = str | int | None


@dataclass(frozen=True)
class Example:
    """One example, for those who build their data in code. A list of them is accepted wherever a table is.

    Args:
        question: What the patient wrote.
        labels: Its class, or several classes if any of them is right. Leave it out to predict.
        answer: The doctor's answer, if there is one.
        context: Further inputs by name, such as `{"age": 3}`.
        group: Examples with the same group, such as one patient's, are never split between folds.
        id: Comes back in predictions and reports. By default it is the example's number, from 0.
    """

    question: str
    _: KW_ONLY
    labels: Label | Sequence[Label] = ()
    answer: str = ""
    context: Mapping[str, Any] | None = None
    group: str | int | None = None
    id: Id = None


class SkippedRows(TypedDict):
    without_text: int
    without_label: int


@dataclass(frozen=True)
class Examples:
    """Many examples, held column by column."""

    source: str
    """How messages name the table that they came from."""
    texts: Texts
    ids: list[Id]
    labels: list[tuple[str, ...]]
    """Each example's labels: none, one or several."""
    label_names: list[str | None]
    """Where the table has both `label` and `category`, the category. It names the example's first label."""
    groups: list[str | None]
    has_own_id: Array
    """False where the id is only the row's number."""
    row_numbers: Array
    """As a spreadsheet shows them. In a table in memory they count from 0."""
    accounts: list[Account] = field(default_factory=list)
    """What was read from each of the tables."""
    label_spellings: list[list[str]] = field(default_factory=list)
    """Each class that the tables spell in several ways, with the spelling that `labels` has first."""

    @classmethod
    def numbered(cls, source: str, texts: Texts, labels: list[tuple[str, ...]] | None = None) -> "Examples":
        n_rows = len(texts)
        names: list[str | None] = [None] * n_rows
        return cls(
            source,
            texts,
            [*range(n_rows)],
            labels or [()] * n_rows,
            names,
            names.copy(),
            np.zeros(n_rows, bool),
            np.arange(n_rows),
        )

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            f"{self.source} + {other.source}",
            self.texts + other.texts,
            self.ids + other.ids,
            self.labels + other.labels,
            self.label_names + other.label_names,
            self.groups + other.groups,
            np.r_[self.has_own_id, other.has_own_id],
            np.r_[self.row_numbers, other.row_numbers],
        )

    def take(self, rows: Array) -> "Examples":
        numbers = rows.tolist()
        return Examples(
            self.source,
            self.texts.take(rows),
            [self.ids[row] for row in numbers],
            [self.labels[row] for row in numbers],
            [self.label_names[row] for row in numbers],
            [self.groups[row] for row in numbers],
            self.has_own_id[rows],
            self.row_numbers[rows],
            self.accounts,
            self.label_spellings,
        )

    def where(self, keep: Array) -> "Examples":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def with_texts(self, texts: Texts) -> "Examples":
        return replace(self, texts=texts)

    @property
    def has_label(self) -> Array:
        return np.array([bool(labels) for labels in self.labels], bool)

    def usable(self) -> tuple["Examples", SkippedRows]:
        """The examples that have both words and a label, and how many were skipped for lack of each."""
        has_words, has_label = self.texts.word_counts > 0, self.has_label
        if not (has_words & has_label).any():
            raise DataError(f"{self.source} has no row with both a text and a label. Fill in both columns.")
        skipped = SkippedRows(without_text=int((~has_words).sum()), without_label=int((has_words & ~has_label).sum()))
        return self.where(has_words & has_label), skipped

    @property
    def fingerprint(self) -> str:
        """A hash of the normalised texts, the labels, the groups and the context. The file's format does not count."""
        digest = hashlib.sha256(self.texts.keys.astype("<u8").tobytes())
        labels = [labels[0] if len(labels) == 1 else labels for labels in self.labels]
        digest.update(repr((labels, self.groups)).encode())
        return digest.hexdigest()
