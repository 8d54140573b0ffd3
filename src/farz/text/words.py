"""Many texts as word numbers. Each distinct token is normalised once, however often it occurs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from farz.arrays import Array, hash_sequences, offsets_of, ranges
from farz.lazy import cached_property
from farz.text.normaliser import Normaliser
from farz.text.tokens import Tokens


@dataclass(frozen=True)
class Words:
    letters: Array
    """The code points of every distinct word, each with a space before and after it."""
    bounds: Array
    """Where each distinct word lies in `letters`."""
    hashes: Array
    """A 64-bit hash of each distinct word."""
    ids: Array
    """The words of all the texts, in order."""
    offsets: Array
    """Where each text lies in `ids`."""
    after_break: Array
    """For each entry of `ids`, whether punctuation or a line break parts it from the word before."""

    @classmethod
    def of(cls, texts: Iterable[str], normaliser: Normaliser) -> "Words":
        tokens = Tokens.of(texts, normaliser)
        # A token may fold to any number of words. The line feed after each is a break, which tells where they end.
        folded = Tokens.of_text(normaliser.fold(tokens.distinct))
        words, word_ids, word_offsets = folded.distinct.split(), folded.ids, np.r_[0, folded.breaks]
        lengths = np.diff(word_offsets)[tokens.ids]
        letters = np.frombuffer("".join([f" {word} " for word in words]).encode("utf-32-le"), np.uint32)
        widths = np.fromiter(map(len, words), np.int64, len(words)) + 2
        bounds = offsets_of(widths)
        hashes = hash_sequences(letters, bounds)
        # Numbering words by their hash fixes the order of every later sum, so that a text's scores are the same
        # to the last bit whatever it is batched with.
        order = np.argsort(hashes)
        ids = np.argsort(order).astype(np.int32)[word_ids][ranges(word_offsets[tokens.ids], lengths)]
        letters = letters[ranges(bounds[order], widths[order])]
        token_starts, after_break = offsets_of(lengths), np.zeros(len(ids) + 1, bool)
        after_break[token_starts[tokens.breaks]] = True
        offsets = token_starts[tokens.offsets]
        return cls(letters, offsets_of(widths[order]), hashes[order], ids, offsets, after_break[:-1])

    def __add__(self, other: "Words") -> "Words":
        hashes, first, numbers = np.unique(np.r_[self.hashes, other.hashes], return_index=True, return_inverse=True)
        bounds = np.r_[self.bounds, other.bounds[1:] + len(self.letters)]
        widths = np.diff(bounds)[first]
        letters = np.r_[self.letters, other.letters][ranges(bounds[first], widths)]
        ids = numbers.astype(np.int32)[np.r_[self.ids, other.ids + len(self.hashes)]]
        offsets = np.r_[self.offsets, other.offsets[1:] + len(self.ids)]
        return Words(letters, offsets_of(widths), hashes, ids, offsets, np.r_[self.after_break, other.after_break])

    @cached_property
    def distinct(self) -> list[str]:
        """The word that each number stands for."""
        return self.letters.tobytes().decode("utf-32-le").split()

    def between(self, start: int, end: int) -> list[str]:
        """The words at these positions of `ids`."""
        distinct = self.distinct
        return [distinct[id] for id in self.ids[start:end].tolist()]

    def lists(self) -> list[list[str]]:
        """Each text's words."""
        in_order = self.between(0, len(self.ids))
        return [in_order[start:end] for start, end in pairwise(self.offsets.tolist())]

    @cached_property
    def text_of_each(self) -> Array:
        """For each entry of `ids`, the text that it is in."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def starts_a_text(self) -> Array:
        """For each entry of `ids`."""
        starts = np.zeros(len(self.ids) + 1, bool)
        starts[self.offsets] = True
        return starts[:-1]

    def is_word_that(self, holds: Callable[[str], bool]) -> Array:
        """For each entry of `ids`. Each distinct word is tested once."""
        return np.fromiter(map(holds, self.distinct), bool, len(self.distinct))[self.ids]

    def is_among(self, wanted: Collection[str]) -> Array:
        return self.is_word_that(wanted.__contains__)

    def is_among_without_and(self, wanted: Collection[str]) -> Array:
        """The same, once any attached "and" is taken off."""
        return np.fromiter(map(wanted.__contains__, self._without_and), bool, len(self.distinct))[self.ids]

    @cached_property
    def _without_and(self) -> list[str]:
        return [word.removeprefix("و") for word in self.distinct]

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def take(self, texts: Array, emptied: Array | bool = False) -> "Words":
        """Those texts, with no words where `emptied` is true."""
        lengths = np.where(emptied, 0, self.lengths[texts])
        kept = ranges(self.offsets[texts], lengths)
        is_used = np.zeros(len(self.hashes), bool)
        is_used[ids := self.ids[kept]] = True
        widths, new_ids = np.diff(self.bounds)[is_used], np.cumsum(is_used, dtype=np.int32) - 1
        letters = self.letters[ranges(self.bounds[:-1][is_used], widths)]
        return Words(
            letters, offsets_of(widths), self.hashes[is_used], new_ids[ids], offsets_of(lengths), self.after_break[kept]
        )

    def edited(self, edits: Mapping[int, str | None], normaliser: Normaliser) -> "Words":
        """With other words at some positions of `ids`. None deletes the word."""
        replacements = {position: word for position, word in edits.items() if word is not None}
        joined, n_words = self + Words.of(replacements.values(), normaliser), len(self.ids)
        ids = joined.ids[:n_words].copy()
        ids[list(replacements)] = joined.ids[n_words:]
        is_kept = np.ones(n_words, bool)
        is_kept[list(edits.keys() - replacements.keys())] = False
        # A break before a deleted word passes to the next word.
        after_break = np.diff(np.cumsum(self.after_break)[is_kept], prepend=0) > 0
        return replace(joined, ids=ids[is_kept], offsets=offsets_of(is_kept)[self.offsets], after_break=after_break)
