"""farz as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from farz.arrays import Array
from farz.data.examples import Dataset
from farz.data.labels import tidy
from farz.data.texts import Texts
from farz.errors import DataError
from farz.training.train import DEFAULT_SEED, train


def _texts(X: Any) -> Texts:
    cells = np.asarray(X if hasattr(X, "shape") else list(X), object)
    if isinstance(X, str) or not (cells.ndim == 1 or cells.shape[1:] == (1,)):
        raise DataError("X must be one column of texts. Pass a list, a Series or a frame of one column.")
    return Texts.parse(cells.ravel())


class FarzClassifier(ClassifierMixin, BaseEstimator):
    """X is a sequence of texts. `settings` are what `--set` takes; after `fit`, `model_` is the `farz.Model`.

    `predict` gives the recipe's label, which serves macro-F1 and so is not always the likeliest class of
    `predict_proba`. A text without words gets the largest class.
    """

    def __init__(
        self,
        recipe: Any = "fast",
        encoder: str | None = None,
        settings: dict[str, Any] | None = None,
        priors: Any = "train",
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.recipe, self.encoder, self.settings, self.priors, self.seed = recipe, encoder, settings, priors, seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        texts, y = _texts(X), column_or_1d(y)
        check_consistent_length(texts.questions, y, groups)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        unset: list[Any] = [None] * len(y)
        patients = unset if groups is None else [tidy(group) for group in groups]
        data = Dataset("X", texts, [*range(len(y))], [tidy(label) for label in y.tolist()], unset, patients)
        self.model_ = train(data, **self.get_params(deep=False))
        # The model orders and tidies labels its own way: this is each of its classes' place in `classes_`.
        own = self.model_.classes.positions(map(tidy, self.classes_.tolist()))
        self._places = (own == np.arange(len(self.model_.classes))[:, None]).argmax(axis=1)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        chosen = self.model_.assess(_texts(X)).chosen
        return self.classes_[self._places[np.where(chosen < 0, self.model_.sizes.argmax(), chosen)]]

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        verdicts = self.model_.assess(_texts(X))
        table = np.zeros((len(verdicts.chosen), len(self.classes_)))
        table[:, self._places] = np.where(verdicts.chosen[:, None] < 0, self.model_.sizes, verdicts.probabilities)
        return table / table.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags
