"""Options that several commands share."""

from argparse import Namespace

from farz.builtin import load
from farz.data.columns import Columns
from farz.model.model import Model


def columns(args: Namespace) -> Columns:
    roles = ("text", "answer", "label", "id", "group")
    return Columns(**{role: getattr(args, f"{role}_column", None) for role in roles}, sheet=args.sheet)


def model_with_policy(args: Namespace) -> Model:
    return load(args.model).with_policy(
        args.precision,
        args.coverage,
        args.rules,
        red_flags=getattr(args, "red_flags", None),
        drop_rules=args.drop_rules,
    )
