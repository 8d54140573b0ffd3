"""Test macro-F1 of the default recipe beside the peers, on every set, over three seeds."""

import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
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
AUTOTUNED = ("lr", "dim", "epoch", "wordNgrams", "minn", "maxn", "bucket", "loss")


def macro_f1(classify: Classifier, texts: list[str], labels: list[str]) -> float:
    return float(f1_score(labels, classify(texts), labels=sorted(set(labels)), average="macro"))


def autotuned(train: Path, scratch: Path) -> dict[str, Any]:
    """fastText's settings, chosen on a fifth of the training rows. Its search is short of time on a large set, so
    settings that are known to suit Arabic compete with what it finds. The dimension is fixed, to bound its memory."""
    import fasttext

    rows = list(zip(*peers.columns(train), strict=True))
    random.Random(0).shuffle(rows)
    validation, rest = (
        peers.fasttext_file(scratch / name, *zip(*part, strict=True))
        for name, part in (("validation.txt", rows[: len(rows) // 5]), ("rest.txt", rows[len(rows) // 5 :]))
    )
    search = {"autotuneValidationFile": validation, "autotuneDuration": AUTOTUNE_SECONDS}
    found = fasttext.train_supervised(rest, thread=1, verbose=0, dim=100, **search)
    found_settings = {name: getattr(found, name) for name in AUTOTUNED}
    found_settings["loss"] = found.loss.name
    known_settings = peers.FASTTEXT_SETTINGS | {"epoch": 50}
    known = fasttext.train_supervised(rest, thread=1, verbose=0, **known_settings)
    found_accuracy, known_accuracy = found.test(validation)[1], known.test(validation)[1]
    print(f"{train}: {found_accuracy:.3f} with {found_settings}, {known_accuracy:.3f} without", file=sys.stderr)
    return found_settings if found_accuracy >= known_accuracy else known_settings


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


def rows(data: Path, systems: list[str], scratch: Path) -> Iterator[list[object]]:
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name in SETS:
        tests = tests_of(data / name)
        for system in systems:
            for classify in classifiers(system, data / name / "train.csv", scratch):
                for title, test in tests.items():
                    scores[title, system].append(macro_f1(classify, *test))
        for title in tests:
            yield [title, *(mean_and_spread(scores[title, system]) for system in systems)]
    means = [np.mean([scores[name, system] for name in SETS], axis=0).tolist() for system in systems]
    yield ["mean of the five", *map(mean_and_spread, means)]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--systems", nargs="+", default=[*peers.PEERS, "fast"], choices=[*peers.PEERS, "fast"])
    args = arguments.parse_args()
    with TemporaryDirectory() as folder:
        table(["set", *args.systems], rows(args.data, args.systems, Path(folder)))
