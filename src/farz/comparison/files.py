"""A comparison's results as files."""

import json
import logging
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from farz.comparison.latex import latex_table
from farz.comparison.results import METHOD, Comparison, RecipeResult
from farz.data import edits, writing
from farz.reports.figures import SIZE_AXIS, Figure, colour_of, dots_with_intervals, figure, safe_text

log = logging.getLogger(__name__)
FILE_NAMES = ("results.json", "results.md", "results.tex", "results.csv", "report.html")
_TREND_POINTS, _TREND_WIDTH = 30, 0.5
"""A recipe's line is the mean F1 of the classes within about this far, in the log of their size."""


def write_results(comparison: Comparison, folder: Path) -> None:
    rows = comparison.main_rows()
    texts = {
        "results.json": json.dumps(comparison, ensure_ascii=False, indent=1),
        "results.md": _markdown(comparison),
        "results.tex": latex_table(comparison),
    }
    if find_spec("plotly") and find_spec("jinja2"):
        texts["report.html"] = _page(comparison)
    else:
        log.info('For an HTML report too, run pip install ".[audit]" and this command again.')
    # Results that came without their hashes are replaced, or a program would go on reading them.
    is_unrecorded = (folder / "results.json").exists() and not edits.is_known(folder / "results.json")
    paths = {name: folder / name if is_unrecorded else _unedited(folder / name) for name in [*texts, "results.csv"]}
    for name, text in texts.items():
        writing.write_text(paths[name], text)
    writing.write_table(paths["results.csv"], list(rows[0]), [list(row.values()) for row in rows])
    for path in paths.values():
        edits.remember(path, "comparison")
    log.info("The tables and each run's probabilities are in %s.", folder)


def _unedited(wanted: Path) -> Path:
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in count(2))
    path = next(path for path in chain([wanted], numbered) if not edits.is_someone_elses(path, "comparison"))
    if path != wanted:
        log.warning("%s was edited or is another output, so it stays. The new results are in %s.", wanted, path.name)
    return path


def _markdown(comparison: Comparison) -> str:
    lines = [*(f"- {sentence}" for sentence in comparison.sentences), ""]
    for table in comparison.tables():
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        cells = [[cell.replace("|", "\\|") for cell in row] for row in rows]
        lines += [f"## {table.title}", "", *(f"| {' | '.join(row)} |" for row in cells), ""]
    return "\n".join(lines)


def _page(comparison: Comparison) -> str:
    from farz.reports.pages import render

    results = comparison.results
    scores = [(result.recipe, result.macro_f1, result.interval) for result in results]
    gaps = [(result.recipe, gap.difference, gap.interval) for result in results if (gap := result.against_best)]
    figures = {"scores": dots_with_intervals(scores, "Macro-F1"), "sizes": _by_class_size(results)}
    if gaps:
        figures["gaps"] = dots_with_intervals(gaps, "Less the best's, paired", 0)
    return render("comparison.html", figures=figures, comparison=comparison, method=METHOD)


def _by_class_size(results: list[RecipeResult]) -> Figure:
    traces: list[dict[str, Any]] = []
    for number, result in enumerate(results):
        sizes = np.array([max(score.train_rows, 0.7) for score in result.by_class])
        f1 = np.array([score.f1 for score in result.by_class])
        along = np.geomspace(sizes.min(), sizes.max(), _TREND_POINTS)
        nearness = np.exp(-((np.log(along[:, None] / sizes) / _TREND_WIDTH) ** 2) / 2)
        shared = {"name": safe_text(result.recipe, 30), "legendgroup": str(number)}
        hover = [f"{shared['name']}<br>{safe_text(score.class_ or '-')}: {score.f1:.2f}" for score in result.by_class]
        trend = {"x": along.tolist(), "y": (nearness @ f1 / nearness.sum(axis=1)).tolist(), "hoverinfo": "skip"}
        dots = {"x": sizes.tolist(), "y": f1.tolist(), "text": hover, "hoverinfo": "text", "showlegend": False}
        traces.append(shared | trend | {"mode": "lines", "line": {"color": colour_of(number), "width": 3}})
        traces.append(shared | dots | {"mode": "markers", "marker": {"color": colour_of(number), "opacity": 0.45}})
    return figure(traces, "Training rows in the class", "F1", 460, x_axis=SIZE_AXIS, y_axis={"range": [-0.04, 1.04]})
