"""The words that stand for each class."""

import logging

from farz.data.labels import Classes
from farz.data.loading import Data
from farz.data.side_tables import load_per_class
from farz.data.texts import Texts
from farz.model.record import TrainingRecord

log = logging.getLogger(__name__)
Descriptions = dict[int, list[str]]
"""By the position of the class."""


def load_descriptions(descriptions: Data, classes: Classes) -> Descriptions:
    given = {} if descriptions is None else load_per_class(descriptions, "description", classes)
    if unused := [label for label in given if classes.find(label) < 0]:
        message = "The descriptions of %d classes that are not in the data go unused, such as %r."
        log.warning(message, len(unused), unused[0])
    return {classes.find(label): cells for label, cells in given.items() if label not in unused}


def class_name_texts(classes: Classes, descriptions: Descriptions, n_existing: int = 0) -> Texts:
    """For each class: its name, and then each of the user's descriptions on a line.

    The first `n_existing` classes are already in a model. They get no text unless they are described anew.
    """
    return Texts.of_questions(
        [
            "\n".join([classes.name_in_words(position), *descriptions.get(position, [])])
            if position >= n_existing or position in descriptions
            else ""
            for position in range(len(classes))
        ]
    )


def with_descriptions(training: TrainingRecord, classes: Classes, class_names: Texts) -> TrainingRecord:
    """The record, with the descriptions in these texts of `class_name_texts`."""
    lines = {
        str(label): text.split("\n")[1:] for label, text in zip(classes.labels, class_names.questions, strict=True)
    }
    descriptions = training.get("descriptions", {}) | {label: "; ".join(own) for label, own in lines.items() if own}
    return {**training, "descriptions": descriptions} if descriptions else training
