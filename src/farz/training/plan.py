"""Step 1: from the recipe that the user asked for to the one that is trained and saved."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from farz import recipes
from farz.components import registry
from farz.components.capabilities import (
    SupportsNearestCases,
    SupportsOutOfScope,
    SupportsPartialFit,
    SupportsSwitchingOff,
)
from farz.data.in_memory import is_sequence
from farz.errors import RecipeError
from farz.model.out_of_scope import offered_inputs
from farz.recipes import Recipe, RecipeLike
from farz.settings import PathLike, expect_path
from farz.training.budget import choose_schedule
from farz.training.training_data import TrainingData

log = logging.getLogger(__name__)
_SUPPORT = "support"
_SUPPORT_HEADS = ("centroid", "bayes", "neighbours", "names")
_OWN_VECTORS = "vectors"
_OWN_VECTOR_HEADS = ("linear", "centroid", "neighbours", "names")


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    """It no longer depends on this machine's speed, so the run can be repeated from it."""
    fallback: Recipe | None
    """What to train if a fine-tuning fails, where the user's recipe marks it as optional."""


def requested_recipe(
    recipe: RecipeLike,
    encoder: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    with_own_vectors: bool = False,
    knowledge: Any = None,
) -> Recipe:
    """The recipe with the user's changes, once its libraries and encoders are known to be at hand."""
    if not isinstance(settings, Mapping | None):
        raise RecipeError(f'settings must be a dict, such as {{"penalty": 2}}, not {type(settings).__name__}.')
    base, changes = recipes.load(recipe), dict(settings or {})
    if with_own_vectors and not base.takes_own_vectors:
        base = _with_members_on_own_vectors(base)
    if not base.has_setting("epochs") and changes.pop("epochs", None) is not None:
        log.warning("%s fine-tunes no encoder, so epochs has no effect.", base.name)
    requested = (base.with_encoder(encoder) if encoder else base).changed(changes)
    if knowledge:
        files = knowledge if is_sequence(knowledge) else [knowledge]
        requested = requested.with_knowledge([str(expect_path(file, "knowledge")) for file in files])
    if requested.takes_own_vectors and not with_own_vectors:
        raise RecipeError(f"The recipe {requested.name} reads your own vectors. Pass them to farz.train as `vectors`.")
    for component, component_settings in requested.components:
        component.check(component_settings)
    return requested


def _with_members_on_own_vectors(recipe: Recipe) -> Recipe:
    """A learned blend can weigh cosines. Any other takes probabilities, and gets one logistic regression."""
    if recipe.blend.alpha:
        raise RecipeError(
            f"{recipe.name} mixes exactly two members, so your vectors cannot join it. Use another recipe."
        )
    name = _free_name(_OWN_VECTORS, recipe)
    members: dict[str, Any] = {f"{name}-linear": {"head": "linear", "on": name, "solver": "logistic"}}
    if recipe.blend.method == "learned":
        members = {f"{name}-{head}": {"head": head, "on": name} for head in _OWN_VECTOR_HEADS}
    table = recipe.to_dict()
    table["representations"][name] = {"kind": "supplied"}
    table["members"] |= members
    return Recipe.from_dict(table)


def make_plan(requested: Recipe, data: TrainingData, deadline: float | None) -> Plan:
    """`deadline` is the reading of `time.monotonic()` by which training should be over."""
    requested = _without_unsuited(requested, data)
    for _, settings in requested.components:
        data.classes.require(settings.named_classes(), "the recipe")
    representations = {
        name: requested.representation_class(name).resolve(settings)
        for name, settings in requested.used_representations.items()
    }
    finetuned = {name: representations[name] for name in requested.finetuned}

    fallback = _frozen_recipe(requested, representations)
    schedule = choose_schedule(finetuned, requested.validation, data, deadline, is_optional=fallback is not None)
    if schedule is None:
        assert fallback is not None, "a fine-tuning that neither fits the budget nor is optional has been refused"
        return Plan(fallback, None)
    scheduled = {
        name: msgspec.structs.replace(settings, epochs=min(settings.epochs, schedule.max_epochs), optional=False)
        for name, settings in finetuned.items()
    }
    validation = msgspec.structs.replace(requested.validation, held_out_folds=schedule.held_out_folds)
    planned = replace(requested, representations=representations | scheduled, validation=validation)
    return Plan(_with_support(planned), fallback)


def _without_unsuited(recipe: Recipe, data: TrainingData) -> Recipe:
    """The recipe without the representations that do not suit these rows, and without the members on them."""
    for name, settings in recipe.used_representations.items():
        representation = recipe.representation_class(name)
        if not issubclass(representation, SupportsSwitchingOff):
            continue
        if why := representation.why_unsuited(settings, data.training.examples.texts, data.class_names):
            members = {member: head for member, head in recipe.members.items() if head.on != name}
            if not any(head.weight for head in members.values()):
                raise RecipeError(f"{why} The recipe {recipe.name} has no other member to train.")
            log.info("%s", why)
            recipe = replace(recipe, members=members)
    return recipe


def _frozen_recipe(requested: Recipe, representations: dict[str, Any]) -> Recipe | None:
    """The recipe with its optional fine-tunings left out, and with them the members that need one.

    It is None if nothing is optional, or if the recipe cannot do without those members.
    """
    classes: dict[str, Any] = {name: requested.representation_class(name) for name in requested.finetuned}
    optional = [name for name in classes if representations[name].optional]
    frozen = {name: classes[name].without_finetuning(representations[name]) for name in optional}
    members = dict(requested.members)
    for name, settings in frozen.items():
        traits = registry.representation_class(settings.kind).traits(settings)
        for member, member_settings in requested.members_on(name).items():
            if not set(requested.head_class(member).needs(member_settings)).issubset(traits):
                del members[member]
    voters = members.keys() & requested.voters
    if not frozen or not voters or (requested.blend.alpha and len(voters) != 2):
        return None
    every_fold = msgspec.structs.replace(requested.validation, held_out_folds=0)
    return _with_support(
        replace(requested, representations=representations | frozen, members=members, validation=every_fold)
    )


def _with_support(recipe: Recipe) -> Recipe:
    """The recipe, with members that have no vote and serve the guard, `explain` and `add`, if it lacks such."""
    if any(_serves_every_command(recipe, name) for name in recipe.used_representations):
        return recipe
    name = _free_name(_SUPPORT, recipe)
    members = {
        f"{name}-{head}": registry.head_class(head).Settings(head=head, on=name, weight=0.0) for head in _SUPPORT_HEADS
    }
    representations = recipe.used_representations | {name: registry.representation_class("ngrams").Settings()}
    return replace(recipe, representations=representations, members=recipe.members | members)


def _serves_every_command(recipe: Recipe, representation: str) -> bool:
    """Whether it measures out-of-scope features, and has a head that does too, keeps cases and takes in new ones."""
    if not issubclass(recipe.representation_class(representation), SupportsOutOfScope):
        return False
    heads = [recipe.head_class(given.member) for given in offered_inputs(recipe, representation) if given.member]
    return any(issubclass(head, SupportsNearestCases) and issubclass(head, SupportsPartialFit) for head in heads)


def _free_name(name: str, recipe: Recipe) -> str:
    while name in recipe.representations or any(member.startswith(f"{name}-") for member in recipe.members):
        name += "_"
    return name
