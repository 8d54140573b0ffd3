"""Turn a TOML table into settings, or say exactly what is wrong with it."""

import tomllib
from collections.abc import Iterable
from dataclasses import fields
from difflib import get_close_matches
from math import isfinite
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from farz.errors import RecipeError

T = TypeVar("T")
_TYPE_NAMES = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise RecipeError(f"There is no file at {path}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise RecipeError(f"{path.name} is not valid TOML in UTF-8: {error}. Correct it and save it again.") from None


def unknown(what: str, name: object, known: Iterable[str]) -> RecipeError:
    known = sorted(set(known))
    close = get_close_matches(str(name), known, n=1, cutoff=0.6)
    advice = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return RecipeError(f"Unknown {what} {name!r}. {advice}")


def table_of(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RecipeError(f"{where} must be a table: write [{where}] with its settings below it.")
    return value


def build(settings: type[T], table: Any, where: str) -> T:
    types = {one.name: one.type for one in fields(settings)}  # type: ignore[arg-type]
    for key in table_of(table, where):
        if key not in types:
            raise unknown(f"setting in [{where}]:", key, types)
    return settings(**{key: _checked(value, types[key], f"{where}.{key}") for key, value in table.items()})


def _checked(value: Any, kind: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        plain, wording, holds = arguments
        if not holds(value := _checked(value, plain, where)):
            raise RecipeError(f"{where} must be {wording}, not {value}.")
    elif origin is Literal:
        if value not in arguments:
            raise unknown(f"value for {where}:", value, arguments)
    elif origin is list:
        return [_checked(item, arguments[0], where) for item in (value if isinstance(value, list) else [value])]
    elif origin is dict:
        return {key: _checked(item, arguments[1], f"{where}.{key}") for key, item in table_of(value, where).items()}
    elif kind is float and type(value) in (int, float) and isfinite(value):
        return float(value)
    elif kind is float or type(value) not in (arguments if origin is UnionType else [kind]):
        raise RecipeError(f"{where} must be {_TYPE_NAMES.get(kind, 'a label')}, not {value!r}.")
    return value
