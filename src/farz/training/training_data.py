"""Read what a model is to learn from, and refuse what it could not."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from farz.arrays import Array
from farz.data.columns import Columns
from farz.data.corrections import apply_corrections
from farz.data.examples import Examples, SkippedRows
from farz.data.labels import Classes, near_identical
from farz.data.loading import Data, load_examples
from farz.data.own_vectors import OwnVectors, VectorSource, vector_source
from farz.data.plausibility import refuse_free_text
from farz.data.roles import Use
from farz.data.targets import Labelled, Targets
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.record import DataRecord
from farz.model.thresholds import MIN_CALIBRATION_ROWS
from farz.training.class_list import ListedClass, joined
from farz.training.descriptions import class_name_texts, load_descriptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    training: Labelled
    dev: Labelled | None
    """Rows to validate on in place of folds. They are never learned from."""
    has_answers: bool
    """Whether enough rows have an answer to learn from. If not, the few answers have been cut off."""
    vector_source: VectorSource | None
    record: DataRecord
    seed: int
    checkpoints: Path | None
    all_classes: Classes
    """The classes of the rows, and then the listed ones that have none."""
    all_class_names: Texts
    """One text for each of those: its name and description."""

    @property
    def classes(self) -> Classes:
        return self.training.classes

    @cached_property
    def class_names(self) -> Texts:
        return self.all_class_names.take(np.arange(len(self.classes)))

    @property
    def class_sizes(self) -> Array:
        return self.training.class_sizes


def load_training_data(
    data: Data,
    dev: Data,
    columns: Columns | None,
    listed: list[ListedClass],
    descriptions: Data,
    vectors: OwnVectors,
    seed: int,
    checkpoints: Path | None,
) -> TrainingData:
    columns = Columns.of(columns)
    all_examples = load_examples(data, columns, Use.LEARNING, listed=[entry.label for entry in listed])
    examples, skipped = usable_examples(all_examples)
    training, dev_examples = trainable(examples), None
    if dev is not None:
        dev_examples, _ = usable_examples(
            load_examples(dev, columns.for_a_second_table(), Use.LEARNING, training.classes)
        )
    record = DataRecord(
        fingerprint=examples.fingerprint,
        rows=len(examples),
        skipped=skipped,
        dev=None if dev_examples is None else dev_examples.fingerprint,
    )
    if names := columns.named | ({"context": list(examples.texts.context)} if examples.texts.context else {}):
        record["columns"] = names

    unseen = None if dev_examples is None else _unseen(dev_examples, training)
    has_answers = _has_enough_answers([labelled.examples.texts for labelled in (training, unseen) if labelled])
    given_texts = all_examples.texts
    if not has_answers:
        given_texts = given_texts if vectors is None else given_texts.without_answers()
        training, unseen = _without_answers(training), unseen and _without_answers(unseen)
    classes, class_names = _described_classes(training.classes, listed, descriptions)
    n_with_rows = len(training.classes)
    return TrainingData(
        replace(training, classes=Classes(classes.labels[:n_with_rows], classes.names[:n_with_rows])),
        unseen,
        has_answers,
        None if vectors is None else vector_source(vectors, given_texts),
        record,
        seed,
        checkpoints,
        classes,
        class_names,
    )


def names_as_training_data(listed: list[ListedClass], descriptions: Data, seed: int) -> TrainingData:
    """One row for each class, which holds its name and description."""
    classes, names = _described_classes(Classes([], []), listed, descriptions)
    if len(classes) < 2:
        raise DataError("There is only one class to choose from. List at least two, one a row, under a header.")
    labels: list[tuple[str, ...]] = [(str(label),) for label in classes.labels]
    examples = Examples.numbered("The classes", names, labels)
    skipped = SkippedRows(without_text=0, without_label=0)
    record = DataRecord(fingerprint=examples.fingerprint, rows=0, skipped=skipped, dev=None)
    return TrainingData(Labelled.of(examples, classes), None, False, None, record, seed, None, classes, names)


def _described_classes(with_rows: Classes, listed: list[ListedClass], descriptions: Data) -> tuple[Classes, Texts]:
    classes, by_position = joined(with_rows, listed)
    for position, texts in load_descriptions(descriptions, classes).items():
        by_position.setdefault(position, []).extend(texts)
    return classes, class_name_texts(classes, by_position)


def usable_examples(examples: Examples) -> tuple[Examples, SkippedRows]:
    """With any corrections applied, and without the rows that lack a text or a label."""
    corrected = apply_corrections(examples)
    if corrected.n_changed or corrected.n_repeated:
        message = "Later rows with the same id and text: %d correct an earlier row's label, and %d only repeat it."
        log.info(message, corrected.n_changed, corrected.n_repeated)
    if corrected.n_reused_ids:
        log.info(
            "Rows with the id of an earlier row and another text, which correct nothing: %d.", corrected.n_reused_ids
        )
    usable, skipped = corrected.examples.usable()
    if any(skipped.values()) and not any(account.rows_skipped for account in examples.accounts):  # or else it is said
        log.info("%s: rows skipped without text: %d; without a label: %d.", examples.source, *skipped.values())
    return usable, skipped


def trainable(examples: Examples) -> Labelled:
    """The examples with their classes, unless the labels look like a mistake."""
    labelled = Labelled.of(examples)
    n_classes = len(labelled.classes)
    if n_classes < 2:
        raise DataError(
            f"{examples.source} has only one class. Add rows of another, or choose the column with --label-column."
        )
    refuse_free_text(examples)
    for alike in near_identical(labelled.classes.labels):
        log.warning("These labels look alike and are trained as separate classes: %s.", ", ".join(map(repr, alike)))
    return labelled


def _unseen(dev: Examples, training: Labelled) -> Labelled:
    """The dev rows that are of the model's classes, and share no question and no group with its training rows."""
    training_groups = set(training.examples.groups) - {None}
    is_seen = np.isin(dev.texts.question_keys, training.examples.texts.question_keys) & dev.texts.has_question
    is_seen |= np.array([group in training_groups for group in dev.groups])
    targets = Targets.of(dev, training.classes)
    has_unknown_class = targets.any_label(targets.y < 0)
    is_left_out = is_seen | has_unknown_class
    if is_left_out.all():
        raise DataError(
            f"Every row of {dev.source} is in the training file or has a class that is not. Give --dev other rows."
        )
    if is_left_out.any():
        message = "%s: rows left out because the training file has them: %d; because it lacks their class: %d."
        log.info(message, dev.source, is_seen.sum(), has_unknown_class.sum())
    return Labelled(dev, training.classes, targets).where(~is_left_out)


def _has_enough_answers(tables: list[Texts]) -> bool:
    n_answers, n_rows = sum(int(texts.has_answer.sum()) for texts in tables), sum(map(len, tables))
    enough = n_answers >= min(MIN_CALIBRATION_ROWS, n_rows / 2)
    if n_answers and not enough:
        log.info("Too few rows have an answer to learn from (%d), so this model reads questions alone.", n_answers)
    return enough


def _without_answers(labelled: Labelled) -> Labelled:
    examples = labelled.examples
    return Labelled(examples.with_texts(examples.texts.without_answers()), labelled.classes, labelled.targets)
