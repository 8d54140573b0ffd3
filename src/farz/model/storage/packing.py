"""A model's parts as plain JSON and named arrays. Only the types listed here can ever be built from a file."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from farz.arrays import Array
from farz.components.encoders.encoder import Encoder, Network, Reader
from farz.components.heads import head_class
from farz.components.representations.ngrams import Vocabulary
from farz.data.labels import Classes
from farz.errors import require
from farz.model import blend, parts
from farz.model import calibration as decision
from farz.model.rules import Rules
from farz.recipes import Recipe

_TYPES: dict[str, Callable[..., Any]] = {
    "classes": Classes,
    "rules": Rules,
    "learned": blend.Learned,
    "consensus": blend.Consensus,
    "mix": blend.Mix,
    "stack": blend.Stack,
    "policy": decision.Policy,
    "scale": decision.Scale,
    "familiarity": decision.Familiarity,
    "evidence": decision.Evidence,
    "calibration": decision.Calibration,
    "view": parts.View,
    "cases": parts.Cases,
    "held-out": parts.HeldOut,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}
_TOKENIZER = "tokenizer.json"


class Packer:
    """Collects arrays as it describes a value. Encoders go to folders of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.arrays: dict[str, Array] = {}
        self._seen: dict[int, tuple[Any, Any]] = {}

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = str(len(self.arrays))
            self.arrays[name] = np.ascontiguousarray(value)
            return {"array": name}
        if isinstance(value, sparse.csr_array):
            if id(value) not in self._seen:  # heads share their class sums
                pieces = [value.data, value.indices.astype(np.int32), value.indptr.astype(np.int32)]
                self._seen[id(value)] = value, {"sparse": self.pack(pieces), "shape": list(map(int, value.shape))}
            return self._seen[id(value)][1]
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if isinstance(value, dict):
            return {"table": {key: self.pack(item) for key, item in value.items()}}
        if type(value) in _NAMES:
            return {"type": _NAMES[type(value)], "fields": self._fields(value)}
        return value

    def _fields(self, value: Any, skip: tuple[str, ...] = ("settings",)) -> dict[str, Any]:
        return {one.name: self.pack(getattr(value, one.name)) for one in fields(value) if one.name not in skip}

    def branch(self, number: int, branch: parts.Branch) -> dict[str, Any]:
        made = branch.representation
        described: dict[str, Any] = {
            "name": branch.name,
            "representation": self._fields(made, ("settings", "reader", "network")),
            "heads": {name: self._fields(head) for name, head in branch.heads.items()},
        }
        if isinstance(made, Encoder):
            folder = self.folder / f"encoder-{number}"
            folder.mkdir()
            made.network.save(folder)
            (folder / _TOKENIZER).write_text(made.reader.description, "utf-8")
            described |= {"runtime": made.network.runtime, "templated": made.reader.templated}
        return described


class Unpacker:
    def __init__(self, folder: Path, arrays: dict[str, Array], recipe: Recipe) -> None:
        self.folder, self.arrays, self.recipe = folder, arrays, recipe

    def unpack(self, value: Any) -> Any:
        match value:
            case list():
                return [self.unpack(item) for item in value]
            case {"array": name}:
                return self.arrays[name]
            case {"sparse": pieces, "shape": shape}:
                return sparse.csr_array(tuple(self.unpack(pieces)), tuple(shape))
            case {"table": table}:
                return self.each(table)
            case {"type": name, "fields": table}:
                return _TYPES[name](**self.each(table))
        return value

    def each(self, table: dict[str, Any]) -> dict[str, Any]:
        return {key: self.unpack(item) for key, item in table.items()}

    def branch(self, number: int, described: dict[str, Any]) -> parts.Branch:
        settings: Any = self.recipe.representations[described["name"]]
        state = self.each(described["representation"])
        made: Vocabulary | Encoder
        if "runtime" in described:
            folder = self.folder / f"encoder-{number}"
            network = _network(described["runtime"], folder, settings)
            reader = Reader((folder / _TOKENIZER).read_text("utf-8"), settings, described["templated"])
            made = Encoder(settings, reader, network, **state)
        else:
            made = Vocabulary(settings, **state)
        heads = {}
        for name, state in described["heads"].items():
            member = self.recipe.members[name]
            heads[name] = head_class(member.head)(settings=member, **self.each(state))  # type: ignore[call-arg]
        return parts.Branch(described["name"], made, heads)


def _network(runtime: str, folder: Path, settings: Any) -> Network:
    if runtime == "onnx":
        require("onnx", "onnxruntime", "tokenizers")
        from farz.components.encoders.onnx_network import FILE, OnnxNetwork

        return OnnxNetwork((folder / FILE).read_bytes())
    require("encoders", "torch", "transformers")
    from farz.components.encoders.torch_network import TorchNetwork

    return TorchNetwork(str(folder), settings)
