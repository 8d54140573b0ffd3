"""One recipe with one seed: train it, predict the test rows, and keep the result."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from farz.arrays import Array
from farz.cache import source_hash
from farz.comparison.results import AlphaSearch
from farz.comparison.trial import Trial
from farz.components.encoders.settings import FrozenSettings
from farz.errors import DataError, TrainingError
from farz.files import replacing, scratch_folder
from farz.metrics.scores import macro_f1
from farz.model.blend import MixedBlend
from farz.model.model import Model, ModelOutput
from farz.model.record import HeldOutScores
from farz.recipes import Recipe
from farz.training.train import train
from farz.wording import counted
from farz.workers import Workers

log = logging.getLogger(__name__)
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "transformers", "xgboost", "xgboost-cpu")


class RunFacts(TypedDict):
    seconds: float
    validation: dict[str, HeldOutScores]
    bytes: int
    recipe: dict[str, Any]
    """As it was trained, with any time budget applied."""
    alpha: NotRequired[AlphaSearch]


@dataclass(frozen=True)
class Run:
    predicted: Array
    """Each test row's class, as a position in the trial's classes."""
    predicted_question_only: Array | None = None
    facts: RunFacts | None = None
    """None for an outside system."""
    details: dict[str, Array] = field(default_factory=dict)
    """Probabilities and labels that are saved for the user, by their names in the file."""
    notes: list[str] = field(default_factory=list)
    """About an outside system's labels."""

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"facts": json.dumps(self.facts), "chosen": self.predicted, **self.details}
        if self.predicted_question_only is not None:
            arrays["chosen_question_only"] = self.predicted_question_only
        with replacing(path) as scratch:
            np.savez_compressed(scratch, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Run":
        with np.load(path) as file:
            arrays = dict(file)
        facts = json.loads(str(arrays.pop("facts")))
        return cls(arrays.pop("chosen"), arrays.pop("chosen_question_only", None), facts, arrays)


@dataclass(frozen=True)
class FailedRun:
    error: str


def run_all(
    trial: Trial, recipes: Sequence[Recipe], seeds: Sequence[int], workers: Workers
) -> Iterator[tuple[str, Run | FailedRun]]:
    """Each recipe's run for each seed. A finished run is saved at once, and never repeated.

    The exception is a recipe with an outside component, or with the user's own vectors or knowledge, since farz cannot
    tell whether those have changed.
    """
    tasks = [(recipe, seed) for recipe in recipes for seed in seeds]
    rows_hash = _hash_of_rows(trial)
    paths = [_path(trial, rows_hash, recipe, seed) for recipe, seed in tasks]
    is_repeatable = [
        not (recipe.outside_components or recipe.takes_own_vectors or any(recipe.knowledge_files.values()))
        for recipe, _ in tasks
    ]
    is_done = [repeatable and path.exists() for repeatable, path in zip(is_repeatable, paths, strict=True)]
    if any(is_done):
        log.info("%d of %d runs are already finished in %s.", sum(is_done), len(tasks), trial.folder)
    to_do = [task for task, done in zip(tasks, is_done, strict=True) if not done]
    new_runs = workers.whole_runs(_run, trial, to_do, [recipe.is_heavy for recipe, _ in to_do])
    for (recipe, _), path, done in zip(tasks, paths, is_done, strict=True):
        run = Run.load(path) if done else next(new_runs)
        if not done and isinstance(run, Run):
            run.save(path)
        yield recipe.name, run


def _hash_of_rows(trial: Trial) -> str:
    """The texts count as they were typed, since an encoder reads their spelling and the knowledge their commas."""
    digest = hashlib.sha256()
    for rows in (trial.train.examples, trial.test.examples):
        for values in (rows.texts.questions, rows.texts.answers, rows.fingerprint, rows.label_names, rows.ids):
            digest.update(repr(values).encode(errors="replace"))
    return digest.hexdigest()


def _path(trial: Trial, rows_hash: str, recipe: Recipe, seed: int) -> Path:
    """Where a run's result is kept. Its name has a hash of what the result depends on."""
    encoders = list(map(_encoder_version, recipe.encoders.values()))
    origin = ascii((_software(), recipe.to_dict(), seed, trial.options, rows_hash, encoders))
    name = re.sub("[^A-Za-z0-9]+", "-", recipe.name)[:60]
    return trial.folder / "runs" / f"{name}-{seed}-{hashlib.sha256(origin.encode()).hexdigest()[:10]}.npz"


def _encoder_version(settings: Any) -> object:
    if not isinstance(settings, FrozenSettings):  # an outside component's runs are never reused
        return None
    from farz.components.encoders.usage import source_of

    return source_of(settings).version()


@cache
def _software() -> list[str]:
    """farz's own code and tables, and the versions of the libraries that compute a result."""
    installed = {package.name.lower(): package.version for package in distributions()}
    return [source_hash(), *(installed.get(name, "") for name in _LIBRARIES)]


def _run(trial: Trial, task: tuple[Recipe, int]) -> Run | FailedRun:
    recipe, seed = task
    started = time.monotonic()
    checkpoints, vectors = trial.folder / "encoders", trial.vector_source if recipe.takes_own_vectors else None
    try:
        model = train(
            trial.train.examples, recipe, seed=seed, checkpoints=checkpoints, vectors=vectors, **trial.options
        )
    except TrainingError as error:
        return FailedRun(str(error))
    # A fine-tuning that was shared or resumed still counts in full.
    seconds_saved = sum(history["seconds"] - history["seconds_now"] for history in model.training["history"])
    facts = RunFacts(
        seconds=time.monotonic() - started + seconds_saved,
        validation=model.training["validation"],
        bytes=_saved_size(model),
        recipe=model.recipe.to_dict(),
    )
    test, targets = trial.test.examples, trial.test.targets
    outputs = [model.output(batch) for _, batch in test.texts.batches()]
    decisions = [model.classify(output) for output in outputs]
    if recipe.blend.alpha:
        facts["alpha"] = _alpha_search(model, outputs, trial)
    details = {
        "labels": np.array(list(map(str, model.classes.labels))),
        "ids": np.array(list(map(str, test.ids))),
        "y": targets.first,
        "probabilities": np.vstack([batch.probabilities for batch in decisions]),
    }
    for view, held_out in model.held_out.items():
        probabilities, _ = model.views[view].calibration.scaling.apply(held_out.logits, model.sizes)
        details |= {f"held_out_{view}_y": held_out.y, f"held_out_{view}_probabilities": probabilities}
    bare = model.classify_texts(test.texts.without_answers()).predicted if test.texts.has_answer.any() else None
    return Run(np.concatenate([batch.predicted for batch in decisions]), bare, facts, details)


def _saved_size(model: Model) -> int:
    with scratch_folder() as folder:
        model.save(folder)
        return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _alpha_search(model: Model, outputs: list[ModelOutput], trial: Trial) -> AlphaSearch:
    """Only the blend varies. The class mix and any context apply as they do to the recipe's own score."""
    targets, by_alpha = trial.test.targets, {}
    for alpha in sorted({0.0, *model.recipe.blend.alpha, 1.0}):
        blend = MixedBlend(model.recipe.voters, np.array([alpha, 1 - alpha], np.float32))
        varied = replace(model, views={name: replace(view, blend=blend) for name, view in model.views.items()})
        predicted = np.concatenate([varied.classify(varied.blended_again(output)).predicted for output in outputs])
        by_alpha[str(alpha)] = macro_f1(targets.first, targets.credited(predicted))

    def n_test_rows(view: str) -> int:
        return sum(len(output.rows_by_view.get(view, ())) for output in outputs)

    in_use = model.views[max(model.views, key=n_test_rows)].blend.weights[0]
    return AlphaSearch(chosen=round(float(in_use), 4), macro_f1=by_alpha)


def outside_run(trial: Trial, label_of_id: Mapping[str, str | None], source: str) -> Run:
    """Another system's labels for the test rows."""
    ids, classes = list(map(str, trial.test.examples.ids)), trial.test.classes
    if len(set(ids)) < len(ids):
        raise DataError(f"The test rows repeat an id, so {source} cannot be joined to them. Make the ids unique.")
    if missing := [id for id in ids if id not in label_of_id]:
        raise DataError(
            f"{source} has no prediction for {len(missing)} test rows, such as id {missing[0]}. It needs a column "
            "of ids, and a row for each, whose label may be blank."
        )
    predicted = np.array([-1 if label_of_id[id] is None else classes.find_any_spelling(label_of_id[id]) for id in ids])
    if predicted.max() < 0:
        raise DataError(
            f"No label in {source} is one of the data's, such as {classes.labels[0]!r}. Use the same labels."
        )
    n_blank = sum(label_of_id[id] is None for id in ids)
    misses = {
        "without a prediction": n_blank,
        "with a label that is not the data's": int((predicted < 0).sum()) - n_blank,
    }
    notes = [f"Counted as misses of {source}: {counted(n, 'test row')} {why}." for why, n in misses.items() if n]
    return Run(predicted, notes=notes)
