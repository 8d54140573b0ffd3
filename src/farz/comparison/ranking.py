"""A comparison's runs as scores, with paired intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from farz.arrays import Array, padded_to
from farz.comparison.results import AblationStep, Comparison, RecipeResult
from farz.comparison.runs import FailedRun, Run
from farz.comparison.trial import Trial
from farz.metrics.scores import (
    BANDS,
    bands,
    class_f1,
    interval,
    macro_f1,
    mean_or_none,
    paired_difference,
    resampled_f1,
)


def rank(trial: Trial, runs: Mapping[str, Sequence[Run | FailedRun]], ablation_steps: Sequence[str] = ()) -> Comparison:
    """`runs` has each system's runs by its name, and `ablation_steps` names some of those in order."""
    targets, n_classes = trial.test.targets, len(trial.test.classes)
    y = targets.first
    # A class without test rows is in no band, since it has no F1.
    band_of_class = bands(padded_to(trial.train.class_sizes, n_classes))
    scored_band = np.where(np.bincount(y, minlength=n_classes) > 0, band_of_class, "")

    failed, predictions, results = {}, {}, []
    for name, attempts in runs.items():
        if errors := [run.error for run in attempts if isinstance(run, FailedRun)]:
            failed[name] = errors[-1]
        else:
            finished = [run for run in attempts if isinstance(run, Run)]
            predictions[name] = np.stack([targets.credited(run.predicted) for run in finished])
            results.append(_result(name, finished, predictions[name], trial, scored_band))
    results.sort(key=lambda result: -result.macro_f1)
    results[1:] = [
        replace(result, against_best=paired_difference(y, predictions[result.recipe], predictions[results[0].recipe]))
        for result in results[1:]
    ]

    is_tail, ablation = band_of_class == "tail", []
    for before, step in pairwise(name for name in ablation_steps if name in predictions):
        pair = predictions[step], predictions[before]
        in_tail = paired_difference(y, *pair, is_tail) if is_tail[y].any() else None
        ablation.append(AblationStep(**paired_difference(y, *pair), recipe=step, after=before, tail=in_tail))
    return Comparison(
        train_rows=len(trial.train.examples),
        test_rows=len(y),
        tail_rows=int(is_tail[y].sum()),
        classes={band: int((scored_band == band).sum()) for band in BANDS},
        results=results,
        failed=failed,
        ablation=ablation,
    )


def _result(name: str, runs: list[Run], predictions: Array, trial: Trial, scored_band: Array) -> RecipeResult:
    targets, n_classes = trial.test.targets, len(trial.test.classes)
    y = targets.first
    f1 = np.stack([class_f1(y, predicted, n_classes) for predicted in predictions])
    head, medium, tail = (mean_or_none(f1.mean(axis=0)[scored_band == band]) for band in BANDS)
    bare = [run.predicted_question_only for run in runs if run.predicted_question_only is not None]
    facts = [run.facts for run in runs if run.facts]
    return RecipeResult(
        recipe=name,
        macro_f1=float(np.nanmean(f1)),
        interval=interval(np.nanmean(resampled_f1(y, predictions, n_classes), axis=(1, 2))),
        by_seed=np.nanmean(f1, axis=1).tolist(),
        head=head,
        medium=medium,
        tail=tail,
        question_only=mean_or_none(np.array([macro_f1(y, targets.credited(predicted)) for predicted in bare])),
        accuracy=float((predictions == y).mean()),
        seconds=mean_or_none(np.array([run_facts["seconds"] for run_facts in facts])),
        bytes=facts[0]["bytes"] if facts else None,
        alpha=[run_facts["alpha"] for run_facts in facts if "alpha" in run_facts],
    )
