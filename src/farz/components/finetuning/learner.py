"""An encoder under a classification layer, and one optimiser step on it."""

import math
import re
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from accelerate import Accelerator

from farz.arrays import Array
from farz.components.encoders.encoder import Tokens, similar_lengths
from farz.components.encoders.torch_network import TorchNetwork, best_device
from farz.components.finetuning import losses
from farz.errors import TrainingError
from farz.recipes.settings import Tuned

_LAYER = re.compile(r"\.(?:layer|layers|block)\.(\d+)\.")


class _Classifier(torch.nn.Module):
    def __init__(self, network: TorchNetwork, settings: Tuned, sizes: Array) -> None:
        super().__init__()
        width = network.body.config.hidden_size
        self.network, self.settings = network, settings
        self.dropout, self.layer = torch.nn.Dropout(0.1), torch.nn.Linear(width, len(sizes))
        if settings.loss == "contrastive":
            self.projection = torch.nn.Sequential(
                torch.nn.Linear(width, width), torch.nn.ReLU(), torch.nn.Linear(width, 128)
            )
        balanced = settings.loss == "class-balanced-focal"
        self.weights = (
            losses.class_balanced_weights(torch.from_numpy(sizes), settings.beta).to(network.device)
            if balanced
            else None
        )

    def forward(self, inputs: list[torch.Tensor], y: torch.Tensor) -> torch.Tensor:
        settings = self.settings
        with self.network.autocast():
            pooled = self.network(*inputs)
        if settings.loss == "contrastive":  # the layer learns to read the vectors without shaping them
            shaping = losses.supervised_contrastive(self.projection(pooled), y, settings.temperature)
            return shaping + losses.focal(self.layer(pooled.detach()), y, 0, settings.label_smoothing)
        gamma = 0 if settings.loss == "cross-entropy" else settings.gamma
        return losses.focal(self.layer(self.dropout(pooled)), y, gamma, settings.label_smoothing, self.weights)


class Learner:
    def __init__(self, settings: Tuned, sizes: Array, steps: int, seed: int) -> None:
        self.settings, self.steps = settings, steps
        self.accelerator = Accelerator(cpu=best_device().type == "cpu")
        torch.manual_seed(seed)
        self.network = TorchNetwork(settings.encoder, settings, training=True, device=self.accelerator.device)
        for name, weight in self.network.named_parameters():
            layer = _LAYER.search(name)
            below = settings.freeze_embeddings or settings.freeze_layers > 0
            frozen = int(layer[1]) < settings.freeze_layers if layer else below and "embeddings" in name
            weight.requires_grad_(not frozen)
        self.frozen = [
            part
            for part in self.network.modules()
            if (own := list(part.parameters())) and not any(weight.requires_grad for weight in own)
        ]
        for part in self.frozen:
            if isinstance(part, torch.nn.Linear) and self.network.precision == "bf16":
                part.bfloat16()  # once, where autocast would do it at every step
        self.model = _Classifier(self.network, settings, sizes).to(self.accelerator.device)
        self.weights = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        groups = [
            {
                "params": [weight],
                "peak": settings.lr if name.startswith("network.") else settings.head_lr or settings.lr,
                "weight_decay": settings.weight_decay * (weight.ndim > 1),
            }
            for name, weight in self.weights.items()
        ]
        self.optimiser = torch.optim.AdamW(groups, fused=self.accelerator.device.type in ("cpu", "cuda"))
        self.scaler = torch.amp.GradScaler(enabled=self.network.precision == "fp16")
        self.parallel = self.accelerator.prepare_model(self.model)

    def rate(self, step: int) -> float:
        """The share of the peak learning rate at a step."""
        warmup = math.ceil(self.settings.warmup * self.steps)
        if step < warmup:
            return (step + 1) / warmup
        done = (step - warmup) / max(self.steps - warmup, 1)
        return (1 + math.cos(math.pi * done)) / 2 if self.settings.schedule == "cosine" else 1 - done

    def step(self, number: int, rows: Sequence[Tokens], y: Array, seed: int) -> float:
        """Learn from one whole batch, however many pieces and processes it takes. Returns its mean loss."""
        rank, processes = self.accelerator.process_index, self.accelerator.num_processes
        torch.manual_seed(hash((seed, number, rank)) % 2**32)  # so that a resumed run draws the same dropout
        self.model.train()
        for part in self.frozen:
            part.eval()
        mine = np.arange(len(rows))[rank::processes]
        # Contrastive rows are compared with each other, so they cannot be split.
        most = 10**9 if self.settings.loss == "contrastive" else self.settings.step_tokens
        pieces = [mine[piece] for piece in similar_lengths(np.array([len(rows[at].ids) for at in mine]), most)]
        total = torch.zeros((), device=self.accelerator.device)
        # A process left without rows still has to join in the averaging, with no weight.
        for at, piece in enumerate(pieces or [np.zeros(1, int)]):
            with self.accelerator.no_sync(self.parallel) if at < len(pieces) - 1 else nullcontext():
                labels = torch.from_numpy(y[piece]).to(self.accelerator.device)
                loss = self.parallel(self.network.tensors([rows[row] for row in piece]), labels)
                loss = loss * len(piece) * bool(pieces) * processes / len(rows)
                self.scaler.scale(loss).backward()
            total += loss.detach()
        mean = self.agreed(total)
        if not math.isfinite(mean):
            raise TrainingError(
                f"Fine-tuning diverged: the loss became NaN at step {number + 1}. Nothing was saved. "
                f"Lower the learning rate (--set lr={self.settings.lr / 5:g}), or try --set arithmetic=fp32."
            )
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(list(self.weights.values()), 1.0, foreach=self.accelerator.device.type != "mps")
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * self.rate(number)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return mean

    def agreed(self, value: float | torch.Tensor) -> float:
        """The mean over the processes, so that they all take the same decision."""
        return float(
            self.accelerator.reduce(torch.as_tensor(value, dtype=torch.float32, device=self.accelerator.device), "mean")
        )

    @property
    def layer(self) -> Array:
        return torch.cat([self.model.layer.weight.T, self.model.layer.bias[None]]).detach().cpu().numpy()

    def snapshot(self) -> dict[str, torch.Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    def restore(self, weights: dict[str, torch.Tensor]) -> None:
        self.model.load_state_dict(weights, strict=False)
