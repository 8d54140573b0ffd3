"""Run recipes side by side, on the same splits."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from farz import __version__
from farz.arrays import Array
from farz.data import folds, writing
from farz.data.examples import Dataset
from farz.data.labels import Classes
from farz.errors import DataError, TrainingError
from farz.metrics import scores
from farz.model.blend import Mix
from farz.model.model import Model
from farz.recipes import Recipe
from farz.training.split import classes_of, usable_rows
from farz.training.train import train
from farz.workers import Local

log = logging.getLogger(__name__)
_TEST_FOLDS = 5


@dataclass(frozen=True)
class Trial:
    """The rows that every recipe trains on, and those that all are scored on."""

    train: Dataset
    test: Dataset
    classes: Classes
    folder: Path
    options: dict[str, Any] = field(default_factory=dict)
    """What `train` gets besides the recipe and the seed."""

    @classmethod
    def of(cls, data: Dataset, test: Dataset | None, folder: Path, seed: int, options: dict[str, Any]) -> "Trial":
        """Without a test file, a fifth of the data is set aside, the same for every recipe and seed."""
        data, _ = usable_rows(data)
        classes = classes_of(data)
        if test is None:
            aside = (
                folds.assign(classes.positions(data.labels), folds.bundles(data.texts, data.groups), _TEST_FOLDS, seed)
                == 0
            )
            if not aside.any():
                raise DataError(f"{data.source} is too small to set rows aside. Give a --test file.")
            data, test = data.take(np.flatnonzero(~aside)), data.take(np.flatnonzero(aside))
        test = test.take(np.flatnonzero(test.has_label))
        if not len(test):
            raise DataError(f"{test.source} has no labelled row. Fill in its label column, or leave out --test.")
        if overlap := int(np.isin(test.texts.keys, data.texts.keys).sum()):
            log.warning("%d test rows are also in the training file, which flatters every recipe.", overlap)
        return cls(data, test, classes.extended(test.labels, test.names), folder, options)

    @property
    def y(self) -> Array:
        return self.classes.positions(self.test.labels)

    def place(self, recipe: Recipe, seed: int) -> Path:
        """Where a run's result is kept. Anything that could change the result changes the place."""
        stated = {
            name: Path(value).read_bytes() if Path(str(value)).is_file() else value
            for name, value in self.options.items()
        }
        origin = repr((__version__, recipe, seed, stated, self.train.fingerprint, self.test.fingerprint))
        name = re.sub("[^A-Za-z0-9]+", "-", recipe.name)[:60]
        return self.folder / "runs" / f"{name}-{seed}-{hashlib.sha256(origin.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class Run:
    facts: dict[str, Any]
    arrays: dict[str, Array] = field(default_factory=dict)

    def save(self, place: Path) -> None:
        with writing.replacing(place.with_name(f"{place.name}.npz")) as scratch:
            np.savez_compressed(scratch, facts=json.dumps(self.facts), **self.arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, place: Path) -> "Run | None":
        if not (path := place.with_name(f"{place.name}.npz")).exists():
            return None
        with np.load(path) as saved:
            return cls(json.loads(str(saved["facts"])), {name: saved[name] for name in saved if name != "facts"})


def _run(trial: Trial, task: tuple[Recipe, int]) -> Run:
    recipe, seed = task
    started = time.monotonic()
    try:
        model = train(trial.train, recipe, seed=seed, checkpoints=trial.folder / "encoders", **trial.options)
    except TrainingError as error:
        return Run({"error": str(error)})
    # A fine-tuning that was shared or resumed still counts in full.
    tuning = sum(one["seconds"] - one["seconds_now"] for one in model.training["history"])
    facts: dict[str, Any] = {"seconds": time.monotonic() - started + tuning, "validation": model.training["validation"]}
    with TemporaryDirectory() as folder:
        model.save(folder)
        facts["bytes"] = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    facts["recipe"] = model.recipe.to_dict()
    texts = trial.test.texts
    readings = [model.read(batch) for _, batch in texts.batches()]
    verdicts = [model.decide(reading) for reading in readings]
    arrays = {
        "labels": np.array(list(map(str, model.classes.labels))),
        "ids": np.array(list(map(str, trial.test.ids))),
        "y": trial.y,
        "chosen": np.concatenate([one.chosen for one in verdicts]),
        "probabilities": np.vstack([one.probabilities for one in verdicts]),
    }
    if texts.has_answer.any():
        arrays["chosen_question_only"] = model.assess(texts.without_answers()).chosen
    for view, held in model.held_out.items():
        arrays[f"held_out_{view}_y"] = held.y
        arrays[f"held_out_{view}_probabilities"] = model.views[view].calibration.scale.apply(held.logits, model.sizes)[
            0
        ]
    if recipe.blend.alpha:
        facts["alpha"] = _alpha_search(model, readings, trial.y)
    return Run(facts, arrays)


def _alpha_search(model: Model, readings: list[Any], y: Array) -> dict[str, Any]:
    """Test macro-F1 along HybridMed's grid, for the record. The alpha in use was chosen on validation rows."""
    members = model.recipe.voters
    own = {name: np.vstack([one.scores[name] for one in readings]) for name in members}
    blend = next(iter(model.views.values())).blend
    return {
        "chosen": round(float(blend.weights[0]), 4),
        "macro_f1": {
            str(alpha): scores.macro_f1(
                y, Mix(members, np.array([alpha, 1 - alpha])).logits(own, model.sizes).argmax(axis=1)
            )
            for alpha in sorted({0.0, *model.recipe.blend.alpha, 1.0})
        },
    }


def run_all(trial: Trial, recipes: Sequence[Recipe], seeds: Sequence[int], workers: Local) -> Iterator[tuple[str, Run]]:
    """Each recipe's run for each seed. A finished run is saved at once, and never repeated."""
    tasks = [(recipe, seed) for recipe in recipes for seed in seeds]
    kept = [Run.load(trial.place(*task)) for task in tasks]
    if count := sum(run is not None for run in kept):
        log.info("%d of %d runs are already finished in %s.", count, len(tasks), trial.folder)
    wanted = [task for task, run in zip(tasks, kept, strict=True) if run is None]
    fresh = workers.whole_runs(_run, trial, wanted, [bool(recipe.encoders) for recipe, _ in wanted])
    for task, run in zip(tasks, kept, strict=True):
        if run is None:
            run = next(fresh)
            if "error" not in run.facts:
                run.save(trial.place(*task))
        yield task[0].name, run


def ablation(hybridmed: Recipe) -> list[Recipe]:
    """HybridMed's cumulative ablation, on fixed test rows. The last step is the recipe itself."""
    alone = replace(
        hybridmed, members={"classifier": hybridmed.members["classifier"]}, blend=replace(hybridmed.blend, alpha=[])
    )
    return [
        replace(alone.changed({"loss": "cross-entropy", "input": "raw"}), name="bert"),
        replace(alone.changed({"input": "raw"}), name="focal"),
        replace(alone, name="focal-pair"),
        hybridmed,
    ]


def outside_run(trial: Trial, predictions: Mapping[str, str | None], source: str) -> Run:
    """Another system's labels for the test rows, by id."""
    ids = list(map(str, trial.test.ids))
    if len(set(ids)) < len(ids):
        raise DataError(f"The test rows repeat an id, so {source} cannot be joined to them. Make the ids unique.")
    if missing := [id for id in ids if id not in predictions]:
        raise DataError(
            f"{source} has no prediction for {len(missing)} test rows, such as id {missing[0]}. It needs one for each."
        )
    chosen = trial.classes.positions(predictions[id] for id in ids)
    if chosen.max() < 0:
        raise DataError(
            f"No label in {source} is one of the data's, such as {trial.classes.labels[0]!r}. Use the same labels."
        )
    return Run({}, {"chosen": chosen})
