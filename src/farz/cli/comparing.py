"""farz compare."""

import json
import logging
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from farz import recipes
from farz.cli import options
from farz.cli.output import is_first_process, say, say_json, say_table
from farz.comparison import ranking
from farz.comparison import runs as comparison
from farz.comparison import tables as comparison_tables
from farz.data import writing
from farz.data.examples import read, read_predictions
from farz.errors import FarzError, RecipeError, TrainingError
from farz.recipes import Recipe
from farz.training.train import prepared
from farz.workers import connect

log = logging.getLogger(__name__)


def _recipes(args: Namespace) -> tuple[list[Recipe], list[str]]:
    """Every recipe to run, checked before any of them starts, and the names of the ablation's steps."""
    names = (
        recipes.names() if args.recipes == "all" else [name.strip() for name in args.recipes.split(",") if name.strip()]
    )
    loaded = [recipes.load(name) for name in dict.fromkeys(names)]
    if args.ablation and "hybridmed" not in [recipe.name for recipe in loaded]:
        loaded.append(recipes.load("hybridmed"))
    if not loaded:
        raise FarzError("Name the recipes to compare, such as --recipes fast,tfidf. `farz recipes` lists them.")
    for key, value in map(recipes.parse_setting, args.set):  # each setting goes to the recipes that have it
        takers = [at for at, recipe in enumerate(loaded) if recipe.has_setting(key)] or [0]
        loaded = [recipe.changed({key: value}) if at in takers else recipe for at, recipe in enumerate(loaded)]
    steps = comparison.ablation(next(one for one in loaded if one.name == "hybridmed")) if args.ablation else []
    loaded += [step for step in steps if step.name not in [recipe.name for recipe in loaded]]
    if len({recipe.name for recipe in loaded}) < len(loaded):
        raise RecipeError('Two of the recipes have the same name. Give one of the files its own name = "...".')

    def named(name: str, encoder: str | None) -> str:
        return f"{name}@{encoder}" if encoder and len(args.encoder) > 1 else name

    ready = [
        replace(prepared(recipe, encoder), name=named(recipe.name, encoder))
        for recipe in loaded
        for encoder in (recipe.encoders and args.encoder) or [None]
    ]
    return ready, [named(step.name, next(iter(args.encoder), None)) for step in steps]


def compare(args: Namespace) -> None:
    if args.predictions and not args.test:
        raise FarzError("--predictions are scored on the rows of a test file. Give it with --test.")
    chosen, steps = _recipes(args)
    columns = options.columns(args)
    data, test = read(args.data, columns), args.test and read(args.test, replace(columns, group=None))
    settings = {name: value for name in ("priors", "time_budget", "descriptions") if (value := getattr(args, name))}
    trial = comparison.Trial.of(data, test, args.out.absolute(), args.seed, settings)
    runs = defaultdict(
        list,
        {str(path): [comparison.outside_run(trial, read_predictions(path), path.name)] for path in args.predictions},
    )
    with connect(args.cluster) as workers:
        for name, run in comparison.run_all(trial, chosen, range(args.seed, args.seed + args.seeds), workers):
            runs[name].append(run)
    if not is_first_process():
        return
    found = ranking.tabulate(trial, runs, steps)
    _write(args.out, found)
    if args.json:
        say_json(found)
    else:
        for heading, header, rows in comparison_tables.tables(found):
            say(heading)
            say_table([*header[1:], header[0]], [(*row[1:], row[0]) for row in rows])
            say("")
    for name, error in found["failed"].items():
        log.warning("%s has no result: %s", name, error)
    if not found["results"]:
        raise TrainingError("No recipe finished. See the reasons above.")


def _write(folder: Path, found: dict) -> None:
    writing.write_text(folder / "results.json", json.dumps(found, ensure_ascii=False, indent=1))
    writing.write_text(folder / "results.md", comparison_tables.markdown(found))
    writing.write_table(folder / "results.csv", *comparison_tables.figures(found))
    if find_spec("plotly") and find_spec("jinja2"):
        from farz.auditing.report import comparison_page

        writing.write_text(folder / "report.html", comparison_page(found))
    else:
        log.info('For an HTML report too, run pip install ".[audit]" and this command again.')
    log.info("The tables and each run's probabilities are in %s.", folder)
