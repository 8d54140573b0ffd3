"""The errors that a user can put right. Each message gives the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

_MAX_CHOICES = 100


class FarzError(Exception):
    """Base of every error that farz raises on purpose. No message quotes a patient's text."""


class DataError(FarzError, ValueError):
    """A table or a text that cannot be used as it is."""


class TableError(DataError):
    """A table that cannot be read as it is. A page can word the cause by `code`, and offer the `choices`."""

    def __init__(self, code: str, message: str, choices: Iterable[str] = (), row: int | None = None) -> None:
        self.code, self.choices, self.row = code, list(choices), row
        super().__init__(code, message, self.choices, row)

    def __str__(self) -> str:
        return self.args[1]


class RecipeError(FarzError, ValueError):
    """A recipe or a setting that does not exist or does not make sense."""


class ModelError(FarzError):
    """A model folder that cannot be opened, written or used in the way asked."""


class ComponentError(FarzError):
    """A head or a representation that cannot be loaded, or that does not keep to its protocol."""


class TrainingError(FarzError):
    """A run that produced nothing worth saving."""


class FinetuningError(TrainingError):
    """A fine-tuning that diverged or collapsed. A recipe may then fall back on the frozen encoder."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} Nothing was saved. {self.remedy}"


def unknown_name(what: str, name: object, known: Iterable[str]) -> RecipeError:
    """The error for a name that is not among the known ones, with the closest of them as a suggestion."""
    choices = sorted(set(known))
    closest = get_close_matches(str(name), choices, n=1)
    listed = ", ".join(choices[:_MAX_CHOICES]) + (" and others" if len(choices) > _MAX_CHOICES else "")
    advice = f"Did you mean {closest[0]!r}?" if closest else f"Choose from: {listed}."
    return RecipeError(f"Unknown {what} {name!r}. {advice}")


def require(extra: str, *modules: str) -> None:
    """Stop before any work starts if an optional dependency is not installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise FarzError(
            f"This needs the '{extra}' extra ({', '.join(missing)} not installed). "
            f'In the farz folder, run: pip install ".[{extra}]"'
        )
