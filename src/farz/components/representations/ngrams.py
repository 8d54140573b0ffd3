"""TF-IDF over hashed n-grams, with each feature also weighted by how much it tells about the class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.representations.ngram_counts import Counts, kinds, rows_of
from farz.components.vectors import Factored, membership, spread
from farz.data.texts import Texts
from farz.recipes.settings import Ngrams

_PRIOR_ROWS = 10
"""A feature's spread over the classes is pulled towards the overall one as if by this many rows."""
_UNKNOWN_WEIGHT = 3.0
"""What an n-gram without a feature weighs in retrieval: about the median of those with one."""
_MOST_WEIGHTS = 150_000_000
"""Features times classes, which bounds the linear member's size."""


@dataclass(frozen=True)
class Vocabulary:
    settings: Ngrams
    keys: Array
    weights: Array

    @classmethod
    def fit(
        cls, settings: Ngrams, counts: Counts, y: Array, sizes: Array, owners: Array, names: Counts
    ) -> "Vocabulary":
        """Keep what at least two different `owners` wrote, or a class's name holds.

        What one patient alone wrote, such as a name, therefore gets no feature and no weight.
        """
        keys = np.concatenate([counts.part_keys, counts.pair_keys])
        classes = membership(y, len(sizes))
        seen = sparse.hstack(
            [(classes @ _ones(counts.words)) @ counts.parts, classes @ _ones(counts.pairs)], format="csr"
        )
        rows = np.bincount(seen.indices, seen.data, len(keys))
        telling = _telling(seen, rows, sizes / sizes.sum())
        public = np.concatenate([names.part_keys, names.pair_keys])
        named = np.isin(keys, public, assume_unique=True)
        shared = np.flatnonzero(_shared(counts, owners) & ~named)
        limit = min(settings.max_features, _MOST_WEIGHTS // len(sizes))
        if len(shared) > limit:
            shared = shared[np.argsort(-rows[shared], kind="stable")[:limit]]
        kept = np.concatenate([shared, np.flatnonzero(named)])
        unseen = np.setdiff1d(public, keys[named], assume_unique=True)
        typical = np.median(telling[kept]) if len(kept) else 1.0
        keys = np.concatenate([keys[kept], unseen])
        rows = np.concatenate([rows[kept], np.zeros(len(unseen))])
        telling = np.concatenate([telling[kept], np.full(len(unseen), typical)])
        rarity = 1 + np.log((1 + sizes.sum()) / (1 + np.minimum(rows, sizes.sum())))
        by_kind = np.array([1, settings.word_weight, settings.pair_weight])
        weights = rarity * telling**settings.telling * by_kind[kinds(keys)]
        order = np.argsort(keys)
        return cls(settings, keys[order], weights[order].astype(np.float32))

    def extended(self, counts: Counts, y: Array, sizes: Array, owners: Array, names: Counts) -> "Vocabulary":
        """With the features that added cases bring put at the end, so that the present ones keep their place."""
        fresh = Vocabulary.fit(self.settings, counts, y, sizes, owners, names)
        new = self._places(fresh.keys) < 0
        return Vocabulary(self.settings, np.r_[self.keys, fresh.keys[new]], np.r_[self.weights, fresh.weights[new]])

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        order = np.argsort(self.keys, kind="stable")
        return np.append(self.keys[order], np.uint32(0xFFFFFFFF)), np.append(order, -1)

    def _places(self, keys: Array) -> Array:
        ordered, places = self._sorted
        at = np.searchsorted(ordered, keys)
        return np.where(ordered[at] == keys, places[at], -1)

    def vectors(self, texts: Texts) -> Factored:
        return self.transform(Counts.of(texts, self.settings))

    def transform(self, counts: Counts) -> Factored:
        part_places, pair_places = self._places(counts.part_keys), self._places(counts.pair_keys)
        parts, pairs = self._weighted(counts.parts, part_places), self._weighted(counts.pairs, pair_places)
        # Leaving out the overlap between different words lets the length come from the factors.
        squares = _squared(counts.words) @ _row_sums(_squared(parts)) + _row_sums(_squared(pairs))
        scale = (1 / np.sqrt(np.maximum(squares, 1e-12))).astype(np.float32)
        columns = np.concatenate([part_places[part_places >= 0], pair_places[pair_places >= 0]])
        known_words = counts.words @ (self._places(counts.word_keys) >= 0).astype(np.float32)
        known = np.column_stack(
            [
                known_words / np.maximum(_row_sums(counts.words), 1),
                np.diff(pairs.indptr) / np.maximum(np.diff(counts.pairs.indptr), 1),
            ]
        )
        words = _with(counts.words, counts.words.data * np.repeat(scale, np.diff(counts.words.indptr)))
        pairs.data *= np.repeat(scale, np.diff(pairs.indptr))
        # Retrieval also sees the n-grams that have no feature. They may be all that a class of one row has.
        spread_parts = spread(counts.parts, counts.part_keys, self._weights_or_unknown[part_places])
        spread_pairs = spread(pairs, counts.pair_keys[pair_places >= 0])
        return Factored(words, parts, pairs, columns, spread_parts, spread_pairs, len(self.keys), known)

    @cached_property
    def _weights_or_unknown(self) -> Array:
        return np.append(self.weights, np.float32(_UNKNOWN_WEIGHT))

    def _weighted(self, matrix: sparse.csr_array, places: Array) -> sparse.csr_array:
        """The columns that the vocabulary has, each times its weight."""
        known = places >= 0
        renumbered = np.where(known, np.cumsum(known, dtype=np.int32) - 1, np.int32(-1))[matrix.indices]
        kept = np.flatnonzero(renumbered >= 0)
        indices, indptr = renumbered[kept], np.searchsorted(kept, matrix.indptr).astype(np.int32)
        weights = self.weights[places[known]]
        return sparse.csr_array(
            (matrix.data[kept] * weights[indices], indices, indptr), (matrix.shape[0], len(weights))
        )


def _with(matrix: sparse.csr_array, data: Array) -> sparse.csr_array:
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _ones(matrix: sparse.csr_array) -> sparse.csr_array:
    return _with(matrix, np.ones_like(matrix.data))


def _squared(matrix: sparse.csr_array) -> sparse.csr_array:
    return _with(matrix, matrix.data**2)


def _row_sums(matrix: sparse.csr_array) -> Array:
    return matrix @ np.ones(matrix.shape[1], np.float32)


def _telling(seen: sparse.csr_array, rows: Array, prior: Array) -> Array:
    """For each feature, the KL divergence of the classes' shares among its rows from their shares overall."""
    absent = _PRIOR_ROWS / (rows + _PRIOR_ROWS)  # share over prior, for a class in which the feature was never seen
    expected = prior[rows_of(seen)]
    share = (seen.data + _PRIOR_ROWS * expected) / (rows[seen.indices] + _PRIOR_ROWS)
    present = np.bincount(seen.indices, share * np.log(share / expected), len(rows))
    rest = 1 - np.bincount(seen.indices, expected, len(rows))
    return np.maximum(present + rest * absent * np.log(absent), 1e-6)


def _shared(counts: Counts, owners: Array) -> Array:
    """Whether each feature occurs in the texts of more than one owner."""

    def extremes(matrix: sparse.csr_array, lowest: Array, highest: Array) -> tuple[Array, Array]:
        rows = rows_of(matrix)
        low, high = np.full(matrix.shape[1], np.iinfo(np.int64).max), np.full(matrix.shape[1], -1)
        np.minimum.at(low, matrix.indices, lowest[rows])
        np.maximum.at(high, matrix.indices, highest[rows])
        return low, high

    owners = owners.astype(np.int64)
    parts = extremes(counts.parts, *extremes(counts.words, owners, owners))
    return np.concatenate([low < high for low, high in (parts, extremes(counts.pairs, owners, owners))])
