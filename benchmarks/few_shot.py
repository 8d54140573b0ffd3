"""Test macro-F1 on bare questions, from the first five rows of each class: the default recipe beside SetFit."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from sys import stderr
from tempfile import TemporaryDirectory

import peers
from accuracy import Classifier, Labelled, classifiers, macro_f1
from common import MINILM, SEEDS, mean_and_spread, parser, table

from farz.text import template

ROWS_A_CLASS = 5
PAIRS_A_ROW = 10
"""Of the same class, and as many of different classes. SetFit's paper has 20, which takes two hours on one core."""
SYSTEMS = ("tuned-svm", "setfit", "fast")


def bare(path: Path) -> Labelled:
    texts, labels = peers.columns(path)
    return [template.split(text)[0] for text in texts], labels


def first_rows(source: Path, path: Path) -> Path:
    seen = Counter[str]()
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "category"])
        for question, label in zip(*bare(source), strict=True):
            seen[label] += 1
            if seen[label] <= ROWS_A_CLASS:
                writer.writerow([question, label])
    return path


def setfit(train: Path, seed: int, scratch: Path) -> Classifier:
    """Its defaults, but for the number of pairs. The word embeddings are frozen, since updating them is very slow."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    texts, labels = peers.columns(train)
    model = SetFitModel.from_pretrained(MINILM)
    model.model_body[0].auto_model.get_input_embeddings().requires_grad_(False)
    settings = TrainingArguments(
        str(scratch), num_iterations=PAIRS_A_ROW, seed=seed, save_strategy="no", report_to="none"
    )
    with redirect_stdout(stderr):
        Trainer(model, settings, Dataset.from_dict({"text": texts, "label": labels})).train()
    return lambda texts: list(model.predict(texts))


def rows(data: Path, sets: list[str], systems: list[str], scratch: Path) -> Iterator[list[object]]:
    for name in sets:
        train, test = first_rows(data / name / "train.csv", scratch / "train.csv"), bare(data / name / "test.csv")
        cells = []
        for system in systems:
            if system == "setfit":
                trained = (setfit(train, seed, scratch) for seed in SEEDS)
            else:
                trained = classifiers(system, train, scratch)
            scores = []
            for classify in trained:
                scores.append(macro_f1(classify, *test))
                print(f"{name}, {system}: {scores[-1]:.4f}", file=stderr)
            cells.append(mean_and_spread(scores))
        yield [name, *cells]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=["triage"])
    arguments.add_argument("--systems", nargs="+", default=SYSTEMS, choices=SYSTEMS)
    args = arguments.parse_args()
    with TemporaryDirectory() as folder:
        table(["set", *args.systems], rows(args.data, args.sets, args.systems, Path(folder)))
