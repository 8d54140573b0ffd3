"""Sort Arabic medical questions into specialties, including the rare ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0.dev0"

if TYPE_CHECKING:
    from farz.auditing.audit import audit
    from farz.builtin import load
    from farz.comparison.compare import compare
    from farz.data.columns import Columns
    from farz.data.examples import Example
    from farz.data.own_vectors import PrecomputedVectors
    from farz.data.relabelling import relabel
    from farz.errors import FarzError
    from farz.estimator import FarzClassifier
    from farz.evaluation.evaluate import evaluate
    from farz.model.explanation import explain
    from farz.model.model import Model
    from farz.model.prediction import Prediction
    from farz.opinion.language_model import LanguageModel
    from farz.recipes.policy import Rules
    from farz.training.erase import remove
    from farz.training.recalibrate import calibrate
    from farz.training.suggest import suggest
    from farz.training.train import train
    from farz.training.update import add

__all__ = [
    "Columns",
    "Example",
    "FarzClassifier",
    "FarzError",
    "LanguageModel",
    "Model",
    "PrecomputedVectors",
    "Prediction",
    "Rules",
    "add",
    "audit",
    "calibrate",
    "compare",
    "evaluate",
    "explain",
    "load",
    "relabel",
    "remove",
    "suggest",
    "train",
]
# A name is imported when it is first used, so that `farz --help` and a prediction load no more than they need.
_MODULES = {
    "Columns": "data.columns",
    "Example": "data.examples",
    "FarzClassifier": "estimator",
    "FarzError": "errors",
    "LanguageModel": "opinion.language_model",
    "Model": "model.model",
    "PrecomputedVectors": "data.own_vectors",
    "Prediction": "model.prediction",
    "Rules": "recipes.policy",
    "add": "training.update",
    "audit": "auditing.audit",
    "calibrate": "training.recalibrate",
    "compare": "comparison.compare",
    "evaluate": "evaluation.evaluate",
    "explain": "model.explanation",
    "load": "builtin",
    "relabel": "data.relabelling",
    "remove": "training.erase",
    "suggest": "training.suggest",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name in ("components", "metrics", "recipes", "testing"):
        return import_module(f"farz.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'farz' has no attribute {name!r}")
    return getattr(import_module(f"farz.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
