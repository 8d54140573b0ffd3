"""TF-IDF over hashed n-grams, with each feature also weighted by how much it tells about the class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from farz.arrays import EPSILON, Array
from farz.components.base import Representation, RepresentationData, RepresentationSettings, Trait
from farz.components.capabilities import OutOfScopeFeature
from farz.components.representations.ngram_counts import NgramCounts, commonest_first, row_of_each_value
from farz.components.representations.ngram_vectors import NgramVectors
from farz.components.state import State
from farz.components.vectors import class_membership, random_projection
from farz.data.texts import Texts
from farz.settings import NonNegativeFloat, NonNegativeInt, PositiveInt
from farz.text.grams import feature_kinds

KNOWN_WORDS = OutOfScopeFeature("known_words", weight=2.0)
"""The share of a text's words that the vocabulary has. It is the surest sign of another subject, so it counts twice."""
KNOWN_PAIRS = OutOfScopeFeature("known_pairs")

_SMOOTHING_ROWS = 10
"""A feature's spread over the classes is smoothed towards the overall one as if by this many rows."""
_MIN_INFORMATION = 1e-6
"""Keeps a feature that tells nothing from getting a weight of exactly zero."""
_UNKNOWN_WEIGHT = 3.0
"""What an n-gram without a feature weighs in retrieval: about the median of those with one."""
_MAX_WEIGHTS = 150_000_000
"""The limit on features times classes, which holds the linear member to 300 MB."""


class NgramSettings(RepresentationSettings, frozen=True, kw_only=True):
    kind: str = "ngrams"
    shortest: PositiveInt = 2
    longest: NonNegativeInt = 4
    word_weight: NonNegativeFloat = 1.0
    pair_weight: NonNegativeFloat = 1.5
    telling: NonNegativeFloat = 0.4
    max_features: PositiveInt = 1_000_000

    def __post_init__(self) -> None:
        if 0 < self.longest < self.shortest:
            raise ValueError(
                f"shortest ({self.shortest}) must not be above longest ({self.longest}). "
                "For no character n-grams at all, set longest=0."
            )

    @property
    def gram_sizes(self) -> range:
        return range(self.shortest, self.longest + 1)


@dataclass(frozen=True)
class Ngrams(Representation):
    Settings = NgramSettings

    settings: NgramSettings
    keys: Array
    """The vocabulary: a 32-bit hash for each feature. The words themselves are never kept."""
    weights: Array

    @classmethod
    def traits(cls, settings: NgramSettings) -> set[Trait]:
        return {Trait.COUNTS}

    @classmethod
    def precompute(cls, settings: NgramSettings, texts: Texts) -> NgramCounts:
        return NgramCounts.of(texts, settings.gram_sizes)

    @classmethod
    def fit(cls, settings: NgramSettings, data: RepresentationData) -> Self:
        class_sizes = np.bincount(data.y, minlength=len(data.classes))
        return cls(settings, *_vocabulary(settings, data.inputs, data.y, data.groups, class_sizes, data.class_names))

    def with_new_features(self, texts: Texts, y: Array, groups: Array, class_sizes: Array, class_names: Texts) -> Self:
        counts, name_counts = self.precompute(self.settings, texts), self.precompute(self.settings, class_names)
        keys, weights = _vocabulary(self.settings, counts, y, groups, class_sizes, name_counts)
        is_new = self._features_of(keys) < 0
        return type(self)(self.settings, np.r_[self.keys, keys[is_new]], np.r_[self.weights, weights[is_new]])

    def state(self) -> State:
        return {"feature_hashes": self.keys, "feature_weights": self.weights}

    @classmethod
    def from_state(cls, settings: NgramSettings, state: State) -> Self:
        return cls(settings, state["feature_hashes"], state["feature_weights"])

    @classmethod
    def out_of_scope_features(cls) -> Sequence[OutOfScopeFeature]:
        return KNOWN_WORDS, KNOWN_PAIRS

    def measure_out_of_scope(self, vectors: NgramVectors, scores: None) -> dict[str, Array]:
        return {KNOWN_WORDS.name: vectors.known_words, KNOWN_PAIRS.name: vectors.known_pairs}

    def transform(self, texts: Texts) -> NgramVectors:
        return self.transform_precomputed(self.precompute(self.settings, texts))

    def transform_precomputed(self, counts: NgramCounts) -> NgramVectors:
        part_features, pair_features = self._features_of(counts.part_keys), self._features_of(counts.pair_keys)
        parts, part_columns = self._weighted(counts.parts, part_features)
        pairs, pair_columns = self._weighted(counts.pairs, pair_features)

        # Leaving out the overlap between different words lets each row's length come from the factors.
        squared_lengths = _squared(counts.words) @ _row_sums(_squared(parts)) + _row_sums(_squared(pairs))
        scale = (1 / np.sqrt(np.maximum(squared_lengths, EPSILON))).astype(np.float32)
        words = _with_values(counts.words, counts.words.data * np.repeat(scale, np.diff(counts.words.indptr)))
        pairs.data *= np.repeat(scale, np.diff(pairs.indptr))

        known_word_mass = counts.words @ (self._features_of(counts.word_keys) >= 0).astype(np.float32)
        return NgramVectors(
            words,
            parts,
            pairs,
            features=np.concatenate([part_features[part_columns], pair_features[pair_columns]]),
            vocabulary_size=len(self.keys),
            # Retrieval also sees the n-grams that have no feature. They may be all that a class of one row has.
            projected_parts=random_projection(counts.parts, counts.part_keys, self._weights_or_unknown[part_features]),
            pair_keys=counts.pair_keys[pair_columns],
            known_words=known_word_mass / np.maximum(_row_sums(counts.words), 1),
            known_pairs=np.diff(pairs.indptr) / np.maximum(np.diff(counts.pairs.indptr), 1),
        )

    @cached_property
    def _sorted_keys(self) -> tuple[Array, Array]:
        """The keys in order and their features, with a last entry for a search that runs off the end."""
        order = np.argsort(self.keys, kind="stable")
        return np.append(self.keys[order], np.uint32(0xFFFFFFFF)), np.append(order, -1)

    def _features_of(self, keys: Array) -> Array:
        """Each key's feature, or -1."""
        sorted_keys, features = self._sorted_keys
        places = np.searchsorted(sorted_keys, keys)
        return np.where(sorted_keys[places] == keys, features[places], -1)

    @cached_property
    def _weights_or_unknown(self) -> Array:
        """The weights, with the feature -1 reading the last entry."""
        return np.append(self.weights, np.float32(_UNKNOWN_WEIGHT))

    def _weighted(self, matrix: sparse.csr_array, features: Array) -> tuple[sparse.csr_array, Array]:
        """The columns that the vocabulary has, each times its weight, and which columns those are."""
        order = commonest_first(matrix)
        columns = order[features[order] >= 0]
        weighted = matrix[:, columns]
        weighted.data *= self.weights[features[columns]][weighted.indices]
        return weighted, columns


def _vocabulary(
    settings: NgramSettings, counts: NgramCounts, y: Array, groups: Array, class_sizes: Array, names: NgramCounts
) -> tuple[Array, Array]:
    """The sorted keys and the weights of what at least two groups wrote, or a class's name holds.

    What one patient alone wrote, such as a name, therefore gets no feature and no weight.
    """
    n_rows, n_classes = class_sizes.sum(), len(class_sizes)
    keys = np.concatenate([counts.part_keys, counts.pair_keys])
    name_keys = np.concatenate([names.part_keys, names.pair_keys])
    in_a_name = np.isin(keys, name_keys, assume_unique=True)
    candidates = np.flatnonzero(_in_several_groups(counts, groups) | in_a_name)
    keys, in_a_name = keys[candidates], in_a_name[candidates]

    membership = class_membership(y, n_classes)
    frequency_by_class = sparse.hstack(
        [(membership @ _ones(counts.words)) @ counts.parts, membership @ _ones(counts.pairs)], format="csr"
    )[:, candidates]
    frequency = np.bincount(frequency_by_class.indices, frequency_by_class.data, len(keys))
    information = _class_information(frequency_by_class, frequency, class_sizes / n_rows)

    shared = np.flatnonzero(~in_a_name)
    limit = min(settings.max_features, _MAX_WEIGHTS // n_classes)
    if len(shared) > limit:
        shared = shared[np.argsort(-frequency[shared], kind="stable")[:limit]]
    kept = np.concatenate([shared, np.flatnonzero(in_a_name)])

    only_in_names = np.setdiff1d(name_keys, keys[in_a_name], assume_unique=True)
    typical_information = np.median(information[kept]) if len(kept) else 1.0
    keys = np.concatenate([keys[kept], only_in_names])
    frequency = np.concatenate([frequency[kept], np.zeros(len(only_in_names))])
    information = np.concatenate([information[kept], np.full(len(only_in_names), typical_information)])

    idf = 1 + np.log((1 + n_rows) / (1 + np.minimum(frequency, n_rows)))
    weight_of_kind = np.array([1, settings.word_weight, settings.pair_weight])
    weights = idf * information**settings.telling * weight_of_kind[feature_kinds(keys)]
    order = np.argsort(keys)
    return keys[order], weights[order].astype(np.float32)


def _class_information(frequency_by_class: sparse.csr_array, frequency: Array, prior: Array) -> Array:
    """For each feature, the KL divergence of the classes' shares among its rows from their shares overall."""
    features = frequency_by_class.indices
    expected = prior[row_of_each_value(frequency_by_class)]
    share = (frequency_by_class.data + _SMOOTHING_ROWS * expected) / (frequency[features] + _SMOOTHING_ROWS)
    from_present_classes = np.bincount(features, share * np.log(share / expected), len(frequency))
    # In every class that never had the feature, its share over its prior comes to the same ratio.
    absent_ratio = _SMOOTHING_ROWS / (frequency + _SMOOTHING_ROWS)
    absent_prior = 1 - np.bincount(features, expected, len(frequency))
    return np.maximum(from_present_classes + absent_prior * absent_ratio * np.log(absent_ratio), _MIN_INFORMATION)


def _in_several_groups(counts: NgramCounts, groups: Array) -> Array:
    """Whether each feature occurs in more than one group: the lowest and the highest of its groups then differ."""

    def extremes_by_column(matrix: sparse.csr_array, lowest: Array, highest: Array) -> tuple[Array, Array]:
        low, high = (np.full(matrix.shape[1], start, np.int32) for start in (np.iinfo(np.int32).max, -1))
        np.minimum.at(low, matrix.indices, np.repeat(lowest, np.diff(matrix.indptr)))
        np.maximum.at(high, matrix.indices, np.repeat(highest, np.diff(matrix.indptr)))
        return low, high

    groups = groups.astype(np.int32)
    parts = extremes_by_column(counts.parts, *extremes_by_column(counts.words, groups, groups))
    pairs = extremes_by_column(counts.pairs, groups, groups)
    return np.concatenate([low < high for low, high in (parts, pairs)])


def _with_values(matrix: sparse.csr_array, values: Array) -> sparse.csr_array:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _ones(matrix: sparse.csr_array) -> sparse.csr_array:
    return _with_values(matrix, np.ones_like(matrix.data))


def _squared(matrix: sparse.csr_array) -> sparse.csr_array:
    return _with_values(matrix, matrix.data**2)


def _row_sums(matrix: sparse.csr_array) -> Array:
    return matrix @ np.ones(matrix.shape[1], np.float32)
