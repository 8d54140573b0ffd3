"""An exported encoder on ONNX Runtime, without PyTorch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime

from farz.arrays import Array
from farz.components.encoders.tokenizer import Tokens, padded
from farz.workers import cores

_FILE = "encoder.onnx"
INPUTS = ("ids", "attention", "types")
_ALL_CORES = 0


def _session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors only
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxNetwork:
    runtime = "onnx"

    def __init__(self, graph: bytes) -> None:
        self.graph, self.session = graph, _session(graph, threads=_ALL_CORES)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.pad_id, self.quantised = int(metadata["pad"]), metadata["int8"] == "True"
        self.input_names = {graph_input.name for graph_input in self.session.get_inputs()}

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return OnnxNetwork, (self.graph,)  # a session cannot travel to a cluster's worker

    def embed(self, rows: Sequence[Tokens], dropout_seed: int | None = None) -> Array:
        if not self.quantised or len(rows) == 1:
            return self._run(self.session, rows)
        # int8 scales are taken over a whole batch, so each text runs alone: its result must not depend on others.
        # One text is too little work to share out, so each core takes texts of its own.
        session = self._one_core_session
        with ThreadPoolExecutor(cores()) as pool:
            return np.vstack(list(pool.map(lambda row: self._run(session, [row]), rows)))

    @cached_property
    def _one_core_session(self) -> onnxruntime.InferenceSession:
        return _session(self.graph, threads=1)

    def _run(self, session: onnxruntime.InferenceSession, rows: Sequence[Tokens]) -> Array:
        inputs = dict(zip(INPUTS, padded(rows, self.pad_id), strict=True))
        return session.run(None, {name: inputs[name] for name in self.input_names})[0]

    def attention(self, row: Tokens) -> None:
        """An exported graph gives out its vectors alone."""

    @classmethod
    def load(cls, folder: Path) -> "OnnxNetwork":
        return cls((folder / _FILE).read_bytes())

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(self.graph)
