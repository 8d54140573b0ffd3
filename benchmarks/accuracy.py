"""Test macro-F1 of the default recipe beside the peers, on every set, over three seeds."""

import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import peers
from common import SEEDS, SETS, mean_and_spread, parser, table
from sklearn.metrics import f1_score

import farz
from farz.text import template

Classifier = Callable[[list[str]], list[str]]
Labelled = tuple[list[str], list[str]]
AUTOTUNE_SECONDS = 300
"""fastText's own default."""
AUTOTUNED = ("lr", "dim", "epoch", "wordNgrams", "minn", "maxn", "bucket")


def macro_f1(classify: Classifier, texts: list[str], labels: list[str]) -> float:
    return float(f1_score(labels, classify(texts), labels=sorted(set(labels)), average="macro"))


def autotuned(train: Path, scratch: Path) -> dict[str, Any]:
    """fastText's settings, chosen on a fifth of the training rows.

    Its own search goes by accuracy, and is short of time on a large set. So settings that are known to suit Arabic
    compete with what it finds, by macro-F1. The dimension is fixed, to bound its memory.

    Now and then the search starts without its timer, prints no progress and never ends. Run that set again.
    """
    import fasttext

    rows = list(zip(*peers.columns(train), strict=True))
    random.Random(0).shuffle(rows)
    validation, rest = (list(zip(*part, strict=True)) for part in (rows[: len(rows) // 5], rows[len(rows) // 5 :]))
    fit = partial(
        fasttext.train_supervised,
        peers.fasttext_file(scratch / "rest.txt", *rest),
        thread=peers.FASTTEXT_THREADS,
        verbose=0,
    )
    validation_file = peers.fasttext_file(scratch / "validation.txt", *validation)
    found = fit(dim=100, autotuneValidationFile=validation_file, autotuneDuration=AUTOTUNE_SECONDS)
    found_settings = {name: getattr(found, name) for name in AUTOTUNED} | {"loss": found.loss.name}
    known_settings = peers.FASTTEXT_SETTINGS | {"epoch": 50}
    found_score, known_score = (
        macro_f1(peers.fasttext_classifier(model, peers.normalise), *validation)
        for model in (found, fit(**known_settings))
    )
    print(f"{train}: {found_score:.3f} with {found_settings}, {known_score:.3f} without", file=sys.stderr)
    return found_settings if found_score >= known_score else known_settings


def classifiers(system: str, train: Path, scratch: Path) -> Iterator[Classifier]:
    """One for each seed."""
    settings = autotuned(train, scratch) if system == "fasttext" else {}
    for seed in SEEDS:
        if system == "fast":
            model = farz.train(train, seed=seed)
            yield lambda texts, model=model: [str(prediction.label) for prediction in model.predict(texts)]
        else:
            peers.train(system, train, scratch / system, seed, settings)
            yield peers.load(system, scratch / system)


def tests_of(folder: Path) -> dict[str, Labelled]:
    texts, labels = peers.columns(folder / "test.csv")
    tests = {folder.name: (texts, labels)}
    if any(template.split(text)[1] for text in texts):
        tests[f"{folder.name}, bare questions"] = [template.split(text)[0] for text in texts], labels
    for other in sorted(folder.glob("test-*.csv")):
        tests[f"{folder.name}, {other.stem.removeprefix('test-')}"] = peers.columns(other)
    return tests


def rows(data: Path, sets: list[str], systems: list[str], scratch: Path) -> Iterator[list[object]]:
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name in sets:
        tests = tests_of(data / name)
        for system in systems:
            for classify in classifiers(system, data / name / "train.csv", scratch):
                for title, test in tests.items():
                    scores[title, system].append(macro_f1(classify, *test))
        for title in tests:
            yield [title, *(mean_and_spread(scores[title, system]) for system in systems)]
    means = [np.mean([scores[name, system] for name in sets], axis=0).tolist() for system in systems]
    yield ["mean of the sets", *map(mean_and_spread, means)]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=SETS)
    arguments.add_argument("--systems", nargs="+", default=[*peers.PEERS, "fast"], choices=[*peers.PEERS, "fast"])
    args = arguments.parse_args()
    with TemporaryDirectory() as folder:
        table(["set", *args.systems], rows(args.data, args.sets, args.systems, Path(folder)))
