"""Training's steps, each by itself."""

import numpy as np
import polars as pl
import pytest
from synthetic import consultations

from farz.components.base import NOT_A_CASE
from farz.recipes import ValidationSettings
from farz.training.cross_fit import cross_fit
from farz.training.plan import make_plan, requested_recipe
from farz.training.split import count_held_out_folds, split_rows
from farz.training.training_data import load_training_data
from farz.workers import Workers

ROWS = pl.concat([consultations([30, 20], answers=True), consultations([5, 5, 1], seed=1)])


def training_data(dev=None):
    return load_training_data(ROWS, dev, None, [], None, None, seed=0, checkpoints=None)


def test_the_plan_adds_support_members_only_where_they_are_needed():
    fast, tfidf = (make_plan(requested_recipe(name), training_data(), None) for name in ("fast", "tfidf"))
    assert (list(fast.recipe.used_representations), fast.fallback) == (["ngrams"], None)
    assert (list(tfidf.recipe.representations), tfidf.recipe.voters) == (["tfidf", "support"], ["logistic"])
    assert make_plan(tfidf.recipe, training_data(), None) == tfidf


def test_each_row_is_held_out_once_and_an_answered_one_also_without_its_answer():
    split = split_rows(training_data(), requested_recipe("fast"))
    held_out = np.concatenate([fold.validation.cases for fold in split.folds])
    assert sorted(held_out) == np.flatnonzero(ROWS["label"] != "c2").tolist(), "a class of one row always trains"
    for fold in split.folds:
        assert sorted([*fold.training.cases, *fold.validation.cases]) == list(range(len(ROWS)))
        answered = fold.validation.where(split.texts.has_answer[fold.validation.positions])
        assert fold.bare_questions.keys.tolist() == answered.keys.tolist()
        assert not split.texts.has_answer[fold.bare_questions.positions].any()


def test_dev_rows_are_one_fold_and_never_cases():
    (fold,) = split_rows(training_data(dev=consultations([4, 4], seed=2)), requested_recipe("fast")).folds
    assert (len(fold.training), fold.validation.cases.tolist()) == (len(ROWS), [NOT_A_CASE] * 8)


@pytest.mark.parametrize(("n_rows", "n_folds"), [(100, 5), (37_500, 4), (50_000, 3), (800_000, 1)])
def test_a_large_file_holds_out_fewer_folds(n_rows, n_folds):
    assert count_held_out_folds(ValidationSettings(), n_rows) == n_folds


def test_cross_fitting_scores_each_view_in_the_order_of_its_rows():
    data = training_data()
    recipe = make_plan(requested_recipe("fast"), data, None).recipe
    fitted = cross_fit(recipe, data, split_rows(data, recipe), Workers())
    assert {view: len(scored.rows) for view, scored in fitted.held_out.items()} == {"answered": 50, "question": 60}
    for scored in fitted.held_out.values():
        assert (scored.scores["linear"].argmax(axis=1) == scored.rows.y).mean() > 0.9
    assert [branch.name for branch in fitted.ensemble.branches] == ["ngrams"]
