"""Red flags, the precision of each class, a changed class mix and a missing class, for the default recipe.

emergencies/triage-labels.csv is model-labelled. It lists, by their rows from 0, the posts of triage that are
emergencies or doubtful. emergencies/written-apart.csv is model-written, without a look at the flags.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from common import parser, table

import farz
from farz.data.loading import load_examples
from farz.data.roles import Use
from farz.data.texts import Texts
from farz.metrics.scores import HEAD_OVER

Row = list[object]
EMERGENCIES = Path(__file__).with_name("emergencies")


def questions(path: Path) -> list[str]:
    return load_examples(path, use=Use.PREDICTING).texts.questions


def one_by_one(model: farz.Model, texts: Texts) -> list[farz.Prediction]:
    """With no regard to the rest of the file."""
    return model.predictions(model.decide_texts(texts), range(len(texts)))


def rates(model: farz.Model, name: str, emergencies: list[str], others: list[str]) -> Row:
    alarming, routine = (one_by_one(model, Texts.of_questions(texts)) for texts in (emergencies, others))
    shares = [
        [one.urgent for one in alarming],
        [bool(one.flags) for one in alarming],
        [one.review for one in alarming],
        [one.urgent for one in routine],
    ]
    urgent, flagged, review, false_alarms = (f"{np.mean(share):.1%}" for share in shares)
    return [name, len(emergencies), urgent, flagged, review, len(others), false_alarms]


def red_flags(data: Path, model: farz.Model) -> Iterator[Row]:
    darija = pl.read_csv(data / "darija/test.csv")
    for name, rows in {"darija, odd rows": darija[1::2], "darija, even rows (developed on)": darija[::2]}.items():
        emergencies, others = rows.filter(category="Emergency Medicine"), rows.filter(urgency="CONSULTATION")
        yield rates(model, name, emergencies["text"].to_list(), others["text"].to_list())

    labels, training = pl.read_csv(EMERGENCIES / "triage-labels.csv"), pl.read_csv(data / "triage/train.csv")
    # A model is too sure of its own rows, so each half of the training posts goes to a model of the other half.
    parts = {
        "triage, odd training posts": ("train", slice(1, None, 2), farz.train(training[::2])),
        "triage, even training posts (developed on)": ("train", slice(0, None, 2), farz.train(training[1::2])),
        "triage, test posts": ("test", slice(None), model),
    }
    for name, (file, part, its_model) in parts.items():
        posts = list(enumerate(questions(data / f"triage/{file}.csv")))[part]
        urgent_rows = set(labels.filter(file=file, label="emergency")["row"])
        emergencies, others = ([text for row, text in posts if (row in urgent_rows) == wanted] for wanted in (1, 0))
        yield rates(its_model, name, emergencies, others)

    written = pl.read_csv(EMERGENCIES / "written-apart.csv")
    emergencies, others = (written.filter((pl.col("flag") == "routine") == wanted) for wanted in (False, True))
    yield rates(
        model, "model-written hard posts (developed on)", emergencies["text"].to_list(), others["text"].to_list()
    )

    posts, draws = questions(data / "triage/test.csv"), np.random.default_rng(0)
    routine = [text for row, text in enumerate(posts) if row not in set(labels.filter(file="test")["row"])]
    clauses = darija[1::2].filter(category="Emergency Medicine")["text"]
    buried = [f"{routine[draws.integers(len(routine))]} {clause}" for clause in clauses for _ in range(5)]
    yield rates(model, "darija's odd emergencies, each after five routine test posts in turn", buried, routine)


def precision_by_class(data: Path, models: dict[str, farz.Model]) -> Iterator[Row]:
    for name, bare in [("triage", False), ("triage", True), ("exams", True)]:
        with_flags, without = (
            farz.evaluate(models[name].with_policy(red_flags=on), data / name / "test.csv", bare)
            for on in (True, False)
        )
        decided = [score for score in with_flags.per_class if score.routed_in >= 20]
        tail = [score for score in with_flags.per_class if score.band == "tail"]
        n_tail = sum(score.routed_in for score in tail)
        yield [
            name + ", bare" * (bare and name == "triage"),
            with_flags.automatic_share,
            without.automatic_share,
            with_flags.automatic_precision,
            min(1 - score.wrongly_routed_in / score.routed_in for score in decided),
            n_tail,
            1 - sum(score.wrongly_routed_in for score in tail) / n_tail if n_tail else None,
        ]


def class_mix(data: Path, models: dict[str, farz.Model]) -> Iterator[Row]:
    for name, model in models.items():
        test = load_examples(data / name / "test.csv")
        texts, labels = test.texts.without_answers(), [labels[0] for labels in test.labels]
        service, order = model.following_traffic(), np.random.default_rng(0).permutation(len(texts))
        in_tens = [service.predict(texts.take(rows), rows.tolist()) for rows in np.array_split(order, len(order) // 10)]
        row: Row = [name]
        for predictions in (one_by_one(model, texts), model.predict(texts), [one for ten in in_tens for one in ten]):
            right = [one.label == labels[one.id] for one in predictions if not one.review]
            row += [len(right) / len(texts), float(np.mean(right))]
        yield row


def adapting(data: Path, models: dict[str, farz.Model]) -> Iterator[Row]:
    """Five draws of 300 test rows without their labels. The other rows are scored."""
    for name, model in models.items():
        test, results = pl.read_csv(data / name / "test.csv"), []
        for seed in range(5):
            shuffled = test.sample(fraction=1, shuffle=True, seed=seed)
            adapted = farz.calibrate(model, shuffled[:300].select("text"))
            before, after = (farz.evaluate(one, shuffled[300:]) for one in (model, adapted))
            is_changed = adapted.training["updates"][-1]["adapted"]["changed"]
            results.append(
                [is_changed, before.macro_f1, after.macro_f1, after.automatic_share, after.automatic_precision]
            )
        changed, *means = map(float, np.mean(results, axis=0))
        yield [name, f"{round(5 * changed)} of 5", *means]


def missing_class(data: Path, model: farz.Model) -> Iterator[Row]:
    """The share of the class's test questions that is decided alone: each by itself, and in the whole test file."""
    training, test = pl.read_csv(data / "triage/train.csv"), load_examples(data / "triage/test.csv")
    for label in (label for label, size in zip(model.classes.labels, model.sizes, strict=True) if size > HEAD_OVER):
        lacking = farz.train(training.filter(pl.col("category") != label))
        is_of_class, row = np.array([label in labels for labels in test.labels]), [label]
        for texts in (test.texts.without_answers(), test.texts):
            own_file = lacking.predict(texts.take(np.flatnonzero(is_of_class)))
            for predictions in (one_by_one(lacking, texts), lacking.predict(texts)):
                row.append(float(np.mean(np.array([not one.review for one in predictions])[is_of_class])))
            row.append(float(np.mean([not one.review for one in own_file])))
        yield row


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    models = {name: farz.train(data / name / "train.csv") for name in ("triage", "exams", "banking-tail")}
    table(
        ["rows", "emergencies", "urgent", "flagged", "to review", "others", "urgent"], red_flags(data, models["triage"])
    )
    table(
        ["set", "automatic", "without red flags", "right", "worst class", "into the tail", "right"],
        precision_by_class(data, models),
    )
    table(["set", "each alone", "right", "as a file", "right", "ten a request", "right"], class_mix(data, models))
    table(["set", "adapted", "macro-F1 before", "after", "automatic", "right"], adapting(data, models))
    ways = [f"{view}, {way}" for view in ("bare", "answered") for way in ("alone", "in the file", "in their own file")]
    table(["left out", *ways], missing_class(data, models["triage"]))
