"""The commands that only look: check, evaluate, recipes and flags."""

from argparse import Namespace
from pathlib import Path

import farz.recipes
from farz.builtin import is_builtin, load
from farz.cli import options
from farz.cli.output import first_few, number, percent, say, say_json, say_table, title
from farz.data import checks
from farz.data.loading import load_examples
from farz.data.roles import Use
from farz.errors import unknown_name
from farz.evaluation.results import DepartmentScores, Evaluation, ReviewScores
from farz.knowledge.content import read_content
from farz.knowledge.red_flags.definitions import built_in, read_wordings
from farz.metrics.scores import HEAD_OVER, TAIL_UNDER
from farz.model.storage.folder import MANIFEST, read_manifest
from farz.wording import counted

_BAND_SIZES = {"head": f"over {HEAD_OVER}", "medium": f"{TAIL_UNDER} to {HEAD_OVER}", "tail": f"under {TAIL_UNDER}"}
_SHOWN_CONFLICTS = 10


def check(args: Namespace) -> None:
    columns = options.columns(args)
    examples = load_examples(args.data, columns, Use.LEARNING)
    result = checks.check(
        examples, args.test and load_examples(args.test, columns.for_a_second_table(), Use.PREDICTING)
    )
    (say_json if args.json else _say_check)(result)


def _say_check(result: checks.DataCheck) -> None:
    say(
        f"{counted(result.rows, 'row')}, {result.usable_rows:,} usable, in {counted(len(result.classes), 'class')}.",
        f"{result.answered_share:.0%} have an answer. The median text has {result.median_words} words.",
        "",
    )
    say_table(
        ["classes", "rows", "band"],
        [(size.classes, size.rows, f"{band} ({_BAND_SIZES[band]} rows)") for band, size in result.bands.items()],
    )
    say("")
    say_table(["rows", "band", "class"], [(size.rows, size.band, title(size)) for size in result.classes])
    say(
        "",
        f"Empty rows (skipped in training): {result.rows_without_text} without text, "
        f"{result.rows_without_label} without a label",
        f"Later rows with the same id and text: {result.correcting_rows} correct a label, "
        f"{result.identical_rows} repeat it",
        f"Rows with several labels: {result.rows_with_several_labels}",
        f"Repeated questions (kept within one fold): {result.repeated_rows}",
        f"Questions with conflicting labels: {len(result.conflicts)}",
        *(f"  ids {first_few(rows.ids)}: {first_few(rows.labels)}" for rows in result.conflicts[:_SHOWN_CONFLICTS]),
        f"Near-identical label spellings: {len(result.similar_labels)}",
        *(f"  {first_few([repr(label) for label in alike])}" for alike in result.similar_labels),
    )
    if len(result.classes) < 2:
        say("There is only one class. Training needs at least two.")
    if result.repeated_ids:
        say(f"Ids used more than once: {first_few(result.repeated_ids)}")
    if test := result.test:
        ids = f" (ids {first_few(test.ids)})" if test.ids else ""
        say(f"Overlap: {test.overlap} of the test file's {test.rows:,} questions are in this file{ids}")


def evaluate(args: Namespace) -> None:
    with options.asking(args, options.model_with_policy(args)) as model:
        result = farz.evaluate(model, args.data, args.question_only, options.columns(args))
    if args.json:
        say_json({**result, **options.calls_of(model)})
        return
    _say_scores(result)
    _say_review(result)
    if result.departments:
        _say_departments(result.departments)
    _say_classes(result)


def _say_scores(result: Evaluation) -> None:
    low, high = result.macro_f1_interval
    say(
        f"macro-F1 {result.macro_f1:.3f} (95% interval {low:.3f} to {high:.3f}) on {counted(result.rows, 'row')}",
        f"accuracy {result.accuracy:.3f}, top-3 {result.top3_accuracy:.3f}, "
        f"calibration error {result.calibration_error:.3f}",
        *result.notes,
        "",
    )
    say_table(
        ["classes", "rows", "macro-F1", "band"],
        [
            (score.classes, score.rows, number(score.macro_f1), f"{band} ({_BAND_SIZES[band]} training rows)")
            for band, score in result.bands.items()
        ],
    )


def _say_review(result: Evaluation) -> None:
    say(
        "",
        f"Targets: {result.target_precision:.0%} precision, {result.target_coverage:.0%} coverage. "
        f"Mean candidates: {result.mean_candidates:.2f}.",
    )
    subsets: dict[str, Evaluation | ReviewScores] = {"all rows": result, "tail rows": result.tail}
    say_table(
        ["automatic", "of those right", "coverage", ""],
        [
            (percent(scores.automatic_share), percent(scores.automatic_precision), percent(scores.coverage), name)
            for name, scores in subsets.items()
        ],
    )
    say("To review: " + ", ".join(f"{count} {reason}" for reason, count in result.review_reasons.items()))
    say("", "Precision when only the most confident share is decided:")
    say_table(
        [*(f"{point.share:.0%}" for point in result.precision_by_share), ""],
        [
            (*(f"{point.precision:.2f}" for point in scores.precision_by_share), name)
            for name, scores in subsets.items()
            if scores.precision_by_share
        ],
    )


def _say_departments(scores: DepartmentScores) -> None:
    say(
        "",
        f"By department: macro-F1 {scores.macro_f1:.3f}, accuracy {scores.accuracy:.3f}, "
        f"automatic decisions right {percent(scores.automatic_precision)}",
    )
    say_table(
        ["rows", "precision", "recall", "F1", "department"],
        [
            (score.rows, *map(number, (score.precision, score.recall, score.f1)), score.department)
            for score in scores.per_department
        ],
    )


def _say_classes(result: Evaluation) -> None:
    say("")
    say_table(
        ["trained on", "rows", "precision", "recall", "F1", "routed in", "wrong in", "wrong out", "class"],
        [
            (
                score.train_rows,
                score.rows,
                *map(number, (score.precision, score.recall, score.f1)),
                score.routed_in,
                score.wrongly_routed_in,
                score.wrongly_routed_out,
                title(score),
            )
            for score in result.per_class
        ],
    )
    say(
        "",
        "Routed in counts automatic routings to the class. Wrong in and wrong out count mistaken ones to and from it.",
        *result.counting.replace(". ", ".\n").split("\n"),
    )
    notes = {
        "Unknown to the model": first_few(result.unknown_classes),
        "Absent from the file": first_few(result.absent_classes),
    }
    for note, value in notes.items():
        if value:
            say(f"{note}: {value}")


def recipes(args: Namespace) -> None:
    if args.name:
        is_model = args.name not in farz.recipes.names() and (Path(args.name) / MANIFEST).is_file()
        if is_model:
            table = read_manifest(args.name)["recipe"]
        else:
            table = (load(args.name).recipe if is_builtin(args.name) else farz.recipes.load(args.name)).to_dict()
        if args.json:
            say_json(table)
        else:
            say(*farz.recipes.to_toml(table).splitlines())
        return
    listed = [
        {
            "name": recipe.name,
            "description": recipe.description,
            "encoders": [settings.encoder for settings in recipe.encoders.values()],
        }
        for recipe in map(farz.recipes.load, farz.recipes.names())
    ]
    if args.json:
        say_json(listed)
    else:
        say(*(f"{recipe['name']:<18}{recipe['description']}" for recipe in listed))


def flags(args: Namespace) -> None:
    definitions, name = built_in(), " ".join(args.name)
    if args.signs:
        say(*sorted({*read_wordings(), *definitions.signs, *definitions.reading.ages}))
    elif not name:
        say(*(f"{name:<22}{flag.about}" for name, flag in definitions.flags.items()))
    elif flag := definitions.flags.get(name):
        say(flag.about, *(f"urgent:   {one}" for one in flag.urgent), *(f"doubtful: {one}" for one in flag.doubtful))
    elif name in definitions.reading.ages:
        say(f"A stated age of up to {definitions.reading.ages[name]} years.")
    else:
        wordings = read_wordings() | {concept.name: concept.wordings for concept in read_content().concepts.values()}
        if name not in wordings and name not in definitions.signs:
            raise unknown_name("flag or sign:", name, [*definitions.flags, *definitions.signs, *read_wordings()])
        say(*definitions.signs.get(name, []), *wordings.get(name, []))
