"""farz as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from farz.arrays import Array
from farz.data.examples import Examples
from farz.data.in_memory import is_sequence, is_table
from farz.data.labels import tidy
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.decisions import NO_CLASS
from farz.training.train import DEFAULT_SEED, train


class FarzClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of texts. After `fit`, `model_` is the `farz.Model` and `classes_` holds the labels.

    Args:
        recipe: A built-in recipe's name, the path of a TOML file, or a dict with what such a file would hold.
        encoder: A hub id or a folder, which replaces every encoder of the recipe.
        settings: Changes to the recipe, as `--set` takes them, such as `{"penalty": 2}`.
        priors: The class mix expected in use: "train", "uniform", or each label's share as a mapping or a table.
            By default it is the recipe's.
        seed: Decides the folds and every other random choice.
        vectors: Your own vectors: a function from a list of texts to an array, or a `PrecomputedVectors`.
    """

    def __init__(
        self,
        recipe: Any = "fast",
        encoder: str | None = None,
        settings: dict[str, Any] | None = None,
        priors: Any = None,
        seed: int = DEFAULT_SEED,
        vectors: Any = None,
    ) -> None:
        self.recipe = recipe
        self.encoder = encoder
        self.settings = settings
        self.priors = priors
        self.seed = seed
        self.vectors = vectors

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train a model.

        Args:
            X: The texts: a list, a Series, or a frame or array of one column.
            y: One label for each text. Every value is a class, also one that a file would read as empty, such as N/A.
            groups: Texts with the same group, such as one patient's, are never split between farz's own folds.
        """
        if y is None:
            raise DataError("FarzClassifier requires y to be passed, but the target y is None.")
        texts, y = _texts(X), column_or_1d(y, warn=True)
        check_consistent_length(texts.questions, y, groups)
        if not len(y):
            raise DataError("X is empty. Pass the texts to train on.")
        check_classification_targets(y)
        self.classes_, class_of_row = np.unique(y, return_inverse=True)
        labels = [label if isinstance(label, str) else str(tidy(label)) for label in self.classes_.tolist()]
        examples = Examples.numbered("X", texts, [(labels[number],) for number in class_of_row])
        if groups is not None:
            examples = replace(examples, groups=[tidy(group) for group in groups])
        self.model_ = train(examples, **self.get_params(deep=False))
        # The model orders its classes in its own way, and lacks any class whose texts have no words.
        number_of = {label: number for number, label in enumerate(labels)}
        self._class_numbers = np.array([number_of[str(label)] for label in self.model_.classes.labels])
        return self

    def predict(self, X: Any) -> Array:
        """The recipe's label, which serves macro-F1 and so is not always the likeliest class of `predict_proba`.

        Args:
            X: The texts. One without words gets the largest class.
        """
        check_is_fitted(self)
        predicted = self.model_.classify_texts(_texts(X)).predicted
        predicted = np.where(predicted == NO_CLASS, self.model_.sizes.argmax(), predicted)
        return self.classes_[self._class_numbers[predicted]]

    def predict_proba(self, X: Any) -> Array:
        """Calibrated probabilities, rows by `classes_`.

        Args:
            X: The texts. One without words gets the classes' shares in training.
        """
        check_is_fitted(self)
        decisions = self.model_.classify_texts(_texts(X))
        is_empty = decisions.predicted[:, None] == NO_CLASS
        table = np.zeros((len(is_empty), len(self.classes_)))
        table[:, self._class_numbers] = np.where(is_empty, self.model_.sizes, decisions.probabilities)
        return table / table.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags


def _texts(X: Any) -> Texts:
    """One column only, so that a frame's label column can never be read as input."""
    if hasattr(X, "__array__"):
        cells = np.asarray(X, object)
    else:
        cells = np.fromiter(X, object) if is_sequence(X) and not is_table(X) else np.array(None)
    if cells.ndim != 1 and cells.shape[1:] != (1,):
        raise DataError("X must be one column of texts. Pass a list, a Series or a frame of one column.")
    return Texts.parse(cells.ravel())
