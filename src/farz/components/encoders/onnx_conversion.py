"""Convert a PyTorch network to ONNX."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from farz.components.encoders.onnx_network import INPUTS, OnnxNetwork
from farz.components.encoders.tokenizer import Tokens
from farz.errors import ModelError

_OPSET = 17
"""The first with layer normalisation as one operation."""


def convert(network: Any, samples: Sequence[Tokens], int8: bool) -> OnnxNetwork:
    """The network is traced on `samples`, which should differ in length so that the trace handles padding."""
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder) / "encoder.onnx"
        _trace(network, samples, path)
        if any(file != path for file in path.parent.iterdir()):
            raise ModelError("This encoder is over ONNX's limit of 2 GB for one file. Serve it with PyTorch.")
        if int8:
            logging.disable(logging.WARNING)  # the quantiser advises on the root logger
            try:
                # With all eight bits, sums saturate on processors without VNNI, and the model may be served on one.
                quantize_dynamic(path, path, weight_type=QuantType.QInt8, per_channel=True, reduce_range=True)
            finally:
                logging.disable(logging.NOTSET)
        graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"pad": str(network.pad_id), "int8": str(int8)})
    return OnnxNetwork(graph.SerializeToString())


def _trace(network: Any, samples: Sequence[Tokens], path: Path) -> None:
    network.eval().body.set_attn_implementation("eager")
    try:
        torch.onnx.export(
            network,
            tuple(network.tensors(samples)),
            path,
            input_names=list(INPUTS),
            output_names=["vectors"],
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in INPUTS} | {"vectors": {0: "rows"}},
            opset_version=_OPSET,
            dynamo=False,
        )
    except RuntimeError as error:
        raise ModelError(f"This encoder has no ONNX form. Serve it with PyTorch. The converter said: {error}") from None
    finally:
        network.for_prediction()
