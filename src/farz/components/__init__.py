"""What it takes to write a head or a representation. docs/how-to/write-a-component.md is the guide."""

from farz.arrays import Array
from farz.components.base import (
    NOT_A_CASE,
    Head,
    HeadData,
    HeadSettings,
    Representation,
    RepresentationData,
    RepresentationSettings,
    Trait,
)
from farz.components.capabilities import (
    OutOfScopeFeature,
    SupportsAttention,
    SupportsConcepts,
    SupportsFinetuning,
    SupportsNearestCases,
    SupportsNewFeatures,
    SupportsOnnx,
    SupportsOutOfScope,
    SupportsPartialFit,
    SupportsReading,
    SupportsSwitchingOff,
    SupportsTokenCounts,
    SupportsTopics,
    SupportsUndo,
)
from farz.components.registry import register
from farz.components.state import Files, State
from farz.components.vectors import DenseVectors, SparseVectors, Vectors
from farz.data.texts import Texts
from farz.settings import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, Share

__all__ = [
    "NOT_A_CASE",
    "Array",
    "DenseVectors",
    "Files",
    "Head",
    "HeadData",
    "HeadSettings",
    "NonNegativeFloat",
    "NonNegativeInt",
    "OutOfScopeFeature",
    "PositiveFloat",
    "PositiveInt",
    "Representation",
    "RepresentationData",
    "RepresentationSettings",
    "Share",
    "SparseVectors",
    "State",
    "SupportsAttention",
    "SupportsConcepts",
    "SupportsFinetuning",
    "SupportsNearestCases",
    "SupportsNewFeatures",
    "SupportsOnnx",
    "SupportsOutOfScope",
    "SupportsPartialFit",
    "SupportsReading",
    "SupportsSwitchingOff",
    "SupportsTokenCounts",
    "SupportsTopics",
    "SupportsUndo",
    "Texts",
    "Trait",
    "Vectors",
    "register",
]
