"""An exported encoder on ONNX Runtime, without PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from farz.arrays import Array
from farz.components.encoders.tokenizer import Tokens, padded

_FILE = "encoder.onnx"
INPUTS = ("ids", "attention", "types")


class OnnxNetwork:
    runtime = "onnx"

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # errors only
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.graph = graph
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.pad_id, self.quantised = int(metadata["pad"]), metadata["int8"] == "True"
        self.input_names = {graph_input.name for graph_input in self.session.get_inputs()}

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return OnnxNetwork, (self.graph,)  # a session cannot travel to a cluster's worker

    def embed(self, rows: Sequence[Tokens], dropout_seed: int | None = None) -> Array:
        # int8 scales are taken over a whole batch, so each text runs alone: its result must not depend on others.
        batches = [[row] for row in rows] if self.quantised else [rows]
        feeds = (dict(zip(INPUTS, padded(batch, self.pad_id), strict=True)) for batch in batches)
        return np.vstack([self.session.run(None, {name: feed[name] for name in self.input_names})[0] for feed in feeds])

    def attention(self, row: Tokens) -> None:
        """An exported graph gives out its vectors alone."""

    @classmethod
    def load(cls, folder: Path) -> "OnnxNetwork":
        return cls((folder / _FILE).read_bytes())

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(self.graph)
