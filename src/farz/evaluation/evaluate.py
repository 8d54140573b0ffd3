"""Score a model's decisions against labels."""

import numpy as np

from farz.arrays import Array, padded_to
from farz.data.columns import Columns
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.data.targets import Labelled, Targets
from farz.data.texts import Texts
from farz.evaluation.departments import score_departments
from farz.evaluation.results import BandScore, ClassScore, Evaluation, ReviewScores, Scores
from farz.metrics.confidence import calibration_error, precision_by_share
from farz.metrics.intervals import f1_interval, macro_f1_interval
from farz.metrics.scores import BANDS, ClassCounts, bands, class_f1, mean_or_none
from farz.model.decisions import NO_CLASS, REASON_NAMES, Decisions
from farz.model.model import Model
from farz.wording import counted

COUNTING = (
    "Macro-F1 is the mean over the classes that occur in the file. A class that the model does not know scores 0. "
    "A class absent from the file is left out, and giving it to a row counts as that row's miss. "
    "A text without words is a miss."
)


def evaluate(
    model: Model, data: Data, question_only: bool = False, columns: Columns | None = None, *, vectors: OwnVectors = None
) -> Evaluation:
    """Score a model on labelled rows.

    Args:
        model: A trained model.
        data: The labelled rows, in any kind of table.
        question_only: Whether the answers are cut off first, as a platform sees a new question.
        columns: The names of the columns, where they are not the usual ones.
        vectors: For a model that was trained with your own vectors: those of these rows, or a function.
    """
    examples = model.load_rows(data, columns, Use.SCORING)
    labelled = Labelled.for_scoring(examples, model.classes)
    texts = labelled.examples.texts.without_answers() if question_only else labelled.examples.texts
    texts = texts.normalised_by(model.normaliser)
    traffic = model.traffic()
    decisions = traffic.review(model.given_vectors(vectors, examples.texts).decide_texts(texts))
    decisions = model.consulted(texts, decisions, traffic)
    return Evaluation(
        **score_decisions(labelled, decisions, model.sizes),
        rows_without_label=len(examples) - len(texts),
        rows_seen_in_training=int(model.cases.has_question_of(texts).sum()),
        target_precision=model.policy.precision,
        target_coverage=model.policy.coverage,
        counting=COUNTING,
        notes=notes_on_rows(model, texts, n_without_label=len(examples) - len(texts)),
        departments=score_departments(labelled, decisions, model.screen.departments),
        opinions=int((decisions.opinion != NO_CLASS).sum()) if model.adviser else None,
    )


def notes_on_rows(model: Model, texts: Texts, n_without_label: int) -> list[str]:
    """What a reader must know about the rows behind a score."""
    n_seen, n_empty = int(model.cases.has_question_of(texts).sum()), int((texts.word_counts == 0).sum())
    notes = {
        f"Left out: {counted(n_without_label, 'row')} without a label.": n_without_label,
        f"Counted as misses: {counted(n_empty, 'row')} without words.": n_empty,
        f"The model was trained on {counted(n_seen, 'question')} of this file, which flatters it.": n_seen,
        f"The model can no longer recognise the {counted(model.n_erased, 'case')} erased from it. "
        "If this file has any, they flatter it.": model.n_erased,
    }
    return [note for note, count in notes.items() if count]


def score_decisions(labelled: Labelled, decisions: Decisions, trained_sizes: Array) -> Scores:
    """`trained_sizes` covers the model's classes. The labelled rows may have others after them."""
    classes, n_classes = labelled.classes, len(labelled.classes)
    y, predicted = labelled.targets.first, labelled.targets.credited(decisions.predicted)
    correct, automatic = predicted == y, decisions.is_automatic
    is_covered, is_in_top3 = _label_is_offered(labelled.targets, decisions)
    sizes = padded_to(trained_sizes, n_classes)
    band_of_class = bands(sizes)
    counts, f1 = ClassCounts.of(y, predicted, n_classes), class_f1(y, predicted, n_classes)
    n_automatic = np.bincount(predicted[automatic], minlength=n_classes)
    wrong_in, wrong_out = (np.bincount(side[automatic & ~correct], minlength=n_classes) for side in (predicted, y))

    def band_score(band: str) -> BandScore:
        inside = (band_of_class == band) & (counts.actual > 0)
        return BandScore(int(inside.sum()), int(counts.actual[inside].sum()), mean_or_none(f1[inside]))

    def review_scores(rows: Array) -> ReviewScores:
        return ReviewScores(
            automatic_share=mean_or_none(automatic[rows]),
            automatic_precision=mean_or_none(correct[rows & automatic]),
            precision_by_share=precision_by_share(decisions.confidence[rows], correct[rows]),
            coverage=mean_or_none(is_covered[rows]),
        )

    def class_score(position: int) -> ClassScore:
        hits, n_rows, n_predicted = (count[position] for count in counts)
        return ClassScore(
            label=classes.labels[position],
            name=classes.names[position],
            band=str(band_of_class[position]),
            train_rows=int(sizes[position]),
            rows=int(n_rows),
            precision=float(hits / max(n_predicted, 1)),
            recall=float(hits / n_rows) if n_rows else None,
            f1=float(f1[position]) if n_rows else None,
            f1_interval=f1_interval(hits, n_rows, n_predicted) if n_rows else None,
            routed_in=int(n_automatic[position]),
            wrongly_routed_in=int(wrong_in[position]),
            wrongly_routed_out=int(wrong_out[position]),
        )

    largest_first = np.argsort(-sizes, kind="stable")
    return Scores(
        rows=len(y),
        macro_f1=float(np.nanmean(f1)),
        macro_f1_interval=macro_f1_interval(y, predicted[None]),
        accuracy=float(correct.mean()),
        top3_accuracy=float(is_in_top3.mean()),
        bands={band: band_score(band) for band in BANDS},
        calibration_error=calibration_error(decisions.confidence, correct),
        **review_scores(np.ones(len(y), bool)),
        tail=review_scores(band_of_class[y] == "tail"),
        mean_candidates=float(decisions.candidates.sum(axis=1).mean()),
        review_reasons={name: int((decisions.reasons == code).sum()) for code, name in enumerate(REASON_NAMES) if name},
        unknown_classes=classes.labels[len(trained_sizes) :],
        absent_classes=[label for label, n_rows in zip(classes.labels, counts.actual, strict=True) if not n_rows],
        per_class=[class_score(at) for at in largest_first.tolist() if counts.actual[at] or counts.predicted[at]],
    )


def _label_is_offered(targets: Targets, decisions: Decisions) -> tuple[Array, Array]:
    """For each example: whether a label of it is among the candidates, and whether one is among the top three."""
    decisions = decisions.take(targets.examples)
    entries = np.arange(len(targets))
    can_be_given = (targets.y < decisions.probabilities.shape[1]) & (decisions.predicted != NO_CLASS)
    label = np.where(can_be_given, targets.y, 0)
    ranking = decisions.probabilities
    ranking[entries, decisions.predicted] = np.inf  # the predicted class comes first, as it does among the candidates
    rank = (ranking >= ranking[entries, label, None]).sum(axis=1)
    is_candidate = decisions.candidates[entries, label]
    return targets.any_label(can_be_given & is_candidate), targets.any_label(can_be_given & (rank <= 3))
