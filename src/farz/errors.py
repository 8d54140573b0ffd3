"""The errors that a user can put right. Each message gives the cause and the remedy."""

from importlib.util import find_spec


class FarzError(Exception):
    """Base of every error that farz raises on purpose. No message quotes a patient's text."""


class DataError(FarzError, ValueError):
    """A table or a text that cannot be used as it is."""


class RecipeError(FarzError, ValueError):
    """A recipe or a setting that does not exist or does not make sense."""


class ModelError(FarzError):
    """A model folder that cannot be opened, written or used in the way asked."""


class TrainingError(FarzError):
    """A run that produced nothing worth saving."""


def require(extra: str, *modules: str) -> None:
    """Stop before any work starts if an optional dependency is not installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise FarzError(
            f"This needs the '{extra}' extra ({', '.join(missing)} not installed). "
            f'In the farz folder, run: pip install ".[{extra}]"'
        )
