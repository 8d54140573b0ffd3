import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks
from sklearn.utils.validation import validate_data
from synthetic import consultations

import farz
from farz import FarzClassifier

FRAME = consultations([30, 20, 12])
X = FRAME["text"].to_list()


def labelled(*labels):
    return np.array([labels[int(label[1])] for label in FRAME["label"]])


class OnNumbers(FarzClassifier):
    """scikit-learn's checks make only numbers. This writes each number as words, and then is the estimator itself."""

    def written(self, X, reset=False):
        rows = validate_data(self, X, reset=reset)
        return [
            " ".join(
                f"c{column}s{steps}v{int(np.floor(value * steps)) % 1000}"
                for column, value in enumerate(row)
                for steps in (1, 2, 4)
            )
            for row in rows
        ]

    def fit(self, X, y, groups=None):
        return super().fit(self.written(X, reset=True), y, groups)

    def predict(self, X):
        return super().predict(self.written(X))

    def predict_proba(self, X):
        return super().predict_proba(self.written(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, False, True
        return tags


ABOUT_NUMERIC_INPUT = {
    "check_complex_data",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_estimator_sparse_tag",
    "check_estimators_empty_data_messages",
    "check_estimators_nan_inf",
    "check_fit1d",
    "check_fit2d_predict1d",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
}
"""They ask how a matrix of the wrong kind or width is refused, so here they would test only `written`."""
CHECKS = [
    check
    for _, check in estimator_checks.estimator_checks_generator(OnNumbers())
    if check.func.__name__ not in ABOUT_NUMERIC_INPUT
]


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.func.__name__)
def test_scikit_learns_checks(check):
    check(OnNumbers())


def test_it_works_in_cross_validation_and_in_a_search_over_numpy_numbers():
    y = labelled(10, 2, 33)
    assert cross_val_score(FarzClassifier(), X, y, cv=3, scoring="f1_macro").mean() > 0.85
    grid = {"settings": [{"penalty": penalty} for penalty in np.logspace(-1, 1, 2)], "seed": np.arange(2)}
    search = GridSearchCV(FarzClassifier(), grid, cv=2, error_score="raise").fit(X, y.astype(str))
    assert (search.classes_[search.predict_proba(X).argmax(axis=1)] == y.astype(str)).mean() > 0.95


@pytest.mark.parametrize(
    "labels",
    [("N/A", "null", "?"), ("+", "-", ""), ("1", "01", "1.0"), ("a", " a", "A"), ("٣", "3", "=x"), (1.0, -1.0, 0.0)],
    ids=str,
)
def test_every_label_is_a_class(labels):
    y = labelled(*labels)
    estimator = FarzClassifier(priors=dict.fromkeys(labels, 1)).fit(X, y)
    assert (estimator.predict(X) == y).mean() > 0.95
    assert (estimator.predict_proba(X).max(axis=0) > 0.5).all()


@pytest.mark.parametrize("table", [FRAME, FRAME.to_pandas(), FRAME.to_dicts(), FRAME.rows(), "one text"])
def test_it_never_reads_a_label_among_its_input(table):
    estimator = FarzClassifier().fit(pd.DataFrame({"text": X}), FRAME["label"])
    with pytest.raises(farz.FarzError, match="one column|not a text"):
        estimator.predict(table)
