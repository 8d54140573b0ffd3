"""The words that stand for each class."""

import logging

from farz.data.labels import Classes
from farz.data.loading import Data, load_per_class
from farz.data.texts import Texts
from farz.knowledge import specialties

log = logging.getLogger(__name__)


def class_name_texts(classes: Classes, descriptions: Data, n_existing: int = 0) -> Texts:
    """For each class: its name, the user's description and the shipped keywords.

    The first `n_existing` classes are already in a model. They get no text unless they are described anew.
    """
    given = {} if descriptions is None else load_per_class(descriptions, "description", classes)
    if unused := [label for label in given if classes.find(label) < 0]:
        message = "The descriptions of %d classes that are not in the data go unused, such as %r."
        log.warning(message, len(unused), unused[0])
    description_of = {classes.find(label): " ".join(cells) for label, cells in given.items()}

    texts, n_with_keywords = [""] * len(classes), 0
    for position in range(len(classes)):
        if position >= n_existing or position in description_of:
            keywords = specialties.keywords(classes.title(position))
            n_with_keywords += bool(keywords)
            texts[position] = f"{classes.name_in_words(position)} {description_of.get(position, '')} {keywords}"
    if n_with_keywords:
        log.info("Adding farz's keywords to the classes that are named as specialties (%d).", n_with_keywords)
    return Texts(texts, [""] * len(classes))
