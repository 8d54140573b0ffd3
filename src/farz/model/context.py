"""What an age, a sex or another column of context says about the class.

Each column is a naive Bayes model of its own. Its evidence is added to the logits that the text gives, so it works
with every recipe, and a value that is missing adds nothing.
"""

import hashlib
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from farz.arrays import Array, index_of
from farz.data.column_names import AGE, SEX, context_key
from farz.data.labels import class_key, tidy
from farz.data.texts import Texts
from farz.knowledge.content import read_language
from farz.text.amounts import parse_amount
from farz.text.language import AgeWords, Language
from farz.text.normaliser import latest

log = logging.getLogger(__name__)
_OLDEST = 120
_SEXES = {
    class_key(word): sex
    for sex, words in {
        "male": "male m man boy homme ذكر ذ رجل ولد",
        "female": "female f woman girl femme أنثى ث امرأة بنت سيدة",
    }.items()
    for word in words.split()
}


@dataclass(frozen=True)
class Bins:
    """Where each row's value lies: between a lower bin and the next, or nowhere if it is missing."""

    lower: Array
    """-1 for a missing value."""
    upper_share: Array

    @property
    def is_given(self) -> Array:
        return self.lower >= 0

    def take(self, rows: Array) -> "Bins":
        return Bins(self.lower[rows], self.upper_share[rows])

    def interpolate(self, table: Array) -> Array:
        """From a table with a row for each bin. A missing value gets zeros."""
        upper, share = np.minimum(self.lower + 1, len(table) - 1), self.upper_share[:, None]
        return (((1 - share) * table[self.lower] + share * table[upper]) * self.is_given[:, None]).astype(np.float32)


@dataclass(frozen=True)
class ContextColumn:
    """It has either knots or categories."""

    name: str
    knots: Array
    """For numbers: the rising values at which the bins lie."""
    category_hashes: Array
    """For categories: one for each bin. No value is kept as it was written."""
    log_ratios: Array
    """Bins by classes: how much likelier the value is in the class than overall."""

    def bins(self, texts: Texts) -> Bins:
        values = texts.context_values(self.name)
        if not len(self.knots):
            return Bins(index_of(category_hashes(self.name, values), self.category_hashes), np.zeros(len(values)))
        amounts = numbers(self.name, values)
        places = np.nan_to_num(np.interp(amounts, self.knots, np.arange(len(self.knots))), nan=-1)
        return Bins(np.floor(places).astype(int), places % 1)


@dataclass(frozen=True)
class ContextEvidence:
    """By the name of the column."""

    is_given: dict[str, Array]
    log_ratios: dict[str, Array]
    """Rows by classes."""

    @classmethod
    def of(cls, columns: Sequence[ContextColumn], texts: Texts) -> "ContextEvidence":
        bins = {column.name: column.bins(texts) for column in columns}
        return cls(
            {name: column_bins.is_given for name, column_bins in bins.items()},
            {column.name: bins[column.name].interpolate(column.log_ratios) for column in columns},
        )

    def take(self, rows: Array) -> "ContextEvidence":
        return ContextEvidence(
            {name: values[rows] for name, values in self.is_given.items()},
            {name: values[rows] for name, values in self.log_ratios.items()},
        )

    def has_all(self, names: Sequence[str], n_rows: int) -> Array:
        return np.logical_and.reduce([np.ones(n_rows, bool), *(self.is_given[name] for name in names)])

    def weighted(self, weights: Mapping[str, float]) -> Array | float:
        return sum((weight * self.log_ratios[name] for name, weight in weights.items()), 0.0)


def count_unread(columns: Sequence[ContextColumn], texts: Texts, reads_age: bool) -> dict[str, int]:
    """By column, how many values were given and count as missing, being no amount or no known category."""
    is_read = {column.name: column.bins(texts).is_given for column in columns}
    if reads_age and not any(context_key(name) == AGE for name in is_read):
        is_read[AGE] = ~np.isnan(numbers(AGE, texts.context_values(AGE)))
    counts = {
        name: sum(value is not None for value in texts.context_values(name)[~read]) for name, read in is_read.items()
    }
    return {name: count for name, count in counts.items() if count}


def unread_notices(counts: Mapping[str, int]) -> list[str]:
    return [f"Values of {name!r} that are not understood, and count as missing: {n:,}." for name, n in counts.items()]


def warn_of_unread(counts: Mapping[str, int]) -> None:
    for notice in unread_notices(counts):
        log.warning("%s", notice)


def numbers(name: str, values: Array) -> Array:
    """NaN where a value is no amount, or is an age that nobody has, such as the -1 that stands for an unknown one."""
    amounts = np.array([_amount(value) for value in values], float)
    if context_key(name) == AGE:
        amounts[(amounts < 0) | (amounts > _OLDEST)] = np.nan
    return amounts


def _amount(value: Any) -> float:
    if isinstance(value, str):
        return _amount_in(value)
    try:
        amount = float(value) if isinstance(value, Real) or type(value).__name__ == "Decimal" else math.nan
    except OverflowError:
        return math.nan
    return amount if math.isfinite(amount) else math.nan


@lru_cache(maxsize=4096)
def _amount_in(text: str) -> float:
    amount = parse_amount(text, _age_words())
    return math.nan if amount is None else amount


@cache
def _age_words() -> AgeWords:
    return Language.of(read_language(), latest()).age


def category_hashes(name: str, values: Array) -> Array:
    """Equal for the spellings of one category, and 0 for a missing value or one that is a list."""
    is_sex = context_key(name) == SEX
    categories = [tidy(value) if np.isscalar(value) else None for value in values]
    hashes = {category: _category_hash(category, is_sex) for category in set(categories) if category}
    return np.array([hashes.get(category or "", 0) for category in categories], np.uint64)


def _category_hash(category: str, is_sex: bool) -> int:
    key = class_key(category)
    key = _SEXES.get(key, key) if is_sex else key
    return int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest())
