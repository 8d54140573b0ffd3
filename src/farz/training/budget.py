"""Fit a recipe's fine-tuning into a time budget, from this machine's measured speed."""

import logging
import re
import time
from dataclasses import fields, replace

import numpy as np

from farz.components.finetuning.batching import batches, oversampled
from farz.errors import RecipeError, TrainingError
from farz.recipes import Recipe
from farz.recipes.settings import Frozen, Tuned
from farz.training.cross_fit import Corpus, reader_for

log = logging.getLogger(__name__)
DEFAULT_SECONDS = 45 * 60
"""For a recipe whose fine-tuning is optional, where no budget is given."""
_SAFETY = 0.8
_ENCODING = 0.35
"""What encoding a row costs beside training on it."""
_FEWEST_EPOCHS = 2
_TIMED_STEPS, _TIMED_SECONDS = 6, 8
"""Timing goes on until it has both, or until its rows run out. A few quick steps alone can be 40% off."""


def seconds(budget: str | float) -> float:
    """Read 45m, 90s, 2h or 1h30m. A plain number is seconds only where it comes from Python."""
    if not isinstance(budget, str) and budget > 0:
        return float(budget)
    pieces = re.findall(pattern := r"(\d+(?:\.\d+)?)\s*([hms])", text := str(budget).lower().replace("min", "m"))
    total = sum(float(amount) * {"h": 3600, "m": 60, "s": 1}[unit] for amount, unit in pieces)
    if not total or re.sub(pattern, "", text).strip():
        raise RecipeError(f"A time budget looks like 45m, 90s or 1h30m, not {budget!r}.")
    return total


def frozen_instead(recipe: Recipe) -> Recipe:
    """The recipe with its optional fine-tunings left out, and with them the members that need one.

    Whitening does part of what tuning would have done. On top of tuning it gains nothing.
    """
    names = [name for name, part in recipe.encoders.items() if isinstance(part, Tuned) and part.optional]
    kept = [one.name for one in fields(Frozen) if one.name not in ("kind", "whiten")]
    parts = {name: Frozen(**{key: getattr(recipe.encoders[name], key) for key in kept}, whiten=True) for name in names}
    members = {
        name: member for name, member in recipe.members.items() if member.head != "classifier" or member.on not in names
    }
    validation = replace(recipe.validation, held_out_folds=0)
    return replace(recipe, representations=recipe.representations | parts, members=members, validation=validation)


def _epoch_seconds(part: Tuned, corpus: Corpus) -> float:
    """How long one epoch over all the rows would take, from a few real steps."""
    from farz.components.finetuning.learner import Learner

    y, draws = corpus.y[: corpus.training_rows], np.random.default_rng(0)
    seen = oversampled(y, part)
    picked = draws.permutation(seen)[:512]
    cut = (draws.random(len(picked)) < part.drop_answers) & corpus.texts.has_question[picked]
    rows = reader_for(part, corpus).read(corpus.texts.take(picked, cut))
    lengths = np.array([len(row.ids) for row in rows])
    learner = Learner(replace(part, lr=1e-12, head_lr=0.0), np.bincount(y), 1000, 0)
    spent = []
    for batch in batches(lengths, min(part.batch_size, 32), draws):
        started = time.monotonic()
        learner.step(0, [rows[at] for at in batch], y[picked[batch]], 0)
        spent.append((time.monotonic() - started, lengths[batch].sum()))
        if len(spent) >= _TIMED_STEPS and learner.agreed(sum(taken for taken, _ in spent)) > _TIMED_SECONDS:
            break
    elapsed, tokens = np.sum(spent[1:] or spent, axis=0)  # the first step also warms up
    return learner.agreed(float(elapsed / tokens * lengths.mean() * len(seen)))


def plan(recipe: Recipe, corpus: Corpus, splits: int, budget: float | None) -> Recipe:
    """A recipe that is expected to finish in time. It no longer depends on the machine, so it can be repeated."""
    tuned = {name: part for name, part in recipe.encoders.items() if isinstance(part, Tuned)}
    optional = any(part.optional for part in tuned.values())
    if not tuned or (budget is None and not optional):
        return recipe
    allowed = DEFAULT_SECONDS if budget is None else budget
    costs = {name: _epoch_seconds(part, corpus) for name, part in tuned.items()}
    share, most = 1 - 1 / recipe.validation.folds, max(part.epochs for part in tuned.values())

    def expected(folds: int, epochs: int) -> float:
        return sum(
            costs[name]
            * (folds * share + part.refit)
            * (min(epochs, part.epochs) * (1 + _ENCODING * (1 - share)) + 3 * _ENCODING)
            for name, part in tuned.items()
        )

    # An optional fine-tuning gives up held-out folds first, then epochs. A paper's recipe keeps its folds.
    options = [(folds, most) for folds in range(splits, 0, -1)] if optional else []
    options += [
        (1 if optional else splits, epochs)
        for epochs in range(most, min(most, _FEWEST_EPOCHS) - 1 if optional else 0, -1)
    ]
    for folds, epochs in options:
        if (cost := expected(folds, epochs)) <= _SAFETY * allowed:
            log.info(
                "Fine-tuning the encoder (epochs: %d, held-out folds: %d) in about %.0f min.",
                epochs,
                folds,
                np.ceil(cost / 60),
            )
            parts = {name: replace(part, epochs=min(epochs, part.epochs)) for name, part in tuned.items()}
            validation = replace(recipe.validation, held_out_folds=folds)
            return replace(recipe, representations=recipe.representations | parts, validation=validation)
    least = expected(*options[-1]) / _SAFETY / 60
    if not optional:
        raise TrainingError(f"One epoch needs about {least:.1f} min here. Raise --time-budget, or use --recipe fast.")
    log.info("The encoder stays frozen: fine-tuning would need a budget of about %.0f min here.", np.ceil(least))
    if sum(costs.values()) * _ENCODING * len(corpus.texts) / corpus.training_rows > allowed:
        log.warning("Even encoding the rows once is likely to overrun the time budget. --recipe fast needs no encoder.")
    return frozen_instead(recipe)
