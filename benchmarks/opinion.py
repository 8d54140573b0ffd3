"""A second opinion on `triage`'s bare test questions: measured on one half and scored on the other, both ways round.

The replies are recorded and model-labelled, and come from a stand-in server on loopback. With --llm, a real one is
measured as well, on fewer rows.
"""

import logging
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from common import parser, table

import farz
from farz.data.loading import load_examples
from farz.metrics.scores import macro_f1
from farz.opinion.prompt import outgoing

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stand_in import stand_in  # noqa: E402

SPLITS = 5


def scores(model: farz.Model, rows: list[farz.Example], llm: farz.LanguageModel | None, seed: int) -> list[float]:
    """Macro-F1, the share that is decided alone, its precision, and the share that got an opinion."""
    halves = np.array_split(np.random.default_rng(seed).permutation(len(rows)), 2)
    scored, predictions = [], []
    for measuring, scoring in (halves, halves[::-1]):
        joined = farz.calibrate(model.with_llm(llm), [rows[at] for at in measuring]) if llm else model
        scored += [rows[at] for at in scoring]
        predictions += joined.predict([rows[at].question for at in scoring])
    correct = np.array([one.label in row.labels for one, row in zip(predictions, scored, strict=True)])
    y = model.classes.positions(row.labels[0] for row in scored)
    predicted = np.where(correct, y, model.classes.positions(one.label for one in predictions))
    is_alone = np.array([not one.review for one in predictions])
    has_opinion = [one.opinion is not None for one in predictions]
    return [macro_f1(y, predicted), is_alone.mean(), correct[is_alone].mean(), np.mean(has_opinion)]


def line(name: str, by_split: list[list[float]]) -> list[str]:
    return [name, *(f"{np.mean(one):.3f} ({min(one):.3f} to {max(one):.3f})" for one in zip(*by_split, strict=True))]


def lines(model: farz.Model, rows: list[farz.Example], recorded: dict[str, str]) -> Iterator[list[str]]:
    replies: dict[str, Callable[[str], object]] = {
        "recorded replies": recorded.get,
        "random replies": lambda question: random.Random(question).choice(model.classes.labels),
    }
    for suffix, served in (("", model), (", red flags off", model.with_policy(red_flags=False))):
        yield line(f"farz alone{suffix}", [scores(served, rows, None, seed) for seed in range(SPLITS)])
        for name, reply in replies.items():
            with stand_in(reply) as server:
                llm = farz.LanguageModel(server.url, "stand-in")
                yield line(name + suffix, [scores(served, rows, llm, seed) for seed in range(SPLITS)])


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--llm", nargs=2, metavar=("URL", "NAME"))
    args = arguments.parse_args()
    logging.disable(logging.WARNING)
    fast, test = farz.train(args.data / "triage/train.csv"), load_examples(args.data / "triage/test.csv")
    examples = [
        farz.Example(text, labels=labels) for text, labels in zip(test.texts.questions, test.labels, strict=True)
    ]
    header = ["", "macro-F1", "decided alone", "of those right", "with an opinion"]
    if args.llm:
        real = farz.LanguageModel(*args.llm, concurrency=2, timeout=300)
        table(
            header,
            (line(name, [scores(fast, examples[:200], one, 0)]) for name, one in (("alone", None), ("real", real))),
        )
        print(real.usage.line)
    else:
        labels = pl.read_csv(args.data / "triage/llm-replies.csv")["label"]
        table(
            header,
            lines(
                fast,
                examples,
                {outgoing(one.question, 4000): label for one, label in zip(examples, labels, strict=True)},
            ),
        )
