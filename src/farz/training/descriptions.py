"""The words that stand for each class."""

import logging
from collections.abc import Mapping
from os import PathLike
from typing import Any

from farz.data import specialties
from farz.data.dataset import read_per_class
from farz.data.labels import Classes, tidy
from farz.data.texts import Texts

log = logging.getLogger(__name__)


def descriptions_from(
    source: str | PathLike[str] | Mapping[Any, str] | None, classes: Classes, old: int = 0
) -> dict[str, str]:
    """The user's words and the shipped keywords, for each class that is described or is past the `old` ones.

    A model keeps these, so that a later change to the keywords leaves it as it was.
    """
    if not isinstance(source, Mapping):
        source = (
            {label: " ".join(cells) for label, cells in read_per_class(source, "description", classes).items()}
            if source
            else {}
        )
    given = {str(tidy(label)): text for label, text in source.items()}
    own = dict(zip(classes.positions(given).tolist(), given.values(), strict=True))
    if strangers := [label for label in given if classes.positions([label])[0] < 0]:
        log.warning(
            "The descriptions of %d classes that are not in the data go unused, such as %r.",
            len(strangers),
            strangers[0],
        )
    shipped = {at: specialties.keywords(classes.title(at)) for at in range(len(classes)) if at >= old or at in own}
    if count := sum(map(bool, shipped.values())):
        log.info("Adding farz's keywords to the classes that are named as specialties (%d).", count)
    return {str(classes.labels[at]): f"{own.get(at, '')} {text}" for at, text in shipped.items() if text or at in own}


def class_names(classes: Classes, descriptions: dict[str, str]) -> Texts:
    return Texts(classes.descriptions(descriptions), [""] * len(classes))
