"""The one fine-tuning loop: epochs, early stopping, checkpoints and the check for collapse."""

import hashlib
import logging
import math
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from scipy.special import log_softmax

from farz import progress
from farz.arrays import Array
from farz.components.base import RepresentationData
from farz.components.capabilities import Epoch, FinetuningHistory
from farz.components.encoders.hardware import explaining_memory
from farz.components.encoders.network import embed
from farz.components.encoders.settings import TunedSettings
from farz.components.encoders.tokenizer import Tokenizer, Tokens, token_lengths
from farz.components.encoders.torch_network import TorchNetwork
from farz.components.encoders.usage import source_of
from farz.components.finetuning.batching import batches, oversampled
from farz.components.finetuning.checkpoint import Checkpoint
from farz.components.finetuning.learner import Learner
from farz.errors import FinetuningError
from farz.metrics.scores import macro_f1

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 300
"""The most work that an interruption may cost."""
_COLLAPSE_SAMPLE_ROWS = 500
_COLLAPSE_ONE_IN, _COLLAPSE_CLASS_BOUNDS = 5, (2, 8)
"""A run has collapsed if it predicts under a fifth of the classes. Two are always needed, and eight always enough."""
_LOW_RATE = 3e-5
"""A run that collapses at this learning rate or under has not got going. Above it, it has been thrown off."""


def require_finite(vectors: Array) -> Array:
    if not np.isfinite(vectors).all():
        raise FinetuningError("The encoder gives NaN.", "Check its weights, or lower the learning rate with --set lr.")
    return vectors


@explaining_memory(is_finetuning=True)
def finetune(
    settings: TunedSettings, tokenizer: Tokenizer, data: RepresentationData
) -> tuple[TorchNetwork, Array, FinetuningHistory]:
    """The tuned network, its classification layer and its history. A finished run among the checkpoints is reused."""
    run = _Run(settings, tokenizer, data)
    learner, checkpoint = run.learner, run.checkpoint
    seconds_before = checkpoint.seconds
    if not checkpoint.finished:
        run.train()
    learner.load_weights(checkpoint.kept_weights)
    run.check_for_collapse()
    learner.accelerator.free_memory()
    history = FinetuningHistory(
        rows=len(data.y),
        epochs=checkpoint.epochs,
        kept_epoch=checkpoint.kept_epoch,
        processes=learner.accelerator.num_processes,
        seconds=checkpoint.seconds,
        seconds_now=checkpoint.seconds - seconds_before,
        arithmetic="fp32" if learner.network.precision == "no" else learner.network.precision,
    )
    return learner.network, learner.layer, history


class _Run:
    def __init__(self, settings: TunedSettings, tokenizer: Tokenizer, data: RepresentationData) -> None:
        self.settings, self.seed = settings, data.seed
        self.n_epochs = data.epochs or settings.epochs
        texts = data.inputs
        self.tokens, self.y = tokenizer.tokenize(texts), data.y
        self.question_tokens = self.tokens
        if settings.drop_answers:
            self.question_tokens = tokenizer.tokenize(texts.take(np.arange(len(texts)), texts.has_question))
        self.validation_tokens = [] if data.validation_inputs is None else tokenizer.tokenize(data.validation_inputs)
        self.validation_y = np.empty(0, int) if data.validation_y is None else data.validation_y
        self.epoch_rows = oversampled(self.y, settings, data.classes)
        self.steps_per_epoch = math.ceil(len(self.epoch_rows) / settings.batch_size)
        # A refit follows the whole schedule that chose its epoch, and stops at that epoch.
        class_sizes = np.bincount(self.y, minlength=len(data.classes))
        self.learner = Learner(settings, class_sizes, self.steps_per_epoch * settings.epochs, self.seed)
        self.path = data.checkpoints / f"{self._key()}.pt" if data.checkpoints else None
        self.last_saved = time.monotonic()
        self.checkpoint = self._resume(self.path) if self.path and self.path.exists() else self._start()

    def _key(self) -> str:
        """A hash of all that decides the weights. Recipes that agree in it share one run."""
        # These settings either leave the weights alone, or show in the tokens, which are hashed below.
        decisive = msgspec.structs.replace(
            self.settings, passes=1, refit=False, optional=False, whiten=False, input="raw", prefix="", from_encoder=[]
        )
        files = source_of(self.settings).version()
        labels = self.y.tolist(), self.epoch_rows.tolist(), self.validation_y.tolist()
        digest = hashlib.sha256(repr((decisive, files, self.seed, self.n_epochs, labels)).encode())
        for row in self.tokens + self.validation_tokens:
            digest.update(repr(row).encode())
        return digest.hexdigest()[:20]

    def _start(self) -> Checkpoint:
        if self.settings.head_start == "logistic":
            self.learner.start_from_logistic(require_finite(embed(self.learner.network, self.tokens)[:, 0]), self.y)
        return Checkpoint()

    def _resume(self, path: Path) -> Checkpoint:
        if (checkpoint := Checkpoint.load(path)) is None:
            log.warning("The checkpoint %s is damaged, so this fine-tuning starts over.", path)
            return self._start()
        if checkpoint.learner_state is None:
            log.info("Reusing a finished fine-tuning of %s.", self.settings.encoder)
        else:
            log.info("Resuming at step %d of %d.", checkpoint.step, self.n_epochs * self.steps_per_epoch)
            self.learner.load_state(checkpoint.learner_state)
        return replace(checkpoint, learner_state=None)

    def _save(self) -> None:
        now = time.monotonic()
        self.checkpoint.seconds += now - self.last_saved
        self.last_saved = now
        if self.path is not None and self.learner.accelerator.is_main_process:
            learner_state = None if self.checkpoint.finished else self.learner.state()
            replace(self.checkpoint, learner_state=learner_state).save(self.path)

    def train(self) -> None:
        checkpoint = self.checkpoint
        with progress.bar(self.n_epochs * self.steps_per_epoch, "Fine-tuning", "step", checkpoint.step) as bar:
            while not checkpoint.finished:
                epoch = len(checkpoint.epochs)
                steps_done = checkpoint.step - epoch * self.steps_per_epoch
                for tokens, y in self._batches(epoch)[steps_done:]:
                    loss = self.learner.step(checkpoint.step, tokens, y)
                    checkpoint.step += 1
                    checkpoint.epoch_loss += loss * len(y) / len(self.epoch_rows)
                    bar.update()
                    if time.monotonic() - self.last_saved > CHECKPOINT_SECONDS:
                        self._save()
                self._end_epoch()
                self._save()

    def _batches(self, epoch: int) -> list[tuple[list[Tokens], Array]]:
        """An epoch's batches. They depend only on the seed and the epoch, so that a resumed run sees the same."""
        rng = np.random.default_rng([self.seed, epoch])
        cut_answers = rng.random(len(self.epoch_rows)) < self.settings.drop_answers
        tokens = [
            self.question_tokens[row] if cut else self.tokens[row]
            for row, cut in zip(self.epoch_rows, cut_answers, strict=True)
        ]
        return [
            ([tokens[at] for at in batch], self.y[self.epoch_rows[batch]])
            for batch in batches(token_lengths(tokens), self.settings.batch_size, rng)
        ]

    def _logits(self, tokens: list[Tokens]) -> Array:
        layer = self.learner.layer
        return embed(self.learner.network, tokens)[:, 0] @ layer[:-1] + layer[-1]

    def _end_epoch(self) -> None:
        checkpoint, settings = self.checkpoint, self.settings
        number, validation_loss, score = len(checkpoint.epochs) + 1, None, None
        if self.validation_tokens:
            log_probabilities = log_softmax(self._logits(self.validation_tokens), axis=1)
            validation_loss = float(-log_probabilities[np.arange(len(self.validation_y)), self.validation_y].mean())
            score = self.learner.mean_over_processes(macro_f1(self.validation_y, log_probabilities.argmax(axis=1)))
        kept_score = checkpoint.epochs[checkpoint.kept_epoch - 1]["validation_macro_f1"] if checkpoint.epochs else None
        if settings.keep == "last" or score is None or kept_score is None or score > kept_score:
            checkpoint.kept_weights, checkpoint.kept_epoch = self.learner.copy_weights(), number
        checkpoint.epochs.append(
            Epoch(epoch=number, loss=checkpoint.epoch_loss, validation_loss=validation_loss, validation_macro_f1=score)
        )
        validation = "" if score is None else f", validation macro-F1 {score:.3f}"
        log.info("Epoch %d of %d: loss %.3f%s", number, self.n_epochs, checkpoint.epoch_loss, validation)
        checkpoint.epoch_loss = 0.0
        out_of_patience = 0 < settings.patience <= number - checkpoint.kept_epoch
        checkpoint.finished = number == self.n_epochs or out_of_patience

    def check_for_collapse(self) -> None:
        sample = self.validation_tokens[:_COLLAPSE_SAMPLE_ROWS]
        shuffled = np.random.default_rng(self.seed).permutation(len(self.tokens))
        sample += [self.tokens[row] for row in shuffled[: _COLLAPSE_SAMPLE_ROWS - len(sample)]]
        logits = self._logits(sample)
        n_predicted, n_classes = len(set(logits.argmax(axis=1))), len(set(self.y))
        n_needed = np.clip(math.ceil(n_classes / _COLLAPSE_ONE_IN), *_COLLAPSE_CLASS_BOUNDS)
        if np.isfinite(logits).all() and n_predicted >= n_needed:
            return
        if self.settings.lr <= _LOW_RATE:
            remedy = f"Train for longer (--set epochs={2 * self.settings.epochs}) or faster (--set head_lr=1e-3)"
        else:
            lower = self.settings.lr / 3
            remedy = f"Lower the learning rate (--set lr={lower:.1g}), or take more steps (--set batch_size=16)"
        raise FinetuningError(
            f"Fine-tuning collapsed: the model predicts only {n_predicted} of {n_classes} classes.",
            f"{remedy}; --set head_start=logistic also helps.",
        )
