"""A projection learned with the supervised contrastive loss; the nearest class mean in it wins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from farz.arrays import Array, unit
from farz.components.heads.base import Examples, Head
from farz.components.vectors import Vectors, membership
from farz.recipes.settings import Projection

_BATCH_ROWS = 256


@dataclass(frozen=True)
class ProjectionHead(Head):
    settings: Projection
    hidden: Array
    output: Array
    means: Array

    @classmethod
    def fit(cls, settings: Projection, examples: Examples) -> Self:
        import torch

        from farz.components.finetuning.losses import supervised_contrastive

        rows, y = torch.from_numpy(examples.vectors.projected), torch.from_numpy(examples.y)
        draws, width = torch.Generator().manual_seed(examples.seed), rows.shape[1]
        hidden, output = (
            (torch.randn(width, size, generator=draws) / width**0.5).requires_grad_()
            for size in (width, settings.dimensions)
        )
        optimiser = torch.optim.AdamW([hidden, output], lr=1e-3)
        for _ in range(settings.projection_epochs):
            for batch in torch.randperm(len(y), generator=draws).split(_BATCH_ROWS):
                optimiser.zero_grad()
                supervised_contrastive(
                    (rows[batch] @ hidden).relu() @ output, y[batch], settings.temperature
                ).backward()
                optimiser.step()
        layers = hidden.detach().numpy(), output.detach().numpy()
        means = unit(membership(examples.y, examples.classes) @ _project(examples.vectors, *layers))
        return cls(settings, *layers, means)

    def scores(self, vectors: Vectors) -> Array:
        return _project(vectors, self.hidden, self.output) @ self.means.T / self.settings.temperature


def _project(vectors: Vectors, hidden: Array, output: Array) -> Array:
    return unit(np.maximum(vectors.dot(hidden), 0) @ output)
