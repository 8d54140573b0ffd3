"""Build `best` up step by step on one set, and give each step's paired gain on the test rows.

With the `--out` of papers.py, the runs and fine-tunings that the two share are made once.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import parser, table

from farz.comparison import runs as comparison
from farz.data.examples import read
from farz.metrics.scores import macro_f1, paired_difference
from farz.recipes import Recipe
from farz.training import budget
from farz.training.train import DEFAULT_SEED, prepared
from farz.workers import Local


def steps() -> dict[str, Recipe]:
    fast, best = prepared("fast"), prepared("best")
    nameless = fast.changed({"learn_names": False, "names.weight": 0})
    frozen = replace(budget.frozen_instead(best), name="frozen")
    return {
        "the linear member alone": nameless.changed({f"{name}.weight": 0 for name in fast.members if name != "linear"}),
        "+ centroids, naive Bayes, nearest cases": nameless,
        "+ class names and keywords: `fast`": fast,
        "+ the frozen encoder": frozen,
        "+ fine-tuning: `best`": best,
        "less the n-grams": best.changed({f"members.{name}.weight": 0 for name in fast.members}),
    }


def rows(trial: comparison.Trial) -> Iterator[list[str]]:
    ladder, before = steps(), None
    runs = comparison.run_all(trial, list(ladder.values()), [DEFAULT_SEED], Local())
    for title, (_, run) in zip(ladder, runs, strict=True):
        if "error" in run.facts:
            raise SystemExit(run.facts["error"])
        if (tuned := run.facts["recipe"]["representations"].get("encoder")) and ladder[title].has_setting("epochs"):
            title += f" ({tuned.get('epochs', 0)} epochs)"  # what the time budget allowed
        views = [run.arrays[name] for name in ("chosen", "chosen_question_only") if name in run.arrays]
        cells = [f"{macro_f1(trial.y, chosen):.3f}" for chosen in views]
        for at, earlier in enumerate(before or []):
            gain = paired_difference(trial.y, np.stack([views[at]]), np.stack([earlier]))
            cells[at] += " ({:+.3f} to {:+.3f})".format(*gain["interval"])
        before = views
        yield [title, *cells, "-"][:3]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("set")
    arguments.add_argument("--out", type=Path, required=True)
    arguments.add_argument("--priors", default="train")
    args = arguments.parse_args()
    train, test = (read(args.data / args.set / f"{part}.csv") for part in ("train", "test"))
    trial = comparison.Trial.of(train, test, args.out.absolute(), DEFAULT_SEED, {"priors": args.priors})
    table(["step", "macro-F1 (gain, 95% interval)", "bare questions"], rows(trial))
