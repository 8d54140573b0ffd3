"""Whole processes on `urdu` beside the peers, then growth in rows and in classes."""

import csv
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import farz, measured, parser, peer, table
from peers import columns

from farz.text import template

Row = list[object]


def write(path: Path, rows: Iterator[tuple[str, str]]) -> Path:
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


def middle(command: list[object]) -> tuple[float, float]:
    runs = [measured(command) for _ in range(3)]
    return median(seconds for seconds, _ in runs), max(memory for _, memory in runs)


def line(name: str, run: tuple[float, float], note: str = "") -> Row:
    return [name, f"{run[0]:.1f}", f"{run[1]:.2f}", note]


def rows(data: Path, at: Path, full: bool) -> Iterator[Row]:
    train = data / "urdu/train.csv"
    (texts, labels), tested = columns(train), columns(data / "urdu/test.csv")
    whole = write(at / "all.csv", zip(texts + tested[0], labels + tested[1], strict=True))

    def training(path: Path, name: str = "grown") -> list[object]:
        return farz("train", path, "--out", at / name, "--force")

    def predicting(path: Path, name: str = "model") -> list[object]:
        return farz("predict", at / name, path, "--out", at / "out.csv")

    base, svm = middle(training(train, "model")), measured(peer("train", "tuned-svm", train, at / "tuned-svm"))
    yield line("train: tuned SVM, one fit", svm)
    yield line("train: farz", base, f"{svm[0] / base[0]:.1f} times as fast")
    measured(peer("train", "fasttext", train, at / "fasttext", 1))  # its speed in prediction does not depend on epochs
    ours = middle(predicting(whole))
    yield line("predict 32,970 rows: farz", ours)
    for name, timer in (("tuned-svm", measured), ("fasttext", middle)):
        theirs = timer(peer("predict", name, at / name, whole, at / "out.txt"))
        yield line(f"predict 32,970 rows: {name}", theirs, f"farz is {theirs[0] / ours[0]:.1f} times as fast")
    yield line("predict one text, cold", middle(farz("predict", at / "model", "--text", texts[0])))
    for count in [10 * len(texts)] + [800_000] * full:
        run = measured(training(big := write(at / "big.csv", multiplied(texts, labels, count))))
        yield line(
            f"train on {count:,} rows",
            run,
            f"{run[0] / base[0]:.1f} times the time, {run[1] / base[1]:.1f} times the memory",
        )
        if count < 800_000:
            yield line(f"predict {count:,} rows", measured(predicting(big)))
    if full:
        yield line(
            "train on 1,000 classes",
            measured(training(write(at / "big.csv", multiplied(texts, labels, len(texts), 1000)))),
        )
        yield line("predict 4,943 rows with them", measured(predicting(data / "urdu/test.csv", "grown")))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--full", action="store_true", help="also 800,000 rows and 1,000 classes")
    args = arguments.parse_args()
    with TemporaryDirectory() as folder:
        table(["whole process", "seconds", "peak GB", "ratio"], rows(args.data, Path(folder), args.full))
