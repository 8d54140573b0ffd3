"""farz audit."""

import json
import logging
from argparse import Namespace

from farz.auditing import advice
from farz.auditing.findings import find_all
from farz.cli import options
from farz.cli.output import say
from farz.data import writing
from farz.data.examples import read
from farz.errors import FarzError, require
from farz.model.storage.folder import load

log = logging.getLogger(__name__)
_SUSPECT_COLUMNS = ["id", "label", "suggested", "name", "suggested_name", "label_probability", "suggested_probability"]


def audit(args: Namespace) -> None:
    require("audit", "jinja2", "plotly", "umap")
    from farz.auditing.report import audit_page

    if args.out.suffix.lower() not in (".html", ".htm"):
        raise FarzError(f"The report is a web page. End {args.out.name} with .html.")
    if args.suspects:
        writing.check_ending(args.suspects)
    options.protect(args.data, args.findings, args.suspects, args.next_recipe)
    model, other = load(args.model), args.against and load(args.against)
    found, evidence = find_all(
        model, read(args.data, options.columns(args)), args.question_only, not args.no_text, other
    )
    found |= {"summary": advice.summary(found), "next_run": advice.changes(model, found)}
    recipe, recipe_file = advice.next_recipe(model, found), args.next_recipe or args.out.with_suffix(".next.toml")
    number = 1
    while not args.next_recipe and recipe_file.exists() and recipe_file.read_text("utf-8", "replace") != recipe:
        recipe_file = args.out.with_suffix(
            f".next-{(number := number + 1)}.toml"
        )  # a person may have edited the last one
    log.info("Drawing the report.")
    writing.write_text(args.out, audit_page(model, found | {"recipe_file": recipe_file.name}, evidence))
    writing.write_text(recipe_file, recipe)
    if args.findings:
        writing.write_text(args.findings, json.dumps(found, ensure_ascii=False, indent=1))
    if args.suspects:
        named = any(evidence.classes.names)
        header = [name for name in _SUSPECT_COLUMNS if named or not name.endswith("name")] + ["text"] * found[
            "quotes_text"
        ]
        writing.write_table(
            args.suspects, header, ([one[name] for name in header] for one in found["suspected_labels"])
        )
    say(*(sentence.replace("\u2068", "").replace("\u2069", "") for sentence in found["summary"]))
    log.info("Wrote %s, and the next run's recipe to %s.", args.out, recipe_file)
