"""The commands that only look: check, evaluate and recipes."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import tomli_w

from farz import recipes as known
from farz.cli import options
from farz.cli.output import number, percent, say, say_json, say_table, some, title
from farz.data import checks
from farz.data.examples import read
from farz.evaluation import evaluate as evaluation
from farz.metrics.scores import HEAD_OVER, TAIL_UNDER
from farz.model.storage.folder import MANIFEST, read_manifest

_BANDS = {"head": f"over {HEAD_OVER}", "medium": f"{TAIL_UNDER} to {HEAD_OVER}", "tail": f"under {TAIL_UNDER}"}


def check(args: Namespace) -> None:
    columns = options.columns(args)
    found = checks.check(read(args.data, columns), args.test and read(args.test, columns, labelled=False))
    if args.json:
        say_json(found)
        return
    say(
        f"{found['rows']:,} rows, {found['usable_rows']:,} usable, in {len(found['classes'])} classes.",
        f"{found['answered_share']:.0%} have an answer. The median text has {found['median_words']} words.",
        "",
    )
    say_table(
        ["classes", "rows", "band"],
        [(one["classes"], one["rows"], f"{band} ({_BANDS[band]} rows)") for band, one in found["bands"].items()],
    )
    say("")
    say_table(["rows", "band", "class"], [(one["rows"], one["band"], title(one)) for one in found["classes"]])
    say(
        "",
        f"Empty rows (skipped in training): {found['rows_without_text']} without text, "
        f"{found['rows_without_label']} without a label",
        f"Repeated questions (kept within one fold): {found['repeated_rows']}",
        f"Questions with conflicting labels: {len(found['conflicts'])}",
        *(f"  ids {some(one['ids'])}: {some(one['labels'])}" for one in found["conflicts"][:10]),
        f"Near-identical label spellings: {len(found['similar_labels'])}",
        *(f"  {some([repr(label) for label in alike])}" for alike in found["similar_labels"]),
    )
    if len(found["classes"]) < 2:
        say("There is only one class. Training needs at least two.")
    if found["repeated_ids"]:
        say(f"Ids used more than once: {some(found['repeated_ids'])}")
    if test := found.get("test"):
        ids = f" (ids {some(test['ids'])})" if test["ids"] else ""
        say(f"Overlap: {test['overlap']} of the test file's {test['rows']:,} questions are in this file{ids}")


def evaluate(args: Namespace) -> None:
    found = evaluation.evaluate(options.model_with_policy(args), args.data, args.question_only, options.columns(args))
    (say_json if args.json else _say_evaluation)(found)


def _say_evaluation(found: dict[str, Any]) -> None:
    low, high = found["macro_f1_interval"]
    say(
        f"macro-F1 {found['macro_f1']:.3f} (95% interval {low:.3f} to {high:.3f}) on {found['rows']:,} rows",
        f"accuracy {found['accuracy']:.3f}, top-3 {found['top3_accuracy']:.3f}, "
        f"calibration error {found['calibration_error']:.3f}",
        "",
    )
    say_table(
        ["classes", "rows", "macro-F1", "band"],
        [
            (one["classes"], one["rows"], number(one["macro_f1"]), f"{band} ({_BANDS[band]} training rows)")
            for band, one in found["bands"].items()
        ],
    )
    say(
        "",
        f"Targets: {found['target_precision']:.0%} precision, {found['target_coverage']:.0%} coverage. "
        f"Mean candidates: {found['mean_candidates']:.2f}.",
    )
    subsets = {"all rows": found, "tail rows": found["tail"]}
    keys = ("automatic_share", "automatic_precision", "coverage")
    say_table(
        ["automatic", "of those right", "coverage", ""],
        [(*(percent(one[key]) for key in keys), name) for name, one in subsets.items()],
    )
    say("To review: " + ", ".join(f"{count} {reason}" for reason, count in found["review_reasons"].items()))
    say("", "Precision when only the most confident share is decided:")
    say_table(
        [*(f"{point['share']:.0%}" for point in found["precision_by_share"]), ""],
        [
            (*(f"{point['precision']:.2f}" for point in one["precision_by_share"]), name)
            for name, one in subsets.items()
            if one["precision_by_share"]
        ],
    )
    say("")
    say_table(
        ["trained on", "rows", "precision", "recall", "F1", "wrong in", "wrong out", "class"],
        [
            (
                one["train_rows"],
                one["rows"],
                *(number(one[key]) for key in ("precision", "recall", "f1")),
                one["wrongly_routed_in"],
                one["wrongly_routed_out"],
                title(one),
            )
            for one in found["per_class"]
        ],
    )
    say(
        "",
        "Wrong in and wrong out count automatic routings to and away from the class that were mistaken.",
        *found["counting"].replace(". ", ".\n").split("\n"),
    )
    notes = {
        "Unknown to the model": some(found["unknown_classes"]),
        "Absent from the file": some(found["absent_classes"]),
        "Rows without a label, left out": found["rows_without_label"],
        "Questions that the model was trained on, which flatter it": found["rows_seen_in_training"],
    }
    for note, value in notes.items():
        if value:
            say(f"{note}: {value}")


def recipes(args: Namespace) -> None:
    if args.name:
        is_model = args.name not in known.names() and (Path(args.name) / MANIFEST).is_file()
        table = read_manifest(args.name)["recipe"] if is_model else known.load(args.name).to_dict()
        if args.json:
            say_json(table)
        else:
            say(*tomli_w.dumps(table).splitlines())
        return
    listed = [
        {"name": one.name, "description": one.description, "encoders": [part.encoder for part in one.encoders.values()]}
        for one in map(known.load, known.names())
    ]
    if args.json:
        say_json(listed)
    else:
        say(*(f"{one['name']:<18}{one['description']}" for one in listed))
