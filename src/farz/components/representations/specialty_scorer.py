"""Score any text against the knowledge's specialties, by two linear models that learned from the knowledge alone.

A ridge regression tells best how texts differ, so its scores are the vector that heads learn from. Which specialty a
text belongs to is told best by it and naive Bayes together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from farz.arrays import EPSILON, Array
from farz.components.base import RepresentationData
from farz.components.representations.ngrams import Ngrams, NgramSettings
from farz.components.state import State
from farz.components.vectors import Vectors
from farz.data.labels import Classes
from farz.data.texts import Texts
from farz.knowledge.content import Content
from farz.knowledge.reader import Reader
from farz.workers import Workers

_NGRAMS = NgramSettings(shortest=3, longest=4, pair_weight=1.0, telling=0.5)
_FURTHER_SPECIALTY = 0.7
"""How much a concept counts for each specialty after its first."""
_WORDING_WEIGHT = 0.6
"""How much a wording counts beside a question."""
_RIDGE_PENALTY, _RIDGE_STEPS = 3.0, 8
_BAYES_SMOOTHING = 0.05
_SPECIALTIES_PER_TASK = 24
"""Their regressions are solved together. More would no longer fit in a processor's cache."""


@dataclass(frozen=True)
class SpecialtyScores:
    """Each is texts by specialties."""

    ridge: Array
    bayes: Array


@dataclass(frozen=True)
class SpecialtyScorer:
    """A feature has weights only for the specialties that used it. They are laid out as in a sparse matrix."""

    ngrams: Ngrams
    feature_starts: Array
    specialties: Array
    ridge_weights: Array
    bayes_weights: Array
    bayes_unseen: Array
    """The log probability, in each specialty, of a feature that it never used."""

    @classmethod
    def fit(cls, content: Content, reader: Reader) -> "SpecialtyScorer":
        texts, targets, is_question = _lessons(content, reader)
        counts, n_specialties = Ngrams.precompute(_NGRAMS, texts), targets.shape[1]
        # The words of the wordings are all kept, like those of class names. What one question alone says is not.
        data = RepresentationData(
            inputs=counts,
            y=targets.argmax(axis=1),
            groups=np.unique(texts.question_keys, return_inverse=True)[1],
            classes=Classes([*content.specialties], [None] * n_specialties),
            class_names=counts.take(np.flatnonzero(~is_question)),
            seed=0,
        )
        ngrams, vectors = Ngrams.fit_transform(_NGRAMS, data)
        row_weights = np.where(is_question, 1, _WORDING_WEIGHT).astype(np.float32)
        in_order = np.argsort(vectors.active_features)
        mass = vectors.active_transposed_dot(targets * row_weights[:, None])[in_order]
        blocks = np.array_split(targets, range(_SPECIALTIES_PER_TASK, n_specialties, _SPECIALTIES_PER_TASK), axis=1)
        ridge = np.hstack(list(Workers().map(_ridge_weights, (vectors, row_weights), blocks)))[in_order]

        # Only the differences between specialties count, so a feature's usual weight where it is unused can be zero.
        used = sparse.csr_array(mass)
        features = np.repeat(np.arange(len(mass)), np.diff(used.indptr))
        used_weights = ridge[features, used.indices]
        unused_totals = ridge.sum(axis=1) - np.bincount(features, used_weights, len(mass))
        usual_weights = unused_totals / np.maximum(n_specialties - np.diff(used.indptr), 1)
        return cls(
            ngrams,
            used.indptr.astype(np.int32),
            used.indices.astype(np.min_scalar_type(n_specialties)),
            (used_weights - usual_weights[features]).astype(np.float16),
            np.log1p(used.data / _BAYES_SMOOTHING).astype(np.float16),
            np.log(_BAYES_SMOOTHING / (mass.sum(axis=0) + _BAYES_SMOOTHING * len(mass))),
        )

    def scores(self, texts: Texts) -> SpecialtyScores:
        vectors = self.ngrams.transform(texts)
        features = vectors.active_features
        ridge, bayes = (vectors.active_dot(weights[features].toarray()) for weights in self._weight_matrices)
        mass = vectors.active_dot(np.ones((len(features), 1), np.float32))
        return SpecialtyScores(ridge, bayes + mass * self.bayes_unseen)

    @cached_property
    def _weight_matrices(self) -> list[sparse.csr_array]:
        """Features by specialties: the ridge regression's, and then those of naive Bayes."""
        layout = self.specialties.astype(np.int32), self.feature_starts.astype(np.int32)
        shape = len(self.feature_starts) - 1, len(self.bayes_unseen)
        weights = self.ridge_weights, self.bayes_weights
        return [sparse.csr_array((values.astype(np.float32), *layout), shape) for values in weights]

    def state(self) -> State:
        return {
            "ngrams": self.ngrams.state(),
            "gram_sizes": [self.ngrams.settings.shortest, self.ngrams.settings.longest],
            "feature_starts": self.feature_starts,
            "specialties": self.specialties,
            "ridge_weights": self.ridge_weights,
            "bayes_weights": self.bayes_weights,
            "bayes_unseen": self.bayes_unseen,
        }

    @classmethod
    def from_state(cls, state: State) -> "SpecialtyScorer":
        shortest, longest = state["gram_sizes"]
        return cls(
            Ngrams.from_state(NgramSettings(shortest=shortest, longest=longest), state["ngrams"]),
            state["feature_starts"],
            state["specialties"],
            state["ridge_weights"],
            state["bayes_weights"],
            state["bayes_unseen"],
        )


def _lessons(content: Content, reader: Reader) -> tuple[Texts, Array, Array]:
    """Every question, wording and name; how much each counts for each specialty; and whether it is a question."""
    questions = [question.text for question in content.questions]
    terms, specialties = [], [question.specialties for question in content.questions]
    for concept in content.concepts.values():
        terms += concept.wordings
        specialties += [concept.specialties] * len(concept.wordings)
    for name, specialty in content.specialties.items():
        terms.append("\n".join([name, *specialty.names]))
        specialties.append([name])

    numbers = {name: number for number, name in enumerate(content.specialties)}
    targets = np.zeros((len(specialties), len(numbers)), np.float32)
    for row, (first, *further) in enumerate(specialties):
        for name in further:
            targets[row, numbers[name]] = _FURTHER_SPECIALTY
        targets[row, numbers[first]] = 1
    targets /= np.sqrt(targets.sum(axis=1, keepdims=True))
    texts = reader.read(Texts.of_questions(questions)) + Texts.of_questions(terms)
    return texts, targets, np.arange(len(texts)) < len(questions)


def _ridge_weights(shared: tuple[Vectors, Array], targets: Array) -> Array:
    """Features by targets. The conjugate gradient method solves the dual problem, with one unknown for each text."""
    vectors, row_weights = shared
    penalties = (_RIDGE_PENALTY / row_weights)[:, None]
    residuals = targets - np.average(targets, axis=0, weights=row_weights)
    coefficients, directions, last_error = np.zeros_like(residuals), np.zeros_like(residuals), np.float32(1)
    for _ in range(_RIDGE_STEPS):
        scaled = residuals / (1 + penalties)  # by the diagonal, since every vector has a length of about one
        error = np.einsum("ij,ij->j", residuals, scaled)
        directions = scaled + error / (last_error + EPSILON) * directions
        product = vectors.gram_dot(directions) + penalties * directions
        step = error / (np.einsum("ij,ij->j", directions, product) + EPSILON)
        coefficients += step * directions
        residuals -= step * product
        last_error = error
    return vectors.active_transposed_dot(coefficients)
