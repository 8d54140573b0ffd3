"""Everything that a model folder holds."""

from dataclasses import dataclass

from farz.arrays import Array
from farz.data.labels import Classes
from farz.model.cases import Cases, HeldOut
from farz.model.context import ContextColumn
from farz.model.ensemble import Ensemble
from farz.model.opinions import Trust
from farz.model.record import TrainingRecord
from farz.model.views import View
from farz.recipes import Recipe
from farz.text.normaliser import Normaliser


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModelParts:
    recipe: Recipe
    normaliser: Normaliser
    """The version that the model was trained with, by which it reads every text."""
    classes: Classes
    sizes: Array
    """How many cases each class has."""
    ensemble: Ensemble
    views: dict[str, View]
    cases: Cases
    dev_cases: Cases
    """The rows of a dev file. They are known only so that they can be erased."""
    context: list[ContextColumn]
    held_out: dict[str, HeldOut]
    """By view."""
    training: TrainingRecord
    trust: Trust | None = None
    """What a language model's opinions are worth, once `calibrate` has measured one."""
    fingerprint: str | None = None
    """A hash of the folder that the model was loaded from, and of any policy that has since replaced the stored one."""
