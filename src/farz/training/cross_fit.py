"""Fit one representation and its heads on one split. Each fit is a stateless task."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from farz import progress
from farz.arrays import Array
from farz.components.encoders.encoder import Encoder, Reader, embed
from farz.components.heads import head_class
from farz.components.heads.base import Examples
from farz.components.representations.ngram_counts import Counts
from farz.components.representations.ngrams import Vocabulary
from farz.components.vectors import Vectors
from farz.data.texts import Texts
from farz.model.blend import Scores
from farz.model.parts import Branch
from farz.recipes import settings
from farz.workers import Local


@dataclass(frozen=True)
class Split:
    train: Array
    held: Array = field(default_factory=lambda: np.empty(0, int))
    """The rows to score. With none, this is the final fit."""
    epochs: int | None = None


@dataclass(frozen=True)
class Corpus:
    """The labelled rows, a copy without its answer of each held-out row that has one, then each class's name."""

    texts: Texts
    y: Array
    owners: Array
    classes: int
    training_rows: int
    """The labelled rows past these come from a dev file, and are never learned from."""
    labelled_rows: int
    seed: int
    work: Path | None

    @property
    def name_rows(self) -> Array:
        return np.arange(len(self.y) - self.classes, len(self.y))

    def as_names(self, vectors: Array) -> Array:
        """The name rows' vectors, with zeros for a class whose name has no words."""
        return vectors * self.texts.has_question[self.name_rows, None, None]


@dataclass(frozen=True)
class Fitted:
    branch: Branch | None = None
    scores: Scores = field(default_factory=dict)
    signals: Array | None = None
    history: dict[str, Any] | None = None


@dataclass(frozen=True)
class Job:
    name: str
    settings: Any
    members: dict[str, settings.Member]
    y: Array
    name_rows: Array
    seed: int

    def with_heads(self, representation: Vocabulary | Encoder, vectors: Vectors, names: Vectors, rows: Array) -> Branch:
        examples = Examples(vectors, self.y[rows], np.where(rows < self.name_rows[0], rows, -1), names, self.seed)
        heads = {name: head_class(member.head).fit(member, examples) for name, member in self.members.items()}
        return Branch(self.name, representation, heads)


def fit_all(
    name: str, part: Any, members: dict[str, settings.Member], corpus: Corpus, splits: list[Split], workers: Local
) -> list[Fitted]:
    """The held-out scores of each split, in order, then any further fit. Those with a branch make up the model."""
    job = Job(name, part, members, corpus.y, corpus.name_rows, corpus.seed)
    names = corpus.name_rows[corpus.texts.has_question[corpus.name_rows] & part.learn_names]
    splits = [replace(split, train=np.r_[split.train, names]) for split in splits]
    everything = Split(np.r_[np.arange(corpus.training_rows), names])
    if isinstance(part, settings.Tuned):
        found = list(workers.map(_fit_tuned, (job, corpus), splits, heavy=True))
        if part.refit or not found:
            kept = [one.history["kept_epoch"] for one in found if one.history] or [part.epochs]
            found += workers.map(
                _fit_tuned, (job, corpus), [replace(everything, epochs=round(np.mean(kept)))], heavy=True
            )
        return found
    if isinstance(part, settings.Frozen):
        return next(workers.map(_fit_frozen, (job, corpus), [[*splits, everything]], heavy=True))
    shared = job, Counts.of(corpus.texts, part), corpus.owners
    found = []
    with progress.bar(len(splits) + 1, "Fitting n-grams", "fit") as bar:
        for one in workers.map(_fit_ngrams, shared, [everything, *splits]):  # the longest first
            found.append(one)
            bar.update()
    return found[1:] + found[:1]


def _fit_ngrams(shared: tuple[Job, Counts, Array], split: Split) -> Fitted:
    job, counts, owners = shared
    if len(split.held):  # a fold's memory only ever votes
        voting = {
            name: replace(one, capacity=min(one.voters, one.capacity))
            for name, one in job.members.items()
            if isinstance(one, settings.Neighbours)
        }
        job = replace(job, members=job.members | voting)
    own, y, names = counts.take(split.train), job.y[split.train], counts.take(job.name_rows)
    sizes = np.bincount(y, minlength=len(job.name_rows))
    vocabulary = Vocabulary.fit(job.settings, own, y, sizes, owners[split.train], names)
    vectors = vocabulary.transform(own)
    del own
    branch = job.with_heads(vocabulary, vectors, vocabulary.transform(names), split.train)
    return (
        Fitted(None, *branch.read(vocabulary.transform(counts.take(split.held)))) if len(split.held) else Fitted(branch)
    )


def reader_for(part: settings.Frozen, corpus: Corpus) -> Reader:
    from farz.components.encoders.torch_network import resolve

    return Reader(resolve(part)[1], part, templated=bool(corpus.texts.has_answer.any()))


def _fit_frozen(shared: tuple[Job, Corpus], splits: list[Split]) -> list[Fitted]:
    from farz.components.encoders.torch_network import TorchNetwork

    job, corpus = shared
    reader, network = reader_for(job.settings, corpus), TorchNetwork(job.settings.encoder, job.settings, training=True)
    vectors = embed(network, reader.read(corpus.texts))
    names = corpus.as_names(vectors[corpus.name_rows])
    network.for_prediction()
    found = []
    for split in splits:
        encoder = Encoder.fit(job.settings, reader, network, vectors[split.train])
        branch = job.with_heads(encoder, encoder.transform(vectors[split.train]), encoder.transform(names), split.train)
        found.append(
            Fitted(None, *branch.read(encoder.transform(vectors[split.held]))) if len(split.held) else Fitted(branch)
        )
    return found


def _fit_tuned(shared: tuple[Job, Corpus], split: Split) -> Fitted:
    from farz.components.finetuning.loop import finetune

    job, corpus = shared
    part, reader = job.settings, reader_for(job.settings, corpus)
    network, layer, history = finetune(part, reader, corpus, split)
    names = corpus.as_names(embed(network, reader.read(corpus.texts.take(corpus.name_rows))))
    needs_rows = any(member.head != "classifier" for member in job.members.values())

    def encode(rows: Array, wanted: bool = True, passes: int = 1) -> Array:
        if not wanted or not len(rows):
            return np.zeros((len(rows), passes, names.shape[2]), np.float32)
        return embed(network, reader.read(corpus.texts.take(rows)), passes)

    learned, held = encode(split.train, needs_rows), encode(split.held, passes=part.passes)
    encoder = Encoder.fit(part, reader, network, learned, layer)
    branch = job.with_heads(encoder, encoder.transform(learned), encoder.transform(names), split.train)
    scores = branch.read(encoder.transform(held))[0] if len(split.held) else {}
    if len(split.held) and part.refit:
        return Fitted(None, scores, None, history)
    # The encoder stays as it was tuned, but its heads may as well know the held-out rows too.
    if needs_rows and (late := split.held < corpus.training_rows).any():
        vectors = encoder.transform(np.concatenate([learned, held[late].mean(axis=1, keepdims=True)]))
        branch = job.with_heads(encoder, vectors, encoder.transform(names), np.r_[split.train, split.held[late]])
    network.for_prediction()
    return Fitted(branch, scores, None, history)
