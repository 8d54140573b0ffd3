"""Step 3: fit each representation and its heads on every fold, and on all the rows.

Each fit is a task that depends only on its arguments, so that it can run on a thread or on a cluster.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from farz import progress
from farz.arrays import Array
from farz.components.base import NOT_A_CASE, Head, HeadData, HeadSettings, Representation, RepresentationData
from farz.components.capabilities import FinetuningHistory, SupportsFinetuning
from farz.components.vectors import DenseVectors, Vectors
from farz.data.labels import Classes
from farz.data.targets import Targets
from farz.data.texts import Texts
from farz.model.ensemble import (
    Branch,
    BranchOutput,
    Ensemble,
    MemberScores,
    check_class_count,
    checked_head,
    checked_vectors,
    guard_table,
)
from farz.model.out_of_scope import GuardInput, guard_inputs
from farz.model.record import FinetuningRecord
from farz.model.views import ANSWERED, QUESTION
from farz.recipes import Recipe
from farz.training.split import Fold, Rows, Split
from farz.training.training_data import TrainingData
from farz.workers import Workers


@dataclass(frozen=True)
class ScoredRows:
    """Held-out rows, with the scores of members that had not seen them."""

    rows: Rows
    scores: MemberScores
    out_of_scope: Array

    @property
    def targets(self) -> Targets:
        """The rows of one example lie together, and share their text."""
        starts_an_example = np.diff(self.rows.positions, prepend=-1) != 0
        return Targets(np.cumsum(starts_an_example) - 1, self.rows.y)

    def where(self, keep: Array) -> "ScoredRows":
        scores = {member: member_scores[keep] for member, member_scores in self.scores.items()}
        return ScoredRows(self.rows.where(keep), scores, self.out_of_scope[keep])


@dataclass(frozen=True)
class CrossFit:
    ensemble: Ensemble
    """The members that the model predicts with."""
    held_out: dict[str, ScoredRows]
    """By view."""
    history: list[FinetuningRecord]


@dataclass(frozen=True)
class _Job:
    """What all the fits of one representation share."""

    name: str
    representation: type[Representation]
    settings: Any
    members: dict[str, tuple[type[Head], HeadSettings]]
    guard_inputs: list[GuardInput]
    inputs: Any
    """What the representation precomputed from `Split.texts`."""
    classes: Classes
    class_names: Rows
    has_name: Array
    """Whether each class's name has any words."""
    seed: int
    checkpoints: Path | None
    epochs: int | None = None

    @property
    def is_finetuning(self) -> bool:
        return issubclass(self.representation, SupportsFinetuning)

    @property
    def keeps_fold_fits(self) -> bool:
        """Whether the folds' fits make up the model, in place of a fit on all the rows."""
        return self.is_finetuning and not self.settings.refit

    @property
    def heads_need_vectors(self) -> bool:
        return any(head.learns_from_vectors for head, _ in self.members.values())


@dataclass(frozen=True)
class _Fit:
    branch: Branch | None
    """None for a fit that served only to score its held-out rows."""
    held_out: BranchOutput | None
    history: FinetuningHistory | None


def cross_fit(recipe: Recipe, data: TrainingData, split: Split, workers: Workers) -> CrossFit:
    inputs_of_guard = guard_inputs(recipe)
    branches: list[Branch] = []
    history: list[FinetuningRecord] = []
    outputs: list[BranchOutput] = []
    for name in recipe.used_representations:
        for fit in _fit_representation(_job(name, recipe, inputs_of_guard, data, split, workers), split, workers):
            if fit.branch:
                branches.append(fit.branch)
            if fit.held_out:
                outputs.append(fit.held_out)
            if fit.history:
                history.append({"representation": name, **fit.history})

    # Every representation has scored the same rows in the same order: fold after fold.
    no_scores = np.empty((0, len(data.classes)), np.float32)
    scores = {member: _stacked(member, [output.scores for output in outputs], no_scores) for member in recipe.members}
    measured = [output.out_of_scope for output in outputs]
    features = {wanted.name: _stacked(wanted.name, measured, np.empty(0)) for wanted in inputs_of_guard}
    rows = sum((fold.held_out for fold in split.folds), start=Rows.empty())
    assert all(len(member_scores) == len(rows) for member_scores in scores.values())
    scored = ScoredRows(rows, scores, guard_table(features, inputs_of_guard))

    has_answer = split.texts.has_answer[rows.positions]
    held_out = {ANSWERED: scored.where(has_answer)} if data.has_answers else {}
    held_out[QUESTION] = scored.where(~has_answer)
    return CrossFit(Ensemble(branches, inputs_of_guard), held_out, history)


def _stacked(name: str, outputs: list[dict[str, Array]], empty: Array) -> Array:
    """The values under one name, from the outputs of the one representation that gives them."""
    return np.concatenate([empty, *(output[name] for output in outputs if name in output)])


def _job(
    name: str, recipe: Recipe, inputs_of_guard: list[GuardInput], data: TrainingData, split: Split, workers: Workers
) -> _Job:
    representation, settings = recipe.representation_class(name), recipe.representations[name]
    if representation.is_heavy:
        (inputs,) = workers.map(_precompute, (representation, settings), [split.texts], heavy=True)
    else:
        inputs = representation.precompute(settings, split.texts)
    return _Job(
        name,
        representation,
        settings,
        {
            member: (recipe.head_class(member), head_settings)
            for member, head_settings in recipe.members_on(name).items()
        },
        inputs_of_guard,
        inputs,
        data.classes,
        split.class_names,
        split.texts.has_question[split.class_names.positions],
        data.seed,
        data.checkpoints,
    )


def _precompute(shared: tuple[type[Representation], Any], texts: Texts) -> Any:
    representation, settings = shared
    return representation.precompute(settings, texts)


def _fit_representation(job: _Job, split: Split, workers: Workers) -> list[_Fit]:
    """The fits of one representation. Those of the folds come in the folds' order."""
    all_rows, heavy = Fold(split.training, Rows.empty(), Rows.empty()), job.representation.is_heavy
    if not job.is_finetuning:
        fits = []
        with progress.bar(len(split.folds) + 1, f"Fitting {job.name}", "fit") as bar:
            for fit in workers.map(_fit_fold, job, [all_rows, *split.folds], heavy):  # the longest first
                fits.append(fit)
                bar.update()
        return fits

    # A fine-tuning on all the rows has nothing to validate on, so it stops where the folds did best.
    fits = list(workers.map(_fit_fold, job, split.folds, heavy))
    if not job.keeps_fold_fits or not fits:
        kept_epochs = [fit.history["kept_epoch"] for fit in fits if fit.history] or [job.settings.epochs]
        fits += workers.map(_fit_fold, replace(job, epochs=round(np.mean(kept_epochs))), [all_rows], heavy)
    return fits


def _fit_fold(job: _Job, fold: Fold) -> _Fit:
    """Fit on the fold's training rows, and score its held-out rows. The fit on all the rows has none of those."""
    training = fold.training + job.class_names.where(job.has_name & job.settings.learn_names)
    representation, vectors = job.representation.fit_transform(job.settings, _representation_data(job, training, fold))
    vectors = checked_vectors(job.name, vectors, len(training))
    held_out = fold.held_out
    is_kept = len(held_out) == 0 or job.keeps_fold_fits
    branch, output = _fit_heads(job, representation, training, vectors, is_kept), None

    if len(held_out):
        held_out_vectors = representation.transform_precomputed(job.inputs.take(held_out.positions))
        output = branch.score(checked_vectors(job.name, held_out_vectors, len(held_out)), job.guard_inputs)
        for member, scores in output.scores.items():
            check_class_count(member, scores, len(job.classes))
        # A fold's encoder that is kept stays as it was tuned, but its heads may as well know the held-out cases too.
        if is_kept and job.heads_need_vectors and (is_case := held_out.cases != NOT_A_CASE).any():
            parts = [cast(DenseVectors, vectors), cast(DenseVectors, held_out_vectors).take(is_case)]
            all_cases = training + held_out.where(is_case)
            branch = _fit_heads(job, representation, all_cases, DenseVectors.concatenate(parts), is_kept)

    history = representation.finish_training() if isinstance(representation, SupportsFinetuning) else None
    return _Fit(branch if is_kept else None, output, history)


def _representation_data(job: _Job, training: Rows, fold: Fold) -> RepresentationData:
    validates = job.is_finetuning and len(fold.validation) > 0
    return RepresentationData(
        inputs=job.inputs.take(training.positions),
        y=training.y,
        groups=training.groups,
        classes=job.classes,
        class_names=job.inputs.take(job.class_names.positions),
        seed=job.seed,
        validation_inputs=job.inputs.take(fold.validation.positions) if validates else None,
        validation_y=fold.validation.y if validates else None,
        epochs=job.epochs,
        checkpoints=job.checkpoints,
        heads_need_vectors=job.heads_need_vectors,
    )


def _fit_heads(job: _Job, representation: Representation, rows: Rows, vectors: Vectors, is_kept: bool) -> Branch:
    names = representation.transform_precomputed(job.inputs.take(job.class_names.positions))
    data = HeadData(vectors, rows.y, rows.cases, job.classes, names, job.has_name, job.seed, is_temporary=not is_kept)
    heads = {
        member: checked_head(member, "fit", head.fit(settings, data))
        for member, (head, settings) in job.members.items()
    }
    return Branch(job.name, representation, heads)
