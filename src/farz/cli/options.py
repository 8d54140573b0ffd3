"""Options that several commands share."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from farz.builtin import load
from farz.cache import cache_path
from farz.data.columns import ROLES, Columns
from farz.errors import FarzError
from farz.model.consulting import why_untrusted
from farz.model.model import Model
from farz.opinion.journal import key_of
from farz.opinion.language_model import LanguageModel

log = logging.getLogger(__name__)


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


def language_model(args: Namespace, model: Model, **more: Any) -> LanguageModel | None:
    """Only the command's own --llm sends a text anywhere. No setting, variable or model folder does."""
    if not args.llm:
        if args.llm_model or (args.cases and args.command != "serve"):
            raise FarzError("--llm-model and --cases are for a language model. Give its address with --llm.")
        return None
    if not args.llm_model:
        raise FarzError("Say which of the server's models to ask, with --llm-model NAME.")
    timeout = {"timeout": args.llm_timeout} if args.llm_timeout else {}
    # The column options are those of DATA, except in `serve`, which has none.
    cases = {"cases": args.cases, "columns": model.input_columns(columns(args) if args.command == "serve" else None)}
    return LanguageModel(args.llm, args.llm_model, concurrency=args.llm_calls, **cases | timeout | more)


def warn_if_untrusted(model: Model, llm: LanguageModel) -> None:
    if why := why_untrusted(model, llm):
        log.warning("The language model's opinion is shown and decides nothing: %s.", why)


@contextmanager
def asking(args: Namespace, model: Model) -> Iterator[Model]:
    """The model with any language model of the command. Its replies are kept until the command has finished."""
    if out := getattr(args, "out", None):
        journal = out.resolve().with_name(f".{out.resolve().name}.farz-opinions")
    else:
        journal = args.data and cache_path(f"opinions-{key_of(str(args.data.resolve()))}")
    if not (llm := language_model(args, model, journal=journal)):
        yield model
        return
    if args.command != "calibrate":
        warn_if_untrusted(model, llm)
    try:
        yield model.with_llm(llm)
    finally:
        log.log(logging.WARNING if llm.usage.failures else logging.INFO, "%s", llm.usage.line)
    llm.finish()
    if journal and llm.usage.is_incomplete:
        log.info("Run the same command again to ask about those alone.")


def calls_of(model: Model) -> dict[str, int]:
    """For a command's JSON."""
    return {"llm_calls": model.adviser.usage.calls} if isinstance(model.adviser, LanguageModel) else {}
