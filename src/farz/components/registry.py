"""The one place where a component's name becomes its class.

A name is looked up among the built-in components, those that this program registered, and those that installed
packages offer under the entry-point group `farz.components`. A recipe or a model folder holds only such names. It
cannot name a module or a file to import.
"""

import inspect
from importlib import import_module
from typing import Any, TypeVar

from farz.components.base import Component, Head, HeadSettings, Representation, RepresentationSettings
from farz.errors import ComponentError, RecipeError, unknown_name

ENTRY_POINT_GROUP = "farz.components"
C = TypeVar("C", bound=Component)

# A module is imported only when a recipe uses it, which keeps a cold start quick.
BUILT_IN = {
    "ngrams": "farz.components.representations.ngrams:Ngrams",
    "frozen": "farz.components.representations.frozen:FrozenEncoder",
    "tuned": "farz.components.representations.tuned:TunedEncoder",
    "supplied": "farz.components.representations.supplied:SuppliedVectors",
    "knowledge": "farz.components.representations.knowledge:Knowledge",
    "linear": "farz.components.heads.linear:LinearHead",
    "centroid": "farz.components.heads.profiles:CentroidHead",
    "bayes": "farz.components.heads.profiles:BayesHead",
    "names": "farz.components.heads.profiles:NamesHead",
    "specialties": "farz.components.heads.specialties:SpecialtiesHead",
    "neighbours": "farz.components.heads.neighbours:NeighboursHead",
    "vote": "farz.components.heads.neighbours:VoteHead",
    "classifier": "farz.components.heads.classifier:ClassifierHead",
    "boosted": "farz.components.heads.boosted:BoostedHead",
    "projection": "farz.components.heads.projection:ProjectionHead",
}
_loaded: dict[str, type[Component]] = {}


def register(name: str, component: type[Component]) -> None:
    """Make a component available to this program, such as one that is defined in a notebook.

    The `farz` command cannot see it. For that, install it with an entry point.

    Args:
        name: What recipes call it, as their `head` or `kind`. Registering a name again replaces the component.
        component: A subclass of `Head` or of `Representation`.
    """
    if name in BUILT_IN:
        raise ComponentError(f"{name!r} is a built-in component. Register yours under another name.")
    _loaded[name] = _verified(name, component)


def head_class(name: str) -> type[Head]:
    return _of_kind(name, Head)  # type: ignore[type-abstract]


def representation_class(name: str) -> type[Representation]:
    return _of_kind(name, Representation)  # type: ignore[type-abstract]


def names() -> list[str]:
    """Every component that can be used here."""
    return list(dict.fromkeys([*BUILT_IN, *_loaded, *(entry.name for entry in _entry_points())]))


def package_of(name: str) -> str | None:
    """The installed package that offers an outside component, if one does."""
    packages = [entry.dist.name for entry in _entry_points(name=name) if entry.dist]
    return packages[0] if packages else None


def find(name: str) -> type[Component] | None:
    if name not in _loaded:
        if name in BUILT_IN:
            module, _, class_name = BUILT_IN[name].partition(":")
            _loaded[name] = getattr(import_module(module), class_name)
        elif entries := _entry_points(name=name):
            _loaded[name] = _from_entry_points(name, entries)
    return _loaded.get(name)


def _of_kind(name: str, kind: type[C]) -> type[C]:
    component, noun = find(name), kind.__name__.lower()
    if component is None:
        # Built-in modules lie in a folder that is named after their kind.
        choices = [other for other in names() if other not in BUILT_IN or f".{noun}s." in BUILT_IN[other]]
        error = unknown_name(noun, name, choices)
        raise RecipeError(f"{error} If it comes from another package, install that package.")
    if not issubclass(component, kind):
        raise RecipeError(f"{name!r} is not a {noun}. A member takes a head, and a representation takes a kind.")
    return component


def _entry_points(**selection: Any) -> list[Any]:
    from importlib.metadata import entry_points

    return list(entry_points(group=ENTRY_POINT_GROUP, **selection))


def _from_entry_points(name: str, entries: list[Any]) -> type[Component]:
    if len({entry.value for entry in entries}) > 1:
        packages = " and ".join(entry.dist.name for entry in entries)
        raise ComponentError(f"The packages {packages} each offer a component named {name!r}. Uninstall one of them.")
    try:
        component = entries[0].load()
    except Exception as error:
        raise ComponentError(
            f"The component {name!r} could not be imported from {entries[0].value}: {error!r}. "
            f"Repair or reinstall the package {entries[0].dist.name}."
        ) from error
    return _verified(name, component)


def _verified(name: str, component: Any) -> type[Component]:
    if not (isinstance(component, type) and issubclass(component, Head | Representation)):
        raise ComponentError(f"The component {name!r} must be a subclass of farz.components.Head or Representation.")
    if inspect.isabstract(component):
        missing = ", ".join(sorted(component.__abstractmethods__))
        raise ComponentError(f"The component {name!r} lacks these methods: {missing}.")
    base = HeadSettings if issubclass(component, Head) else RepresentationSettings
    if not issubclass(component.Settings, base):
        raise ComponentError(f"The Settings of the component {name!r} must be a subclass of {base.__name__}.")
    for setting, value in vars(component.Settings).items():
        if not setting.startswith("_") and isinstance(value, int | float | str | list):
            raise ComponentError(f"The setting {setting} of {name!r} needs a type, as in `{setting}: float = 1.0`.")
    return component
