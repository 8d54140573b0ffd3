"""The model folder: a manifest, and one subfolder of the files that it lists with their hashes.

A save writes a new subfolder and then swaps the manifest, which is one atomic step. Whenever it is cut short,
the manifest still names files that are whole. Saves into one folder take turns, under a lock.
"""

import hashlib
import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from farz import __version__
from farz.components import registry
from farz.errors import FarzError, ModelError
from farz.files import flush_to_disk, locked
from farz.model.parts import ModelParts
from farz.model.record import TrainingRecord
from farz.model.storage import migrations
from farz.model.storage.format import FORMAT
from farz.model.storage.packing import Json, Packer, Unpacker
from farz.recipes import Recipe
from farz.settings import PathLike, expect_path
from farz.text import normaliser

MANIFEST = "manifest.json"
_LOCK, _UNFINISHED = ".lock", "parts-unfinished"
_PARTS = re.compile(rf"parts-[0-9a-f]{{16}}|{_UNFINISHED}(?:-\w+)?")
_OWN_KEYS = ("farz_format", "farz_version", "recipe", "packages", "files", "fingerprint")
"""Every other key of the manifest belongs to the record of the training."""
_PACKAGE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


@dataclass
class Origin:
    """The folder that a model was loaded from. Every model that is made from that one shares this."""

    folder: Path
    fingerprint: str | None
    """Of what the folder held then, or of what one of those models has since written there."""


def check_target(path: PathLike, force: bool) -> None:
    """Refuse a place that a save would not write to, so that it can be done before any training."""
    folder = Path(path)
    if not folder.exists():
        above = next(parent for parent in folder.absolute().parents if parent.exists())
        if not above.is_dir() or not os.access(above, os.W_OK):
            raise ModelError(
                f"Cannot create {folder}: {above} is not a folder that you can write to. Choose another place."
            )
    elif not folder.is_dir() or not all(_PARTS.fullmatch(item.name) or item.name == _LOCK for item in folder.iterdir()):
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


def fingerprint_of(manifest: Json) -> str:
    content = {key: value for key, value in manifest.items() if key != "fingerprint"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _write(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")


def save(model: ModelParts, path: PathLike, force: bool, origin: Origin | None = None) -> None:
    folder = expect_path(path, "A model's folder")
    check_target(folder, force)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder / _LOCK):
            check_target(folder, force)  # another writer may have come first
            if origin and origin.folder == folder.resolve():
                _check_unchanged(folder, origin)
                origin.fingerprint = _replace_model(model, folder)
            else:
                _replace_model(model, folder)
    except (OSError, SafetensorError) as error:
        raise ModelError(
            f"Could not write {folder}: "
            f"{getattr(error, 'strerror', None) or error}. A model that was there is unchanged. "
            "Free some space or choose another place."
        ) from None


def _check_unchanged(folder: Path, origin: Origin) -> None:
    """A model that comes from an earlier state would undo another writer's change, which may be an erasure."""
    if _stored_fingerprint(folder) not in (origin.fingerprint, None):
        raise ModelError(
            f"Another run has changed {folder} since this one opened it, and its change would be lost. "
            "Nothing was written. Run this again."
        )


def _stored_fingerprint(folder: Path) -> str | None:
    try:
        return json.loads((folder / MANIFEST).read_bytes())["fingerprint"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _replace_model(model: ModelParts, folder: Path) -> str:
    """Returns the new fingerprint."""
    scratch = folder / _UNFINISHED
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
    scratch.mkdir()
    try:
        manifest = _write_parts(model, scratch)
        parts = folder / f"parts-{manifest['fingerprint']}"
        for name in [*manifest["files"], MANIFEST]:
            flush_to_disk(scratch / name)
            (parts / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(folder / name if name == MANIFEST else parts / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for stale in folder.iterdir():
        if _PARTS.fullmatch(stale.name) and stale != parts:
            shutil.rmtree(stale, ignore_errors=True)
    return manifest["fingerprint"]


def _write_parts(model: ModelParts, folder: Path) -> Json:
    packer = Packer(folder)
    _write(folder / "structure.json", packer.model(model))
    save_file(packer.arrays, folder / "arrays.safetensors")
    files = sorted(item for item in folder.rglob("*") if item.is_file())
    for file in files:  # safetensors makes its files private to their owner, which a service's account may not be
        shutil.copymode(folder / "structure.json", file)
    manifest: Json = {
        "farz_format": FORMAT,
        "farz_version": __version__,
        "recipe": model.recipe.to_dict(),
        "packages": {name: registry.package_of(name) for name in model.recipe.outside_components},
        **model.training,
        "files": {file.relative_to(folder).as_posix(): _hash(file) for file in files},
    }
    manifest["fingerprint"] = fingerprint_of(manifest)
    _write(folder / MANIFEST, manifest)
    return manifest


def read_manifest(path: PathLike) -> Json:
    """The manifest, checked against its fingerprint and in the terms of the current format."""
    folder = expect_path(path, "A model's folder")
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
            raise _too_new(folder, f"format {manifest['farz_format']}", f"format {FORMAT}")
        if manifest["fingerprint"] == fingerprint_of(manifest):
            return migrations.upgrade_manifest(manifest, lambda: _read_structure(folder, manifest))
    except (ValueError, KeyError, TypeError):
        pass
    raise _damaged(folder, f"{MANIFEST} was changed or cut short")


def _checked_file(folder: Path, manifest: Json, name: str) -> Path:
    path = folder / f"parts-{manifest['fingerprint']}" / name
    if not path.is_file():
        raise _damaged(folder, f"{name} is missing")
    if _hash(path) != manifest["files"][name]:
        raise _damaged(folder, f"{name} does not match its hash")
    return path


def _read_structure(folder: Path, manifest: Json) -> Json:
    return json.loads(_checked_file(folder, manifest, "structure.json").read_bytes())


def _damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(
        f"The model in {folder} is damaged or incomplete: {cause}. Copy the whole folder again, or retrain."
    )


def _too_new(folder: Path, its: str, ours: str) -> ModelError:
    return ModelError(f"{folder} has {its}, from a newer farz; this one reads up to {ours}. Upgrade farz.")


def load(path: PathLike) -> ModelParts:
    """Every file is checked against its hash before anything is built from it."""
    folder = expect_path(path, "A model's folder")
    while True:
        fingerprint = _stored_fingerprint(folder)
        try:
            return _load(folder)
        except (ModelError, OSError):
            if _stored_fingerprint(folder) == fingerprint:  # or else a save took the files away meanwhile
                raise


def _load(folder: Path) -> ModelParts:
    manifest = read_manifest(folder)
    parts = folder / f"parts-{manifest['fingerprint']}"
    for name in manifest["files"]:
        _checked_file(folder, manifest, name)
    try:
        _require_components(folder, manifest["packages"])
        recipe = Recipe.from_dict(manifest["recipe"])
        arrays = load_file(parts / "arrays.safetensors")
        structure = migrations.upgrade_structure(_read_structure(folder, manifest), manifest, arrays)
        if structure["normaliser"] > (newest := normaliser.latest().version):
            raise _too_new(folder, f"normaliser {structure['normaliser']}", f"normaliser {newest}")
        return ModelParts(
            recipe=recipe,
            training=cast(TrainingRecord, {key: value for key, value in manifest.items() if key not in _OWN_KEYS}),
            fingerprint=manifest["fingerprint"],
            **Unpacker(parts, arrays, recipe).model(structure),
        )
    except FarzError:
        raise
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        if outside := list(manifest.get("packages", ())):
            raise ModelError(
                f"The model in {folder} cannot be built from its files ({error!r}). "
                f"Check that these components are in the versions that saved it: {', '.join(outside)}."
            ) from error
        raise _damaged(folder, f"its parts do not fit together ({error!r})") from None


def _require_components(folder: Path, packages: dict[str, str | None]) -> None:
    """The package's name is only ever shown. What is imported is decided by what the user has installed."""
    for component, package in packages.items():
        if registry.find(component) is None:
            if package and _PACKAGE_NAME.fullmatch(package):
                remedy = f"Install the package {package}, from a source that you trust."
            else:
                remedy = (
                    "The program that trained the model registered it. Call farz.components.register in the same "
                    "way before loading, or install a package that offers it."
                )
            raise ModelError(
                f"The model in {folder} needs the component {component!r}, which is not installed. {remedy}"
            )
