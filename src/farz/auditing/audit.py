"""Audit a model, and write what was asked for."""

import json
import logging
from pathlib import Path

from farz.auditing.advice import next_recipe_text, propose_changes
from farz.auditing.findings import find_all
from farz.auditing.results import Audit
from farz.auditing.summary import summarise
from farz.builtin import load
from farz.data import writing
from farz.data.columns import Columns
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.roles import Use
from farz.errors import FarzError, require
from farz.model.model import Model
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
        no_text: Whether to leave out every patient's text.
        columns: The names of the columns, where they are not the usual ones.
        vectors: For a model that was trained with your own vectors: those of these rows, or a function.
    """
    named = {"out": out, "findings": findings, "suspects": suspects, "next_recipe": next_recipe}
    paths = {name: expect_path(path, name) for name, path in named.items() if path is not None}
    _check_outputs(paths, data)
    model, other = _as_model(model), None if against is None else _as_model(against)
    examples = model.load_rows(data, columns, Use.SCORING)
    model = model.given_vectors(vectors, examples.texts)
    all_findings, audited = find_all(model, examples, question_only, not no_text, other)
    result = Audit(
        **all_findings, summary=summarise(all_findings), next_run=propose_changes(model.recipe, all_findings)
    )

    recipe_text, recipe_path = next_recipe_text(model.recipe, result), paths.get("next_recipe")
    if "out" in paths:
        from farz.auditing.report import audit_page

        recipe_path = recipe_path or _free_recipe_path(paths["out"], recipe_text)
        log.info("Drawing the report.")
        writing.write_text(paths["out"], audit_page(model, result, audited, recipe_path.name))
        log.info("Wrote %s.", paths["out"])
    if recipe_path:
        writing.write_text(recipe_path, recipe_text)
        log.info("Wrote the next run's recipe to %s.", recipe_path)
    if "findings" in paths:
        writing.write_text(paths["findings"], json.dumps(result, ensure_ascii=False, indent=1))
    if "suspects" in paths:
        _write_suspects(paths["suspects"], result, with_names=any(audited.classes.names))
    return result


def _as_model(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)


def _check_outputs(paths: dict[str, Path], data: Data) -> None:
    if "out" in paths:
        require("audit", "jinja2", "plotly", "umap")
        if paths["out"].suffix.lower() not in (".html", ".htm"):
            raise FarzError(f"The report is a web page. End {paths['out'].name} with .html.")
    if "suspects" in paths:
        writing.check_ending(paths["suspects"])
    writing.protect_inputs(data if isinstance(data, list) else [data], paths.values())


def _free_recipe_path(report: Path, recipe_text: str) -> Path:
    """A name beside the report that holds no other recipe, since a person may have edited the last one."""
    path, number = report.with_suffix(".next.toml"), 1
    while path.exists() and path.read_text("utf-8", "replace") != recipe_text:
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
    # `relabel` takes the column `label` for the truth, so it has all of a row's labels.
    rows = (
        {**suspect, "label": [suspect.label, *suspect.other_labels]} if suspect.other_labels else suspect
        for suspect in result.suspected_labels
    )
    writing.write_table(path, header, ([row[name] for name in header] for row in rows))
