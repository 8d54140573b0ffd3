"""An encoder under a classification layer, and one optimiser step on it."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from transformers import get_scheduler

from farz.arrays import Array
from farz.components.encoders.hardware import best_device, is_out_of_memory
from farz.components.encoders.readout import LAYER_DROPOUT
from farz.components.encoders.settings import TunedSettings
from farz.components.encoders.tokenizer import Tokens, similar_lengths, token_lengths
from farz.components.encoders.torch_network import TorchNetwork
from farz.components.finetuning import losses
from farz.components.finetuning.checkpoint import Weights
from farz.errors import FinetuningError

log = logging.getLogger(__name__)
_LAYER_NUMBER = re.compile(r"\.(?:layer|layers|block|h)\.(\d+)\.")
_MAX_GRADIENT_NORM = 1.0
"""BERT's usual value for fine-tuning, where the papers give none."""
_CONTRASTIVE_DIMENSIONS = 128
"""The size of the projection in Khosla et al. 2020."""
_LOGISTIC_C, _LOGISTIC_ITERATIONS = 10, 200
"""Light regularisation for the layer's first weights, which training goes on to correct."""


class _Classifier(torch.nn.Module):
    def __init__(self, network: TorchNetwork, settings: TunedSettings, class_sizes: Array) -> None:
        super().__init__()
        width = network.width
        self.network, self.settings = network, settings
        self.dropout, self.layer = torch.nn.Dropout(LAYER_DROPOUT), torch.nn.Linear(width, len(class_sizes))
        if settings.loss == "contrastive":
            self.projection = torch.nn.Sequential(
                torch.nn.Linear(width, width), torch.nn.ReLU(), torch.nn.Linear(width, _CONTRASTIVE_DIMENSIONS)
            )
        self.class_weights = None
        if settings.loss == "class-balanced-focal":
            weights = losses.class_balanced_weights(torch.from_numpy(class_sizes), settings.beta)
            self.class_weights = weights.to(network.device)

    def forward(self, inputs: list[torch.Tensor], y: torch.Tensor) -> torch.Tensor:
        settings = self.settings
        with self.network.autocast():
            pooled = self.network(*inputs)
        if settings.loss == "contrastive":  # the layer learns to read the vectors without shaping them
            shaping = losses.supervised_contrastive(self.projection(pooled), y, settings.temperature)
            return shaping + losses.focal(self.layer(pooled.detach()), y, 0, settings.label_smoothing)
        gamma = 0 if settings.loss == "cross-entropy" else settings.gamma
        return losses.focal(self.layer(self.dropout(pooled)), y, gamma, settings.label_smoothing, self.class_weights)


class Learner:
    def __init__(self, settings: TunedSettings, class_sizes: Array, total_steps: int, seed: int) -> None:
        self.settings, self.seed, self.step_tokens = settings, seed, settings.step_tokens
        self.accelerator = Accelerator(cpu=best_device().type == "cpu")
        device = self.accelerator.device
        torch.manual_seed(seed)
        self.network = TorchNetwork.for_training(settings, device)
        self.frozen_modules = _freeze(self.network, settings)
        self.model = _Classifier(self.network, settings, class_sizes).to(device)
        self.weights = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        groups = [
            {
                "params": [weight],
                "lr": settings.lr if name.startswith("network.") else settings.head_lr or settings.lr,
                "weight_decay": settings.weight_decay if weight.ndim > 1 else 0.0,  # not on biases and norms
            }
            for name, weight in self.weights.items()
        ]
        self.optimiser = torch.optim.AdamW(groups, fused=device.type in ("cpu", "cuda"))
        self.warmup_steps = math.ceil(settings.warmup * total_steps)
        self.scheduler = get_scheduler(settings.schedule, self.optimiser, self.warmup_steps, total_steps)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.network.precision == "fp16")
        self.parallel_model = self.accelerator.prepare_model(self.model)

    def _set_learning_rates(self, step: int) -> None:
        """The rates follow from the step alone, so that a resumed run needs no scheduler's state."""
        position = step + 1 if step < self.warmup_steps else step  # at position 0, a step would learn nothing
        share = self.scheduler.lr_lambdas[0](position)
        for group, peak in zip(self.optimiser.param_groups, self.scheduler.base_lrs, strict=True):
            group["lr"] = peak * share

    def step(self, number: int, rows: Sequence[Tokens], y: Array) -> float:
        """Learn from one whole batch, however many pieces and processes it takes. Returns its mean loss."""
        rank = self.accelerator.process_index
        torch.manual_seed(hash((self.seed, number, rank)) % 2**32)  # so that a resumed run draws the same dropout
        self.model.train()
        for module in self.frozen_modules:
            module.eval()
        loss = self.mean_over_processes(self._gradients_within_memory(rows, y))
        if not math.isfinite(loss) and self.network.leave_fp16():
            self.optimiser.zero_grad()
            return self.step(number, rows, y)
        if not math.isfinite(loss):
            raise FinetuningError(
                f"Fine-tuning diverged: the loss became NaN at step {number + 1}.",
                f"Lower the learning rate (--set lr={self.settings.lr / 5:g}), or try --set arithmetic=fp32.",
            )
        self.scaler.unscale_(self.optimiser)
        foreach = self.accelerator.device.type != "mps"
        torch.nn.utils.clip_grad_norm_(list(self.weights.values()), _MAX_GRADIENT_NORM, foreach=foreach)
        self._set_learning_rates(number)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return loss

    def _gradients_within_memory(self, rows: Sequence[Tokens], y: Array) -> torch.Tensor:
        """In smaller pieces if memory runs out. One of several processes cannot start over without the others."""
        while True:
            try:
                return self._accumulate_gradients(rows, y)
            except RuntimeError as error:
                can_shrink = self.step_tokens > token_lengths(rows).max() and self.accelerator.num_processes == 1
                if not (is_out_of_memory(error) and can_shrink):
                    raise
            self.optimiser.zero_grad()
            self.step_tokens //= 2
            log.info("Memory ran out, so a batch now runs in pieces of %d tokens.", self.step_tokens)

    def _accumulate_gradients(self, rows: Sequence[Tokens], y: Array) -> torch.Tensor:
        """Run this process's share of the batch, in pieces that fit in memory. Returns its share of the loss."""
        n_processes, device = self.accelerator.num_processes, self.accelerator.device
        share = np.arange(len(rows))[self.accelerator.process_index :: n_processes]
        # Contrastive rows are compared with each other, so they cannot be split.
        max_tokens = np.iinfo(np.int32).max if self.settings.loss == "contrastive" else self.step_tokens
        pieces = [share[piece] for piece in similar_lengths(token_lengths(rows)[share], max_tokens)]
        total = torch.zeros((), device=device)
        # A process left without rows still has to join in the averaging, so it runs one row with no weight.
        for number, piece in enumerate(pieces or [np.zeros(1, int)], 1):
            n_counted = len(piece) if pieces else 0
            with self.accelerator.no_sync(self.parallel_model) if number < len(pieces) else nullcontext():
                inputs = self.network.tensors([rows[row] for row in piece])
                loss = self.parallel_model(inputs, torch.from_numpy(y[piece]).to(device))
                loss = loss * n_counted * n_processes / len(rows)
                self.scaler.scale(loss).backward()
            total += loss.detach()
        return total

    def start_from_logistic(self, vectors: Array, y: Array) -> None:
        """Fit the layer to the untuned vectors first, so that early gradients do not wreck the encoder."""
        from sklearn.linear_model import LogisticRegression

        mean = vectors.mean(axis=0)
        scale = np.linalg.norm(vectors - mean, axis=1).mean() + 1e-9
        regression = LogisticRegression(C=_LOGISTIC_C, max_iter=_LOGISTIC_ITERATIONS).fit((vectors - mean) / scale, y)
        weights = regression.coef_ / scale
        classes = torch.from_numpy(regression.classes_[-len(weights) :])  # of two classes, only the second has weights
        layer = self.model.layer
        with torch.no_grad():
            layer.weight.zero_()[classes] = torch.tensor(weights).to(layer.weight)
            layer.bias.zero_()[classes] = torch.tensor(regression.intercept_ - weights @ mean).to(layer.bias)

    def mean_over_processes(self, value: float | torch.Tensor) -> float:
        """Every process gets the same figure, and so takes the same decision."""
        tensor = torch.as_tensor(value, dtype=torch.float32, device=self.accelerator.device)
        return float(self.accelerator.reduce(tensor, "mean"))

    @property
    def layer(self) -> Array:
        return torch.cat([self.model.layer.weight.T, self.model.layer.bias[None]]).detach().cpu().numpy()

    def copy_weights(self) -> Weights:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    def load_weights(self, weights: Weights) -> None:
        self.model.load_state_dict(weights, strict=False)

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.copy_weights(),
            "optimiser": self.optimiser.state_dict(),
            "scaler": self.scaler.state_dict(),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.load_weights(state["weights"])
        self.optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:  # only a run in fp16 has one
            self.scaler.load_state_dict(state["scaler"])


def _freeze(network: TorchNetwork, settings: TunedSettings) -> list[torch.nn.Module]:
    """Freeze the embeddings and the lower layers as the settings ask. Returns the modules that are wholly frozen."""
    freeze_embeddings = settings.freeze_embeddings or settings.freeze_layers > 0
    token_table = network.body.get_input_embeddings().weight
    for name, weight in network.named_parameters():
        layer, is_an_embedding = _LAYER_NUMBER.search(name), weight is token_table or "embeddings" in name
        is_frozen = int(layer[1]) < settings.freeze_layers if layer else freeze_embeddings and is_an_embedding
        weight.requires_grad_(not is_frozen)
    frozen_modules = []
    for module in network.modules():
        weights = list(module.parameters())
        if weights and not any(weight.requires_grad for weight in weights):
            frozen_modules.append(module)
            if isinstance(module, torch.nn.Linear) and network.precision == "bf16":
                module.bfloat16()  # once, where autocast would do it at every step
    return frozen_modules
