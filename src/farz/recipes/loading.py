"""Recipes from their names, their TOML files and the command line, and back to TOML."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from farz.errors import RecipeError, unknown_name
from farz.recipes.recipe import Recipe
from farz.settings import PathLike, expect_path, expect_table, read_toml

RecipeLike = PathLike | Mapping[str, Any] | Recipe
"""A built-in recipe's name, the path of a TOML file, or a dict with what such a file would hold."""
_BUILT_IN = Path(__file__).parent / "builtin"


def names() -> list[str]:
    """The built-in recipes, farz's own two first."""
    others = {path.stem for path in _BUILT_IN.glob("*.toml")} - {"fast", "best"}
    return ["fast", "best", *sorted(others)]


def load(recipe: RecipeLike) -> Recipe:
    """A recipe may extend another, and `[set]` its settings."""
    if isinstance(recipe, Recipe):
        return recipe
    if isinstance(recipe, Mapping):
        return _from_table({"name": "custom", **recipe}, Path(), ())
    return _from_file(expect_path(recipe, "recipe", "a recipe's name or a dict"), ())


def _from_file(path: Path, descendants: tuple[Path, ...]) -> Recipe:
    if path.suffix.lower() != ".toml":
        if str(path) not in names():
            raise unknown_name("recipe", str(path), names())
        path = _BUILT_IN / f"{path}.toml"
    if path.resolve() in descendants:
        raise RecipeError(f"{path.name} extends itself. Make it extend a built-in recipe or another file.")
    return _from_table({"name": path.stem} | read_toml(path), path.parent, (*descendants, path.resolve()))


def _from_table(table: dict[str, Any], folder: Path, descendants: tuple[Path, ...]) -> Recipe:
    """`folder` is where a file that it extends is looked for, and `descendants` are the files that extend it."""
    changes = expect_table(table.pop("set", {}), "set")
    if parent := str(table.pop("extends", "")):
        parent_path = folder / parent if parent.endswith(".toml") else Path(parent)
        base = _from_file(parent_path, descendants)
        recipe = Recipe.from_dict(_merged(base.to_dict(), table))
        if expect_table(table.get("policy", {}), "policy").get("rules") is not False:  # its lists add to the parent's
            recipe = replace(recipe, policy=replace(recipe.policy, rules=base.policy.rules + recipe.policy.rules))
    else:
        recipe = Recipe.from_dict(table)
    return recipe.changed(changes) if changes else recipe


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`changes` laid over `base`. A table that is set to false is taken out."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and value is False:
            del merged[key]
        elif isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged


def to_toml(table: dict[str, Any]) -> str:
    """TOML has no None, so a setting with that value is left out."""
    import tomli_w

    def without_none(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: without_none(item) for key, item in value.items() if item is not None}

    return tomli_w.dumps(without_none(table))


def parse_setting(assignment: str) -> tuple[str, Any]:
    """Read KEY=VALUE. The value is TOML where it can be, a list where it has commas, and else text."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise RecipeError(f"--set takes KEY=VALUE, such as epochs=3, not {assignment!r}.")

    def value_of(piece: str) -> Any:
        try:
            return tomllib.loads(f"value = {piece}")["value"]
        except tomllib.TOMLDecodeError:
            return [value_of(item.strip()) for item in piece.split(",")] if "," in piece else piece

    return key.strip(), value_of(text)
