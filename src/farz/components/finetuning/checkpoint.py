"""How far a fine-tuning has come, and its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from farz.components.capabilities import Epoch
from farz.files import replacing

Weights = dict[str, torch.Tensor]


@dataclass
class Checkpoint:
    step: int = 0
    epoch_loss: float = 0.0
    """The mean loss of the current epoch, as far as it has gone."""
    seconds: float = 0.0
    epochs: list[Epoch] = field(default_factory=list)
    kept_epoch: int = 0
    kept_weights: Weights = field(default_factory=dict)
    finished: bool = False
    learner_state: dict[str, Any] | None = None
    """The current weights and the optimiser's state. Only the file of an unfinished run has them."""

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            torch.save(vars(self), scratch)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint | None":
        """None if the file is damaged."""
        try:
            return cls(**torch.load(path, map_location="cpu", weights_only=True))
        except Exception:  # on a damaged file, PyTorch raises errors of any type
            return None
