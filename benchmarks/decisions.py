"""Confidence, review, candidates, strange texts, `add` and wrong labels, for the default recipe.

With --hybridmed, only the first table is printed, for that recipe as papers.py scales it down.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from common import MINILM, SETS, parser, table
from papers import FIRST_RATES, SCALED_DOWN

import farz
from farz.data.loading import load_examples
from farz.data.texts import Texts

Row = list[object]
HYBRIDMED_RATES = {"triage": 3e-4, "exams": 1e-4}
"""Those that papers.py chooses."""
# Model-written pieces of English questions on another subject.
OPENINGS = ["How do I", "Where can I", "Is it possible to", "What is the best way to", "When should I"]
ENDINGS = ["repair a bicycle chain", "plant tomatoes", "learn the piano", "paint a fence", "book a train to the coast"]


def review(data: Path, models: dict[str, farz.Model]) -> Iterator[Row]:
    for name, model in models.items():
        for bare in [False, True][: len(model.views)]:
            found = farz.evaluate(model, data / name.partition(",")[0] / "test.csv", question_only=bare)
            keys = ("calibration_error", "automatic_share", "automatic_precision", "coverage", "mean_candidates")
            tail = (found["tail"][key] for key in keys[1:4])
            yield [name + ", bare" * bare, *(found[key] for key in keys), *tail]


def strange(data: Path, models: dict[str, farz.Model]) -> Iterator[Row]:
    draws, letters = np.random.default_rng(1), list("ابتثجحخدذرزسشصضطظعغفقكلمنهوي")
    noise = [
        " ".join("".join(draws.choice(letters, draws.integers(2, 8))) for _ in range(draws.integers(1, 12)))
        for _ in range(1000)
    ]
    others = {
        name: load_examples(data / name / "test.csv").texts.without_answers() for name in ("triage", "banking", "urdu")
    }
    others |= {
        "English": Texts.parse(f"{start} {end}?" for start in OPENINGS for end in ENDINGS),
        "gibberish": Texts.parse(noise),
    }
    for name, model in models.items():
        yield [
            name,
            *(
                None if name.startswith(kind) else float((model.decide_texts(texts).reasons > 0).mean())
                for kind, texts in others.items()
            ),
        ]


def adding(data: Path) -> Iterator[Row]:
    """Five classes at random are left out of training, then added from ten rows each. The mean of three draws."""
    for name in SETS:
        frame, test, results = pl.read_csv(data / name / "train.csv"), load_examples(data / name / "test.csv"), []
        large = frame.group_by("category").len().filter(pl.col("len") >= 10)["category"].sort().to_list()
        for seed in range(1 if name == "urdu" else 3):
            chosen = np.random.default_rng(seed).choice(large, 5, replace=False).tolist()
            is_new = pl.col("category").is_in(chosen)
            old, new = (
                frame.filter(~is_new),
                frame.filter(is_new).group_by("category", maintain_order=True).head(10).select(frame.columns),
            )
            base, started = farz.train(old), time.monotonic()
            grown = farz.add(base, new)
            result = [time.monotonic() - started]
            for model in (grown, farz.train(pl.concat([old, new]))):
                found = farz.evaluate(model, test)
                result += [
                    np.mean([one["f1"] for one in found["per_class"] if one["label"] in chosen]),
                    found["macro_f1"],
                ]
            results.append(result)
        seconds, added, added_all, retrained, retrained_all = map(float, np.mean(results, axis=0))
        yield [name, added, retrained, f"{added / retrained:.0%}", added_all, retrained_all, f"{seconds:.2f}"]


def planted(data: Path) -> Iterator[Row]:
    frame = pl.read_csv(data / "banking-tail/train.csv")
    for seed in range(3):
        draws, labels = np.random.default_rng(seed), frame["category"].to_list()
        flipped, classes = draws.choice(len(frame), 200, replace=False), sorted(set(labels))
        for row in flipped:
            labels[row] = str(draws.choice([one for one in classes if one != labels[row]]))
        noisy = frame.with_columns(category=pl.Series(labels))
        suspects = farz.audit(farz.train(noisy), noisy, no_text=True).suspected_labels[:200]
        yield [seed, int(np.isin([suspect.id for suspect in suspects], flipped).sum())]


def hybridmed(data: Path, name: str, rate: float) -> farz.Model:
    settings = SCALED_DOWN | FIRST_RATES["hybridmed"] | {"lr": rate, "freeze_layers": 6}
    return farz.train(data / name / "train.csv", "hybridmed", encoder=MINILM, settings=settings)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--hybridmed", action="store_true")
    args = arguments.parse_args()
    data, figures = args.data, ["automatic", "right", "coverage"]
    header = ["set", "ECE", *figures, "candidates", *(f"tail: {name}" for name in figures)]
    if args.hybridmed:
        table(header, review(data, {name: hybridmed(data, name, rate) for name, rate in HYBRIDMED_RATES.items()}))
        raise SystemExit
    models = {name: farz.train(data / name / "train.csv") for name in SETS}
    balanced = farz.train(data / "banking-tail/train.csv", priors="uniform")
    table(header, review(data, models | {"banking-tail, --priors uniform": balanced}))
    table(["model", "medical", "banking", "Urdu", "English", "gibberish"], strange(data, models))
    table(
        ["set", "new classes, added", "retrained", "ratio", "all classes, added", "retrained", "seconds"], adding(data)
    )
    table(["draw", "planted among the top 200"], planted(data))
