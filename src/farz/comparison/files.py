"""A comparison's results as files."""

import json
import logging
from importlib.util import find_spec
from pathlib import Path

from farz.comparison.results import Comparison
from farz.data import writing
from farz.reports.figures import dots_with_intervals

log = logging.getLogger(__name__)


def write_results(comparison: Comparison, folder: Path) -> None:
    writing.write_text(folder / "results.json", json.dumps(comparison, ensure_ascii=False, indent=1))
    writing.write_text(folder / "results.md", _markdown(comparison))
    rows = comparison.main_rows()
    writing.write_table(folder / "results.csv", list(rows[0]), [list(row.values()) for row in rows])
    if find_spec("plotly") and find_spec("jinja2"):
        writing.write_text(folder / "report.html", _page(comparison))
    else:
        log.info('For an HTML report too, run pip install ".[audit]" and this command again.')
    log.info("The tables and each run's probabilities are in %s.", folder)


def _markdown(comparison: Comparison) -> str:
    lines = []
    for table in comparison.tables():
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        lines += [f"## {table.title}", "", *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)


def _page(comparison: Comparison) -> str:
    from farz.reports.pages import render

    results = comparison.results
    scores = [(result.recipe, result.macro_f1, result.interval) for result in results]
    gaps = [(result.recipe, gap.difference, gap.interval) for result in results if (gap := result.against_best)]
    figures = {"scores": dots_with_intervals(scores, "Macro-F1")}
    if gaps:
        figures["gaps"] = dots_with_intervals(gaps, "Macro-F1 less the best's, paired", 0)
    tied = [name for name, _, (_, high) in gaps if high >= 0]
    return render("comparison.html", figures=figures, tables=comparison.tables(), tied=tied, **comparison)
