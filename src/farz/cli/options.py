"""Options that several commands share."""

from argparse import Namespace
from pathlib import Path

from farz.data.columns import Columns
from farz.data.examples import read
from farz.errors import FarzError
from farz.model.explanation import CaseTexts
from farz.model.model import Model
from farz.model.storage.folder import load


def columns(args: Namespace) -> Columns:
    names = (getattr(args, f"{role}_column", None) for role in ("text", "answer", "label", "id", "group"))
    return Columns(*names, sheet=args.sheet)  # type: ignore[misc]


def model_with_policy(args: Namespace) -> Model:
    return load(args.model).with_policy(args.precision, args.coverage, args.rules)


def case_texts(args: Namespace, model: Model) -> CaseTexts | None:
    return CaseTexts.of(model, read(args.cases, columns(args), labelled=False)) if args.cases else None


def protect(data: Path, *outputs: Path | None) -> None:
    for out in outputs:
        if out and out.exists() and data.exists() and out.samefile(data):
            raise FarzError(f"{out} is the input file, which would be lost. Write to another name.")
