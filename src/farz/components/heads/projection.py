"""A projection learned with the supervised contrastive loss; the nearest class mean in it wins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from farz.arrays import Array, unit_length
from farz.components.base import Head, HeadData, HeadSettings, Trait
from farz.components.state import State
from farz.components.vectors import Vectors, class_membership
from farz.errors import require
from farz.settings import PositiveFloat, PositiveInt

_BATCH_ROWS = 256
"""Large enough that most rows meet another of their class, which the loss needs."""
_LEARNING_RATE = 1e-3
"""AdamW's default."""


class ProjectionSettings(HeadSettings, frozen=True, kw_only=True):
    dimensions: PositiveInt = 128
    temperature: PositiveFloat = 0.1
    projection_epochs: PositiveInt = 30


@dataclass(frozen=True)
class ProjectionHead(Head):
    Settings = ProjectionSettings

    settings: ProjectionSettings
    hidden: Array
    output: Array
    class_means: Array

    @classmethod
    def check(cls, settings: ProjectionSettings) -> None:
        require("encoders", "torch")

    @classmethod
    def needs(cls, settings: ProjectionSettings) -> set[Trait]:
        return {Trait.DENSE}

    @classmethod
    def fit(cls, settings: ProjectionSettings, data: HeadData) -> Self:
        import torch

        from farz.components.finetuning.losses import supervised_contrastive

        rows, y = torch.from_numpy(data.vectors.matrix()), torch.from_numpy(data.y)
        generator, width = torch.Generator().manual_seed(data.seed), rows.shape[1]
        hidden, output = (
            (torch.randn(width, size, generator=generator) / width**0.5).requires_grad_()
            for size in (width, settings.dimensions)
        )
        optimiser = torch.optim.AdamW([hidden, output], lr=_LEARNING_RATE)
        for _ in range(settings.projection_epochs):
            for batch in torch.randperm(len(y), generator=generator).split(_BATCH_ROWS):
                optimiser.zero_grad()
                projected = (rows[batch] @ hidden).relu() @ output
                supervised_contrastive(projected, y[batch], settings.temperature).backward()
                optimiser.step()
        layers = hidden.detach().numpy(), output.detach().numpy()
        class_means = unit_length(class_membership(data.y, data.n_classes) @ _project(data.vectors, *layers))
        return cls(settings, *layers, class_means)

    def scores(self, vectors: Vectors) -> Array:
        return _project(vectors, self.hidden, self.output) @ self.class_means.T / self.settings.temperature

    def state(self) -> State:
        return {"hidden_layer": self.hidden, "output_layer": self.output, "class_means": self.class_means}

    @classmethod
    def from_state(cls, settings: ProjectionSettings, state: State) -> Self:
        return cls(settings, state["hidden_layer"], state["output_layer"], state["class_means"])


def _project(vectors: Vectors, hidden: Array, output: Array) -> Array:
    return unit_length(np.maximum(vectors.matrix() @ hidden, 0) @ output)
