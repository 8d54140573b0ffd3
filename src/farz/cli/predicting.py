"""farz predict, farz explain and farz suggest."""

import logging
from argparse import Namespace
from collections.abc import Mapping
from functools import partial
from typing import Any

import farz
from farz.cli import options
from farz.cli.output import first_few, say, say_json, say_table, title
from farz.errors import FarzError
from farz.wording import counted, signed
from farz.workers import connect

log = logging.getLogger(__name__)
# How much fits on a terminal's screen.
_SHOWN_CANDIDATES, _SHOWN_WORDS_FOR, _SHOWN_WORDS_AGAINST, _SHOWN_CHARACTERS = 12, 8, 3, 200


def _say_prediction(prediction: Mapping[str, Any]) -> None:
    lines = {
        "URGENT": "This may be an emergency. A person should see it now." if prediction["urgent"] else None,
        "label": "-" if prediction["label"] is None else title(prediction),
        "department": prediction.get("department"),
        "confidence": f"{prediction['confidence']:.2f}",
        "entropy": prediction.get("entropy"),
        "opinion": prediction.get("opinion"),
        "review": f"yes ({prediction['reason']})" if prediction["review"] else "no",
        "flags": ", ".join(prediction["flags"]),
        "candidates": first_few(prediction["candidates"], _SHOWN_CANDIDATES),
    }
    say(*(f"{name + ':':<12}{value}" for name, value in lines.items() if value not in (None, "")))
    if "probabilities" in prediction:
        ranked = sorted(prediction["probabilities"].items(), key=lambda pair: -pair[1])
        say_table(["probability", "class"], [(f"{share:.4f}", label) for label, share in ranked])


def predict(args: Namespace) -> None:
    if (args.data is None) == (args.text is None):
        raise FarzError('Give either a file (DATA --out FILE) or one text (--text "...").')
    if args.text is None:
        _predict_file(args)
        return
    if args.out or args.submission:
        raise FarzError("--text prints its result. To write a file, give a table as DATA.")
    model, context = options.model_with_policy(args), options.pairs(args.context, "--context")
    with options.asking(args, model) as model:
        (prediction,) = model.predict([args.text], probabilities=args.probabilities, context=context)
    (say_json if args.json else _say_prediction)(prediction.to_dict())


def _predict_file(args: Namespace) -> None:
    from farz.data import writing
    from farz.data.reading import open_table
    from farz.data.roles import Use, find_roles
    from farz.model.tables import classify_table

    if args.out is None:
        raise FarzError("Say where the predictions go, such as --out predictions.csv.")
    if args.submission and (args.probabilities or args.keep_columns):
        raise FarzError("A submission has two columns only. Leave out --probabilities and --keep-columns.")
    if args.context:
        raise FarzError("--context is for --text. For a file, name the column with --context-column.")
    writing.check_ending(args.out)
    writing.protect_inputs([args.data], [args.out])
    model = options.model_with_policy(args)
    columns = model.input_columns(options.columns(args))
    table = open_table(args.data, columns)
    with connect(args.cluster, spare_threads=1) as workers, options.asking(args, model) as model:
        counts = classify_table(
            model,
            table,
            find_roles(table, columns, Use.PREDICTING),
            args.out,
            submission=args.submission,
            probabilities=args.probabilities,
            keep_columns_of=args.data if args.keep_columns else None,
            mapper=partial(workers.map, heavy=model.recipe.is_heavy),
        )
    counts.account.tell()
    log.info("Wrote %s to %s, with %s for review.", counted(counts.rows, "row"), args.out, f"{counts.review:,}")
    if counts.empty:
        log.warning("Rows without any words, which got no label: %s.", f"{counts.empty:,}")
    if counts.urgent:
        what = "A submission does not mark them" if args.submission else "The column urgent marks them"
        log.warning("%s of the rows may describe an emergency. %s.", f"{counts.urgent:,}", what)
    if args.json:
        say_json({"rows": counts.rows, "review": counts.review, "urgent": counts.urgent} | options.calls_of(model))


def explain(args: Namespace) -> None:
    explanation = farz.explain(
        farz.load(args.model),
        args.text,
        args.cases,
        columns=options.columns(args),
        context=options.pairs(args.context, "--context"),
    )
    if args.json:
        say_json(explanation)
        return
    _say_prediction(explanation)
    if explanation.label is None:
        return

    say("", "Words, by their share of the label's probability (+ speaks for it, - against it):")
    first_occurrences = {word.word: word for word in reversed(explanation.words)}
    words = sorted(first_occurrences.values(), key=lambda word: -word.weight)
    against = [word for word in words[_SHOWN_WORDS_FOR:][-_SHOWN_WORDS_AGAINST:] if word.weight < 0]
    shown = words[:_SHOWN_WORDS_FOR] + against
    say_table(["weight", "at", "word"], [(signed(word.weight, 2), word.start, word.word) for word in shown])

    if explanation.concepts:
        say("", "Medical concepts:")
        named = [
            (f"{one.concept} (denied)" if one.denied else one.concept, one.kind, one.words)
            for one in explanation.concepts
        ]
        say_table(["concept", "kind", "words"], named)

    say("", "Members:")
    votes = [(vote.member, "-" if vote.label is None else title(vote)) for vote in explanation.members]
    say_table(["member", "vote"], votes)

    if not explanation.cases:
        return
    say("", "Similar training cases:")
    rows = []
    for case in explanation.cases:
        quoted = f": {(case['text'] or '(not in the file)')[:_SHOWN_CHARACTERS]}" if "text" in case else ""
        rows.append((f"{case.similarity:.2f}", case.id, title(case) + quoted))
    say_table(["similarity", "id", "class"], rows)


def suggest(args: Namespace) -> None:
    from farz.data import writing
    from farz.training.suggest import FIELDS

    writing.check_ending(args.out)
    writing.protect_inputs([args.data], [args.out])
    if args.out.is_file() and not args.force:
        raise FarzError(f"{args.out} exists, and may hold someone's labels. Choose another --out, or pass --force.")
    suggestions = farz.suggest(farz.load(args.model), args.data, args.rows, columns=options.columns(args))
    writing.write_table(args.out, FIELDS, ([suggestion[field] for field in FIELDS] for suggestion in suggestions))
    log.info(
        "Wrote %s to %s. Fill in the column label, and train with them.", counted(len(suggestions), "row"), args.out
    )
