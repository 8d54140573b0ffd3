"""The words that stand for each class."""

import logging
from collections.abc import Mapping
from os import PathLike
from typing import Any

from farz.data.examples import read_per_class
from farz.data.labels import Classes, tidy
from farz.data.texts import Texts
from farz.knowledge import specialties

log = logging.getLogger(__name__)


def class_names(classes: Classes, source: str | PathLike[str] | Mapping[Any, str] | None, old: int = 0) -> Texts:
    """Each class's name, the user's description and the shipped keywords.

    The first `old` classes are already in a model. They get no text unless they are described anew.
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
    words = [
        f"{classes.spoken(at)} {own.get(at, '')} {shipped[at]}" if at in shipped else "" for at in range(len(classes))
    ]
    return Texts(words, [""] * len(classes))
