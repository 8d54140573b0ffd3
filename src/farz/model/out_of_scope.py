"""The out-of-scope guard, which tells when a text is unlike those that the model was trained on."""

from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.components.base import Component
from farz.components.capabilities import SupportsOutOfScope
from farz.model.class_mix import CLEAR_DEVIATIONS, FEWEST_ROWS
from farz.recipes import Recipe

_SMALLEST_RISE = 0.02
"""The share of the traffic that must have moved to missing specialties before it counts as a change."""


@dataclass(frozen=True)
class GuardInput:
    """One out-of-scope feature, and the component that measures it."""

    name: str
    representation: str
    member: str | None
    """None where the representation itself measures it."""
    weight: float
    value_if_unknown: float


@dataclass(frozen=True)
class Guard:
    """Joins the features into a familiarity: how usual a text is, in standard deviations from the held-out rows."""

    means: Array
    weights: Array
    threshold: float
    """A text that is less familiar than this goes to review."""

    def familiarity(self, features: Array) -> Array:
        return (features - self.means) @ self.weights


@dataclass(frozen=True)
class SpecialtyGuard:
    """Tells when a text may belong to a specialty that the model has no class for, however familiar its words are."""

    column: int
    """Of the out-of-scope feature that gives the probability of this."""
    limit: float
    strict_limit: float
    """The limit for traffic in which such texts have clearly become commoner."""
    usual_share: float
    """The mean probability among the held-out rows."""

    def is_exceeded_by(self, missing_shares: Array, n_usual: int) -> bool:
        if len(missing_shares) < FEWEST_ROWS:
            return False
        error = missing_shares.std() * np.sqrt(1 / len(missing_shares) + 1 / n_usual)
        return bool(missing_shares.mean() - self.usual_share > max(CLEAR_DEVIATIONS * error, _SMALLEST_RISE))


def offered_inputs(recipe: Recipe, representation: str) -> list[GuardInput]:
    """The features that a representation and the members on it can measure, each name once."""
    components: dict[str | None, type[Component]] = {None: recipe.representation_class(representation)}
    components |= {member: recipe.head_class(member) for member in recipe.members_on(representation)}
    inputs: dict[str, GuardInput] = {}
    for member, component in components.items():
        for feature in component.out_of_scope_features() if issubclass(component, SupportsOutOfScope) else ():
            if feature.name not in inputs and feature.needs in (None, *recipe.traits(representation)):
                inputs[feature.name] = GuardInput(
                    feature.name, representation, member, feature.weight, feature.value_if_unknown
                )
    return list(inputs.values())


def guard_inputs(recipe: Recipe) -> list[GuardInput]:
    """Every feature that the recipe's components offer.

    Where several representations offer the same feature, it is taken from the one that offers the most, and of
    those from the last.
    """
    offers = [offered_inputs(recipe, representation) for representation in reversed(recipe.used_representations)]
    inputs: dict[str, GuardInput] = {}
    for offer in sorted(offers, key=len, reverse=True):
        for guard_input in offer:
            inputs.setdefault(guard_input.name, guard_input)
    return list(inputs.values())
