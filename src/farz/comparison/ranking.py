"""A comparison's runs as scores, with paired intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from farz.comparison.runs import Run, Trial
from farz.metrics import scores


def tabulate(trial: Trial, runs: Mapping[str, list[Run]], steps: Sequence[str] = ()) -> dict[str, Any]:
    """The results, best first. `steps` names the rows of an ablation, in order."""
    y, count = trial.y, len(trial.classes)
    band = scores.bands(np.bincount(trial.classes.positions(trial.train.labels), minlength=count))
    present = np.bincount(y, minlength=count) > 0
    failed = {name: run.facts["error"] for name, own in runs.items() for run in own if "error" in run.facts}
    chosen = {name: np.stack([run.arrays["chosen"] for run in own]) for name, own in runs.items() if name not in failed}
    rows = []
    for name, labels in chosen.items():
        f1 = np.stack([scores.f1(*scores.tallies(y, one, count)) for one in labels])
        facts, bare = [run.facts for run in runs[name]], [run.arrays.get("chosen_question_only") for run in runs[name]]
        rows.append(
            {
                "recipe": name,
                "macro_f1": float(np.nanmean(f1)),
                "interval": scores.interval(np.nanmean(scores.resampled_f1(y, labels, count), axis=(1, 2))),
                "by_seed": np.nanmean(f1, axis=1).tolist(),
                **{part: scores.mean(f1.mean(axis=0)[present & (band == part)]) for part in scores.BANDS},
                "question_only": scores.mean(np.array([scores.macro_f1(y, one) for one in bare if one is not None])),
                "accuracy": float((labels == y).mean()),
                "seconds": scores.mean(np.array([one["seconds"] for one in facts if one])),
                "bytes": facts[0].get("bytes"),
                "alpha": [one["alpha"] for one in facts if "alpha" in one],
            }
        )
    rows.sort(key=lambda row: -row["macro_f1"])
    for row in rows[1:]:
        row["against_best"] = scores.paired_difference(y, chosen[row["recipe"]], chosen[rows[0]["recipe"]])
    tail, done = band[y] == "tail", [name for name in steps if name in chosen]
    return {
        "train_rows": len(trial.train),
        "test_rows": len(y),
        "tail_rows": int(tail.sum()),
        "classes": {part: int((present & (band == part)).sum()) for part in scores.BANDS},
        "results": rows,
        "failed": failed,
        "ablation": [
            {"recipe": name, "after": before}
            | scores.paired_difference(y, chosen[name], chosen[before])
            | {
                "tail": scores.paired_difference(y, chosen[name], chosen[before], band == "tail")
                if tail.any()
                else None
            }
            for before, name in zip(done, done[1:], strict=False)
        ],
    }
