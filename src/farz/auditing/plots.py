"""The audit's figures."""

import textwrap
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.auditing.inspection import quote
from farz.auditing.results import WEAK_F1, EntropyBin
from farz.auditing.scoring import AuditedRows
from farz.evaluation.results import ClassScore, Scores
from farz.metrics.confidence import ReliabilityBin
from farz.model.record import FinetuningRecord
from farz.reports.figures import (
    AMBER,
    BLUE,
    GREY,
    RED,
    SIZE_AXIS,
    Figure,
    colour_of,
    dotted_line,
    figure,
    level_line,
    safe_text,
    whiskers,
)
from farz.wording import counted

_BAND_COLOURS = {"head": BLUE, "medium": AMBER, "tail": RED}
_MAX_CLASSES_IN_MATRIX = 120
"""With more, the labels can no longer be read."""


def long_tail(per_class: list[ClassScore]) -> Figure:
    traces = []
    for band, colour in _BAND_COLOURS.items():
        scores = [score for score in per_class if score.band == band and score.rows]
        values = [score.f1 for score in scores]
        traces.append(
            {
                "name": band,
                "mode": "markers",
                "x": [max(score.train_rows, 0.7) for score in scores],
                "y": values,
                "error_y": whiskers(values, [score.f1_interval for score in scores], colour),
                "marker": {"color": colour, "size": 9},
                "hoverinfo": "text",
                "text": [
                    f"{safe_text(score.name or score.label)}<br>F1 {score.f1:.2f} on "
                    f"{counted(score.rows, 'row')}; trained on {score.train_rows}"
                    for score in scores
                ],
            }
        )
    return figure(
        traces,
        "Training rows in the class",
        "F1",
        420,
        shapes=[level_line(WEAK_F1)],
        x_axis=SIZE_AXIS,
        y_axis={"range": [-0.04, 1.04]},
    )


def confusions(audited: AuditedRows) -> Figure:
    """Classes that are confused with each other sit side by side. With very many, those with most errors are shown."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    matrix = audited.confusion_matrix
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    involved = matrix.sum(axis=0) + matrix.sum(axis=1)
    shown = np.flatnonzero(involved)
    shown = shown[np.argsort(2 * matrix.diagonal()[shown] - involved[shown], kind="stable")][:_MAX_CLASSES_IN_MATRIX]
    if len(shown) > 2:
        closeness = (shares + shares.T)[np.ix_(shown, shown)]
        shown = shown[
            leaves_list(linkage(2 - closeness[np.triu_indices(len(shown), 1)], "average", optimal_ordering=True))
        ]
    titles = [audited.classes.title(at) for at in shown.tolist()]
    counts, shares = matrix[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
    hover = [
        [
            f"{count} of {safe_text(titles[row])}<br>went to {safe_text(titles[column])}" if count else ""
            for column, count in enumerate(line)
        ]
        for row, line in enumerate(counts)
    ]
    diagonal = np.eye(len(shown), dtype=bool)

    def layer(inside: Array, colours: list[str], top: float, bar: dict[str, Any]) -> dict[str, Any]:
        cells = np.where(inside & (counts > 0), shares.round(3), np.array(None)).tolist()
        return {
            "type": "heatmap",
            "z": cells,
            "text": hover,
            "hoverinfo": "text",
            "hoverongaps": False,
            "xgap": 1,
            "ygap": 1,
            "zmin": 0,
            "zmax": top,
            "colorscale": [[0, colours[0]], [1, colours[1]]],
            "colorbar": {"len": 0.3, "thickness": 10, "tickformat": ".0%"} | bar,
        }

    traces = [
        layer(diagonal, ["#e3eef6", BLUE], 1, {"y": 0.85, "title": {"text": "right"}}),
        layer(~diagonal, ["#fbe3dc", "#8f1d10"], 0.4, {"y": 0.5, "title": {"text": "wrong"}}),
    ]
    many = len(shown) > 40
    axis = {
        "tickvals": list(range(len(shown))),
        "ticktext": [safe_text(title, 34) for title in titles],
        "tickfont": {"size": 10 if many else 12},
        "showgrid": False,
    }
    return figure(
        traces,
        "Given",
        "Labelled",
        (13 if many else 22) * len(shown) + 240,
        plot_bgcolor="#fafbfc",
        meta={"least_width": (13 if many else 22) * len(shown) + 380},
        x_axis=axis | {"tickangle": -90 if many else -45},
        y_axis=axis | {"autorange": "reversed"},
    )


def vector_map(audited: AuditedRows, rows: Array, places: Array, quoting: bool) -> Figure:
    traces = []
    for number, at in enumerate(np.argsort(-np.bincount(audited.y), kind="stable")):
        if len(in_class := np.flatnonzero(audited.y[rows] == at)):
            title = audited.classes.title(at)
            hover = [
                "<br>".join(
                    [
                        f"<b>{safe_text(title)}</b>, row {audited.examples.row_numbers[row]}",
                        *map(safe_text, textwrap.wrap(quote(audited.examples.texts, row, 150), 55) if quoting else []),
                    ]
                )
                for row in rows[in_class]
            ]
            marker = {
                "size": 6,
                "opacity": 0.8,
                "color": colour_of(number),
                "symbol": ("circle", "diamond", "square", "cross")[number // 8 % 4],
            }
            x, y = places[in_class].astype(float).round(2).T.tolist()
            traces.append(
                {
                    "name": safe_text(title, 30),
                    "mode": "markers",
                    "x": x,
                    "y": y,
                    "text": hover,
                    "hoverinfo": "text",
                    "marker": marker,
                }
            )
    return figure(
        traces,
        "",
        "",
        620,
        legend={"font": {"size": 11}},
        meta={"least_width": 640},
        x_axis={"visible": False},
        y_axis={"visible": False},
    )


def training_curves(history: list[FinetuningRecord]) -> list[Figure]:
    def traces(keys: dict[str, tuple[str, str]], stars: bool = False) -> list[dict[str, Any]]:
        lines = []
        for number, run in enumerate(history):
            for key, (name, colour) in keys.items():
                values = [dict(epoch)[key] for epoch in run["epochs"]]
                kept = [stars and at + 1 == run["kept_epoch"] for at in range(len(values))]
                marker = {
                    "color": colour,
                    "size": [16 if is_kept else 5 for is_kept in kept],
                    "symbol": ["star" if is_kept else "circle" for is_kept in kept],
                }
                lines.append(
                    {
                        "name": name,
                        "mode": "lines+markers",
                        "x": list(range(1, len(values) + 1)),
                        "y": values,
                        "marker": marker,
                        "line": {"color": colour},
                        "showlegend": not number,
                        "legendgroup": name,
                    }
                )
        return lines

    losses = traces({"loss": ("training loss", GREY), "validation_loss": ("validation cross-entropy", AMBER)})
    quality = traces({"validation_macro_f1": ("validation macro-F1 (a star marks the kept epoch)", BLUE)}, stars=True)
    return [
        figure(curves, "Epoch", title, showlegend=True, x_axis={"dtick": 1})
        for curves, title in ((losses, "Loss"), (quality, "Macro-F1"))
    ]


def reliability(bins: list[ReliabilityBin]) -> Figure:
    trace = {
        "mode": "lines+markers",
        "x": [bin.confidence for bin in bins],
        "y": [bin.right for bin in bins],
        "text": [counted(bin.rows, "row") for bin in bins],
        "marker": {"color": BLUE, "size": 8},
    }
    axis = {"range": [0, 1.03], "tickformat": ".0%"}
    return figure(
        [trace], "Stated confidence", "Right", shapes=[dotted_line(x0=0, y0=0, x1=1, y1=1)], x_axis=axis, y_axis=axis
    )


def precision_by_share(scores: Scores, target: float) -> Figure:
    traces = [
        {
            "name": name,
            "mode": "lines+markers",
            "x": [point.share for point in points],
            "y": [point.precision for point in points],
            "marker": {"color": colour},
        }
        for name, points, colour in (
            ("all rows", scores.precision_by_share, BLUE),
            ("tail rows", scores.tail.precision_by_share, RED),
        )
    ]
    return figure(
        traces,
        "Share decided automatically",
        "Right among those",
        shapes=[level_line(target)],
        x_axis={"tickformat": ".0%"},
        y_axis={"tickformat": ".0%"},
    )


def errors_by_entropy(bins: list[EntropyBin]) -> Figure:
    trace = {"type": "bar", "y": [bin.error_rate for bin in bins], "marker": {"color": RED}}
    ticks = {"tickvals": list(range(len(bins))), "ticktext": [f"≤{bin.high:.2f}" for bin in bins], "tickangle": 0}
    return figure(
        [trace], "Entropy, in fifths of the rows", "Wrong", x_axis=ticks, y_axis={"tickformat": ".0%", "range": [0, 1]}
    )
