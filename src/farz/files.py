"""Write files so that none is seen half done, and so that what a killed run leaves behind is cleared by the next."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farz.errors import DataError

_SCRATCH_PREFIX = ".farz-scratch-"
_SCRATCH_NAME = re.compile(rf"{re.escape(_SCRATCH_PREFIX)}[0-9a-f]{{16}}")
_OWNER_ONLY, _USUAL_PERMISSIONS = 0o700, 0o777


@contextmanager
def locked(lock_file: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock, which the system releases if this process dies. Without `wait`, a held one is a `TimeoutError`."""
    from filelock import FileLock

    with FileLock(lock_file, blocking=wait):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file, and there the library does so afterwards
                lock_file.unlink()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that lasts as long as the block. By default it is among the system's temporary files, and private.

    Inside `parent` it has the usual permissions, since on Windows a file keeps those of the folder it is made in.
    """
    mode = _OWNER_ONLY if parent is None else _USUAL_PERMISSIONS
    parent = parent or Path(tempfile.gettempdir())
    clear_abandoned(parent)
    folder = parent / f"{_SCRATCH_PREFIX}{secrets.token_hex(8)}"
    with locked(lock_of(folder)):
        folder.mkdir(mode)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def clear_abandoned(parent: Path | None = None) -> None:
    """Delete the scratch folders whose process has ended. They may hold patients' text."""
    for folder in (parent or Path(tempfile.gettempdir())).glob(f"{_SCRATCH_PREFIX}*"):
        if _SCRATCH_NAME.fullmatch(folder.name):
            with suppress(OSError), locked(lock_of(folder), wait=False):  # it may be in use, or another user's
                shutil.rmtree(folder)


def lock_of(folder: Path) -> Path:
    """The file that marks a scratch folder as in use."""
    return folder.with_name(f"{folder.name}.lock")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block ends without an error.

    A file that was there passes on its permissions, and a link is followed.
    """
    if path.exists() and not path.is_file():
        raise DataError(f"{path} is a folder or a device. Give the name of a file to write.")
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent) as folder:
        scratch = folder / path.name
        if target.exists():
            scratch.touch()
            shutil.copymode(target, scratch)
        try:
            yield scratch
            flush_to_disk(scratch)
            scratch.replace(target)
        except OSError as error:
            if error.filename is None or folder in Path(error.filename).parents:
                error.filename = str(path)  # the name that the user knows
            raise


def flush_to_disk(path: Path) -> None:
    """A full disk may show only now."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
