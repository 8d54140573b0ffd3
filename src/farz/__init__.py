"""Sort Arabic medical questions into specialties, including the rare ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from farz.data.columns import Columns
    from farz.errors import FarzError
    from farz.estimator import FarzClassifier
    from farz.evaluation.evaluate import evaluate
    from farz.model.explanation import explain
    from farz.model.model import Model
    from farz.model.prediction import Prediction
    from farz.model.rules import Rules
    from farz.model.storage.folder import load
    from farz.training.train import train
    from farz.training.update import add, calibrate, remove

__all__ = [
    "Columns",
    "FarzClassifier",
    "FarzError",
    "Model",
    "Prediction",
    "Rules",
    "add",
    "calibrate",
    "evaluate",
    "explain",
    "load",
    "remove",
    "train",
]
_MODULES = {
    "Columns": "data.columns",
    "FarzClassifier": "estimator",
    "FarzError": "errors",
    "Model": "model.model",
    "Prediction": "model.prediction",
    "Rules": "model.rules",
    "add": "training.update",
    "calibrate": "training.update",
    "evaluate": "evaluation.evaluate",
    "explain": "model.explanation",
    "load": "model.storage.folder",
    "remove": "training.update",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'farz' has no attribute {name!r}")
    return getattr(import_module(f"farz.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
