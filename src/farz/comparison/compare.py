"""Run recipes side by side, on the same rows."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from farz.comparison.files import FILE_NAMES, write_results
from farz.comparison.lineup import line_up
from farz.comparison.ranking import rank
from farz.comparison.results import Comparison
from farz.comparison.runs import FailedRun, Run, outside_run, run_all
from farz.comparison.trial import Trial
from farz.data import writing
from farz.data.columns import Columns
from farz.data.in_memory import is_table
from farz.data.loading import Data, load_examples
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.data.side_tables import load_predictions
from farz.data.targets import classes_of
from farz.errors import FarzError, RecipeError, TrainingError
from farz.files import scratch_folder
from farz.recipes import RecipeLike
from farz.settings import PathLike, PositiveInt, expect_path, validate
from farz.training.train import DEFAULT_SEED, Seed
from farz.workers import connect, is_first_process

log = logging.getLogger(__name__)


def compare(
    data: Data,
    recipes: RecipeLike | Iterable[RecipeLike] = (),
    *,
    test: Data = None,
    out: PathLike | None = None,
    seeds: int = 1,
    seed: int = DEFAULT_SEED,
    encoder: PathLike | Iterable[PathLike] | None = None,
    settings: Mapping[str, Any] | None = None,
    ablation: bool = False,
    predictions: PathLike | Iterable[PathLike] | Mapping[str, Data] = (),
    priors: Data = None,
    descriptions: Data = None,
    vectors: OwnVectors = None,
    time_budget: str | float | None = None,
    columns: Columns | None = None,
    cluster: str | None = None,
) -> Comparison:
    """Train several recipes on the same rows and score them on the same others, with paired intervals.

    Args:
        data: The labelled rows, in any kind of table.
        recipes: A list of whatever `train` takes as a recipe, or names with commas between them, or "all".
        test: The table to score on. By default a fifth of `data` is set aside.
        out: A folder for the tables, the report and the runs. With the same folder, finished runs are not repeated.
        seeds: How many times each recipe is trained.
        seed: The first of those seeds. It also decides which rows are set aside.
        encoder: A hub id or a folder that replaces every encoder, or a list of them to try each.
        settings: Changes, as `--set` takes them. Each goes to the recipes that have that setting.
        ablation: Whether to add the steps of HybridMed's ablation.
        predictions: Other systems' labels for the rows of `test`, in tables with the columns Id and Predicted: one
            path, a list of paths, or a mapping from a system's name to its table.
        priors: The class mix expected in use, as for `train`.
        descriptions: Keywords for some classes, as for `train`.
        vectors: Your own vectors, as for `train`. Each recipe then runs without them, and as NAME+vectors with them.
        time_budget: The time that each run's fine-tuning must fit into, as for `train`.
        columns: The names of the columns, where they are not the usual ones.
        cluster: The address of a Dask scheduler to run on. It will see the texts.
    """
    seed, n_seeds = validate(seed, Seed, "The seed"), validate(seeds, PositiveInt, "seeds")
    columns, outside_tables = Columns.of(columns), _tables_by_name(predictions)
    if outside_tables and test is None:
        raise FarzError("--predictions are scored on the rows of a test file. Give it with --test.")
    lineup = line_up(recipes, encoder, settings, ablation, with_own_vectors=vectors is not None)
    if shared_names := outside_tables.keys() & {recipe.name for recipe in lineup.recipes}:
        raise RecipeError(f"{shared_names.pop()!r} names both a recipe and some predictions. Rename the predictions.")
    examples = load_examples(data, columns, Use.LEARNING)
    test_examples = (
        None if test is None else load_examples(test, columns.for_a_second_table(), Use.SCORING, classes_of(examples))
    )

    runs: dict[str, list[Run | FailedRun]] = defaultdict(list)
    with scratch_folder() if out is None else nullcontext(expect_path(out, "out")) as folder:
        trial = Trial.of(examples, test_examples, folder.absolute(), seed, priors, descriptions, time_budget, vectors)
        if out is not None:
            writing.protect_inputs([data, test, *outside_tables.values()], [folder / name for name in FILE_NAMES])
        for name, table in outside_tables.items():
            runs[name].append(outside_run(trial, load_predictions(table), name))
        with connect(cluster) as workers:
            for name, run in run_all(trial, lineup.recipes, range(seed, seed + n_seeds), workers):
                runs[name].append(run)

    comparison = rank(trial, runs, range(seed, seed + n_seeds), lineup.ablation_steps)
    failures = [f"{name} has no result: {error}" for name, error in comparison.failed.items()]
    if not comparison.results:
        raise TrainingError("\n".join(["No recipe finished.", *failures]))
    for warning in failures + comparison.notes:
        log.warning("%s", warning)
    if out is not None and is_first_process():
        write_results(comparison, Path(out))
    return comparison


def _tables_by_name(predictions: Any) -> dict[str, Data]:
    if isinstance(predictions, Mapping):
        return {str(name): table for name, table in predictions.items()}
    if is_table(predictions):
        return {"predictions": predictions}
    paths = [predictions] if isinstance(predictions, str | os.PathLike) else predictions or ()
    return {str(path): expect_path(path, "Each of the predictions", "a table under a name in a dict") for path in paths}
