"""What farz knows about medicine, as a representation: each text's scores for the knowledge's specialties."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal, Self

import numpy as np

from farz.arrays import EPSILON, Array, unit_length
from farz.cache import cached_state
from farz.components.base import Representation, RepresentationData, RepresentationSettings, Trait
from farz.components.capabilities import OutOfScopeFeature
from farz.components.representations.specialty_scorer import SpecialtyScorer, SpecialtyScores
from farz.components.state import State
from farz.components.vectors import DenseVectors
from farz.data.texts import Texts
from farz.knowledge.content import Content, read_content, read_language
from farz.knowledge.reader import Mention, Reader
from farz.probabilities import softmax
from farz.text.normaliser import Normaliser, latest

MEDICAL_EVIDENCE = OutOfScopeFeature("medical_evidence")
"""How far the likeliest specialty leads the usual one. It is high for a medical text in words that no row had."""
_MIN_MEDICAL_SHARE = 0.35
"""Texts are medical if this share of them mentions a concept. Among patients' questions it is nine in ten."""
_SAMPLE_ROWS = 1000
_SHARPNESS = 1.2
"""The inverse temperature that makes probabilities of standardised scores."""


class KnowledgeSettings(RepresentationSettings, frozen=True, kw_only=True):
    kind: str = "knowledge"
    use: Literal["auto", "always", "never"] = "auto"
    files: list[str] = []
    arabizi: bool = True
    denials: bool = True
    ages: bool = True


@dataclass(frozen=True, kw_only=True)
class KnowledgeVectors(DenseVectors):
    probabilities: Array
    """Texts by specialties."""
    evidence: Array
    is_adult: Array
    """Whether each text is about an adult, by the age that it gives."""
    childrens_specialties: Array
    nearness: Array
    """Specialties by specialties: how well a class of the first can take the patients of the second."""
    claims: Callable[[], Array]
    """For class names: how strongly each text claims the patients of each specialty, from 0 to 1."""


@dataclass(frozen=True)
class _Scored:
    """Texts that the knowledge has scored. Every fold shares them."""

    reader: Reader
    scorer: SpecialtyScorer
    scores: SpecialtyScores
    questions: Array
    is_adult: Array

    def take(self, rows: Array) -> "_Scored":
        scores = SpecialtyScores(self.scores.ridge[rows], self.scores.bayes[rows])
        return replace(self, scores=scores, questions=self.questions[rows], is_adult=self.is_adult[rows])


@dataclass(frozen=True)
class Knowledge(Representation):
    """It holds all that it uses of the knowledge, so a saved model stays the same when the tables change."""

    Settings = KnowledgeSettings

    settings: KnowledgeSettings
    reader: Reader
    scorer: SpecialtyScorer
    mean: Array
    """Of the training rows' vectors. Nothing else here is learned from them."""

    @classmethod
    def traits(cls, settings: KnowledgeSettings) -> set[Trait]:
        return {Trait.SPECIALTIES}

    @classmethod
    def check(cls, settings: KnowledgeSettings) -> None:
        if settings.files:
            _ = _source(settings).content

    @classmethod
    def why_unsuited(cls, settings: KnowledgeSettings, texts: Texts, class_names: Texts) -> str | None:
        if settings.use == "never":
            return "The medical knowledge is switched off."
        if settings.use == "always" or settings.files:
            return None
        reader = _source(settings).reader
        if len(texts) <= len(class_names):  # the names are all that there is to go by
            if reader.claims(class_names.questions).any():
                return None
            return "The medical knowledge is switched off: no class's name or description is medical."
        sample = texts.take(np.unique(np.linspace(0, len(texts) - 1, _SAMPLE_ROWS).astype(int)))
        share = reader.is_medical(reader.in_arabic_letters(sample)).mean()
        named_share = np.mean([any(map(reader.names.named_by, name.split("\n"))) for name in class_names.questions])
        if share >= _MIN_MEDICAL_SHARE or named_share > 1 / 2:
            return None
        return (
            f"The medical knowledge is switched off: only {share:.0%} of the texts mention a medical concept that "
            "farz knows. To use it all the same, pass --set knowledge.use=always."
        )

    @classmethod
    def reading(cls, settings: KnowledgeSettings) -> Callable[[Texts], Texts]:
        return partial(_read, _source(settings).reader, settings)

    def read(self, texts: Texts) -> Texts:
        return _read(self.reader, self.settings, texts)

    def mentions(self, texts: Texts) -> list[Mention]:
        settings = self.settings
        return self.reader.mentions(texts, settings.arabizi, settings.denials, settings.ages)

    @classmethod
    def precompute(cls, settings: KnowledgeSettings, texts: Texts) -> _Scored:
        source = _source(settings)
        return _scored(source.reader, source.scorer, texts)

    @classmethod
    def fit(cls, settings: KnowledgeSettings, data: RepresentationData) -> Self:
        scored: _Scored = data.inputs
        return cls(settings, scored.reader, scored.scorer, _standardised(scored.scores.ridge).mean(axis=0))

    def transform(self, texts: Texts) -> KnowledgeVectors:
        return self.transform_precomputed(_scored(self.reader, self.scorer, texts))

    def transform_precomputed(self, inputs: _Scored) -> KnowledgeVectors:
        """A text of which the knowledge knows nothing gets a vector of zeros."""
        ridge = inputs.scores.ridge
        standardised = _standardised(ridge)
        return KnowledgeVectors(
            values=unit_length((standardised - self.mean) * ridge.any(axis=1, keepdims=True)),
            probabilities=softmax(_SHARPNESS * _standardised(standardised + _standardised(inputs.scores.bayes))),
            evidence=ridge.max(axis=1) - ridge.mean(axis=1),
            is_adult=inputs.is_adult & self.settings.ages,
            childrens_specialties=self.reader.childrens_specialties,
            nearness=self.reader.names.nearness,
            claims=partial(self.reader.claims, inputs.questions.tolist()),
        )

    @classmethod
    def out_of_scope_features(cls) -> Sequence[OutOfScopeFeature]:
        return (MEDICAL_EVIDENCE,)

    def measure_out_of_scope(self, vectors: KnowledgeVectors, scores: None) -> dict[str, Array]:
        return {MEDICAL_EVIDENCE.name: vectors.evidence}

    def state(self) -> State:
        return {"reader": self.reader.state(), "scorer": self.scorer.state(), "mean": self.mean}

    @classmethod
    def from_state(cls, settings: KnowledgeSettings, state: State) -> Self:
        reader, scorer = Reader.from_state(state["reader"]), SpecialtyScorer.from_state(state["scorer"])
        return cls(settings, reader, scorer, state["mean"])


def are_medical(texts: Texts, class_names: Texts) -> bool:
    return Knowledge.why_unsuited(KnowledgeSettings(), texts, class_names) is None


def is_specialty_name(title: str) -> bool:
    return _source(KnowledgeSettings()).reader.names.is_a_name(title)


def _read(reader: Reader, settings: KnowledgeSettings, texts: Texts) -> Texts:
    return reader.read(texts, settings.arabizi, settings.denials, settings.ages)


def _scored(reader: Reader, scorer: SpecialtyScorer, texts: Texts) -> _Scored:
    return _Scored(
        reader, scorer, scorer.scores(texts), np.array(texts.questions, object), reader.is_about_an_adult(texts)
    )


def _standardised(scores: Array) -> Array:
    """Each row by itself, so that a long text is no surer than a short one."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    return centred / np.maximum(centred.std(axis=1, keepdims=True), EPSILON)


@dataclass(frozen=True)
class _Source:
    """The built-in tables and the user's own. Each step is taken only once it is needed."""

    files: tuple[str, ...]
    file_contents: tuple[bytes, ...] = field(repr=False)
    normaliser: Normaliser

    @cached_property
    def content(self) -> Content:
        return read_content(self.files)

    @cached_property
    def reader(self) -> Reader:
        state = self._state("reader", lambda: Reader.of(self.content, read_language(), self.normaliser).state())
        return Reader.from_state(state)

    @cached_property
    def scorer(self) -> SpecialtyScorer:
        state = self._state("scorer", lambda: SpecialtyScorer.fit(self.content, self.reader).state())
        return SpecialtyScorer.from_state(state)

    def _state(self, part: str, make: Callable[[], State]) -> State:
        """A user's own tables may quote patients, so what is made from them is never kept in the cache."""
        if self.files:
            return make()
        return cached_state(f"knowledge-{part}-{self.normaliser.version}", make)


_remembered_source = lru_cache(maxsize=2)(_Source)


def _source(settings: KnowledgeSettings) -> _Source:
    """A program that trains many models learns the knowledge once, unless a file has changed."""
    files = tuple(map(os.path.abspath, settings.files))
    contents = tuple(Path(file).read_bytes() if os.path.isfile(file) else b"" for file in files)
    return _remembered_source(files, contents, latest())
