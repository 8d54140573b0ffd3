"""A comparison's runs as scores, with paired tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from farz.arrays import Array, padded_to
from farz.comparison.results import AblationStep, ClassResult, Comparison, RecipeResult
from farz.comparison.runs import FailedRun, Run
from farz.comparison.trial import Trial
from farz.metrics.intervals import macro_f1_interval
from farz.metrics.scores import BANDS, bands, class_f1, macro_f1, mean_or_none, paired_difference


def rank(
    trial: Trial,
    runs: Mapping[str, Sequence[Run | FailedRun]],
    seeds: Sequence[int],
    ablation_steps: Sequence[str] = (),
) -> Comparison:
    """`runs` has each system's runs by its name, and `ablation_steps` names some of those in order.

    A system's score is on all the test rows, as `evaluate` gives it. The order and the tests go by the new rows alone,
    since a row that was trained on rewards whichever system memorises best.
    """
    targets, n_classes = trial.test.targets, len(trial.test.classes)
    y, is_new = targets.first, ~trial.is_also_trained_on
    # A class without test rows is in no band, since it has no F1.
    band_of_class = bands(padded_to(trial.train.class_sizes, n_classes))
    scored_band = np.where(np.bincount(y, minlength=n_classes) > 0, band_of_class, "")

    failed, on_new_rows, results = {}, {}, []
    for name, attempts in runs.items():
        if errors := [run.error for run in attempts if isinstance(run, FailedRun)]:
            failed[name] = errors[-1]
        else:
            finished = [run for run in attempts if isinstance(run, Run)]
            predictions = np.stack([targets.credited(run.predicted) for run in finished])
            results.append(_result(name, finished, predictions, trial, scored_band))
            on_new_rows[name] = predictions[:, is_new]
    results.sort(key=lambda result: -(result.macro_f1 if result.without_overlap is None else result.without_overlap))

    ablation = []
    if is_new.any() and results:
        # The best is chosen after the fact, so any pair could have been the one that is tested.
        best, n_pairs = on_new_rows[results[0].recipe], math.comb(len(results), 2)
        results[1:] = [
            replace(one, against_best=paired_difference(y[is_new], on_new_rows[one.recipe], best, None, n_pairs))
            for one in results[1:]
        ]
        steps = {name: on_new_rows[name] for name in ablation_steps if name in on_new_rows}
        ablation = _ablation(y[is_new], steps, band_of_class == "tail")
    return Comparison(
        train_rows=len(trial.train.examples),
        test_rows=len(y),
        tail_rows=int((band_of_class[y] == "tail").sum()),
        classes={band: int((scored_band == band).sum()) for band in BANDS},
        results=results,
        failed=failed,
        ablation=ablation,
        train_source=trial.train.examples.source,
        test_source=None if trial.is_set_aside else trial.test.examples.source,
        seeds=list(seeds),
        overlap_rows=int((~is_new).sum()),
        notes=[*trial.notes, *(note for attempts in runs.values() for note in _notes_of(attempts))],
    )


def _notes_of(attempts: Sequence[Run | FailedRun]) -> list[str]:
    return [note for run in attempts if isinstance(run, Run) for note in run.notes]


def _ablation(y: Array, steps: dict[str, Array], is_tail: Array) -> list[AblationStep]:
    ablation, n_steps = [], len(steps) - 1
    for before, step in pairwise(steps):
        overall = paired_difference(y, steps[step], steps[before], None, n_steps)
        in_tail = paired_difference(y, steps[step], steps[before], is_tail, n_steps) if is_tail[y].any() else None
        ablation.append(AblationStep(**overall, recipe=step, after=before, tail=in_tail))
    return ablation


def _result(name: str, runs: list[Run], predictions: Array, trial: Trial, scored_band: Array) -> RecipeResult:
    targets, classes, is_new = trial.test.targets, trial.test.classes, ~trial.is_also_trained_on
    y, sizes = targets.first, padded_to(trial.train.class_sizes, len(classes))
    f1 = np.stack([class_f1(y, predicted, len(classes)) for predicted in predictions])
    by_seed, by_class = np.nanmean(f1, axis=1), f1.mean(axis=0)
    head, medium, tail = (mean_or_none(by_class[scored_band == band]) for band in BANDS)
    bare = [run.predicted_question_only for run in runs if run.predicted_question_only is not None]
    has_overlap = is_new.any() and not is_new.all()
    without_overlap = [macro_f1(y[is_new], predicted[is_new]) for predicted in predictions if has_overlap]
    facts = [run.facts for run in runs if run.facts]
    return RecipeResult(
        recipe=name,
        macro_f1=float(by_seed.mean()),
        interval=macro_f1_interval(y, predictions),
        by_seed=by_seed.tolist(),
        seed_deviation=float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None,
        without_overlap=mean_or_none(np.array(without_overlap)),
        head=head,
        medium=medium,
        tail=tail,
        # A test label that training lacks may be a piece of a patient's text, so only its score is given.
        by_class=[
            ClassResult(classes.title(at) if sizes[at] else None, int(sizes[at]), float(by_class[at]))
            for at in np.flatnonzero(scored_band != "").tolist()
        ],
        question_only=mean_or_none(np.array([macro_f1(y, targets.credited(predicted)) for predicted in bare])),
        accuracy=float((predictions == y).mean()),
        seconds=mean_or_none(np.array([run_facts["seconds"] for run_facts in facts])),
        bytes=facts[0]["bytes"] if facts else None,
        alpha=[run_facts["alpha"] for run_facts in facts if "alpha" in run_facts],
    )
