"""The names of the current format.

They belong to the format and not to the code. To rename an attribute, change only the right-hand side of its entry
here. To change what is stored, raise `FORMAT` and add a step to migrations.py. Each component names its own state.
"""

from farz.data.labels import Classes
from farz.model.blend import CrossClass, LearnedBlend, MixedBlend, StackedBlend
from farz.model.calibration import Calibration, TemperatureScaling
from farz.model.cases import Cases, HeldOut
from farz.model.context import ContextColumn
from farz.model.opinions import Sample, Trust, ViewTrust
from farz.model.out_of_scope import Guard, GuardInput, SpecialtyGuard
from farz.model.thresholds import CalibrationSet
from farz.model.views import View

FORMAT = 2

MODEL_FIELDS = {
    "classes": "classes",
    "class_sizes": "sizes",
    "views": "views",
    "cases": "cases",
    "dev_cases": "dev_cases",
    "context_columns": "context",
    "held_out": "held_out",
    "opinion_trust": "trust",
}
"""The stored name of each part of a model, and its attribute."""

RECORDS: dict[str, tuple[type, dict[str, str]]] = {
    "classes": (Classes, {"labels": "labels", "names": "names"}),
    "view": (
        View,
        {
            "blend": "blend",
            "added_class_blend": "added_class_blend",
            "calibration": "calibration",
            "trained_class_sizes": "trained_class_sizes",
            "context_weights": "context_weights",
        },
    ),
    "learned_blend": (
        LearnedBlend,
        {
            "members": "members",
            "member_weights": "weights",
            "size_weight": "size_weight",
            "typical_log_size": "typical_log_size",
            "class_offsets": "offsets",
            "cross_class": "cross_class",
        },
    ),
    "cross_class": (
        CrossClass,
        {
            "member_weights": "member_weights",
            "class_means": "class_means",
            "class_correlations": "correlations",
            "term_weights": "term_weights",
        },
    ),
    "mixed_blend": (MixedBlend, {"members": "members", "member_weights": "weights"}),
    "stacked_blend": (StackedBlend, {"members": "members", "weights": "weights", "bias": "bias"}),
    "calibration": (
        Calibration,
        {
            "temperature_scaling": "scaling",
            "guard": "guard",
            "confidence_weights": "confidence_weights",
            "calibration_set": "calibration_set",
            "calibrated_classes": "is_calibrated",
            "expected_shares": "expected_shares",
            "specialty_guard": "specialty_guard",
            "has_estimated_shares": "has_estimated_shares",
        },
    ),
    "temperature_scaling": (
        TemperatureScaling,
        {
            "inverse_temperature": "inverse_temperature",
            "size_weight": "size_weight",
            "class_offsets": "offsets",
            "predicts_likeliest": "predicts_likeliest",
            "label_offsets": "label_offsets",
        },
    ),
    "guard": (Guard, {"feature_means": "means", "feature_weights": "weights", "threshold": "threshold"}),
    "specialty_guard": (
        SpecialtyGuard,
        {"feature_column": "column", "limit": "limit", "strict_limit": "strict_limit", "usual_share": "usual_share"},
    ),
    "guard_input": (
        GuardInput,
        {
            "feature": "name",
            "representation": "representation",
            "member": "member",
            "weight": "weight",
            "value_if_unknown": "value_if_unknown",
        },
    ),
    "calibration_set": (
        CalibrationSet,
        {
            "confidence": "confidence",
            "correct": "correct",
            "row_weights": "weights",
            "eligible": "eligible",
            "conformity_scores": "conformity_scores",
            "in_tail": "in_tail",
            "predicted": "predicted",
            "no_more_context": "has_no_more_context",
        },
    ),
    "cases": (
        Cases,
        {
            "text_hashes": "keys",
            "question_hashes": "question_keys",
            "hashes_without_context": "text_keys",
            "classes": "y",
            "added": "is_added",
            "ids_json": "ids_json",
            "own_id": "has_own_id",
            "group_hashes": "group_hashes",
        },
    ),
    "context_column": (
        ContextColumn,
        {"name": "name", "knots": "knots", "category_hashes": "category_hashes", "log_ratios": "log_ratios"},
    ),
    "opinion_trust": (Trust, {"language_model": "adviser", "served_model_hashes": "givers", "views": "views"}),
    "view_trust": (
        ViewTrust,
        {
            "weights": "weights",
            "margin": "margin",
            "confidence_weights": "confidence_weights",
            "sample": "sample",
            "opinion_counts": "opinion_counts",
        },
    ),
    "opinion_sample": (
        Sample,
        {
            "own_predicted": "own_predicted",
            "own_confidence": "own_confidence",
            "own_correct": "own_correct",
            "confidence": "confidence",
            "correct": "correct",
        },
    ),
    "held_out": (
        HeldOut,
        {
            "text_hashes": "keys",
            "classes": "y",
            "logits": "logits",
            "out_of_scope_features": "out_of_scope",
            "predicted_without_retrieval": "predicted_without_retrieval",
        },
    ),
}
"""By stored name: the only types that a folder can ask for, with each field's stored name and its attribute."""
