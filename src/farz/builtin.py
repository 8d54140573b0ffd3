"""`builtin`, the ready model of the usual clinics. It is made from the knowledge on first use, and then kept."""

import logging
import os
from pathlib import Path

from farz.cache import cache_path, source_has_changed, source_hash, tell_unwritable
from farz.errors import ModelError
from farz.model.model import Model, open_folder
from farz.model.storage.folder import MANIFEST
from farz.settings import PathLike

log = logging.getLogger(__name__)
NAME = "builtin"


def load(path: PathLike) -> Model:
    """Open a model folder of this or any earlier farz. Every file is checked against its hash first.

    Args:
        path: The folder that `farz train --out` or `Model.save` wrote, or "builtin" for the model of the usual clinics.
    """
    return _builtin_model() if is_builtin(path) else open_folder(path)


def is_builtin(path: PathLike) -> bool:
    """A user's own model in a folder of that name comes first."""
    return str(path) == NAME and not os.path.isfile(Path(NAME) / MANIFEST)


def _builtin_model() -> Model:
    cached = cache_path(f"{NAME}-{source_hash()}")  # any change to the knowledge or to the code makes another model
    try:
        return open_folder(cached)
    except (ModelError, OSError):
        log.info("Preparing the built-in model. This takes a few seconds, the first time.")
    model = _trained()
    if source_has_changed():
        return model
    try:
        model.save(cached)
        return open_folder(cached)
    except (ModelError, OSError):
        tell_unwritable(cached.parent)
        return model


def _trained() -> Model:
    from farz.knowledge.content import read_clinics
    from farz.training.train import train

    return train(classes=read_clinics())
