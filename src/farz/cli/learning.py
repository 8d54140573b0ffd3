"""The commands that write a model: train, add, remove, calibrate and export."""

import logging
import shutil
from argparse import Namespace

import farz
from farz import exporting
from farz.builtin import load
from farz.cli import options
from farz.cli.output import first_few, number, percent, say, say_json, say_table
from farz.errors import FarzError, TrainingError
from farz.model.calibration import SMALL_MODEL_ROWS
from farz.model.model import Model
from farz.model.record import HeldOutScores, OpinionScores, UpdateRecord
from farz.model.storage.folder import check_target
from farz.model.views import ANSWERED, QUESTION, without_context
from farz.recipes import parse_setting
from farz.training.recalibrate import ROWS_TO_CALIBRATE_A_CLASS
from farz.wording import counted
from farz.workers import is_first_process

log = logging.getLogger(__name__)


def _view_name(view: str) -> str:
    plain = without_context(view)
    return ("answered texts" if plain == ANSWERED else "bare questions") + view.removeprefix(plain)


def _say_scores(scores_by_view: dict[str, HeldOutScores]) -> None:
    say_table(
        ["rows", "macro-F1", "accuracy", "automatic", "of those right", "input"],
        [
            (
                scores["rows"],
                number(scores["macro_f1"]),
                number(scores["accuracy"]),
                percent(scores["automatic_share"]),
                percent(scores["automatic_precision"]),
                _view_name(view),
            )
            for view, scores in scores_by_view.items()
            if scores["rows"]
        ],
    )


def _say_counting(model: Model, has_dev_file: bool) -> None:
    n_rows, scores = model.training["data"]["rows"], model.training["validation"]
    if (n_left_out := n_rows - scores[QUESTION]["rows"]) and not has_dev_file:
        say(
            f"Not among the bare questions: {counted(n_left_out, 'row')} that no fold held out, or without a question. "
            "A class needs two different questions to have one held out, and a large file is scored on a sample."
        )
    unweighted = [
        f"{one['unweighted_macro_f1']:.3f} on {_view_name(view)}"
        for view, one in scores.items()
        if "unweighted_macro_f1" in one
    ]
    if unweighted:
        say(
            "The rows are weighted to the class mix that --priors states. With each row counting once, as `evaluate` "
            f"and `audit` count them, macro-F1 is {', '.join(unweighted)}."
        )


def _save(model: Model, args: Namespace) -> None:
    for name, view in model.views.items():
        if model.rests_on_names(name):
            log.info("This model suggests, and decides nothing alone until `farz calibrate` has seen labelled rows.")
        elif not view.calibration.is_calibrated.any():
            log.warning("All %s will go to review: no class has enough labelled rows to measure.", _view_name(name))
        elif why := view.calibration.calibration_set.why_no_threshold(model.policy.precision):
            log.warning("All %s will go to review: %s. Add labelled rows, or lower --precision.", _view_name(name), why)
    model.save(args.out, args.force)
    log.info("Saved the model in %s.", args.out)


def _note_red_flags(model: Model) -> None:
    if own := [name for name, flag in model.policy.rules.flags.items() if not flag.off and flag.urgent + flag.doubtful]:
        log.info("Your rules add patterns to these flags: %s.", ", ".join(own))
    if model.has_red_flags:
        off = [name for name, flag in model.policy.rules.flags.items() if flag.off]
        but = f", except {', '.join(off)}" if off else ""
        log.info("Red flags are on%s: a text that may describe an emergency is marked urgent and goes to review.", but)
    elif model.policy.red_flags is None:
        log.info("Red flags are off, since the texts are not medical. To have them all the same, pass --red-flags.")
    else:
        log.warning("Red flags are off: this model marks no emergency by itself. --red-flags switches them on again.")


def train(args: Namespace) -> None:
    check_target(args.out, args.force)
    out = args.out.resolve()
    checkpoints = out.with_name(f".{out.name}.farz-checkpoints")
    try:
        model = farz.train(
            args.data or None,
            args.recipe,
            classes=args.classes,
            knowledge=args.knowledge,
            encoder=args.encoder,
            settings=dict(map(parse_setting, args.set)),
            seed=args.seed,
            columns=options.columns(args),
            dev=args.dev,
            priors=args.priors,
            precision=args.precision,
            coverage=args.coverage,
            rules=args.rules,
            red_flags=args.red_flags,
            drop_rules=args.drop_rules,
            descriptions=args.descriptions,
            time_budget=args.time_budget,
            checkpoints=checkpoints,
            cluster=args.cluster,
        )
    except TrainingError:
        shutil.rmtree(checkpoints, ignore_errors=True)
        raise
    if not is_first_process():
        return
    _save(model, args)
    shutil.rmtree(checkpoints, ignore_errors=True)
    _note_red_flags(model)
    if args.json:
        say_json(model.training)
        return
    without_rows = [model.classes.title(position) for position, size in enumerate(model.sizes) if not size]
    if not args.data:
        say(f"Made a model of {len(without_rows)} classes from their names: {first_few(without_rows)}")
        return
    say(
        f"Scores on {'the dev file' if args.dev else 'held-out rows'}, "
        f"at a target precision of {model.policy.precision:.0%}:"
    )
    _say_scores(model.training["validation"])
    _say_counting(model, has_dev_file=bool(args.dev))
    if model.sizes.sum() < SMALL_MODEL_ROWS:
        say(
            f"With under {SMALL_MODEL_ROWS} rows, a new question often has new words, and goes to review as unfamiliar."
        )
    is_calibrated = next(iter(model.views.values())).calibration.is_calibrated
    if unscored := [model.classes.title(position) for position, known in enumerate(is_calibrated) if not known]:
        say(
            f"No row of these classes was held out, so they are not scored and always go to "
            f"review: {first_few(unscored)}"
        )
    if without_rows:
        say(f"These classes have no rows, so they go by their names and always to review: {first_few(without_rows)}")


def add(args: Namespace) -> None:
    check_target(args.out, args.force)
    before = load(args.model)
    model = farz.add(before, args.data, options.columns(args), args.descriptions)
    _save(model, args)
    update: UpdateRecord = {} if model is before else model.training["updates"][-1]
    new = [model.classes.title(position) for position in range(len(before.classes), len(model.classes))]
    say(
        f"Added {counted(update.get('added', 0), 'case')} and {counted(len(new), 'new class')}"
        + (f": {first_few(new)}" if new else "")
    )
    if update.get("corrected"):
        say(f"Of those cases, {update['corrected']} take the place of the same text under another label.")
    if new:
        say(f"A new class goes to review until `farz calibrate` has seen {ROWS_TO_CALIBRATE_A_CLASS} other rows of it.")


def remove(args: Namespace) -> None:
    check_target(args.out, args.force)
    model = farz.remove(load(args.model), args.data, options.columns(args))
    _save(model, args)
    update = model.training["updates"][-1]
    say(
        f"Removed {counted(update['removed'], 'case')}; {counted(update['not_found'], 'row')} matched none.",
        "The weights that training learned from them remain. To forget them wholly, train again without them.",
    )


def calibrate(args: Namespace) -> None:
    changes = (args.data, args.precision, args.coverage, args.rules, args.red_flags)
    if all(change is None for change in changes) and not args.drop_rules:
        raise FarzError("Give a sample of your traffic as DATA, or a new --precision, --coverage or --rules.")
    check_target(args.out, args.force)
    if args.llm and not args.data:
        raise FarzError("Give labelled rows as DATA, on which to measure the language model.")
    with options.asking(args, options.model_with_policy(args)) as model:
        if args.data:
            model = farz.calibrate(model, args.data, options.columns(args))
        _save(model, args)
    _note_red_flags(model)
    say(f"Target precision {model.policy.precision:.0%}, coverage {model.policy.coverage:.0%}.")
    if not args.data:
        return
    update = model.training["updates"][-1]
    if measured := update.get("language_model"):
        _say_opinions(measured)
        return
    if adapted := update.get("adapted"):
        outcome = "differs from the model's, which is now adapted to it"
        if not adapted["changed"]:
            outcome = "does not clearly differ from the model's, which stays as it was"
        say(f"No labels were found. The class mix of the {adapted['rows']:,} texts {outcome}.")
        return
    _say_scores(update["calibrated"])
    is_calibrated = model.views[QUESTION].calibration.is_calibrated
    if waiting := [model.classes.title(position) for position, known in enumerate(is_calibrated) if not known]:
        say(f"In review until a sample has {ROWS_TO_CALIBRATE_A_CLASS} rows of each: {first_few(waiting)}")


def _say_opinions(scores_by_view: dict[str, OpinionScores]) -> None:
    say("On the rows in review:")
    say_table(
        ["opinions", "farz right", "language model right", "trusted", "input"],
        [
            (
                scores["opinions"],
                percent(scores["own_accuracy"]),
                percent(scores["opinion_accuracy"]),
                "yes" if scores["trusted"] else "no",
                _view_name(view),
            )
            for view, scores in scores_by_view.items()
        ],
    )
    if any(scores["trusted"] for scores in scores_by_view.values()):
        say("Give `predict`, `evaluate` or `serve` the same --llm-model to use it. Score it on other rows than these.")
    else:
        say("Its opinions say nothing that farz does not know, so they will be shown and will decide nothing.")


def export(args: Namespace) -> None:
    check_target(args.out, args.force)
    original = load(args.model)
    model = exporting.export(original, args.int8, args.check, options.columns(args))
    _save(model, args)
    if model is original:
        say("This model has no encoder, so it already runs without PyTorch. It was copied as it is.")
        return
    check = model.training["export"]
    say(f"Checked on {check['rows']} texts: probabilities differ by at most {check['largest_difference']:.2g}.")
    if "macro_f1" in check:
        say(f"Macro-F1 {number(check['macro_f1_before'])} before, {number(check['macro_f1'])} after.")
