"""Fit fine-tuning into a time budget, from this machine's measured speed."""

import logging
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from farz.components import registry
from farz.components.base import RepresentationData
from farz.data.folds import target_groups
from farz.errors import FinetuningError, RecipeError, TrainingError
from farz.recipes import ValidationSettings
from farz.training.split import count_held_out_folds
from farz.training.training_data import TrainingData

log = logging.getLogger(__name__)
DEFAULT_SECONDS = 45 * 60
"""The budget of a recipe whose fine-tuning is optional, where none is given."""
_USABLE_SHARE = 0.8
"""The rest of the budget is left for the other members, and for the error of the estimate."""
_ENCODING_COST = 0.35
"""What encoding a row costs, as a share of training on it."""
_ENCODINGS_PER_FIT = 3
"""About how often a fit encodes the rows outside its epochs: to start its layer, for its heads, and to score."""
_MIN_OPTIONAL_EPOCHS = 2
"""An optional fine-tuning that cannot have this many epochs is left out."""
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*([hms])")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Schedule:
    held_out_folds: int
    max_epochs: int


def parse_seconds(budget: object) -> float:
    """Read 45m, 90s, 2h or 1h30m. A plain number is seconds only where it comes from Python."""
    if isinstance(budget, Real) and float(budget) > 0:
        return float(budget)
    text = str(budget).lower().replace("min", "m")
    seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in _DURATION.findall(text))
    if not seconds or _DURATION.sub("", text).strip():
        raise RecipeError(f"A time budget looks like 45m, 90s or 1h30m, not {budget!r}.")
    return seconds


def choose_schedule(
    finetuned: Mapping[str, Any],
    validation: ValidationSettings,
    data: TrainingData,
    deadline: float | None,
    is_optional: bool,
) -> Schedule | None:
    """The fullest schedule that is expected to finish in time, or None if optional fine-tuning must be left out."""
    max_epochs = max((settings.epochs for settings in finetuned.values()), default=0)
    if not finetuned or (deadline is None and not is_optional):
        return Schedule(validation.held_out_folds, max_epochs)

    allowed = DEFAULT_SECONDS if deadline is None else deadline - time.monotonic()
    try:
        epoch_seconds = {name: _seconds_per_epoch(settings, data) for name, settings in finetuned.items()}
    except FinetuningError as error:
        if not is_optional:
            raise
        log.warning("%s The encoder stays frozen instead.", error.cause)
        return None
    n_folds = 1 if data.dev else count_held_out_folds(validation, len(data.training.targets))
    for schedule in _schedules(n_folds, max_epochs, is_optional):
        expected = sum(
            epoch_seconds[name] * _cost_in_epochs(settings, schedule, validation)
            for name, settings in finetuned.items()
        )
        if expected <= _USABLE_SHARE * allowed:
            message = "Fine-tuning the encoder (epochs: %d, held-out folds: %d) in about %d min."
            log.info(message, schedule.max_epochs, schedule.held_out_folds, math.ceil(expected / 60))
            return schedule

    minutes_needed = expected / _USABLE_SHARE / 60
    if not is_optional:
        raise TrainingError(
            f"One epoch needs about {minutes_needed:.1f} min here. Raise --time-budget, or use --recipe fast."
        )
    log.info(
        "The encoder stays frozen: fine-tuning would need a budget of about %d min here.", math.ceil(minutes_needed)
    )
    texts_per_row = (
        1 + data.training.examples.texts.has_answer.mean()
    )  # an answered row is also read without its answer
    if sum(epoch_seconds.values()) * _ENCODING_COST * texts_per_row > allowed:
        log.warning("Even encoding the rows once is likely to overrun the time budget. --recipe fast needs no encoder.")
    return None


def _schedules(n_folds: int, max_epochs: int, is_optional: bool) -> list[Schedule]:
    """From the fullest to the leanest. An optional fine-tuning gives up folds first. A paper's recipe keeps them."""
    if not is_optional:
        return [Schedule(n_folds, epochs) for epochs in range(max_epochs, 0, -1)]
    fewer_folds = [Schedule(folds, max_epochs) for folds in range(n_folds, 0, -1)]
    return fewer_folds + [Schedule(1, epochs) for epochs in range(max_epochs - 1, _MIN_OPTIONAL_EPOCHS - 1, -1)]


def _cost_in_epochs(settings: Any, schedule: Schedule, validation: ValidationSettings) -> float:
    """The work of all the fits, in epochs over all the rows."""
    held_out_share = 1 / validation.folds
    n_whole_fits = schedule.held_out_folds * (1 - held_out_share) + settings.refit
    validated_epoch = 1 + _ENCODING_COST * held_out_share
    one_fit = min(settings.epochs, schedule.max_epochs) * validated_epoch + _ENCODINGS_PER_FIT * _ENCODING_COST
    return n_whole_fits * one_fit


def _seconds_per_epoch(settings: Any, data: TrainingData) -> float:
    examples, targets = data.training.examples, data.training.targets
    groups = target_groups(data.training)
    texts = examples.texts.take(targets.examples)
    representation: Any = registry.representation_class(settings.kind)
    return representation.seconds_per_epoch(
        settings, RepresentationData(texts, targets.y, groups, data.classes, data.class_names, data.seed)
    )
