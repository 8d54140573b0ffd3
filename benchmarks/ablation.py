"""Build `best` up step by step on one set, and give each step's paired gain on the test rows.

With the `--out` of papers.py, the runs and fine-tunings that the two share are made once.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from common import parser, table

from farz import recipes
from farz.comparison.runs import FailedRun, run_all
from farz.comparison.trial import Trial
from farz.components.representations.tuned import TunedEncoder
from farz.data.loading import load_examples
from farz.metrics.scores import macro_f1, paired_difference
from farz.recipes import Recipe, ValidationSettings
from farz.training.train import DEFAULT_SEED
from farz.workers import Workers


def with_frozen_encoder(best: Recipe) -> Recipe:
    """What `best` falls back on when fine-tuning does not fit its budget."""
    encoder = TunedEncoder.without_finetuning(best.representations["encoder"])
    return replace(
        best,
        name="frozen",
        representations=best.representations | {"encoder": encoder},
        members={name: member for name, member in best.members.items() if name != "classifier"},
        validation=ValidationSettings(folds=best.validation.folds),
    )


def steps() -> dict[str, Recipe]:
    fast, best = recipes.load("fast"), recipes.load("best")
    plain = fast.changed({"knowledge.use": "never"})
    nameless = plain.changed({"learn_names": False, "names.weight": 0})
    return {
        "the linear member alone": nameless.changed({f"{name}.weight": 0 for name in fast.members if name != "linear"}),
        "+ centroids, naive Bayes, nearest cases": nameless,
        "+ class names": plain,
        "+ the knowledge: `fast`": fast,
        "+ the frozen encoder": with_frozen_encoder(best),
        "+ fine-tuning: `best`": best,
        "less the members of `fast`": best.changed({f"members.{name}.weight": 0 for name in fast.members}),
    }


def rows(trial: Trial) -> Iterator[list[str]]:
    ladder, y, before = steps(), trial.test.targets.first, []
    for title, (_, run) in zip(ladder, run_all(trial, list(ladder.values()), [DEFAULT_SEED], Workers()), strict=True):
        if isinstance(run, FailedRun):
            raise SystemExit(run.error)
        if ladder[title].finetuned:  # say what the time budget allowed
            title += f" ({run.facts['recipe']['representations']['encoder'].get('epochs', 0)} epochs)"
        views = [predicted for predicted in (run.predicted, run.predicted_question_only) if predicted is not None]
        cells = [f"{macro_f1(y, predicted):.3f}" for predicted in views]
        for view, earlier in enumerate(before):
            cells[view] += " ({:+.3f} to {:+.3f})".format(
                *paired_difference(y, views[view][None], earlier[None]).interval
            )
        before = views
        yield [title, *cells, "-"][:3]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("set")
    arguments.add_argument("--out", type=Path, required=True)
    arguments.add_argument("--priors", default="train")
    arguments.add_argument("--time-budget", default="5h", help="by default, enough for every fold and epoch")
    args = arguments.parse_args()
    train, test = (load_examples(args.data / args.set / f"{part}.csv") for part in ("train", "test"))
    trial = Trial.of(train, test, args.out.absolute(), DEFAULT_SEED, args.priors, time_budget=args.time_budget)
    table(["step", "macro-F1 (gain, 95% interval)", "bare questions"], rows(trial))
