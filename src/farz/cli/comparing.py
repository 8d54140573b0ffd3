"""farz compare."""

from argparse import Namespace

import farz
from farz.cli import options
from farz.cli.output import say, say_json, say_table
from farz.recipes import parse_setting
from farz.workers import is_first_process


def compare(args: Namespace) -> None:
    comparison = farz.compare(
        args.data,
        args.recipes,
        test=args.test,
        out=args.out,
        seeds=args.seeds,
        seed=args.seed,
        encoder=args.encoder,
        settings=dict(map(parse_setting, args.set)),
        ablation=args.ablation,
        predictions=args.predictions,
        priors=args.priors,
        descriptions=args.descriptions,
        time_budget=args.time_budget,
        columns=options.columns(args),
        cluster=args.cluster,
    )
    if not is_first_process():
        return
    if args.json:
        say_json(comparison)
        return
    for table in comparison.tables():
        say(table.title)
        say_table([*table.header[1:], table.header[0]], [(*row[1:], row[0]) for row in table.rows])
        say("")
    say(comparison.verdict, comparison.description)
