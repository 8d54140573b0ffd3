"""The one fine-tuning loop: epochs, early stopping, checkpoints and the check for collapse."""

import hashlib
import logging
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from farz import progress
from farz.arrays import Array, log_softmax
from farz.components.encoders.encoder import Reader, Tokens, embed
from farz.components.encoders.torch_network import TorchNetwork
from farz.components.finetuning.batching import batches, oversampled
from farz.components.finetuning.learner import Learner
from farz.data.writing import replacing
from farz.errors import TrainingError
from farz.metrics.scores import macro_f1
from farz.recipes.settings import Tuned
from farz.training.cross_fit import Corpus, Split

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 300
_SAMPLE_ROWS = 500


def finetune(
    settings: Tuned, reader: Reader, corpus: Corpus, split: Split
) -> tuple[TorchNetwork, Array, dict[str, Any]]:
    """The tuned network, its classification layer and its history. A finished run in `corpus.work` is reused."""
    run = _Run(settings, reader, corpus, split)
    state = run.resume()
    earlier = state["seconds"]
    if not state["finished"]:
        run.train(state)
    run.learner.restore(state["best"])
    run.check_for_collapse()
    run.learner.accelerator.free_memory()
    history = {"rows": len(split.train), "epochs": state["epochs"], "kept_epoch": state["kept_epoch"]}
    history["processes"] = run.learner.accelerator.num_processes
    history |= {"seconds": state["seconds"], "seconds_now": state["seconds"] - earlier}
    return (
        run.learner.network,
        run.learner.layer,
        history | {"arithmetic": run.learner.network.precision.replace("no", "fp32")},
    )


class _Run:
    def __init__(self, settings: Tuned, reader: Reader, corpus: Corpus, split: Split) -> None:
        self.settings, self.seed, self.epochs = settings, corpus.seed, split.epochs or settings.epochs
        texts, checked = corpus.texts.take(split.train), split.held[split.held < corpus.labelled_rows]
        self.rows, self.y = reader.read(texts), corpus.y[split.train]
        self.bare = (
            reader.read(texts.take(np.arange(len(texts)), texts.has_question)) if settings.drop_answers else self.rows
        )
        self.check_rows, self.check_y = reader.read(corpus.texts.take(checked)), corpus.y[checked]
        self.seen = oversampled(self.y, settings)
        self.per_epoch = math.ceil(len(self.seen) / settings.batch_size)
        sizes = np.bincount(self.y, minlength=corpus.classes)
        # A refit follows the schedule that chose its epoch, and stops there.
        self.learner = Learner(settings, sizes, self.per_epoch * settings.epochs, self.seed)
        self.path = corpus.work / f"{self._key()}.pt" if corpus.work else None
        self.saved = time.monotonic()

    def _key(self) -> str:
        """A hash of all that decides the weights. Recipes that agree in it share one run."""
        decisive = replace(self.settings, passes=1, refit=False, optional=False, whiten=False, input="raw", prefix="")
        folder = Path(self.settings.encoder)
        origin = sorted((file.name, file.stat().st_mtime) for file in folder.iterdir()) if folder.is_dir() else None
        digest = hashlib.sha256(
            repr((decisive, origin, self.seed, self.epochs, self.y.tolist(), self.check_y.tolist())).encode()
        )
        for row in self.rows + self.check_rows:
            digest.update(repr(row).encode())
        return digest.hexdigest()[:20]

    def resume(self) -> dict[str, Any]:
        if self.path is None or not self.path.exists():
            if self.settings.head_start == "logistic":
                self._start_from_logistic()
            return {
                "step": 0,
                "loss": 0.0,
                "seconds": 0.0,
                "epochs": [],
                "kept_epoch": 0,
                "best": None,
                "finished": False,
            }
        state = torch.load(self.path, map_location="cpu", weights_only=True)
        if state["finished"]:
            log.info("Reusing a finished fine-tuning of %s.", self.settings.encoder)
        else:
            log.info("Resuming at step %d of %d.", state["step"], self.epochs * self.per_epoch)
            self.learner.restore(state.pop("weights"))
            self.learner.optimiser.load_state_dict(state.pop("optimiser"))
            self.learner.scaler.load_state_dict(state.pop("scaler"))
        return state

    def _save(self, state: dict[str, Any]) -> None:
        learner, now = self.learner, time.monotonic()
        state["seconds"] += now - self.saved
        self.saved = now
        if self.path is not None and learner.accelerator.is_main_process:
            moving = {
                "weights": learner.snapshot(),
                "optimiser": learner.optimiser.state_dict(),
                "scaler": learner.scaler.state_dict(),
            }
            with replacing(self.path) as scratch:
                torch.save(state if state["finished"] else state | moving, scratch)

    def _start_from_logistic(self) -> None:
        """Fit the layer to the untuned vectors first, so that early gradients do not wreck the encoder."""
        from sklearn.linear_model import LogisticRegression

        vectors = embed(self.learner.network, self.rows)[:, 0]
        centre = vectors.mean(axis=0)
        scale = np.linalg.norm(vectors - centre, axis=1).mean() + 1e-9
        fitted = LogisticRegression(C=10, max_iter=200).fit((vectors - centre) / scale, self.y)
        weights, bias, present = fitted.coef_ / scale, fitted.intercept_, fitted.classes_
        layer, places = self.learner.model.layer, torch.from_numpy(present[-len(weights) :])
        with torch.no_grad():
            layer.weight.zero_()[places] = torch.tensor(weights).to(layer.weight)
            layer.bias.zero_()[places] = torch.tensor(bias - weights @ centre).to(layer.bias)

    def train(self, state: dict[str, Any]) -> None:
        settings = self.settings
        with progress.bar(self.epochs * self.per_epoch, "Fine-tuning", "step", state["step"]) as bar:
            while not state["finished"]:
                epoch = len(state["epochs"])
                draws = np.random.default_rng([self.seed, epoch])
                cut = draws.random(len(self.seen)) < settings.drop_answers
                rows = [(self.bare if bare else self.rows)[at] for at, bare in zip(self.seen, cut, strict=True)]
                order = batches(np.array([len(row.ids) for row in rows]), settings.batch_size, draws)
                for batch in order[state["step"] - epoch * self.per_epoch :]:
                    loss = self.learner.step(
                        state["step"], [rows[at] for at in batch], self.y[self.seen[batch]], self.seed
                    )
                    state["step"] += 1
                    state["loss"] += loss * len(batch) / len(rows)
                    bar.update()
                    if time.monotonic() - self.saved > CHECKPOINT_SECONDS:
                        self._save(state)
                self._end_epoch(state)
                self._save(state)

    def _logits(self, rows: list[Tokens]) -> Array:
        layer = self.learner.layer
        return embed(self.learner.network, rows)[:, 0] @ layer[:-1] + layer[-1]

    def _end_epoch(self, state: dict[str, Any]) -> None:
        epochs, settings = state["epochs"], self.settings
        record = {"epoch": len(epochs) + 1, "loss": state["loss"], "validation_loss": None, "validation_macro_f1": None}
        choosing = bool(self.check_rows) and settings.keep == "best"
        if self.check_rows:
            logs = log_softmax(self._logits(self.check_rows))
            record["validation_loss"] = float(-logs[np.arange(len(logs)), self.check_y].mean())
            record["validation_macro_f1"] = self.learner.agreed(macro_f1(self.check_y, logs.argmax(axis=1)))
        if (
            not choosing
            or not epochs
            or record["validation_macro_f1"] > epochs[state["kept_epoch"] - 1]["validation_macro_f1"]
        ):
            state["best"], state["kept_epoch"] = self.learner.snapshot(), record["epoch"]
        epochs.append(record)
        state["loss"] = 0.0
        state["finished"] = len(epochs) == self.epochs or 0 < settings.patience <= len(epochs) - state["kept_epoch"]
        score = f", validation macro-F1 {record['validation_macro_f1']:.3f}" if self.check_rows else ""
        log.info("Epoch %d of %d: loss %.3f%s", len(epochs), self.epochs, record["loss"], score)

    def check_for_collapse(self) -> None:
        picked = np.random.default_rng(self.seed).permutation(len(self.rows))[
            : max(0, _SAMPLE_ROWS - len(self.check_rows))
        ]
        logits = self._logits(self.check_rows[:_SAMPLE_ROWS] + [self.rows[at] for at in picked])
        given, present = len(set(logits.argmax(axis=1))), len(set(self.y))
        if not np.isfinite(logits).all() or given < np.clip(math.ceil(present / 5), 2, 8):
            lr, learning = self.settings.lr, self.settings.lr <= 3e-5
            remedy = (
                f"Train for longer (--set epochs={2 * self.settings.epochs}) or faster (--set head_lr=1e-3)"
                if learning
                else f"Lower the learning rate (--set lr={lr / 3:.1g}), or take more steps (--set batch_size=16)"
            )
            raise TrainingError(
                f"Fine-tuning collapsed: the model predicts only {given} of {present} classes. Nothing was saved. "
                f"{remedy}; --set head_start=logistic also helps."
            )
