"""Step 1: from the recipe that the user asked for to the one that is trained and saved."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from farz import recipes
from farz.components import registry
from farz.components.capabilities import SupportsNearestCases, SupportsPartialFit
from farz.errors import RecipeError
from farz.model.out_of_scope import offered_inputs
from farz.recipes import Recipe, RecipeLike, ValidationSettings
from farz.settings import PathLike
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
    if requested.takes_own_vectors and not with_own_vectors:
        raise RecipeError(f"The recipe {requested.name} reads your own vectors. Pass them to farz.train as `vectors`.")
    for component, component_settings in requested.components:
        component.check(component_settings)
    return requested


def _with_members_on_own_vectors(recipe: Recipe) -> Recipe:
    """A learned blend can weigh cosines. Any other takes probabilities, and gets one logistic regression."""
    members: dict[str, Any] = {f"{_OWN_VECTORS}-linear": {"head": "linear", "on": _OWN_VECTORS, "solver": "logistic"}}
    if recipe.blend.method == "learned":
        members = {f"{_OWN_VECTORS}-{head}": {"head": head, "on": _OWN_VECTORS} for head in _OWN_VECTOR_HEADS}
    table = recipe.to_dict()
    table["representations"][_OWN_VECTORS] = {"kind": "supplied"}
    table["members"] |= members
    return Recipe.from_dict(table)


def make_plan(requested: Recipe, data: TrainingData, deadline: float | None) -> Plan:
    """`deadline` is the reading of `time.monotonic()` by which training should be over."""
    for _, settings in requested.components:
        data.classes.require(settings.named_classes(), "the recipe")
    representations = {
        name: requested.representation_class(name).resolve(settings)
        for name, settings in requested.used_representations.items()
    }
    finetuned = {name: representations[name] for name in requested.finetuned}

    fallback = None
    if optional := {name: settings for name, settings in finetuned.items() if settings.optional}:
        classes: dict[str, Any] = {name: requested.representation_class(name) for name in optional}
        frozen = {name: classes[name].without_finetuning(settings) for name, settings in optional.items()}
        every_fold = msgspec.structs.replace(requested.validation, held_out_folds=0)
        fallback = _complete_recipe(requested, representations | frozen, every_fold)

    schedule = choose_schedule(finetuned, requested.validation, data, deadline)
    if schedule is None:
        assert fallback is not None, "a fine-tuning that neither fits the budget nor is optional has been refused"
        return Plan(fallback, None)
    scheduled = {
        name: msgspec.structs.replace(settings, epochs=min(settings.epochs, schedule.max_epochs), optional=False)
        for name, settings in finetuned.items()
    }
    validation = msgspec.structs.replace(requested.validation, held_out_folds=schedule.held_out_folds)
    return Plan(_complete_recipe(requested, representations | scheduled, validation), fallback)


def _complete_recipe(requested: Recipe, representations: dict[str, Any], validation: ValidationSettings) -> Recipe:
    """The requested members that can work on these representations, and the support members if they are needed."""
    members = {}
    for name, member in requested.members.items():
        settings = representations[member.on]
        if requested.head_class(name).needs(member) <= registry.representation_class(settings.kind).traits(settings):
            members[name] = member
    if not _supports_every_command(requested):
        # These members have no vote. They serve the out-of-scope guard, `explain` and `add`.
        representations = representations | {_SUPPORT: registry.representation_class("ngrams").Settings()}
        for head in _SUPPORT_HEADS:
            members[f"{_SUPPORT}-{head}"] = registry.head_class(head).Settings(head=head, on=_SUPPORT, weight=0.0)
    return replace(requested, representations=representations, members=members, validation=validation)


def _supports_every_command(recipe: Recipe) -> bool:
    """Whether some member keeps cases, takes in new ones, and helps its representation to spot unfamiliar texts."""
    for representation in recipe.used_representations:
        sources = {guard_input.member for guard_input in offered_inputs(recipe, representation)}
        heads = [recipe.head_class(member) for member in sources if member is not None]
        has_memory = any(
            issubclass(head, SupportsNearestCases) and issubclass(head, SupportsPartialFit) for head in heads
        )
        if has_memory and None in sources:
            return True
    return False
