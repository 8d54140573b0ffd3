"""From labelled rows and a recipe to a model."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from farz import recipes
from farz.components.heads import head_class
from farz.data.columns import Columns
from farz.data.examples import read
from farz.data.labels import Classes, tidy
from farz.errors import RecipeError, TrainingError, require
from farz.model.calibration import Policy
from farz.model.model import Model
from farz.model.parts import Cases
from farz.model.rules import Rules
from farz.recipes import Recipe
from farz.recipes.settings import Tuned
from farz.settings import unknown
from farz.training import budget
from farz.training import cross_fit as branches
from farz.training.descriptions import class_names
from farz.training.priors import ClassMix, Priors
from farz.training.split import Layout, classes_of, lay_out, usable_rows
from farz.training.views import fit_views
from farz.workers import Local, connect

log = logging.getLogger(__name__)
Pathish = str | PathLike[str]
DEFAULT_SEED = 42


def prepared(
    recipe: Pathish | Recipe, encoder: Pathish | None = None, settings: Mapping[str, Any] | None = None
) -> Recipe:
    """The recipe with the user's changes, once its libraries and encoders are known to be at hand."""
    recipe = recipes.load(recipe)
    settings = dict(settings or {})
    if not recipe.has_setting("epochs") and settings.pop("epochs", None) is not None:
        log.warning("%s fine-tunes no encoder, so epochs has no effect.", recipe.name)
    recipe = (recipe.with_encoder(str(encoder)) if encoder else recipe).changed(settings)
    used = {member.on for member in recipe.members.values()}
    recipe = replace(
        recipe, representations={name: part for name, part in recipe.representations.items() if name in used}
    )
    if recipe.encoders:
        require("encoders", "torch", "transformers", "accelerate")
        from farz.components.encoders.torch_network import resolve

        resolved = {name: resolve(part)[0] for name, part in recipe.encoders.items()}
        recipe = replace(recipe, representations=recipe.representations | resolved)
    for member in recipe.members.values():
        head_class(member.head)
    return recipe


def train(
    data: Any,
    recipe: Pathish | Recipe = "fast",
    *,
    encoder: Pathish | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = DEFAULT_SEED,
    columns: Columns | None = None,
    dev: Any = None,
    priors: Priors = "train",
    precision: float = 0.9,
    coverage: float = 0.9,
    rules: Pathish | Rules | None = None,
    descriptions: Pathish | Mapping[Any, str] | None = None,
    time_budget: str | float | None = None,
    checkpoints: Pathish | None = None,
    cluster: str | None = None,
) -> Model:
    """Fit a model to a labelled file or data frame. The options are those of `farz train`.

    With `checkpoints`, a folder, an interrupted fine-tuning resumes and a finished one is reused.
    """
    started = time.monotonic()
    if not 0 <= seed < 2**32:
        raise RecipeError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    allowed = None if time_budget is None else budget.seconds(time_budget)
    policy = Policy(precision, coverage)
    recipe = prepared(recipe, encoder, settings).with_support()
    rows, skipped = usable_rows(read(data, columns))
    held = None if dev is None else usable_rows(read(dev, columns))[0]
    classes = classes_of(rows)
    sizes = np.bincount(classes.positions(rows.labels))
    mix, names = ClassMix.of(priors, classes, sizes), class_names(classes, descriptions)
    policy = replace(policy, rules=Rules.read(rules or Rules(), classes))
    log.info("Training %s on %s rows in %d classes.", recipe.name, f"{len(rows):,}", len(classes))

    def layout_for(recipe: Recipe) -> Layout:
        work = Path(checkpoints).absolute() if checkpoints and not cluster else None
        return lay_out(rows, held, classes, names, recipe.validation, seed, work)

    layout = layout_for(recipe)
    planned = budget.plan(recipe, layout.corpus, len(layout.splits), allowed and allowed - (time.monotonic() - started))
    layout = layout if planned == recipe else layout_for(planned)
    with connect(cluster) as workers:
        try:
            fits = _fit_members(planned, classes, layout, workers)
        except TrainingError as error:
            if (fallback := budget.frozen_instead(planned)).encoders == planned.encoders:
                raise
            log.warning("%s The encoder stays frozen instead.", str(error).partition(" Nothing")[0])
            planned, layout = fallback, layout_for(fallback)
            fits = _fit_members(planned, classes, layout, workers)
    settled = {
        name: replace(part, optional=False) for name, part in planned.encoders.items() if isinstance(part, Tuned)
    }
    recipe = replace(planned, representations=planned.representations | settled)
    views, held_out, validation = fit_views(recipe, layout, fits, mix, policy)
    texts, count = layout.corpus.texts, len(rows)
    cases = Cases(
        texts.keys[:count],
        texts.question_keys[:count],
        layout.corpus.y[:count],
        np.zeros(count, bool),
        Cases.pack(rows.ids),
    )
    training = {
        "seed": seed,
        "data": {"fingerprint": rows.fingerprint, "rows": count, "skipped": skipped, "dev": held and held.fingerprint},
        "priors": {"kind": mix.kind, "shares": mix.shares.tolist()},
        "validation": validation,
        "history": [
            {"representation": name} | one.history for name, found in fits.items() for one in found if one.history
        ],
    }
    parts = [one.branch for found in fits.values() for one in found if one.branch]
    return Model(recipe, classes, sizes, parts, views, policy, cases, held_out, training)


def _fit_members(recipe: Recipe, classes: Classes, layout: Layout, workers: Local) -> dict[str, list[branches.Fitted]]:
    def by_position(part: Any) -> Any:
        """Below this point, classes are known by position alone."""
        labels = getattr(part, "oversample_classes", [])
        listed = classes.positions(map(tidy, labels))
        if (listed < 0).any():
            raise unknown("class in oversample_classes:", labels[listed.argmin()], map(str, classes.labels))
        return replace(part, oversample_classes=listed.tolist()) if labels else part

    members = {
        on: {name: by_position(member) for name, member in recipe.members_on(on).items()}
        for on in recipe.representations
    }
    parts = {name: by_position(part) for name, part in recipe.representations.items()}
    return {
        name: branches.fit_all(name, part, members[name], layout.corpus, layout.splits, workers)
        for name, part in parts.items()
    }
