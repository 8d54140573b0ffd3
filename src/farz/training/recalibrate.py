"""Calibrate a trained model anew, on a sample of real traffic."""

import logging
from dataclasses import replace

import numpy as np

from farz.arrays import Array, padded_to
from farz.data.columns import Columns
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.data.targets import Labelled
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.calibration import Calibration
from farz.model.context import ContextEvidence
from farz.model.model import Model
from farz.model.record import HeldOutScores, UpdateRecord
from farz.model.thresholds import MIN_CALIBRATION_ROWS
from farz.model.views import ANSWERED, QUESTION, rows_by_view, without_context
from farz.training.adapt import adapt
from farz.training.calibrate import fit_calibration, fit_scaling, summarise
from farz.training.priors import ClassMix
from farz.training.training_data import usable_examples
from farz.training.trust import measure_trust
from farz.training.update import updated

log = logging.getLogger(__name__)
ROWS_TO_CALIBRATE_A_CLASS = 10
"""A class that was not calibrated in training leaves review once a calibration sample has this many of its rows."""


def calibrate(model: Model, data: Data, columns: Columns | None = None, *, vectors: OwnVectors = None) -> Model:
    """A model whose confidence, review and candidates fit this sample. The members and the blend stay as they are.

    Args:
        model: A trained model. With a language model from `with_llm`, the sample measures what that one's opinions are
            worth instead, and farz's own calibration stays, unless it has none.
        data: A random sample of real traffic. With labels, answered texts refit both views, and bare questions one.
            Without labels, the model is adapted to the sample's class mix, which can also change its labels.
        columns: The names of the columns, where they are not the usual ones.
        vectors: For a model that was trained with your own vectors: those of these rows, or a function.
    """
    given = model.load_rows(data, columns, Use.SAMPLING)
    if not given.has_label.any():
        if model.adviser:
            raise DataError(f"{given.source} has no labels, and it takes labels to measure a language model.")
        adapted = adapt(model.given_vectors(vectors, given.texts), given)
        return _trusting_only_if_unchanged(replace(adapted, vector_source=model.vector_source), model)
    examples, _ = usable_examples(given)
    sample = Labelled.for_scoring(examples.with_texts(model.inputs(examples.texts)), model.classes)
    texts = sample.examples.texts
    is_seen = model.cases.has_question_of(texts)
    if model.n_erased:
        log.warning("The model cannot recognise the rows that were removed from it. Keep them out of this sample.")
    if is_seen.any():
        log.info("Rows left out because the model learned from them, and is too sure of those: %d.", is_seen.sum())
    if unknown := sample.classes.labels[len(model.classes) :]:
        raise DataError(
            f"{examples.source} has classes that the model lacks: {unknown[:5]}. Correct their spelling, "
            "or take them in with `farz add` and calibrate on other rows."
        )

    scorer = model.given_vectors(vectors, given.texts)
    if not model.adviser or not len(model.views[QUESTION].calibration.calibration_set.confidence):
        scorer = _trusting_only_if_unchanged(_with_new_calibration(scorer, sample, is_seen), model)
    if model.adviser:
        views = [view for view in (QUESTION, ANSWERED) if view in model.views]
        samples = {view: sample.where(_rows_for(scorer, view, texts, is_seen)) for view in views}
        trust, scores = measure_trust(scorer, model.adviser, samples)
        scorer = updated(scorer, UpdateRecord(language_model=scores), trust=trust)
    return replace(scorer, vector_source=model.vector_source)


def _trusting_only_if_unchanged(model: Model, before: Model) -> Model:
    """A language model's worth was measured beside the earlier probabilities."""
    if model.trust is None or model.views is before.views:
        return model
    log.warning("The new calibration ends the trust in %s. Measure it again with --llm.", model.trust.adviser)
    return replace(model, trust=None)


def _rows_for(model: Model, view: str, texts: Texts, is_seen: Array) -> Array:
    reads_answers = without_context(view) == ANSWERED
    in_view = texts.has_answer if reads_answers else texts.has_question
    evidence = ContextEvidence.of(model.context, texts)
    in_view = in_view & evidence.has_all(list(model.views[view].context_weights), len(texts))
    keys = texts.keys if reads_answers else texts.without_answers().keys
    return _first_of_each(keys, among=in_view & ~is_seen)  # a repeat is no further evidence


def _with_new_calibration(model: Model, sample: Labelled, is_seen: Array) -> Model:
    texts, views, scores = sample.examples.texts, dict(model.views), {}
    for name, view in model.views.items():
        is_used = _rows_for(model, name, texts, is_seen)
        if is_used.sum() < MIN_CALIBRATION_ROWS:
            log.info("The view %r keeps its calibration: the sample has %d rows for it.", name, is_used.sum())
            continue
        calibration, scores[name] = _recalibrated(model, name, sample.where(is_used))
        views[name] = replace(view, calibration=calibration)
    if not scores:
        raise DataError(
            f"{sample.examples.source} has {len(set(texts.keys[~is_seen]))} different rows that the model has not "
            f"learned from; calibration needs at least {MIN_CALIBRATION_ROWS}, and a few hundred to be of use. "
            "To change only the target, leave the file out."
        )
    return updated(model, UpdateRecord(calibrated=scores), views=views)


def _first_of_each(keys: Array, among: Array) -> Array:
    rows = np.flatnonzero(among)
    is_first = np.zeros(len(keys), bool)
    is_first[rows[np.unique(keys[rows], return_index=True)[1]]] = True
    return is_first


def _recalibrated(model: Model, view: str, sample: Labelled) -> tuple[Calibration, HeldOutScores]:
    targets, before = sample.targets, model.views[view].calibration
    texts = sample.examples.texts.take(targets.examples, cut_answers=without_context(view) == QUESTION)
    outputs = [model.output(batch, view) for _, batch in texts.batches()]
    logits = np.vstack([output.logits for output in outputs])
    out_of_scope = np.vstack([output.out_of_scope for output in outputs])

    # The sample is the traffic, so its rows count as they are. An added class may have lost all its cases.
    class_mix = ClassMix.of("train", model.classes, np.maximum(model.learned_sizes, 1))
    # Where the scaling chooses the label, it is kept, so that calibrating never changes a label.
    scaling = before.scaling
    if not scaling.predicts_likeliest:
        refitted = fit_scaling(logits, targets.y, class_mix, predicts_likeliest=False, seed=0)
        scaling = replace(refitted, label_offsets=scaling.label_offsets)
    is_calibrated = padded_to(before.is_calibrated, len(model.classes))
    is_calibrated |= sample.class_sizes >= ROWS_TO_CALIBRATE_A_CLASS
    guard_inputs = model.ensemble.guard_inputs
    own_rows = rows_by_view(texts, model.views, ContextEvidence.of(model.context, texts)).get(view, np.zeros(0))
    is_own = np.isin(np.arange(len(texts)), own_rows)
    calibration = fit_calibration(
        scaling, logits, out_of_scope, guard_inputs, targets, class_mix, is_calibrated, is_own
    )
    thresholds = calibration.thresholds(model.policy, model.classes, model.learned_sizes)
    decisions = calibration.decide(logits, out_of_scope, model.learned_sizes, model.policy, thresholds)
    return calibration, summarise(targets, model.screen.of_automatic(decisions, texts), class_mix)
