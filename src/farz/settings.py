"""Validate settings with msgspec, and say in plain words what is wrong with one."""

import math
import os
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, cast, get_origin, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from farz.errors import RecipeError, unknown_name

T = TypeVar("T")
PathLike = str | os.PathLike[str]

PositiveInt = Annotated[int, Meta(ge=1)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
PositiveFloat = Annotated[float, Meta(gt=0)]
NonNegativeFloat = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
ShareBelowOne = Annotated[float, Meta(ge=0, lt=1)]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise RecipeError(f"There is no file at {path}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise RecipeError(f"{path.name} is not valid TOML in UTF-8: {error}. Correct it and save it again.") from None


def expect_table(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise RecipeError(f"{where} must be a table: write [{where}] with its settings below it.")
    return dict(value)


def expect_path(value: object, where: str, alternative: str = "") -> Path:
    """`alternative` names what else the argument may be."""
    if not isinstance(value, str | os.PathLike):
        wanted = f"a path or {alternative}" if alternative else "a path"
        raise RecipeError(f"{where} must be {wanted}, not {type(value).__name__}.")
    return Path(value)


def build(settings_class: type[T], table: object, where: str) -> T:
    """Make settings from a table of values. `where` is how messages name the table."""
    annotations = _annotations(cast(type, settings_class))
    values = {}
    for key, value in expect_table(table, where).items():
        if key not in annotations:
            raise unknown_name(f"setting in [{where}]:", key, annotations)
        values[key] = validate(value, annotations[key], f"{where}.{key}")
    try:
        return settings_class(**values)
    except (TypeError, ValueError) as error:  # a required setting is missing, or `__post_init__` objects
        raise RecipeError(f"[{where}]: {error}") from None


def validate(value: object, annotation: Any, where: str) -> Any:
    """The value as the annotated type. NumPy's numbers count as Python's, and one item counts as a list of one."""
    plain = _plain(value)
    if get_origin(annotation) is list and not isinstance(plain, list):
        plain = [plain]
    if isinstance(plain, float) and not math.isfinite(plain):
        raise RecipeError(f"{where} must be {_describe(annotation)}, not {plain}.")
    try:
        return msgspec.convert(plain, annotation)
    except msgspec.ValidationError:
        raise RecipeError(f"{where} must be {_describe(annotation)}, not {_plain(value)!r}.") from None


@cache
def _annotations(settings_class: type) -> dict[str, Any]:
    hints = get_type_hints(settings_class, include_extras=True)
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}


def _plain(value: object) -> Any:
    """The value in the types that TOML and JSON have."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def _describe(annotation: Any) -> str:
    """What a type accepts, such as "a whole number, at least 1"."""
    from msgspec import inspect

    def words(info: inspect.Type) -> str:
        match info:
            case inspect.Metadata():
                return words(info.type)
            case inspect.IntType() | inspect.FloatType():
                noun = "a whole number" if isinstance(info, inspect.IntType) else "a number"
                if info.ge is not None and info.le is not None:
                    return f"{noun} from {info.ge} to {info.le}"
                bounds = {"at least": info.ge, "above": info.gt, "at most": info.le, "under": info.lt}
                limits = " and ".join(f"{name} {bound}" for name, bound in bounds.items() if bound is not None)
                return f"{noun} that is {limits}" if limits else noun
            case inspect.LiteralType():
                return f"one of {', '.join(map(repr, info.values))}"
            case inspect.UnionType():
                return " or ".join(map(words, info.types))
            case inspect.ListType():
                return f"a list in which each item is {words(info.item_type)}"
            case inspect.DictType():
                return f"a table in which each value is {words(info.value_type)}"
            case inspect.StrType():
                return "text"
            case inspect.BoolType():
                return "true or false"
            case inspect.NoneType():
                return "left out"
        return f"of the type {annotation}"

    return words(inspect.type_info(annotation))
