"""Turn a model's encoders into ONNX, and prove that the model still predicts the same."""

from dataclasses import replace

import numpy as np

from farz.components.capabilities import SupportsOnnx
from farz.data.columns import Columns
from farz.data.loading import Data
from farz.data.roles import Use
from farz.data.targets import Labelled
from farz.data.texts import Texts
from farz.errors import ModelError
from farz.metrics.scores import macro_f1
from farz.model.model import Model
from farz.model.record import ExportRecord

PROBABILITY_TOLERANCE = 0.001
"""A faithful export differs only by rounding, which is far less than this."""
MACRO_F1_TOLERANCE = 0.01
"""What int8 may cost. It is within the noise of a test set."""
# Model-written, of unlike lengths and with and without an answer, so that padding and segments are exercised.
_SAMPLES = Texts(
    ["صداع", "عندي ألم في الضرس منذ ثلاثة أيام", "هل يتعارض Metformin 500 مع فيتامين د؟", "ابني عنده حرارة وكحة " * 40],
    ["", "راجع طبيب الأسنان", "", "أعطه خافض حرارة وراجع طبيب الأطفال " * 20],
)


def export(model: Model, int8: bool = False, check: Data = None, columns: Columns | None = None) -> Model:
    """The same model on ONNX Runtime, or the model itself if it has no network. The two must agree on `check`."""
    if not any(model.ensemble.representations_with(SupportsOnnx)):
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
    labelled = (
        None if check is None else Labelled.for_scoring(model.load_rows(check, columns, Use.SCORING), model.classes)
    )

    branches = [
        replace(branch, representation=branch.representation.to_onnx(_SAMPLES, int8))
        if isinstance(branch.representation, SupportsOnnx)
        else branch
        for branch in model.ensemble.branches
    ]
    exported = replace(model, ensemble=replace(model.ensemble, branches=branches), fingerprint=None)
    training = model.training.copy()
    training["export"] = _verified(model, exported, int8, labelled)
    return replace(exported, training=training)


def _verified(original: Model, exported: Model, int8: bool, labelled: Labelled | None) -> ExportRecord:
    texts = labelled.examples.texts if labelled else _SAMPLES
    before, after = original.classify_texts(texts), exported.classify_texts(texts)
    difference = float(np.abs(before.probabilities - after.probabilities).max())
    record = ExportRecord(int8=int8, rows=len(texts), largest_difference=difference)
    if labelled:
        targets = labelled.targets
        record["macro_f1_before"] = macro_f1(targets.first, targets.credited(before.predicted))
        record["macro_f1"] = macro_f1(targets.first, targets.credited(after.predicted))
    if not int8 and not difference <= PROBABILITY_TOLERANCE:
        raise ModelError(
            f"The exported model's probabilities differ by up to {difference:.4f}, over the {PROBABILITY_TOLERANCE} "
            "allowed. Nothing was written. Serve this model with PyTorch."
        )
    if int8 and record["macro_f1"] < record["macro_f1_before"] - MACRO_F1_TOLERANCE:
        raise ModelError(
            f"int8 lowers macro-F1 from {record['macro_f1_before']:.3f} to {record['macro_f1']:.3f}, by more than "
            f"{MACRO_F1_TOLERANCE}. Nothing was written. Export without --int8."
        )
    return record
