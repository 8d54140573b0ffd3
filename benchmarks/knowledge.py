"""What the medical knowledge gives and costs: part by part, without rows, in Arabizi, and in choosing rows to label."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from arabizi import Speller
from common import SEEDS, measured, parser, table
from common import farz as farz_command

import farz
from farz.data.examples import Examples
from farz.data.loading import load_examples
from farz.data.texts import Texts
from farz.metrics.scores import TAIL_UNDER

Row = list[object]
OFF = {"knowledge.use": "never"}
NO_READING = {"arabizi": False, "denials": False, "ages": False}
PARTS = {
    "no knowledge": OFF,
    "+ heads on its scores": NO_READING | {"specialties.weight": 0, "specialty-names.weight": 0},
    "+ `specialties`": NO_READING | {"specialty-names.weight": 0},
    "+ `specialty-names`": NO_READING,
    "+ denials, ages and Arabizi: `fast`": {},
}
FIRST_ROWS, ROWS_A_ROUND, ROUNDS, DRAWS = 50, 50, 5, 10


def labels_of(examples: Examples) -> np.ndarray:
    return np.array([labels[0] for labels in examples.labels])


def bare(examples: Examples) -> Examples:
    return examples.with_texts(examples.texts.without_answers())


def split(data: Path, name: str) -> tuple[Examples, Examples]:
    return load_examples(data / name / "train.csv"), load_examples(data / name / "test.csv")


def score(model: farz.Model, test: Examples) -> float:
    return farz.evaluate(model, test).macro_f1


def parts(data: Path) -> Iterator[Row]:
    (triage, triage_test), (maqa, maqa_test) = split(data, "triage"), split(data, "maqa")
    labels = labels_of(triage)
    first_five = np.sort(np.concatenate([np.flatnonzero(labels == label)[:5] for label in set(labels)]))
    trials = [
        (triage, [triage_test, bare(triage_test)]),
        (triage.take(first_five), [bare(triage_test)]),
        (maqa, [bare(maqa_test)]),
    ]
    for title, settings in PARTS.items():
        cells = []
        for train, tests in trials:
            models = [farz.train(train, settings=settings, seed=seed) for seed in SEEDS]
            for test in tests:
                scores = [score(model, test) for model in models]
                cells.append(f"{scores[0]:.3f} ({np.mean(scores):.3f})")
        yield [title, *cells]


def names_alone(data: Path) -> Iterator[Row]:
    darija = load_examples(data / "darija/test.csv")
    tests = {name: split(data, name) for name in ("triage", "maqa")}
    tests["darija, odd rows"] = darija, darija.take(np.arange(1, len(darija), 2))
    for name, (train, test) in tests.items():
        off, on = (farz.train(classes=sorted(set(labels_of(train))), settings=settings) for settings in (OFF, {}))
        found = farz.evaluate(on, bare(test))
        figures = found.macro_f1, found.accuracy, found.calibration_error, found.coverage, found.mean_candidates
        yield [name, score(off, bare(test)), *figures]


def classes_without_rows(data: Path) -> Iterator[Row]:
    """Four classes at random lose all their training rows."""
    train, test = split(data, "triage")
    labels, results = labels_of(train), []
    for draw in range(DRAWS):
        gone = np.random.default_rng(draw).choice(sorted(set(labels_of(test))), 4, replace=False).tolist()
        rest = train.where(~np.isin(labels, gone))
        models = farz.train(rest), farz.train(rest, classes=gone), farz.train(train)
        evaluations = [farz.evaluate(model, bare(test)) for model in models]
        results.append(
            [(np.mean([c.f1 for c in found.per_class if c.label in gone]), found.macro_f1) for found in evaluations]
        )
    for title, means in zip(("left out", "named", "with their rows"), np.mean(results, axis=0), strict=True):
        yield [title, *means.tolist()]


def in_arabizi(data: Path) -> Iterator[Row]:
    train, test = split(data, "triage")
    models, speller = (
        [farz.train(train, settings={"arabizi": on}) for on in (False, True)],
        Speller(data / "arabizi/words.csv"),
    )
    for share in (0.0, 0.5, 1.0):
        typed = test.with_texts(Texts.of_questions([speller.text(text, share) for text in test.texts.questions]))
        found = farz.evaluate(models[1], typed)
        yield [
            f"{share:.0%}",
            score(models[0], typed),
            found.macro_f1,
            found.automatic_share,
            found.automatic_precision,
        ]


def labelling(data: Path) -> Iterator[Row]:
    """From the same random first rows, bare questions are labelled in rounds: at random, or as `suggest` says."""
    pool, test = map(bare, split(data, "triage"))
    labels = labels_of(pool)
    is_tail = np.array([(labels == label).sum() < TAIL_UNDER for label in labels])
    results = np.zeros((ROUNDS + 1, 3, 2, DRAWS))
    for draw, is_suggested in np.ndindex(DRAWS, 2):
        shuffled = np.random.default_rng(draw).permutation(len(pool))
        known = shuffled[:FIRST_ROWS]
        for round in range(ROUNDS + 1):
            model = farz.train(pool.take(known))
            results[round, :, is_suggested, draw] = score(model, test), len(model.classes), is_tail[known].sum()
            picked = shuffled[len(known) :][:ROWS_A_ROUND]
            if is_suggested:
                picked = np.array([row.id for row in farz.suggest(model, pool.texts.questions, ROWS_A_ROUND)])
            known = np.r_[known, picked]
    for round, (scores, n_classes, n_tail) in enumerate(results):
        counts = (f"{mean:.1f}" for mean in (*n_classes.mean(axis=1), *n_tail.mean(axis=1)))
        yield [FIRST_ROWS + round * ROWS_A_ROUND, *scores.mean(axis=1).tolist(), (scores[1] > scores[0]).sum(), *counts]


def costs(data: Path, folder: Path) -> Iterator[Row]:
    for use in ("never", "auto"):
        model = folder / use
        training = farz_command("train", data / "triage/train.csv", "--set", f"use={use}", "--out", model, "--force")
        commands = training, farz_command("predict", model, "--text", "ضرسي يؤلمني")
        commands += (farz_command("predict", model, data / "triage/test.csv", "--out", folder / "out.csv"),)
        seconds = [median(measured(command)[0] for _ in range(5)) for command in commands]
        megabytes = sum(path.stat().st_size for path in model.rglob("*")) / 1e6
        yield [use, *(f"{value:.2f}" for value in seconds), f"{megabytes:.0f}"]


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    table(["step", "triage", "triage, bare", "five rows a class, bare", "maqa, bare"], parts(data))
    table(["names alone", "no knowledge", "macro-F1", "accuracy", "ECE", "coverage", "candidates"], names_alone(data))
    table(["four classes", "their F1", "macro-F1"], classes_without_rows(data))
    table(["words in Arabizi", "not read", "macro-F1", "decided alone", "right"], in_arabizi(data))
    pairs = [f"{figure}: {way}" for figure in ("macro-F1", "classes", "tail rows") for way in ("random", "suggested")]
    table(["rows", *pairs[:2], "draws won", *pairs[2:]], labelling(data))
    with TemporaryDirectory() as scratch:
        table(["knowledge.use", "train", "predict one text", "predict the test rows", "MB"], costs(data, Path(scratch)))
