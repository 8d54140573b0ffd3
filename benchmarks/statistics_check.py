"""How often equal systems are called different, and how often an interval covers the truth, in seeded simulations."""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import table

from farz.metrics.intervals import macro_f1_interval
from farz.metrics.scores import macro_f1, paired_difference

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from simulation import RECALLS, SIZES, Population  # noqa: E402

TRIALS = 500
SEED_SPREAD = 0.1
"""A run's luck makes up to this share of its predictions right, or wrong."""


def coverage(sizes: list[int], recalls: tuple[float, float]) -> str:
    rng, covered = np.random.default_rng(0), []
    for _ in range(TRIALS):
        population = Population.draw(sizes, rng, recalls)
        y = population.labels(rng)
        low, high = macro_f1_interval(y, population.predictions(y, rng)[None])
        covered.append(low <= population.macro_f1(y) <= high)
    return f"{np.mean(covered):.1%}"


def false_wins(sizes: list[int]) -> Iterator[str]:
    rng = np.random.default_rng(0)

    def two_systems(population: Population, share: float) -> bool:
        return paired_difference(*population.equal_systems(share, rng)).is_significant

    def best_of_five(population: Population) -> bool:
        y = population.labels(rng)
        best, *others = sorted((population.predictions(y, rng) for _ in range(5)), key=lambda run: -macro_f1(y, run))
        return any(paired_difference(y, run[None], best[None], None, math.comb(5, 2)).is_significant for run in others)

    def three_seeds(population: Population) -> bool:
        y, n_classes = population.labels(rng), len(population.sizes)

        def run() -> np.ndarray:
            luck = rng.uniform(-SEED_SPREAD, SEED_SPREAD)
            instead = np.eye(n_classes) if luck > 0 else np.full((n_classes, n_classes), 1 / n_classes)
            confusions = (1 - abs(luck)) * population.confusions + abs(luck) * instead
            return replace(population, confusions=confusions).predictions(y, rng)

        return paired_difference(y, *(np.stack([run() for _ in range(3)]) for _ in range(2))).is_significant

    trials = [lambda one: two_systems(one, 5 / sum(sizes)), lambda one: two_systems(one, 1), best_of_five, three_seeds]
    for trial in trials:
        yield f"{np.mean([trial(Population.draw(sizes, rng)) for _ in range(TRIALS)]):.1%}"


if __name__ == "__main__":
    header = ["coverage", *(f"recall {tiny} and {other}" for tiny, other in RECALLS)]
    table(header, ([name, *(coverage(sizes, recalls) for recalls in RECALLS)] for name, sizes in SIZES.items()))
    header = ["called different", "a few rows differ", "any may differ", "the best of five", "three seeds each"]
    table(header, ([name, *false_wins(sizes)] for name, sizes in SIZES.items()))
