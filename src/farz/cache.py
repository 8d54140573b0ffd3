"""Where farz keeps what it makes from its own files on first use, and how it tells that those have changed."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from farz.arrays import Array
from farz.errors import FarzError
from farz.files import replacing

log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parent
_IMPORTED_AT = time.time()
_ARRAY_KEY = "$array"
"""In a saved state, a table with this key stands for an array."""


def cache_path(name: str) -> Path:
    import platformdirs

    return platformdirs.user_cache_path("farz", appauthor=False) / name


def source_hash(*folders: str) -> str:
    """Of the code and the tables in some folders of the package, or else in all of it."""
    digest = hashlib.sha256()
    for folder in folders or (".",):
        for path in _source_files(folder):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _source_files(folder: str) -> list[Path]:
    paths = (_PACKAGE / folder).rglob("*")
    return sorted(path for path in paths if path.suffix in (".py", ".csv", ".toml") and path.is_file())


def source_has_changed() -> bool:
    """Whether farz was upgraded or edited while this process ran. Its old code must not fill the new code's cache.

    A copy may keep a file's time of modification, but not the time at which its status changed.
    """
    statuses, now = [path.stat() for path in _source_files(".")], time.time()
    return any(_IMPORTED_AT < moment <= now for status in statuses for moment in (status.st_mtime, status.st_ctime))


def cached_state(name: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """What `make` returns, which is arrays and plain values. It is called only if the cache has no sound copy
    that this very code has made."""
    path = cache_path(f"{name}-{source_hash()}-{np.__version__}-{scipy.__version__}.safetensors")
    with suppress(OSError, SafetensorError, KeyError, ValueError):
        return _load(path)
    state = make()
    if not source_has_changed():
        try:
            _save(state, path)
        except (OSError, FarzError):
            tell_unwritable(path.parent)
    return state


@cache
def tell_unwritable(folder: Path) -> None:
    """Once in a process."""
    log.info(
        "farz cannot keep what it has prepared in %s, and will prepare it again next time. "
        "Point XDG_CACHE_HOME at a folder that it can write to.",
        folder,
    )


def _save(state: dict[str, Any], path: Path) -> None:
    arrays: dict[str, Array] = {}

    def reference_to(array: Array) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.asarray(array, order="C")
        return {_ARRAY_KEY: name}

    arrays["layout"] = np.frombuffer(json.dumps(state, default=reference_to).encode(), np.uint8)
    with replacing(path) as scratch:
        scratch.write_bytes(save(arrays | {"checksum": _checksum(arrays)}))


def _load(path: Path) -> dict[str, Any]:
    arrays = load_file(path)
    if not np.array_equal(arrays.pop("checksum"), _checksum(arrays)):
        raise ValueError("the file is damaged")
    layout = arrays["layout"].tobytes()
    return json.loads(layout, object_hook=lambda table: arrays[table[_ARRAY_KEY]] if _ARRAY_KEY in table else table)


def _checksum(arrays: dict[str, Array]) -> Array:
    """A damaged file must not pass for knowledge or red flags that find nothing."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
