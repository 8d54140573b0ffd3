"""farz relabel."""

import logging
from argparse import Namespace

import farz
from farz.cli import options
from farz.cli.output import first_few, say, say_json
from farz.wording import counted

log = logging.getLogger(__name__)


def relabel(args: Namespace) -> None:
    renames = options.pairs(args.rename, "--rename")
    result = farz.relabel(args.data, args.out, args.corrections, renames, columns=options.columns(args))
    if args.corrections and not result.corrected:
        log.warning(
            "No label in %s differs from the data's. Write the right ones in its column label.", args.corrections
        )
    if result.new_classes:
        log.warning("The corrections start new classes: %s. Check their spelling.", first_few(result.new_classes))
    if args.json:
        say_json(result)
        return
    say(
        f"Wrote {counted(result.rows, 'row')} to {args.out}: {result.corrected:,} corrected, "
        f"{result.confirmed:,} confirmed, {result.renamed:,} in a renamed class."
    )
