"""Hashed keys for words, word pairs and character n-grams."""

import numpy as np
from scipy import sparse

from farz.arrays import Array, offsets_of, ranges, scramble
from farz.text.words import Words

# A feature's key is a 32-bit hash whose lowest two bits say what it is.
GRAM, WORD, PAIR = 0, 1, 2
STEP = np.uint64(0x100000001B3F5A7)
"""The multiplier of the rolling hash. Any large odd number would do, but saved models depend on this one."""


def feature_keys(hashes: Array, kind: int) -> Array:
    return (scramble(hashes).astype(np.uint32) & np.uint32(0xFFFFFFFC)) | np.uint32(kind)


def feature_kinds(keys: Array) -> Array:
    return keys & 3


def distinct_keys(keys: Array) -> tuple[Array, Array]:
    """The sorted distinct keys and the place of each key among them, from one plain sort and no argsort."""
    packed = (keys.astype(np.uint64) << np.uint64(32)) | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    ordered = (packed >> np.uint64(32)).astype(np.uint32)
    first = np.ones(len(keys), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    places = np.empty(len(keys), np.int32)
    places[packed.astype(np.uint32)] = np.cumsum(first, dtype=np.int32) - 1
    return ordered[first], places


def word_parts(words: Words, word_keys: Array, gram_sizes: range) -> tuple[sparse.csr_array, Array]:
    """Distinct words by their parts, and the key of each part."""
    letters, lengths = words.letters.astype(np.uint64), np.diff(words.bounds)
    grams = [np.maximum(lengths - size + 1, 0) for size in gram_sizes]
    indptr = offsets_of(sum(grams, np.ones_like(lengths)))
    keys = np.empty(indptr[-1], np.uint32)
    keys[indptr[:-1]] = word_keys
    filled = indptr[:-1] + 1
    rolling = np.zeros(len(letters) + 1, np.uint64)
    for size in range(1, gram_sizes.stop):
        rolling = rolling[:-1] * STEP + letters[size - 1 :]
        if size in gram_sizes:
            count = grams[size - gram_sizes.start]
            keys[ranges(filled, count)] = feature_keys(rolling[ranges(words.bounds[:-1], count)], GRAM)
            filled = filled + count
    distinct, places = distinct_keys(keys)
    shape = len(lengths), len(distinct)
    return sparse.csr_array((np.ones(len(keys), np.float32), places, indptr.astype(np.int32)), shape), distinct
