"""A model of class names alone. It is trained as if each name were a row, and then forgets that they were."""

import logging
from dataclasses import replace

import msgspec
import numpy as np

from farz.components.capabilities import SupportsPartialFit, SupportsTopics
from farz.data.texts import Texts
from farz.errors import RecipeError
from farz.model.blend import LearnedBlend
from farz.model.model import Model
from farz.model.views import View
from farz.recipes import Recipe
from farz.training.update import without_cases

log = logging.getLogger(__name__)


def recipe_for_names(recipe: Recipe) -> Recipe:
    """Only the members that can do without rows vote. Those that `add` can teach stay, without a vote."""
    voters = [member for member in recipe.voters if recipe.head_class(member).weight_without_rows]
    if not voters or recipe.blend.method != "learned" or recipe.is_heavy or recipe.takes_own_vectors:
        raise RecipeError(
            f"The recipe {recipe.name} cannot learn from class names alone. Use the default one, or give it rows."
        )
    members = {
        member: settings if member in voters else msgspec.structs.replace(settings, weight=0.0)
        for member, settings in recipe.members.items()
        if issubclass(recipe.head_class(member), SupportsPartialFit)
    }
    return replace(recipe, members=members)


def without_rows(model: Model) -> Model:
    """No row was held out to weigh the members by, so each has the weight that its head declares."""
    recipe, cases = model.recipe, model.cases
    weights = np.array([[recipe.head_class(member).weight_without_rows, 0] for member in recipe.voters], np.float32)
    views = {}
    for name, view in model.views.items():
        blend = LearnedBlend(recipe.voters, weights, 0.0, 0.0, view.added_class_blend.offsets)
        # Nor is there a row to call a text unfamiliar by.
        guard = replace(view.calibration.guard, weights=np.zeros(len(model.ensemble.guard_inputs)), threshold=-1.0)
        views[name] = View(blend, blend, replace(view.calibration, guard=guard), np.zeros_like(model.sizes))
    training = model.training.copy()
    training["data"] = {**training["data"], "classes_without_rows": model.classes.labels}
    return replace(without_cases(model, np.ones(len(cases), bool), Texts([], [])), views=views, training=training)


def warn_of_unknown_names(model: Model) -> None:
    """A class without rows whose name the knowledge does not know is chosen only by that name's own words."""
    heads = [head for branch in model.ensemble.branches for head in branch.heads.values()]
    if head := next((head for head in heads if isinstance(head, SupportsTopics)), None):
        unknown = [
            model.classes.title(at) for at in np.flatnonzero(~head.names_a_topic() & (model.sizes == 0)).tolist()
        ]
        if unknown:
            log.warning("farz knows no specialty by these names, so describe them: %s.", ", ".join(unknown[:10]))
