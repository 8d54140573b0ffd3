"""Where farz keeps what it makes from its own files on first use, and how it tells that those have changed."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from farz.arrays import Array
from farz.files import replacing

log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parent


def cache_path(name: str) -> Path:
    import platformdirs

    return platformdirs.user_cache_path("farz", appauthor=False) / name


def source_hash(*folders: str) -> str:
    """Of the code and the tables in some folders of the package, or else in all of it."""
    digest = hashlib.sha256()
    for folder in folders or (".",):
        for path in sorted(path for path in (_PACKAGE / folder).rglob("*") if path.suffix in (".py", ".csv", ".toml")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def cached_state(name: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """What `make` returns, which is arrays and plain values. It is called only if the cache has no sound copy."""
    path = cache_path(f"{name}.safetensors")
    with suppress(OSError, SafetensorError, KeyError, ValueError):
        return _load(path)
    state = make()
    try:
        _save(state, path)
    except OSError:
        log.info("%s could not be kept in %s, so it will be prepared again next time.", path.name, path.parent)
    return state


def _save(state: dict[str, Any], path: Path) -> None:
    arrays: dict[str, Array] = {}

    def reference_to(array: Array) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.asarray(array, order="C")
        return {"array": name}

    arrays["layout"] = np.frombuffer(json.dumps(state, default=reference_to).encode(), np.uint8)
    with replacing(path) as scratch:
        scratch.write_bytes(save(arrays | {"checksum": _checksum(arrays)}))


def _load(path: Path) -> dict[str, Any]:
    arrays = load_file(path)
    if not np.array_equal(arrays.pop("checksum"), _checksum(arrays)):
        raise ValueError("the file is damaged")
    return json.loads(arrays["layout"].tobytes(), object_hook=lambda one: arrays.get(one.get("array", ""), one))


def _checksum(arrays: dict[str, Array]) -> Array:
    """A damaged file must not pass for knowledge or red flags that find nothing."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
