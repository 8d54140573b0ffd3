"""Learn what the columns of context say about the class, and how far that adds to the text.

A threshold that was measured with an age would not hold without one. So each view gets a further view for each
combination of the columns, with its own weights and its own calibration.
"""

import logging
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import log_softmax

from farz.arrays import EPSILON, Array
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.context import (
    Bins,
    ContextColumn,
    ContextEvidence,
    category_hashes,
    count_unread,
    numbers,
    warn_of_unread,
)
from farz.model.thresholds import MIN_CALIBRATION_ROWS
from farz.model.views import view_with
from farz.training.blend import PRIOR_POWER, BlendedView
from farz.training.cross_fit import CrossFit, ScoredRows
from farz.training.priors import ClassMix
from farz.training.regression import fit_softmax, weighted_sample
from farz.training.split import Rows, Split

log = logging.getLogger(__name__)
MAX_COLUMNS = 10
_ALL_COMBINATIONS_UP_TO = 3
"""With more columns, there is a view for each alone, for all, and for all but one."""
_NUMERIC_SHARE = 0.5
"""A column holds numbers if more than this share of its values are amounts. The others then count as missing."""
_MAX_KNOTS, _ROWS_PER_KNOT, _MIN_KNOTS = 24, 25, 4
_KNOT_DIGITS = 4
"""Knots are rounded, so that a column of phone numbers or of file numbers would leave none in the model."""
_MIN_CATEGORY_GROUPS = 3
"""A rarer category says little about the class, and could tell who a patient is."""
_PRIOR_ROWS = 5
"""How many rows' worth of evidence say that a class has the same values as all the rows."""
_FOLDS = 10
_START_WEIGHT, _L2_WEIGHT = 0.5, 2.0
_MIN_TEXT_WEIGHT = 0.05


@dataclass(frozen=True)
class ContextFit:
    columns: list[ContextColumn]
    fitted: CrossFit
    blends: dict[str, BlendedView]
    """These two have the further views."""


def add_context(
    split: Split, fitted: CrossFit, blends: dict[str, BlendedView], class_mix: ClassMix, seed: int
) -> ContextFit:
    texts, n_classes = split.texts, len(class_mix.class_sizes)
    binned = [column for name in texts.context if (column := _binned(name, texts, split.training))]
    bins = {column.name: column.bins(texts) for column in binned}
    held_out, all_blends = dict(fitted.held_out), dict(blends)
    for view, scored in fitted.held_out.items():
        evidence = ContextEvidence(
            {name: column_bins.is_given[scored.rows.positions] for name, column_bins in bins.items()},
            {one.name: _out_of_fold(one, bins[one.name], split.training, scored.rows, n_classes) for one in binned},
        )
        for names in _combinations(list(bins)):
            has_all = evidence.has_all(names, len(scored.rows))
            if has_all.sum() >= MIN_CALIBRATION_ROWS:
                name, logits = view_with(view, names), blends[view].logits[has_all]
                held_out[name], own_evidence = scored.where(has_all), evidence.take(has_all)
                weights = _fit_weights(names, logits, own_evidence, held_out[name], class_mix, seed)
                offsets = own_evidence.weighted(weights)
                logits = log_softmax(logits + offsets, axis=1).astype(np.float32)
                all_blends[name] = replace(blends[view], logits=logits, context_weights=weights, context_logits=offsets)

    in_use = {name for blended in all_blends.values() for name in blended.context_weights}
    for name in texts.context:
        if name not in in_use and any(np.ndim(value) == 0 for value in texts.context[name] if value is not None):
            log.warning("The context %r is not used: too few rows have a value, or too few share one.", name)
    columns = [
        replace(column, log_ratios=_log_ratios(column, bins[column.name], split.training, n_classes))
        for column in binned
        if column.name in in_use
    ]
    warn_of_unread(count_unread(columns, texts.take(np.unique(split.training.positions)), reads_age=False))
    return ContextFit(columns, replace(fitted, held_out=held_out), all_blends)


def check_context(texts: Texts) -> None:
    if len(texts.context) > MAX_COLUMNS:
        raise DataError(f"There are {len(texts.context)} columns of context; the limit is {MAX_COLUMNS}. Use fewer.")


def _combinations(names: list[str]) -> list[tuple[str, ...]]:
    sizes = range(1, len(names) + 1) if len(names) <= _ALL_COMBINATIONS_UP_TO else (1, len(names) - 1, len(names))
    return [combination for size in sizes for combination in combinations(names, size)]


def _binned(name: str, texts: Texts, training: Rows) -> ContextColumn | None:
    """The column with its bins, which do not depend on the labels. None if it would have fewer than two."""
    values, nothing = texts.context[name][training.positions], np.zeros(0)
    amounts, hashes = numbers(name, values), category_hashes(name, values)
    amounts = amounts[~np.isnan(amounts)]
    if len(amounts) > _NUMERIC_SHARE * np.count_nonzero(hashes):
        knots = _knots(amounts)
        return ContextColumn(name, knots, nothing.astype(np.uint64), nothing) if len(knots) > 1 else None
    by_group = np.unique(np.column_stack([hashes, training.groups.astype(np.uint64)]), axis=0)
    categories, n_groups = np.unique(by_group[:, 0], return_counts=True)
    categories = categories[(n_groups >= _MIN_CATEGORY_GROUPS) & (categories != 0)]
    return ContextColumn(name, nothing, categories, nothing) if len(categories) > 1 else None


def _knots(amounts: Array) -> Array:
    """Each value where there are few, as there are of bands and codes, and otherwise quantiles."""
    knots = np.unique(amounts)
    if len(knots) > _MAX_KNOTS:
        n_knots = np.clip(len(amounts) // _ROWS_PER_KNOT, _MIN_KNOTS, _MAX_KNOTS)
        knots = np.quantile(amounts, np.linspace(0, 1, n_knots))
    return np.unique([float(f"{knot:.{_KNOT_DIGITS}g}") for knot in knots])


def _log_ratios(column: ContextColumn, all_bins: Bins, rows: Rows, n_classes: int) -> Array:
    rows = rows.where(all_bins.is_given[rows.positions])
    bins, n_bins = all_bins.take(rows.positions), len(column.knots) + len(column.category_hashes)
    counts = np.zeros((n_bins + 1, n_classes))
    np.add.at(counts, (bins.lower, rows.y), 1 - bins.upper_share)
    np.add.at(counts, (bins.lower + 1, rows.y), bins.upper_share)
    counts = counts[:n_bins]
    overall = (counts.sum(axis=1, keepdims=True) + EPSILON) / max(counts.sum(), 1)
    in_class = (counts + _PRIOR_ROWS * overall) / (counts.sum(axis=0) + _PRIOR_ROWS)
    return np.log(in_class / overall).astype(np.float32)


def _out_of_fold(column: ContextColumn, bins: Bins, training: Rows, held_out: Rows, n_classes: int) -> Array:
    """The held-out rows' evidence, from counts that they are not in."""
    evidence = np.zeros((len(held_out), n_classes), np.float32)
    for fold in range(_FOLDS):
        log_ratios = _log_ratios(column, bins, training.where(training.groups % _FOLDS != fold), n_classes)
        inside = held_out.groups % _FOLDS == fold
        evidence[inside] = bins.take(held_out.positions[inside]).interpolate(log_ratios)
    return evidence


def _fit_weights(
    names: tuple[str, ...], logits: Array, evidence: ContextEvidence, scored: ScoredRows, class_mix: ClassMix, seed: int
) -> dict[str, float]:
    """Relative to the text's own weight. A column that says nothing new gets none."""
    rows, row_weights = weighted_sample(scored.rows.y, class_mix.class_weights(PRIOR_POWER), seed)
    features = np.stack([logits[rows], *(evidence.log_ratios[name][rows] for name in names)])
    start = np.r_[1.0, np.full(len(names), _START_WEIGHT)]
    text_weight, *weights = fit_softmax(features, scored.rows.y[rows], row_weights, start, _L2_WEIGHT)
    relative = np.maximum(weights, 0) / max(text_weight, _MIN_TEXT_WEIGHT)
    return dict(zip(names, relative.tolist(), strict=True))
