"""Ask a language model about the rows in review, and let its opinion count as far as it has been measured."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from farz.arrays import Array, padded_to
from farz.data.texts import Texts
from farz.metrics.scores import TAIL_UNDER
from farz.model.calibration import SMALL_MODEL_ROWS
from farz.model.decisions import NO_CLASS, Decisions, Reason
from farz.model.opinions import ASKED_REASONS, Adviser, Opinions, Questions, ViewTrust
from farz.model.traffic import Traffic
from farz.model.views import without_context

if TYPE_CHECKING:
    from farz.model.model import Model

log = logging.getLogger(__name__)
_SHOWN_CANDIDATES = 4


def rows_to_ask_about(model: "Model", texts: Texts, decisions: Decisions) -> Array:
    """A text that a person has labelled keeps that label."""
    inputs = model.inputs(texts)
    is_open = np.isin(decisions.reasons, ASKED_REASONS) & inputs.has_question
    if (corrections := model.cases.corrections(inputs)) is not None:
        is_open &= corrections == NO_CLASS
    return np.flatnonzero(is_open)


def ask(model: "Model", adviser: Adviser, texts: Texts, decisions: Decisions) -> Opinions:
    """About every one of these rows."""
    offered = np.setdiff1d(np.arange(len(model.classes)), model.withdrawn_classes)
    ranking = decisions.probabilities[:, offered] + (offered == decisions.predicted[:, None])
    candidates = np.argsort(-ranking, axis=1, kind="stable")[:, :_SHOWN_CANDIDATES].tolist()
    classes = model.classes.without(model.withdrawn_classes.tolist())

    def may_quote(examples: Texts) -> Array:
        return model.cases.has_question_of(model.inputs(examples)) | (not model.n_erased)

    opinions = adviser.opinions(
        Questions(texts, candidates, classes, model.training.get("descriptions", {}), may_quote)
    )
    return replace(opinions, classes=np.where(opinions.classes == NO_CLASS, NO_CLASS, offered[opinions.classes]))


def consulted(model: "Model", adviser: Adviser, texts: Texts, decisions: Decisions, traffic: Traffic) -> Decisions:
    """A row leaves review only in traffic like that in which the opinions were measured."""
    rows = rows_to_ask_about(model, texts, decisions)
    if not len(rows):
        return decisions
    opinions = ask(model, adviser, texts.take(rows), decisions.take(rows))
    decisions = decisions.take(np.arange(len(decisions)))  # a copy
    decisions.opinion[rows] = opinions.classes
    if not (model.trust and model.trust.adviser == adviser.name):
        return decisions
    is_covered = model.trust.covers(opinions)
    if (opinions.classes[~is_covered] != NO_CLASS).any():
        log.warning("The server now runs another model than the one that was measured, so its opinions decide nothing.")
    for place, view in enumerate(model.views):
        trusted = rows[is_covered & (decisions.view[rows] == place)]
        if len(trusted) and (trust := model.trust.views.get(without_context(view))):
            may_decide = traffic.take_in_opinions(view, decisions.opinion[trusted], trust.opinion_counts)
            decisions.put(trusted, _weighed(model, view, trust, decisions.take(trusted), may_decide))
    return decisions


def _weighed(model: "Model", view: str, trust: ViewTrust, own: Decisions, may_decide: bool) -> Decisions:
    joined = trust.joined(own, own.opinion, model.learned_sizes)
    is_sure = joined.confidence >= thresholds_with_opinion(model, view, trust)[joined.predicted]
    is_cleared = may_decide & is_sure & could_be_decided(model, view, own)
    # A rule on a class also holds where only the opinion names that class.
    reasons = np.where(is_cleared, Reason.AUTOMATIC.value, own.reasons)
    return model.screen.with_class_rules(replace(joined, reasons=reasons), joined.candidates)


def could_be_decided(model: "Model", view: str, decisions: Decisions) -> Array:
    """Whether no more than a lack of confidence keeps each row in review."""
    guard = model.views[view].calibration.specialty_guard
    is_in_scope = decisions.missing_share <= guard.limit if guard else True
    return (decisions.reasons <= Reason.UNCERTAIN) & is_in_scope


def thresholds_with_opinion(model: "Model", view: str, trust: ViewTrust) -> Array:
    common = trust.sample.threshold(model.thresholds[without_context(view)], model.policy.precision)
    return np.maximum(common, _least_by_class(model, view))


def _least_by_class(model: "Model", view: str) -> Array:
    """A few hundred rows say nothing about single classes, so a doubtful class keeps its own threshold."""
    own, policy, calibration = model.thresholds[view], model.policy, model.views[view].calibration
    own_common = calibration.calibration_set.threshold(policy.precision)
    has_fallen_short = own > max(own_common, policy.precision)
    is_doubtful = has_fallen_short | (model.learned_sizes < TAIL_UNDER) | (model.sizes.sum() < SMALL_MODEL_ROWS)
    # Where farz alone decides nothing, it has no thresholds to keep, and each decision must meet the target itself.
    least = np.where(is_doubtful, own if np.isfinite(own_common) else policy.precision, 0.0)
    own_targets = policy.rules.class_precision
    ruled = model.classes.require(own_targets, "the rules")
    least[ruled] = np.maximum(own[ruled], list(own_targets.values()))
    return np.where(padded_to(calibration.is_calibrated, len(own)), least, np.inf)


def why_untrusted(model: "Model", adviser: Adviser) -> str | None:
    if model.trust is None:
        return "this model has not measured one. To do so, run `farz calibrate` with --llm on labelled rows"
    if model.trust.adviser != adviser.name:
        return f"this model has measured {model.trust.adviser}, and not {adviser.name}"
    return None if model.trust.views else "it did not earn any trust when it was measured"
