"""How like an emergency some words are, by a logistic regression on the examples.

Patterns hold only for wordings that somebody thought of. This also goes by parts of words, and so it catches other
spellings and other tellings. A text has the score of its worst window, so that a long post does not drown one clause.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farz.arrays import Array, offsets_of, ranges, sorted_distinct
from farz.knowledge.red_flags.definitions import ROUTINE, Example, built_in
from farz.knowledge.red_flags.signs import Signs
from farz.knowledge.red_flags.windows import WINDOW, Windows, fit_windows
from farz.text.grams import WORD, feature_keys, word_parts
from farz.text.words import Words

_GRAM_SIZES = range(3, 6)
_LENGTH_PENALTY, _MOST_WINDOWS = 2.5, 4
"""A long text has more windows that may score high by chance. It loses this much times the log of how many fit into
it, up to that many."""
_UNKNOWN_PENALTY = 3.0
"""What a text loses in which the knowledge recognises nothing. Parts of its words may be alarming by chance."""
_CONCEPT_WEIGHT = 0.6
"""How much a concept counts beside a sign or a pattern."""
_DOUBTFUL_TARGET = 0.5


@dataclass(frozen=True)
class Likeness:
    """Its features are the character n-grams, and after them the concepts, the signs and the built-in patterns."""

    gram_keys: Array
    gram_rarities: Array
    weights: Array
    intercept: Array
    profiles: Array
    """Features by the built-in flags: how typical each is of that flag's examples."""

    @classmethod
    def fit(cls, examples: list[Example], signs: Signs) -> "Likeness":
        """`signs` are those of the examples' texts, as questions."""
        words, lengths = signs.words, signs.words.lengths[::2]
        parts, keys = _grams(words)
        counts = parts.T @ np.bincount(words.ids, minlength=len(words.hashes))
        keys, rarities = keys[counts > 1], np.log(len(words.ids) / counts[counts > 1]).astype(np.float32)
        features = _Features.of(signs, keys, rarities).at(np.arange(len(words.ids)))

        flags = np.array([example.flag for example in examples])
        targets = np.where([example.is_doubtful for example in examples], _DOUBTFUL_TARGET, 1.0) * (flags != ROUTINE)
        weights, intercept = fit_windows(features, lengths, targets)
        profiles = np.sqrt(features.T @ np.repeat(flags[:, None] == list(built_in().flags), lengths, axis=0))
        profiles /= np.linalg.norm(profiles, axis=0)
        profiles -= profiles.mean(axis=1, keepdims=True)
        return cls(keys, rarities, weights, np.array([intercept]), profiles.astype(np.float16))

    def score(self, signs: Signs, texts: Array) -> "Scored":
        """`texts` are the numbers of those to score. Each must have a word."""
        words, features = signs.words, _Features.of(signs, self.gram_keys, self.gram_rarities)
        word_scores = features.dot(self.weights)
        windows = Windows.of(word_scores, words.offsets[texts], words.lengths[texts])
        penalties = _LENGTH_PENALTY * np.log(np.clip(words.lengths[texts] / WINDOW, 1, _MOST_WINDOWS))
        penalties += _UNKNOWN_PENALTY * ~np.isin(texts, words.text_of_each[signs.wordings.matches.starts])
        return Scored(self, features, word_scores, windows, windows.scores + self.intercept - penalties)


@dataclass(frozen=True)
class Scored:
    likeness: Likeness
    features: "_Features"
    word_scores: Array
    windows: Windows
    scores: Array
    """For each text that was scored, roughly the log odds that it is an emergency."""

    def alarming_words(self, chosen: Array) -> tuple[Array, Array]:
        """The positions of the words that weigh most in some of those texts, and where each text's start among them."""
        starts, widths = self.windows.starts[chosen], (self.windows.ends - self.windows.starts)[chosen]
        positions, firsts = ranges(starts, widths), offsets_of(widths)[:-1]
        highest = np.repeat(np.maximum.reduceat(self.word_scores[positions], firsts), widths)
        is_alarming = self.word_scores[positions] >= np.minimum(highest / 2, highest)
        return positions[is_alarming], offsets_of(is_alarming)[firsts]

    def flag_votes(self, chosen: Array) -> Array:
        """Some of those texts by the built-in flags: how typical of each its window is, where 0 is the mean."""
        starts, widths = self.windows.starts[chosen], (self.windows.ends - self.windows.starts)[chosen]
        features = self.features.at(ranges(starts, widths))
        used = sorted_distinct(features.indices)
        votes = features[:, used] @ self.likeness.profiles[used].astype(np.float32)
        return np.add.reduceat(votes, offsets_of(widths)[:-1])


@dataclass(frozen=True)
class _Features:
    """Of each entry of `words.ids`. The n-grams are kept once for each distinct word."""

    word_ids: Array
    grams: sparse.csr_array
    named: sparse.coo_array
    counts: Array

    @classmethod
    def of(cls, signs: Signs, gram_keys: Array, gram_rarities: Array) -> "_Features":
        grams = _gram_features(signs.words, gram_keys, gram_rarities)
        return cls(signs.words.ids, grams, _named_features(signs), _counts(signs))

    def dot(self, weights: Array) -> Array:
        n_grams = self.grams.shape[1]
        return ((self.grams @ weights[:n_grams])[self.word_ids] + self.named @ weights[n_grams:]) * self.counts

    def at(self, positions: Array) -> sparse.csr_array:
        """Those entries by all the features."""
        features = sparse.hstack([self.grams[self.word_ids[positions]], self.named.tocsr()[positions]], "csr")
        return sparse.diags_array(self.counts[positions].astype(np.float32)) @ features.astype(np.float32)


def _counts(signs: Signs) -> Array:
    """Whether each word counts. Many emergencies are a child's, but "my son" is no reason for alarm."""
    counts = ~signs.wordings.is_denied & ~signs.layout.is_in_an_age  # an age of 40 is no fever
    for name in signs.vocabulary.reading.ages:
        counts[signs.of(name)] = True
    for name in signs.vocabulary.reading.neutral:
        counts[signs.of(name)] = False
    return counts


def _grams(words: Words) -> tuple[sparse.csr_array, Array]:
    return word_parts(words, feature_keys(words.hashes, WORD), _GRAM_SIZES)


def _gram_features(words: Words, known_keys: Array, rarities: Array) -> sparse.csr_array:
    """Distinct words by the known n-grams. A word has the length one with its unknown n-grams, so these weaken it."""
    parts, keys = _grams(words)
    places = np.searchsorted(known_keys, keys).clip(max=len(known_keys) - 1)
    is_known = (known_keys[places] == keys)[parts.indices]
    values = np.where(is_known, rarities[places][parts.indices], rarities.max())
    word_of_each = np.repeat(np.arange(parts.shape[0]), np.diff(parts.indptr))
    values *= is_known / np.sqrt(np.bincount(word_of_each, values**2))[word_of_each]
    return sparse.csr_array((values, places[parts.indices], parts.indptr), (parts.shape[0], len(known_keys)))


def _named_features(signs: Signs) -> sparse.coo_array:
    """Entries of `words.ids` by the concepts and the signs, and then by the built-in patterns."""
    definitions, concepts = built_in(), signs.vocabulary.reader.concepts
    columns = {number: at for number, at in signs.wordings.positions_by_number.items() if number < len(concepts)}
    made = [*map(signs.of, [*definitions.signs, *definitions.reading.ages]), *map(signs.where, definitions.patterns)]
    columns |= {len(concepts) + number: positions for number, positions in enumerate(made) if len(positions)}
    values = [_CONCEPT_WEIGHT if number < len(concepts) and concepts[number][2] else 1.0 for number in columns]
    lengths = [len(positions) for positions in columns.values()]
    cells = np.concatenate([np.zeros(0, int), *columns.values()]), np.repeat(list(columns), lengths).astype(int)
    return sparse.coo_array((np.repeat(values, lengths), cells), (len(signs.words.ids), len(concepts) + len(made)))
