"""From labelled examples to a model, in five steps. Each step has a file of its own in this folder.

1. **Plan** settles the recipe: it applies the time budget, and adds what every model needs.
2. **Split** parts the rows into folds.
3. **Cross-fit** fits every member once for each fold, so that rows get scores from members that never saw them,
   and once on all the rows for the model itself.
4. **Blend** learns from those held-out scores how to join the members, and then any columns of context.
5. **Calibrate** learns from the blend's held-out results how far to trust it.

Steps 4 and 5 run once for each view: for answered texts, and for bare questions.
"""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from msgspec import Meta

from farz.components.representations.knowledge import are_medical
from farz.data.columns import Columns
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.errors import DataError, FinetuningError
from farz.model.cases import Cases, HeldOut
from farz.model.model import Model
from farz.model.record import PriorsRecord, TrainingRecord
from farz.model.screen import check_rules
from farz.model.views import View
from farz.recipes import Recipe, RecipeLike
from farz.recipes.policy import Rules
from farz.settings import PathLike, expect_path, validate
from farz.training.blend import blend_views
from farz.training.budget import parse_seconds
from farz.training.calibrate import calibrate_views, summarise
from farz.training.class_list import load_class_list
from farz.training.context import add_context, check_context
from farz.training.cross_fit import cross_fit
from farz.training.descriptions import with_descriptions
from farz.training.from_names import recipe_for_names, warn_of_unknown_names, without_rows
from farz.training.plan import Plan, make_plan, requested_recipe
from farz.training.priors import ClassMix
from farz.training.split import split_rows
from farz.training.training_data import TrainingData, load_training_data, names_as_training_data
from farz.training.update import with_classes_without_rows
from farz.workers import Workers, connect

log = logging.getLogger(__name__)
DEFAULT_SEED = 42
Seed = Annotated[int, Meta(ge=0, le=2**32 - 1)]
"""What NumPy and scikit-learn both accept."""


def train(
    data: Data = None,
    recipe: RecipeLike = "fast",
    *,
    classes: Data = None,
    knowledge: PathLike | Iterable[PathLike] | None = None,
    encoder: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = DEFAULT_SEED,
    columns: Columns | None = None,
    dev: Data = None,
    priors: Data = None,
    precision: float | None = None,
    coverage: float | None = None,
    rules: PathLike | Rules | None = None,
    red_flags: bool | None = None,
    drop_rules: bool = False,
    descriptions: Data = None,
    vectors: OwnVectors = None,
    time_budget: str | float | None = None,
    checkpoints: PathLike | None = None,
    cluster: str | None = None,
) -> Model:
    """Fit a model to labelled rows, to the names of its classes, or to both.

    Args:
        data: A path, a pandas or Polars frame, a Hugging Face dataset, a list of dicts or a list of `Example`.
            It may also be a list of tables. A later row with the same id and text corrects an earlier one's label.
        recipe: A built-in recipe's name, the path of a TOML file, or a dict with what such a file would hold.
        classes: Classes that may have no rows: a list of labels, a mapping from label to description, or a table
            with the label first. Without `data`, the model is made from these alone.
        knowledge: The path of a table with your own terms and questions, or several paths.
        encoder: A hub id or a folder, which replaces every encoder of the recipe.
        settings: Changes to the recipe, as `--set` takes them, such as `{"penalty": 2}`.
        seed: Decides the folds and every other random choice.
        columns: The names of the columns, where they are not the usual ones.
        dev: A second table to validate and calibrate on, in place of folds. It is never learned from.
        priors: The class mix expected in use: "train", "uniform", or each label's share as a mapping or a table.
            This and the targets are the recipe's unless they are given. A built-in recipe has "train", 0.9 and 0.9.
        precision: How often automatic decisions must be right, between 0 and 1.
        coverage: How often the candidates must hold the right class, between 0 and 1.
        rules: What always goes to a person: a `Rules`, or the path of a TOML file. They are added to the recipe's.
        red_flags: Whether the built-in red flags apply. By default they do if the texts are medical.
        drop_rules: Whether the recipe's own rules are dropped first.
        descriptions: Keywords for some classes, as a mapping from label to text or as a table.
        vectors: Your own vectors, which join the recipe: a function from a list of texts to an array, an array
            with one row for each row of `data`, or a `PrecomputedVectors`.
        time_budget: The time that fine-tuning must fit into, such as "45m", or a number of seconds.
        checkpoints: A folder in which an interrupted fine-tuning resumes and a finished one is reused.
        cluster: The address of a Dask scheduler to train on. It will see the texts.
    """
    # Whatever can be refused is refused before the slow work starts.
    deadline = None if time_budget is None else time.monotonic() + parse_seconds(time_budget)
    seed = validate(seed, Seed, "The seed")
    # A cluster's workers do not share this machine's disk.
    checkpoint_folder = expect_path(checkpoints, "checkpoints").absolute() if checkpoints and not cluster else None
    requested = requested_recipe(recipe, encoder, settings, vectors is not None, knowledge)
    policy = requested.policy.changed(precision, coverage, rules, red_flags, drop_rules)
    listed = [] if classes is None else load_class_list(classes)
    if data is not None:
        training_data = load_training_data(data, dev, columns, listed, descriptions, vectors, seed, checkpoint_folder)
    elif listed and dev is None:
        requested, training_data = recipe_for_names(requested), names_as_training_data(listed, descriptions, seed)
    elif listed:
        raise DataError("A dev file needs training rows. To calibrate a model of class names, use `farz calibrate`.")
    else:
        raise DataError("There is nothing to learn from. Give labelled rows as DATA, or class names with --classes.")
    check_context(training_data.training.examples.texts)
    all_classes = training_data.all_classes
    class_mix = ClassMix.of(policy.priors if priors is None else priors, all_classes, training_data.class_sizes)
    check_rules(policy.rules, all_classes)
    requested = replace(requested, policy=replace(policy, priors=class_mix.as_priors(all_classes)))
    learned_from = "the names of" if data is None else f"{training_data.record['rows']:,} rows in"
    log.info("Training %s on %s %d classes.", requested.name, learned_from, len(training_data.classes))

    model = _follow(make_plan(requested, training_data, deadline), training_data, class_mix, cluster)
    if data is None:
        model = without_rows(model)
    model = with_classes_without_rows(model, all_classes, training_data.all_class_names)
    warn_of_unknown_names(model)
    return replace(model, training=with_descriptions(model.training, all_classes, training_data.all_class_names))


def _follow(plan: Plan, data: TrainingData, class_mix: ClassMix, cluster: str | None) -> Model:
    with connect(cluster) as workers:
        try:
            return _fit(plan.recipe, data, class_mix, workers)
        except FinetuningError as error:
            if plan.fallback is None:
                raise
            log.warning("%s The encoder stays frozen instead.", error.cause)
        return _fit(plan.fallback, data, class_mix, workers)


def _fit(recipe: Recipe, data: TrainingData, class_mix: ClassMix, workers: Workers) -> Model:
    """The four steps that follow the plan. The recipe no longer changes."""
    split = split_rows(data, recipe)
    fitted = cross_fit(recipe, data, split, workers)
    blends = blend_views(recipe, fitted, class_mix, data.seed)
    context = add_context(split, fitted, blends, class_mix, data.seed)
    fitted, blends = context.fitted, context.blends
    calibrations = calibrate_views(recipe, fitted, blends, data.all_classes, class_mix, data.seed)

    views, held_out = {}, {}
    for view, scored in fitted.held_out.items():
        blended, calibrated = blends[view], calibrations[view]
        views[view] = View(
            blended.blend, blended.added_class_blend, calibrated.calibration, data.class_sizes, blended.context_weights
        )
        held_out[view] = HeldOut(
            scored.rows.keys, scored.rows.y, blended.logits, scored.out_of_scope, calibrated.predicted_without_retrieval
        )
    model = Model(
        recipe=recipe,
        normaliser=split.texts.normaliser,
        classes=data.classes,
        sizes=data.class_sizes,
        ensemble=fitted.ensemble,
        views=views,
        cases=Cases.of(data.training.examples, data.training.targets, added=False),
        dev_cases=Cases.of(data.dev.examples, data.dev.targets, added=False) if data.dev else Cases.empty(),
        context=context.columns,
        held_out=held_out,
        training=TrainingRecord(
            seed=data.seed,
            data={**data.record, "medical": _is_medical(recipe, data)},
            priors=PriorsRecord(kind=class_mix.kind, shares=class_mix.shares.tolist()),
            validation={},
            history=fitted.history,
        ),
        vector_source=data.vector_source,
    )
    # The rules may name classes without rows, which the model does not have yet.
    screen = replace(model.screen, classes=data.all_classes)
    for view, scored in fitted.held_out.items():
        decisions = screen.of_automatic(calibrations[view].decisions, split.typed.take(scored.rows.positions))
        model.training["validation"][view] = summarise(scored.targets, decisions, class_mix)
    return model


def _is_medical(recipe: Recipe, data: TrainingData) -> bool:
    """The plan has already kept the knowledge in the recipe only if it suits the texts."""
    return bool(recipe.knowledge_files) or are_medical(data.training.examples.texts, data.class_names)
