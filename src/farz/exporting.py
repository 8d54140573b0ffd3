"""Turn a model's encoders into ONNX, and prove that the model still predicts the same."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from farz.components.encoders.encoder import Encoder
from farz.data.columns import Columns
from farz.data.examples import read
from farz.data.texts import Texts
from farz.errors import ModelError
from farz.evaluation.evaluate import labelled_rows
from farz.metrics.scores import macro_f1
from farz.model.model import Model
from farz.model.parts import Branch

PROBABILITY_TOLERANCE, MACRO_F1_TOLERANCE = 0.001, 0.01
# Model-written, of unlike lengths and with and without an answer, so that padding and segments are exercised.
_PROBES = Texts(
    ["صداع", "عندي ألم في الضرس منذ ثلاثة أيام", "هل يتعارض Metformin 500 مع فيتامين د؟", "ابني عنده حرارة وكحة " * 40],
    ["", "راجع طبيب الأسنان", "", "أعطه خافض حرارة وراجع طبيب الأطفال " * 20],
)


def export(model: Model, int8: bool = False, check: Any = None, columns: Columns | None = None) -> Model:
    """The same model on ONNX Runtime. `check` is a labelled table on which the two must agree."""
    if not model.recipe.encoders:
        return model
    if model.entropy_member:
        raise ModelError(
            f"{model.recipe.name} averages passes with dropout on, which an ONNX graph cannot repeat faithfully. "
            "Serve it with PyTorch, or train with --set passes=1."
        )
    if "export" in model.training:
        raise ModelError("This model is already exported. Export the original instead.")
    if int8 and check is None:
        raise ModelError(
            "int8 changes the scores a little, so it must be checked. Give labelled rows with --check DATA."
        )
    rows, _, y = labelled_rows(model, read(check, columns)) if check is not None else (None, None, None)
    exported = replace(model, branches=[_converted(branch, int8) for branch in model.branches], fingerprint=None)
    texts = rows.texts if rows else _PROBES
    before, after = model.assess(texts), exported.assess(texts)
    gap = float(np.abs(before.probabilities - after.probabilities).max())
    facts: dict[str, Any] = {"int8": int8, "rows": len(texts), "largest_difference": gap}
    if y is not None:
        facts |= {"macro_f1_before": macro_f1(y, before.chosen), "macro_f1": macro_f1(y, after.chosen)}
    if not int8 and not gap <= PROBABILITY_TOLERANCE:
        raise ModelError(
            f"The exported model's probabilities differ by up to {gap:.4f}, over the {PROBABILITY_TOLERANCE} allowed. "
            "Nothing was written. Serve this model with PyTorch."
        )
    if int8 and facts["macro_f1"] < facts["macro_f1_before"] - MACRO_F1_TOLERANCE:
        raise ModelError(
            f"int8 lowers macro-F1 from {facts['macro_f1_before']:.3f} to {facts['macro_f1']:.3f}, by more than "
            f"{MACRO_F1_TOLERANCE}. Nothing was written. Export without --int8."
        )
    return replace(exported, training=model.training | {"export": facts})


def _converted(branch: Branch, int8: bool) -> Branch:
    encoder = branch.representation
    if not isinstance(encoder, Encoder):
        return branch
    import onnx
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic

    from farz.components.encoders.onnx_network import INPUTS, OnnxNetwork

    network: Any = encoder.network
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder) / "encoder.onnx"
        network.eval().body.set_attn_implementation("eager")
        try:
            torch.onnx.export(
                network,
                tuple(network.tensors(encoder.reader.read(_PROBES))),
                path,
                input_names=list(INPUTS),
                output_names=["vectors"],
                dynamic_axes={name: {0: "rows", 1: "tokens"} for name in INPUTS} | {"vectors": {0: "rows"}},
                opset_version=17,
                dynamo=False,
            )
        except RuntimeError as error:
            raise ModelError(
                f"This encoder has no ONNX form: {str(error).splitlines()[0]}. Serve it with PyTorch."
            ) from None
        finally:
            network.for_prediction()
        if any(file != path for file in path.parent.iterdir()):
            raise ModelError("This encoder is over ONNX's limit of 2 GB for one file. Serve it with PyTorch.")
        if int8:
            logging.disable(logging.WARNING)  # the quantiser advises on the root logger
            try:
                quantize_dynamic(path, path, weight_type=QuantType.QInt8, per_channel=True)
            finally:
                logging.disable(logging.NOTSET)
        graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"pad": str(network.pad), "int8": str(int8)})
    return replace(branch, representation=replace(encoder, network=OnnxNetwork(graph.SerializeToString())))
