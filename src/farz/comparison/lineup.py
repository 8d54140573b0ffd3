"""Which recipes a comparison runs. All are checked before any of them starts."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from farz import recipes
from farz.errors import RecipeError
from farz.recipes import BlendSettings, Recipe, RecipeLike
from farz.settings import PathLike, expect_table
from farz.training.plan import requested_recipe


@dataclass(frozen=True)
class Lineup:
    recipes: list[Recipe]
    ablation_steps: list[str]
    """The names of the recipes that make up the ablation, in order."""


def line_up(
    wanted: RecipeLike | Iterable[RecipeLike],
    encoder: PathLike | Iterable[PathLike] | None,
    settings: Mapping[str, Any] | None,
    with_ablation: bool,
    with_own_vectors: bool,
) -> Lineup:
    loaded = _load_all(wanted)
    if with_ablation and "hybridmed" not in [recipe.name for recipe in loaded]:
        loaded.append(recipes.load("hybridmed"))
    if not loaded:
        raise RecipeError("Name the recipes to compare, such as --recipes fast,tfidf. `farz recipes` lists them.")
    loaded = _with_settings(loaded, expect_table(settings or {}, "settings"))
    by_name = {recipe.name: recipe for recipe in loaded}
    if len(by_name) < len(loaded):
        raise RecipeError('Two of the recipes have the same name. Give one of them its own name = "...".')
    steps = ablation_of(by_name["hybridmed"]) if with_ablation else []
    loaded += [step for step in steps if step.name not in by_name]

    encoders = [encoder] if isinstance(encoder, str | os.PathLike) else list(encoder or ())

    def named(name: str, encoder: PathLike | None) -> str:
        return f"{name}@{encoder}" if encoder and len(encoders) > 1 else name

    ready = []
    for recipe in loaded:
        for recipe_encoder in encoders if recipe.encoders and encoders else [None]:
            name, has_vectors = named(recipe.name, recipe_encoder), with_own_vectors and recipe.takes_own_vectors
            ready.append(replace(requested_recipe(recipe, recipe_encoder, with_own_vectors=has_vectors), name=name))
            if with_own_vectors and not has_vectors:
                joined = requested_recipe(recipe, recipe_encoder, with_own_vectors=True)
                ready.append(replace(joined, name=f"{name}+vectors"))
    return Lineup(ready, [named(step.name, next(iter(encoders), None)) for step in steps])


def ablation_of(hybridmed: Recipe) -> list[Recipe]:
    """HybridMed's cumulative ablation, on fixed test rows. The last step is the recipe itself."""
    classifier = {"classifier": hybridmed.members["classifier"]}
    alone = replace(hybridmed, members=classifier, blend=BlendSettings(method=hybridmed.blend.method))
    return [
        replace(alone.changed({"loss": "cross-entropy", "input": "raw"}), name="bert"),
        replace(alone.changed({"input": "raw"}), name="focal"),
        replace(alone, name="focal-pair"),
        hybridmed,
    ]


def _load_all(wanted: Any) -> list[Recipe]:
    if isinstance(wanted, str):
        wanted = recipes.names() if wanted == "all" else [name.strip() for name in wanted.split(",") if name.strip()]
    elif isinstance(wanted, Mapping) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    loaded: list[Recipe] = []
    for recipe in map(recipes.load, wanted):
        if recipe not in loaded:
            loaded.append(recipe)
    return loaded


def _with_settings(loaded: list[Recipe], settings: dict[str, Any]) -> list[Recipe]:
    """Each setting goes to the recipes that have it. One that none has goes to all, to be refused."""
    unknown = {key for key in settings if not any(recipe.has_setting(key) for recipe in loaded)}
    return [
        recipe.changed({key: value for key, value in settings.items() if key in unknown or recipe.has_setting(key)})
        for recipe in loaded
    ]
