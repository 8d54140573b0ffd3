"""The model folder: a manifest, and one subfolder of the files that it lists with their hashes.

A save writes a new subfolder and then swaps the manifest, which is one atomic step. Whenever it is cut short,
the manifest still names files that are whole.
"""

import hashlib
import json
import os
import re
import shutil
from os import PathLike
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from farz import __version__
from farz.errors import FarzError, ModelError
from farz.model.model import Model
from farz.model.storage.packing import Packer, Unpacker
from farz.recipes import Recipe

FORMAT = 1
MANIFEST = "manifest.json"
_PARTS = re.compile(r"parts-(?:[0-9a-f]{16}|unfinished-\w+)")
_FIELDS = ("classes", "sizes", "views", "policy", "cases", "held_out")


def check_target(path: str | PathLike[str], force: bool) -> None:
    """Refuse a place that a save would not write to, so that it can be done before any training."""
    folder = Path(path)
    if not folder.exists():
        above = next(parent for parent in folder.absolute().parents if parent.exists())
        if not above.is_dir() or not os.access(above, os.W_OK):
            raise ModelError(
                f"Cannot create {folder}: {above} is not a folder that you can write to. Choose another place."
            )
    elif not folder.is_dir() or not all(_PARTS.fullmatch(item.name) for item in folder.iterdir()):
        if not _is_model(folder):
            raise ModelError(f"{folder} exists and is not a farz model, so it is never replaced. Choose another --out.")
        if not force:
            raise ModelError(f"{folder} already holds a model. Pass --force to replace it, or choose another --out.")


def _is_model(folder: Path) -> bool:
    try:
        return "farz_format" in json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, TypeError):
        return (folder / MANIFEST).is_file() and any(_PARTS.fullmatch(item.name) for item in folder.iterdir())


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fingerprint(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "fingerprint"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _write(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def save(model: Model, path: str | PathLike[str], force: bool) -> None:
    folder = Path(path)
    check_target(folder, force)
    scratch = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(mkdtemp(prefix="parts-unfinished-", dir=folder))
        scratch.chmod(folder.stat().st_mode)
        manifest = _write_parts(model, scratch)
        parts = folder / f"parts-{manifest['fingerprint']}"
        for name in [*manifest["files"], MANIFEST]:
            _flush(scratch / name)
            (parts / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(folder / name if name == MANIFEST else parts / name)
    except (OSError, SafetensorError) as error:
        raise ModelError(
            f"Could not write {folder}: "
            f"{getattr(error, 'strerror', None) or error}. A model that was there is unchanged. "
            "Free some space or choose another place."
        ) from None
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
    for stale in folder.iterdir():
        if _PARTS.fullmatch(stale.name) and stale != parts:
            shutil.rmtree(stale, ignore_errors=True)


def _write_parts(model: Model, folder: Path) -> dict[str, Any]:
    packer = Packer(folder)
    structure = {name: packer.pack(getattr(model, name)) for name in _FIELDS}
    structure["branches"] = [packer.branch(number, branch) for number, branch in enumerate(model.branches)]
    _write(folder / "structure.json", structure)
    save_file(packer.arrays, folder / "arrays.safetensors")
    files = sorted(item for item in folder.rglob("*") if item.is_file())
    for file in files:  # safetensors makes its files private to their owner, which a service's account may not be
        shutil.copymode(folder / "structure.json", file)
    manifest = {
        "farz_format": FORMAT,
        "farz_version": __version__,
        "recipe": model.recipe.to_dict(),
        **model.training,
        "files": {file.relative_to(folder).as_posix(): _hash(file) for file in files},
    }
    manifest["fingerprint"] = _fingerprint(manifest)
    _write(folder / MANIFEST, manifest)
    return manifest


def read_manifest(path: str | PathLike[str]) -> dict[str, Any]:
    folder = Path(path)
    if not (folder / MANIFEST).is_file():
        problem = (
            f"{folder} has no {MANIFEST}, so it is not a whole farz model"
            if folder.exists()
            else f"There is no model at {folder}"
        )
        raise ModelError(f"{problem}. Give the folder that `farz train --out` wrote.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["farz_format"] > FORMAT:
            raise ModelError(
                f"{folder} has format {manifest['farz_format']}, from a newer farz; "
                f"this one reads up to format {FORMAT}. "
                "Upgrade farz."
            )
        if manifest["fingerprint"] == _fingerprint(manifest):
            return manifest
    except (ValueError, KeyError, TypeError):
        pass
    raise _damaged(folder, f"{MANIFEST} was changed or cut short")


def _damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(
        f"The model in {folder} is damaged or incomplete: {cause}. Copy the whole folder again, or retrain."
    )


def load(path: str | PathLike[str]) -> Model:
    """Open a model folder. Every file is checked against its hash before anything is built from it."""
    folder, manifest = Path(path), read_manifest(path)
    parts = folder / f"parts-{manifest['fingerprint']}"
    for name, expected in manifest["files"].items():
        if not (parts / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if _hash(parts / name) != expected:
            raise _damaged(folder, f"{name} does not match its hash")
    try:
        structure = json.loads((parts / "structure.json").read_bytes())
        recipe = Recipe.from_dict(manifest["recipe"])
        unpacker = Unpacker(parts, load_file(parts / "arrays.safetensors"), recipe)
        own = ("farz_format", "farz_version", "recipe", "files", "fingerprint")
        return Model(
            recipe=recipe,
            branches=[unpacker.branch(*numbered) for numbered in enumerate(structure["branches"])],
            training={key: value for key, value in manifest.items() if key not in own},
            fingerprint=manifest["fingerprint"],
            **{name: unpacker.unpack(structure[name]) for name in _FIELDS},
        )
    except FarzError:
        raise
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise _damaged(folder, f"its parts do not fit together ({error!r})") from None
