"""farz predict and farz explain."""

import logging
from argparse import Namespace
from functools import partial
from typing import Any

from farz.cli import options
from farz.cli.output import say, say_json, say_table, some, title
from farz.errors import FarzError
from farz.model import explanation
from farz.model.storage.folder import load

log = logging.getLogger(__name__)


def _say_prediction(found: dict[str, Any]) -> None:
    lines = {
        "label": "-" if found["label"] is None else title(found),
        "department": found.get("department"),
        "confidence": f"{found['confidence']:.2f}",
        "entropy": found.get("entropy"),
        "review": f"yes ({found['reason']})" if found["review"] else "no",
        "candidates": some(found["candidates"], 12),
    }
    say(*(f"{name + ':':<12}{value}" for name, value in lines.items() if value not in (None, "")))
    if "probabilities" in found:
        ranked = sorted(found["probabilities"].items(), key=lambda pair: -pair[1])
        say_table(["probability", "class"], [(f"{share:.4f}", label) for label, share in ranked])


def predict(args: Namespace) -> None:
    if (args.data is None) == (args.text is None):
        raise FarzError('Give either a file (DATA --out FILE) or one text (--text "...").')
    if args.text is not None:
        if args.out or args.submission:
            raise FarzError("--text prints its result. To write a file, give a table as DATA.")
        (found,) = options.model_with_policy(args).predict([args.text], probabilities=args.probabilities)
        (say_json if args.json else _say_prediction)(found.to_dict())
        return
    if args.out is None:
        raise FarzError("Say where the predictions go, such as --out predictions.csv.")
    if args.submission and (args.probabilities or args.keep_columns):
        raise FarzError("A submission has two columns only. Leave out --probabilities and --keep-columns.")
    from farz.model.tables import classify_table
    from farz.workers import connect

    options.protect(args.data, args.out)
    model = options.model_with_policy(args)
    with connect(args.cluster) as workers:
        counts = classify_table(
            model,
            args.data,
            args.out,
            options.columns(args),
            submission=args.submission,
            probabilities=args.probabilities,
            keep_columns=args.keep_columns,
            mapper=partial(workers.map, heavy=bool(model.recipe.encoders)),
        )
    log.info("Wrote %s rows to %s; %s need review.", f"{counts['rows']:,}", args.out, f"{counts['review']:,}")
    if args.json:
        say_json(counts)


def explain(args: Namespace) -> None:
    model = load(args.model)
    found = explanation.explain(model, args.text, options.case_texts(args, model))
    if args.json:
        say_json(found)
        return
    _say_prediction(found)
    if found["label"] is None:
        return
    say("", "Words (the fall in log odds without each):")
    first = {word["word"]: word for word in reversed(found["words"])}
    words = sorted(first.values(), key=lambda word: -word["weight"])
    shown = words[:8] + [word for word in words[8:][-3:] if word["weight"] < 0]
    say_table(["weight", "at", "word"], [(f"{word['weight']:+.2f}", word["start"], word["word"]) for word in shown])
    say("", "Members:")
    say_table(
        ["member", "vote"],
        [(vote["member"], "-" if vote["label"] is None else title(vote)) for vote in found["members"]],
    )
    say("", "Similar training cases:")
    say_table(
        ["similarity", "id", "class"],
        [
            (
                f"{case['similarity']:.2f}",
                case["id"],
                title(case) + (f": {(case['text'] or '(not in the file)')[:200]}" if "text" in case else ""),
            )
            for case in found["cases"]
        ],
    )
