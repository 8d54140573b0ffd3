"""Whole processes beside the peers, then growth in rows and in classes, and an encoder beside its exports."""

import compileall
import csv
import json
import os
import random
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from common import MINILM, farz, measured, parser, peer, table
from peers import columns

from farz import __file__ as farz_file
from farz.text import template

ROUNDS = 3
FROZEN_ENCODER = f"""
[representations.encoder]
kind = "frozen"
encoder = "{MINILM}"

[members]
linear = {{ head = "linear", on = "encoder" }}
"""
Command = list[object]
Row = list[object]


def write(path: Path, rows: Iterable[tuple[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "category")])
        csv.writer(file).writerows(rows)
    return path


def multiplied(texts: list[str], labels: list[str], count: int, split_into: int = 0) -> Iterator[tuple[str, str]]:
    """Distinct rows. Each part is the first half of one row's and the second half of another's of the same class,
    with one letter changed in one word, so that new words and word pairs keep coming as in real text.

    With `split_into`, the classes are cut at random into that many.
    """
    draws, by_class = random.Random(0), {}
    parts = [[part.split() or ["-"] for part in template.split(text)] for text in texts]
    for row, label in enumerate(labels):
        by_class.setdefault(label, []).append(row)
    rank = {row: at for at, row in enumerate(row for rows in by_class.values() for row in rows)}
    for number in range(count):
        row, made = number % len(texts), []
        for first, second in zip(parts[row], parts[draws.choice(by_class[labels[row]])], strict=True):
            words = first[: len(first) // 2] + second[len(second) // 2 :]
            word = words[at := draws.randrange(len(words))]
            cut = draws.randrange(len(word))
            words[at] = word[:cut] + draws.choice("بتجدرسصطعفقلمن") + word[cut + 1 :]
            made.append(" ".join(words))
        yield template.join(*made), str(rank[row] * split_into // len(texts)) if split_into else labels[row]


class Run(NamedTuple):
    seconds: float
    gigabytes: float


def side_by_side(task: str, commands: Mapping[str, Command], rounds: int = ROUNDS) -> Iterator[Row]:
    """The commands take turns, so that a slow minute falls on them all. Each time is also given over the first's."""
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(Run(*measured(command)))
    seconds = {name: median(run.seconds for run in own) for name, own in runs.items()}
    first, *others = commands
    for name, own in runs.items():
        ratio = f"{seconds[name] / seconds[first]:.2f}" if others else None
        yield [task, name, f"{seconds[name]:.1f}", f"{max(run.gigabytes for run in own):.2f}", ratio]


def all_rows(folder: Path) -> list[tuple[str, str]]:
    return [row for part in ("train.csv", "test.csv") for row in zip(*columns(folder / part), strict=True)]


def training(path: Path, model: Path, *options: object) -> Command:
    return farz("train", path, "--out", model, "--force", *options)


def predicting(model: Path, path: Path) -> Command:
    return farz("predict", model, path, "--out", model.with_name("out.csv"))


def beside_the_peers(data: Path, at: Path) -> Iterator[Row]:
    model, svm, fasttext, out = at / "model", at / "svm", at / "fasttext", at / "out.txt"
    train, file = data / "urdu/train.csv", write(at / "urdu.csv", all_rows(data / "urdu"))
    yield from side_by_side(
        "train `urdu`", {"farz": training(train, model), "tuned SVM": peer("train", "tuned-svm", train, svm)}
    )
    measured(peer("train", "fasttext", train, fasttext))
    commands = {
        "farz": predicting(model, file),
        "fastText": peer("predict", "fasttext", fasttext, file, out),
        "fastText, without normalising": peer("predict", "raw-fasttext", fasttext, file, out),
        "tuned SVM": peer("predict", "tuned-svm", svm, file, out),
    }
    yield from side_by_side("predict `urdu`", commands)

    train, file = data / "triage/train.csv", write(at / "triage.csv", all_rows(data / "triage") * 10)
    os.environ["XDG_CACHE_HOME"] = mkdtemp(dir=at)
    yield from side_by_side("train `triage`, with an empty cache", {"farz": training(train, model)}, rounds=1)
    yield from side_by_side(
        "train `triage`", {"farz": training(train, model), "tuned SVM": peer("train", "tuned-svm", train, svm)}
    )
    commands = {"farz": predicting(model, file), "tuned SVM": peer("predict", "tuned-svm", svm, file, out)}
    yield from side_by_side("predict ten copies of `triage`", commands)
    yield from side_by_side("predict one text", {"farz": farz("predict", model, "--text", "ضرسي يؤلمني")})


def at_scale(data: Path, at: Path) -> Iterator[Row]:
    (texts, labels), model = columns(data / "urdu/train.csv"), at / "grown"
    chosen = random.Random(0).sample(range(len(texts)), 6000)
    files = {
        "800,000 rows": multiplied(texts, labels, 800_000),
        "6,000 rows of 3,000 classes": multiplied([texts[n] for n in chosen], [labels[n] for n in chosen], 6000, 3000),
    }
    for title, made in files.items():
        file = write(at / "grown.csv", made)
        yield from side_by_side(f"train on {title}", {"farz": training(file, model)}, rounds=1)
        yield from side_by_side("predict them", {"farz": predicting(model, file)}, rounds=1)


def exported(data: Path, at: Path) -> Iterator[Row]:
    (recipe := at / "frozen.toml").write_text(FROZEN_ENCODER)
    test, models = data / "exams/test.csv", {name: at / name for name in ("PyTorch", "ONNX", "int8")}
    measured(training(data / "exams/train.csv", models["PyTorch"], "--recipe", recipe))
    for name, options in (("ONNX", []), ("int8", ["--int8"])):
        measured(farz("export", models["PyTorch"], "--out", models[name], "--force", "--check", test, *options))
    yield from side_by_side("predict `exams` with MiniLM", {n: predicting(path, test) for n, path in models.items()})


def agreement(at: Path) -> Iterator[Row]:
    for name in ("ONNX", "int8"):
        check = json.loads((at / name / "manifest.json").read_bytes())["export"]
        megabytes = sum(file.stat().st_size for file in (at / name).rglob("*") if file.is_file()) // 10**6
        yield [name, megabytes, check["macro_f1_before"], check["macro_f1"], f"{check['largest_difference']:.1e}"]


PARTS = {"peers": beside_the_peers, "scale": at_scale, "exports": exported}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    arguments.add_argument("--out", type=Path, help="an existing folder to keep the models in")
    args = arguments.parse_args()
    compileall.compile_dir(Path(farz_file).parent, quiet=1)  # as pip does when it installs
    with TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch)
        measurements = (row for part in args.parts for row in PARTS[part](args.data, folder))
        table(["task", "system", "seconds", "peak GB", "time over the first"], measurements)
        if "exports" in args.parts:
            table(["export", "MB", "macro-F1 before", "after", "largest change in a probability"], agreement(folder))
