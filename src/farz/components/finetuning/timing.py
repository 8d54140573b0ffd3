"""Measure how fast this machine fine-tunes, for a time budget."""

import time

import msgspec
import numpy as np

from farz.components.base import RepresentationData
from farz.components.encoders.hardware import explaining_memory
from farz.components.encoders.settings import TunedSettings
from farz.components.encoders.tokenizer import Tokenizer, token_lengths
from farz.components.finetuning.batching import batches, oversampled
from farz.components.finetuning.learner import Learner

_SAMPLE_ROWS, _MAX_BATCH_ROWS = 512, 32
"""The sample gives the texts' mean length, and small batches make enough steps of it."""
_TIMED_STEPS, _TIMED_SECONDS = 6, 8
"""Timing goes on until it has both, or until its rows run out. A few quick steps alone can be 40% off."""
_HARMLESS_RATE = 1e-12
"""A learning rate at which the timed steps cannot diverge."""


@explaining_memory(is_finetuning=True)
def seconds_per_epoch(settings: TunedSettings, tokenizer: Tokenizer, data: RepresentationData) -> float:
    """How long one epoch over all the rows would take, from a few real steps."""
    rng = np.random.default_rng(0)
    epoch_rows = oversampled(data.y, settings, data.classes)
    sample = rng.permutation(epoch_rows)[:_SAMPLE_ROWS]
    cut_answers = (rng.random(len(sample)) < settings.drop_answers) & data.inputs.has_question[sample]
    tokens = tokenizer.tokenize(data.inputs.take(sample, cut_answers))
    lengths = token_lengths(tokens)
    harmless = msgspec.structs.replace(settings, lr=_HARMLESS_RATE, head_lr=0.0)
    learner = Learner(harmless, np.bincount(data.y), total_steps=len(sample), seed=0)
    step_seconds: list[float] = []
    step_tokens: list[int] = []
    for batch in batches(lengths, min(settings.batch_size, _MAX_BATCH_ROWS), rng):
        started = time.monotonic()
        learner.step(0, [tokens[row] for row in batch], data.y[sample[batch]])
        step_seconds.append(time.monotonic() - started)
        step_tokens.append(lengths[batch].sum())
        if len(step_seconds) >= _TIMED_STEPS and learner.mean_over_processes(sum(step_seconds)) > _TIMED_SECONDS:
            break
    warm = slice(1 if len(step_seconds) > 1 else 0, None)  # the first step also warms up
    seconds_per_token = sum(step_seconds[warm]) / sum(step_tokens[warm])
    return learner.mean_over_processes(float(seconds_per_token * lengths.mean() * len(epoch_rows)))
