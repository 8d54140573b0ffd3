"""Recipes are data: which representations, which members on them, which blend and which folds."""

from farz.recipes.loading import RecipeLike, load, names, parse_setting, to_toml
from farz.recipes.recipe import BlendSettings, Recipe, ValidationSettings

__all__ = ["BlendSettings", "Recipe", "RecipeLike", "ValidationSettings", "load", "names", "parse_setting", "to_toml"]
