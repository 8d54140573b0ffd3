"""Audit a model, and write what was asked for."""

import json
import logging
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

from farz.auditing.advice import next_recipe_text, propose_changes
from farz.auditing.findings import find_all
from farz.auditing.results import Audit
from farz.auditing.summary import summarise
from farz.builtin import load
from farz.data import edits, writing
from farz.data.columns import Columns
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.errors import FarzError, require
from farz.model.model import Model
from farz.model.storage.folder import MANIFEST
from farz.settings import PathLike, expect_path

log = logging.getLogger(__name__)


def audit(
    model: Model | PathLike,
    data: Data,
    out: PathLike | None = None,
    *,
    findings: PathLike | None = None,
    suspects: PathLike | None = None,
    next_recipe: PathLike | None = None,
    against: Model | PathLike | None = None,
    question_only: bool = False,
    no_text: bool = False,
    force: bool = False,
    columns: Columns | None = None,
    vectors: OwnVectors = None,
) -> Audit:
    """Find out why a model fails, and what to try next. Only the files that are named are written.

    Args:
        model: A trained model, or its folder.
        data: The labelled rows, in any kind of table. They may be the training rows.
        out: The HTML report to write, which needs the `audit` extra. The next run's recipe is written beside it.
        findings: A JSON file to write the result to.
        suspects: A table to write the suspected labels to.
        next_recipe: A TOML file to write the next run's recipe to.
        against: Another model, or its folder, to show what changed from.
        question_only: Whether the answers are cut off first.
        no_text: Whether to leave out every patient's text, and any id or label that could hold some.
        force: Whether an output replaces a file that a person may have edited.
        columns: The names of the columns, where they are not the usual ones.
        vectors: For a model that was trained with your own vectors: those of these rows, or a function.
    """
    named = {"out": out, "findings": findings, "suspects": suspects, "next_recipe": next_recipe}
    paths = {name: expect_path(path, name) for name, path in named.items() if path is not None}
    _check_outputs(paths, data, force)
    model, other = _as_model(model), None if against is None else _as_model(against)
    examples = model.load_rows(data, columns, Use.SCORING)
    model = model.given_vectors(vectors, examples.texts)
    all_findings, audited = find_all(model, examples, question_only, not no_text, other)
    result = Audit(
        **all_findings,
        summary=summarise(all_findings),
        next_run=propose_changes(model.recipe, all_findings, other.recipe if other else None),
    )

    recipe_text, recipe_path = next_recipe_text(model.recipe, result), paths.get("next_recipe")
    if "out" in paths:
        from farz.auditing.report import audit_page

        recipe_path = recipe_path or _free_recipe_path(paths["out"], recipe_text, taken=paths.values())
        log.info("Drawing the report.")
        writing.write_text(paths["out"], audit_page(model, result, audited, recipe_path.name))
        edits.remember(paths["out"], "out")
        log.info("Wrote %s.", paths["out"])
    if recipe_path:
        writing.write_text(recipe_path, recipe_text)
        edits.remember(recipe_path, "next_recipe")
        log.info("Wrote the next run's recipe to %s.", recipe_path)
    if "findings" in paths:
        writing.write_text(paths["findings"], json.dumps(result, ensure_ascii=False, indent=1))
        edits.remember(paths["findings"], "findings")
        log.info("Wrote %s.", paths["findings"])
    if "suspects" in paths:
        _write_suspects(paths["suspects"], result, with_names=any(audited.classes.names))
    return result


def _as_model(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)


def _check_outputs(paths: dict[str, Path], data: Data, force: bool) -> None:
    if "out" in paths:
        require("audit", "jinja2", "plotly", "umap")
        if paths["out"].suffix.lower() not in (".html", ".htm"):
            raise FarzError(f"The report is a web page. End {paths['out'].name} with .html.")
    if "suspects" in paths:
        writing.check_ending(paths["suspects"])
    if "next_recipe" in paths and paths["next_recipe"].suffix.lower() != ".toml":
        raise FarzError(
            f"`farz train` knows a recipe's file by its ending. End {paths['next_recipe'].name} with .toml."
        )
    for (name, path), (other_name, other_path) in combinations(paths.items(), 2):
        if str(path.resolve()).casefold() == str(other_path.resolve()).casefold():
            raise FarzError(f"{path} is named for both {name} and {other_name}. Give each a file of its own.")
    for name, path in paths.items():
        if path.name == MANIFEST and path.exists():
            raise FarzError(f"{path} belongs to a model. Write to another name.")
        is_for_editing = name == "suspects" or path.suffix.lower() not in (".json", ".html", ".htm")
        if not force and edits.is_someone_elses(path, name) and (is_for_editing or edits.is_known(path)):
            raise FarzError(
                f"{path} may hold someone's edits, or another output. Write to another name, or pass --force."
            )
    writing.protect_inputs(data if isinstance(data, list) else [data], paths.values())


def _free_recipe_path(report: Path, recipe_text: str, taken: Collection[Path]) -> Path:
    """A name beside the report that holds no other recipe, since a person may have edited the last one."""
    path, number = report.with_suffix(".next.toml"), 1
    while path in taken or (path.exists() and path.read_text("utf-8", "replace") != recipe_text):
        number += 1
        path = report.with_suffix(f".next-{number}.toml")
    return path


def _write_suspects(path: Path, result: Audit, with_names: bool) -> None:
    header = ["id", "label", "suggested"]
    if with_names:
        header += ["name", "suggested_name"]
    header += ["label_probability", "suggested_probability"]
    if result.quotes_text:
        header.append("text")
    header.append("row")
    # `relabel` takes the column `label` for the truth, so it has all of a row's labels.
    rows: Iterable[Mapping[str, Any]] = (
        {**suspect, "label": [suspect.label, *suspect.other_labels]} if suspect.other_labels else suspect
        for suspect in result.suspected_labels
    )
    if result.quotes_text and path.suffix.lower() == ".xlsx":
        rows = ({**row, "text": row["text"][: writing.EXCEL_CELL]} for row in rows)
    writing.write_table(path, header, ([row[name] for name in header] for row in rows))
    edits.remember(path, "suspects")
