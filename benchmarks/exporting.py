"""An encoder model beside its ONNX exports: size, throughput and agreement on a labelled file."""

import time
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import table

import farz
from farz.data.loading import load_examples
from farz.data.targets import Targets
from farz.exporting import export
from farz.metrics.scores import macro_f1


def rows(folder: Path, test: Path) -> Iterator[list[object]]:
    original, data, first = farz.load(folder), load_examples(test), None
    y = Targets.of(data, original.classes).first
    for suffix in ("", "-onnx", "-int8"):
        model, place = original, folder.with_name(folder.name + suffix)
        if suffix:
            (model := export(original, suffix == "-int8", data if suffix == "-int8" else None)).save(place)
        started = time.monotonic()
        decisions = model.decide_texts(data.texts)
        rate = len(y) / (time.monotonic() - started)
        first = first or (rate, decisions.probabilities)
        gap = np.abs(decisions.probabilities - first[1]).max()
        size = sum(file.stat().st_size for file in place.rglob("*") if file.is_file()) // 10**6
        yield [
            place.name,
            size,
            f"{rate:.0f}",
            f"{rate / first[0]:.1f}",
            macro_f1(y, decisions.predicted),
            f"{gap:.1e}",
        ]


if __name__ == "__main__":
    arguments = ArgumentParser(description=__doc__)
    arguments.add_argument("model", type=Path, help="the exports are saved beside it")
    arguments.add_argument("test", type=Path)
    args = arguments.parse_args()
    table(
        ["model", "MB", "rows a second", "ratio", "macro-F1", "largest change in a probability"],
        rows(args.model, args.test),
    )
