"""Many texts as word numbers. Each distinct token is normalised once, however often it occurs."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from farz.arrays import Array, hash_sequences, offsets_of, ranges
from farz.text.normaliser import Normaliser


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

    @classmethod
    def of(cls, texts: Iterable[str], normaliser: Normaliser) -> "Words":
        tokens, token_ids, token_offsets = _number(normaliser.mask(text).split() for text in texts)
        folded = normaliser.fold("\n".join(tokens)).split("\n")
        words, word_ids, word_offsets = _number(token.split() for token in folded)
        lengths = np.diff(word_offsets)[token_ids]
        letters = np.frombuffer("".join(f" {word} " for word in words).encode("utf-32-le"), np.uint32)
        widths = np.fromiter(map(len, words), np.int64, len(words)) + 2
        bounds = offsets_of(widths)
        hashes = hash_sequences(letters, bounds)
        # Numbering words by their hash fixes the order of every later sum, so that a text's scores are the same
        # to the last bit whatever it is batched with.
        order = np.argsort(hashes)
        ids = np.argsort(order).astype(np.int32)[word_ids][ranges(word_offsets[token_ids], lengths)]
        letters = letters[ranges(bounds[order], widths[order])]
        return cls(letters, offsets_of(widths[order]), hashes[order], ids, offsets_of(lengths)[token_offsets])

    def __add__(self, other: "Words") -> "Words":
        hashes, first, numbers = np.unique(np.r_[self.hashes, other.hashes], return_index=True, return_inverse=True)
        bounds = np.r_[self.bounds, other.bounds[1:] + len(self.letters)]
        widths = np.diff(bounds)[first]
        letters = np.r_[self.letters, other.letters][ranges(bounds[first], widths)]
        ids = numbers.astype(np.int32)[np.r_[self.ids, other.ids + len(self.hashes)]]
        return Words(letters, offsets_of(widths), hashes, ids, np.r_[self.offsets, other.offsets[1:] + len(self.ids)])

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def take(self, texts: Array, emptied: Array) -> "Words":
        """Those texts, with no words where `emptied` is true."""
        lengths = np.where(emptied, 0, self.lengths[texts])
        ids = self.ids[ranges(self.offsets[texts], lengths)]
        return Words(self.letters, self.bounds, self.hashes, ids, offsets_of(lengths))


def _number(sequences: Iterable[list[str]]) -> tuple[list[str], Array, Array]:
    """The distinct strings, the number of each occurrence, and where each sequence starts."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    ids, offsets = array("i"), array("q", [0])
    for sequence in sequences:
        ids.extend(map(numbers.__getitem__, sequence))
        offsets.append(len(ids))
    return list(numbers), np.frombuffer(ids, np.int32), np.frombuffer(offsets, np.int64)
