"""Options that several commands share."""

from argparse import Namespace

from farz.builtin import load
from farz.data.columns import ROLES, Columns
from farz.errors import FarzError
from farz.model.model import Model


def columns(args: Namespace) -> Columns:
    names = {role: getattr(args, f"{role}_column", None) for role in ROLES}
    return Columns(**names, sheet=args.sheet, encoding=args.encoding, header_row=args.header_row)


def pairs(items: list[str] | None, option: str) -> dict[str, str]:
    """The values of an option that takes NAME=VALUE."""
    values: dict[str, str] = {}
    for name, sign, value in (item.partition("=") for item in items or ()):
        if not sign or values.setdefault(name.strip(), value) != value:
            raise FarzError(f"{option} takes NAME=VALUE, with each NAME once.")
    return values


def model_with_policy(args: Namespace) -> Model:
    return load(args.model).with_policy(
        args.precision,
        args.coverage,
        args.rules,
        red_flags=getattr(args, "red_flags", None),
        drop_rules=args.drop_rules,
    )
