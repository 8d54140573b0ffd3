"""The fitted representations and heads, and what they make of some texts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.components.base import Head, Representation
from farz.components.capabilities import SupportsPartialFit, SupportsReading
from farz.components.vectors import Vectors
from farz.data.texts import Texts
from farz.errors import ComponentError
from farz.model.out_of_scope import GuardInput

MemberScores = dict[str, Array]
"""Each member's scores, rows by classes."""


@dataclass(frozen=True)
class BranchOutput:
    scores: MemberScores
    out_of_scope: dict[str, Array]
    """The guard's features that this branch measures, by name."""


@dataclass(frozen=True)
class Branch:
    """One fitted representation and its heads. Where the folds' encoders are kept, they are branches of one name."""

    name: str
    representation: Representation
    heads: dict[str, Head]
    """By the name of the member."""
    n_trained_features: int | None = None
    """Set once `add` has given the representation new features: how many it had when the heads were fitted."""

    @cached_property
    def _fixed_members(self) -> set[str]:
        return {member for member, head in self.heads.items() if not isinstance(head, SupportsPartialFit)}

    def score(self, vectors: Vectors, guard_inputs: Sequence[GuardInput]) -> BranchOutput:
        as_trained = vectors
        if self.n_trained_features is not None and self._fixed_members:
            as_trained = vectors.first_features(self.n_trained_features)
        scores = {
            member: _checked_scores(member, head, as_trained if member in self._fixed_members else vectors)
            for member, head in self.heads.items()
        }
        out_of_scope = {}
        for wanted in guard_inputs:
            if wanted.representation == self.name:
                source: Any = self.representation if wanted.member is None else self.heads[wanted.member]
                measured = source.measure_out_of_scope(vectors, scores.get(wanted.member or ""))
                out_of_scope[wanted.name] = measured[wanted.name]
        return BranchOutput(scores, out_of_scope)


@dataclass(frozen=True)
class Ensemble:
    branches: list[Branch]
    guard_inputs: list[GuardInput]

    @cached_property
    def _readers(self) -> list[SupportsReading]:
        return list(self.representations_with(SupportsReading))

    def read(self, texts: Texts) -> Texts:
        for reader in self._readers:
            texts = reader.read(texts)
        return texts

    def score(self, texts: Texts) -> tuple[MemberScores, Array]:
        """Each member's scores, and the out-of-scope features as rows by guard inputs."""
        outputs = []
        for branch in self.branches:
            vectors = checked_vectors(branch.name, branch.representation.transform(texts), len(texts))
            outputs.append(branch.score(vectors, self.guard_inputs))
        features = _mean_by_name([output.out_of_scope for output in outputs])
        return _mean_by_name([output.scores for output in outputs]), guard_table(features, self.guard_inputs)

    def representations_with(self, capability: Any) -> Iterator[Any]:
        return (branch.representation for branch in self.branches if isinstance(branch.representation, capability))


def guard_table(features: Mapping[str, Array], guard_inputs: Sequence[GuardInput]) -> Array:
    return np.column_stack([features[guard_input.name] for guard_input in guard_inputs])


def _mean_by_name(outputs: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Branches of one name give values under the same names, which are averaged."""
    values_by_name: dict[str, list[Array]] = {}
    for output in outputs:
        for name, values in output.items():
            values_by_name.setdefault(name, []).append(values)
    return {name: values[0] if len(values) == 1 else np.mean(values, axis=0) for name, values in values_by_name.items()}


def checked_vectors(representation: str, vectors: object, n_texts: int) -> Vectors:
    if not isinstance(vectors, Vectors):
        raise ComponentError(
            f"The representation {representation!r} returned {type(vectors).__name__} from `transform`. "
            "Wrap the matrix in farz.components.DenseVectors or SparseVectors."
        )
    if len(vectors) != n_texts:
        raise ComponentError(
            f"The representation {representation!r} returned {len(vectors)} vectors for {n_texts} texts. "
            "It must return one for each."
        )
    return vectors


def checked_head(member: str, method: str, head: object) -> Head:
    if not isinstance(head, Head):
        raise ComponentError(f"`{method}` of the member {member!r} must return the head, not {type(head).__name__}.")
    return head


def check_class_count(member: str, scores: Array, n_classes: int) -> None:
    if scores.shape[1] != n_classes:
        raise ComponentError(
            f"The member {member!r} returned {scores.shape[1]} scores a row, for {n_classes} classes. It must return "
            "one for each class, also where there are only two, and also for those that `partial_fit` has brought."
        )


def _checked_scores(member: str, head: Head, vectors: Vectors) -> Array:
    scores = np.asarray(head.scores(vectors), np.float32)
    if scores.ndim != 2 or len(scores) != len(vectors):
        raise ComponentError(
            f"The member {member!r} returned scores of the shape {scores.shape} for {len(vectors)} texts. "
            "They must be rows by classes, also where there are only two classes."
        )
    if not np.isfinite(scores).all():
        raise ComponentError(
            f"The member {member!r} returned NaN or infinity. Its scores and its representation's vectors "
            "must be finite, also for a text without words."
        )
    return scores
