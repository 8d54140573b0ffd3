"""A model's parts as plain JSON, named arrays and subfolders, and back."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.state import Files
from farz.errors import ComponentError
from farz.model.ensemble import Branch, Ensemble
from farz.model.parts import ModelParts
from farz.model.storage.format import MODEL_FIELDS, RECORDS
from farz.recipes import Recipe
from farz.text import normaliser

Json = dict[str, Any]
_RECORD_NAMES = {record_type: name for name, (record_type, _) in RECORDS.items()}
_FOLDER_NAME = re.compile(r"[\w-]+")


class Packer:
    """Describes a model as JSON. On the way it collects the arrays, and lets components write their own files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.arrays: dict[str, Array] = {}
        self._packed_sparse: dict[int, tuple[Any, Json]] = {}
        self._n_folders = 0

    def model(self, parts: ModelParts) -> Json:
        structure = {name: self._value(getattr(parts, attribute), name) for name, attribute in MODEL_FIELDS.items()}
        return structure | {
            "normaliser": parts.normaliser.version,
            "guard_inputs": self._value(parts.ensemble.guard_inputs, "guard_inputs"),
            "branches": [self._branch(branch) for branch in parts.ensemble.branches],
        }

    def _branch(self, branch: Branch) -> Json:
        return {
            "name": branch.name,
            "trained_features": branch.n_trained_features,
            "representation": self._value(branch.representation.state(), f"representations.{branch.name}"),
            "heads": {name: self._value(head.state(), f"members.{name}") for name, head in branch.heads.items()},
        }

    def _value(self, value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = str(len(self.arrays))
            self.arrays[name] = np.asarray(value, order="C")
            return {"array": name}
        if sparse.issparse(value):
            return self._sparse(value, where)
        if isinstance(value, list | tuple):
            return [self._value(item, where) for item in value]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"table": {key: self._value(item, f"{where}.{key}") for key, item in value.items()}}
        if isinstance(value, Files):
            return self._files(value, where)
        if type(value) in _RECORD_NAMES:
            record = _RECORD_NAMES[type(value)]
            attributes = RECORDS[record][1]
            fields = {name: self._value(getattr(value, attributes[name]), f"{where}.{name}") for name in attributes}
            return {"record": record, "fields": fields}
        raise ComponentError(
            f"{where} cannot be saved: this {type(value).__name__} is not plain data, and farz pickles nothing. "
            "A component's state may hold arrays of numbers, sparse matrices, numbers, strings, lists, and dicts "
            "whose keys are strings."
        )

    def _sparse(self, value: Any, where: str) -> Json:
        """Heads share their class sums, which are stored once. Holding on to the value keeps its id from reuse."""
        if id(value) not in self._packed_sparse:
            matrix = sparse.csr_array(value)
            pieces = [matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)]
            packed = {"sparse": self._value(pieces, where), "shape": list(map(int, matrix.shape))}
            self._packed_sparse[id(value)] = value, packed
        return self._packed_sparse[id(value)][1]

    def _files(self, files: Files, where: str) -> Json:
        self._n_folders += 1
        key = re.sub(r"\W", "_", where.rpartition(".")[2])
        folder = self.folder / f"{key}-{self._n_folders}"
        folder.mkdir()
        files.write(folder)
        return {"folder": folder.name}


class Unpacker:
    def __init__(self, folder: Path, arrays: dict[str, Array], recipe: Recipe) -> None:
        self.folder, self.arrays, self.recipe = folder, arrays, recipe

    def model(self, structure: Json) -> dict[str, Any]:
        """The parts that `Packer.model` described, by attribute."""
        branches = [self._branch(branch) for branch in structure["branches"]]
        return {attribute: self._value(structure[name]) for name, attribute in MODEL_FIELDS.items()} | {
            "normaliser": normaliser.VERSIONS[structure["normaliser"]],
            "ensemble": Ensemble(branches, self._value(structure["guard_inputs"])),
        }

    def _branch(self, branch: Json) -> Branch:
        recipe, name = self.recipe, branch["name"]
        state = self._value(branch["representation"])
        representation = recipe.representation_class(name).from_state(recipe.representations[name], state)
        heads = {
            member: recipe.head_class(member).from_state(recipe.members[member], self._value(head))
            for member, head in branch["heads"].items()
        }
        return Branch(name, representation, heads, branch["trained_features"])

    def _value(self, packed: Any) -> Any:
        match packed:
            case list():
                return [self._value(item) for item in packed]
            case {"array": name}:
                return self.arrays[name]
            case {"sparse": pieces, "shape": shape}:
                return sparse.csr_array(tuple(self._value(pieces)), tuple(shape))
            case {"table": table}:
                return {key: self._value(item) for key, item in table.items()}
            case {"folder": name} if _FOLDER_NAME.fullmatch(name):
                return self.folder / name
            case {"record": record, "fields": fields}:
                record_type, attributes = RECORDS[record]
                return record_type(**{attributes[name]: self._value(item) for name, item in fields.items()})
            case dict():
                raise ValueError("a value is of no known kind")
        return packed
