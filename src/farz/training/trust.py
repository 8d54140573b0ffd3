"""Measure what a language model's opinions are worth, on labelled rows that the model has not learned from."""

import logging

import numpy as np
from scipy.special import expit

from farz.arrays import EPSILON, Array
from farz.data.targets import Labelled
from farz.errors import DataError
from farz.metrics.scores import macro_f1
from farz.model import consulting
from farz.model.decisions import NO_CLASS, Decisions
from farz.model.model import Model
from farz.model.opinions import Adviser, Opinions, Sample, Trust, ViewTrust, Weighed, opinion_features
from farz.model.record import OpinionScores
from farz.model.thresholds import MIN_CALIBRATION_ROWS
from farz.model.views import QUESTION
from farz.training.calibrate import fit_confidence
from farz.training.regression import fit_softmax

log = logging.getLogger(__name__)
MOST_QUESTIONS = 600
"""For each view. They settle the few weights, and more would only cost more."""
_START, _L2 = np.array([1.0, 0, 0, 0]), np.array([10.0, 10, 1, 5])
"""The weights under which the opinion counts for nothing, and how many rows' worth of evidence hold each there."""
_MARGINS = (0.0, 0.5, 1.0, 2.0, 99.0)
"""The last always takes the opinion."""
_SHUFFLES, _CLEAR_GAIN = 20, 5.0
"""Trusted opinions explain the labels better than any of so many shufflings of them, by so many nats."""


def measure_trust(
    model: Model, adviser: Adviser, samples: dict[str, Labelled]
) -> tuple[Trust, dict[str, OpinionScores]]:
    """`samples` has the rows for bare questions and for answered texts, each different from the others."""
    views, scores, givers = dict[str, ViewTrust](), dict[str, OpinionScores](), set[str]()
    for view, sample in samples.items():
        if not len(sample.examples):
            continue
        texts = sample.examples.texts.without_answers() if view == QUESTION else sample.examples.texts
        decisions = model.decide_texts(texts)
        is_drawn = _drawn(len(texts), consulting.rows_to_ask_about(model, texts, decisions))
        sample, drawn = sample.where(is_drawn), np.flatnonzero(is_drawn)
        texts, decisions = texts.take(drawn), decisions.take(drawn)
        rows = consulting.rows_to_ask_about(model, texts, decisions)
        if len(rows) < MIN_CALIBRATION_ROWS:
            log.info("The view %r has %d rows in review, which is too few to measure an opinion on.", view, len(rows))
            continue
        opinions = _all_or_most(consulting.ask(model, adviser, texts.take(rows), decisions.take(rows)))
        decisions.opinion[rows] = opinions.classes
        givers |= {giver for giver, at in zip(opinions.givers, opinions.classes, strict=True) if at != NO_CLASS}
        trust = _fit(model, view, sample, decisions)
        scores[view] = _scores(sample, decisions, is_trusted=trust is not None)
        views |= {view: trust} if trust else {}
    if not scores:
        raise DataError(
            f"Measuring a language model takes at least {MIN_CALIBRATION_ROWS} labelled rows that farz is unsure of "
            "and has not learned from, and a few hundred to be of use."
        )
    return Trust(adviser.name, sorted(givers), views), scores


def _drawn(n_rows: int, open_rows: Array) -> Array:
    """A random part of all the rows, in which no more than `MOST_QUESTIONS` are open."""
    draws = np.random.default_rng(0).random(n_rows)
    return draws <= (np.sort(draws[open_rows])[MOST_QUESTIONS - 1] if len(open_rows) > MOST_QUESTIONS else 1)


def _all_or_most(opinions: Opinions) -> Opinions:
    if (n_usable := (opinions.classes != NO_CLASS).sum()) < max(MIN_CALIBRATION_ROWS, len(opinions.classes) / 2):
        raise DataError(
            f"The language model gave a usable reply to only {n_usable} of {len(opinions.classes)} questions, so "
            "nothing was measured. Check its server, and run the same command again."
        )
    return opinions


def _fit(model: Model, view: str, sample: Labelled, decisions: Decisions) -> ViewTrust | None:
    rows, sizes, targets = np.flatnonzero(decisions.opinion != NO_CLASS), model.learned_sizes, sample.targets
    asked = decisions.take(rows)
    # Of a row's several labels, the one that either of the two named is the one to learn from.
    is_right = [targets.credited(choice) == targets.first for choice in (decisions.predicted, decisions.opinion)]
    y = np.select(is_right, [decisions.predicted, decisions.opinion], targets.first)[rows]
    if (weights := _weights_if_trusted(asked, y, sizes)) is None:
        return None

    def credited_with(margin: float) -> Array:
        predicted = decisions.predicted.copy()
        predicted[rows] = Weighed.of(weights, margin, asked, asked.opinion, sizes).predicted
        return targets.credited(predicted)

    margin = max(_MARGINS, key=lambda margin: macro_f1(targets.first, credited_with(margin)))
    correct = credited_with(margin) == targets.first
    features = Weighed.of(weights, margin, asked, asked.opinion, sizes).confidence_features
    confidence_weights = fit_confidence(features, correct[rows], np.ones(len(rows)))
    confidence = np.full(len(decisions), np.nan)
    confidence[rows] = expit(features @ confidence_weights)

    columns = decisions.predicted, decisions.confidence, is_right[0], confidence, correct
    is_kept = consulting.could_be_decided(model, view, decisions)
    counts = np.bincount(asked.opinion, minlength=len(sizes))
    return ViewTrust(weights, margin, confidence_weights, Sample(*(column[is_kept] for column in columns)), counts)


def _weights_if_trusted(asked: Decisions, y: Array, class_sizes: Array) -> Array | None:
    def fitted(opinions: Array) -> tuple[Array, float]:
        weights = fit_softmax(opinion_features(asked, opinions, class_sizes), y, np.ones(len(y)), _START, _L2)
        probabilities = Weighed.of(weights, 0, asked, opinions, class_sizes).probabilities
        return weights, float(np.log(probabilities[np.arange(len(y)), y].clip(min=EPSILON)).sum())

    (weights, log_likelihood), rng = fitted(asked.opinion), np.random.default_rng(0)
    by_chance = max(fitted(rng.permutation(asked.opinion))[1] for _ in range(_SHUFFLES))
    _, _, opinion_weight, _ = weights
    return weights if log_likelihood >= by_chance + _CLEAR_GAIN and opinion_weight > 0 else None


def _scores(sample: Labelled, decisions: Decisions, is_trusted: bool) -> OpinionScores:
    targets, has_opinion = sample.targets, decisions.opinion != NO_CLASS
    own, other = (targets.credited(choice) == targets.first for choice in (decisions.predicted, decisions.opinion))
    return OpinionScores(
        opinions=int(has_opinion.sum()),
        own_accuracy=float(own[has_opinion].mean()),
        opinion_accuracy=float(other[has_opinion].mean()),
        trusted=is_trusted,
    )
