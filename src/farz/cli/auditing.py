"""farz audit."""

from argparse import Namespace

import farz
from farz.cli import options
from farz.cli.output import say
from farz.wording import counted


def audit(args: Namespace) -> None:
    result = farz.audit(
        args.model,
        args.data,
        args.out,
        findings=args.findings,
        suspects=args.suspects,
        next_recipe=args.next_recipe,
        against=args.against,
        question_only=args.question_only,
        no_text=args.no_text,
        force=args.force,
        columns=options.columns(args),
    )
    # The marks that isolate a name are for a browser. A terminal would show them as gaps.
    say(*(sentence.replace("\u2068", "").replace("\u2069", "") for sentence in result.summary))
    n_held_out = result.coverage.held_out
    how = f"{n_held_out:,} of them while held out of training" if n_held_out else "as `evaluate` scores them"
    say(f"Macro-F1 is {result.scores.macro_f1:.3f} on {counted(result.scores.rows, 'row')}, {how}.", *result.notes)
