"""Plotly figures, as plain data."""

import html
import textwrap
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.auditing.evidence import Evidence
from farz.auditing.examples import quote
from farz.auditing.findings import WEAK_F1, confusion_matrix

Figure = dict[str, Any]
_BLUE, _AMBER, _RED, _GREY = "#1d6fa5", "#d9920b", "#b8402f", "#8a949e"
_BANDS = {"head": _BLUE, "medium": _AMBER, "tail": _RED}
_MOST_IN_MATRIX = 120


def _text(value: object, most: int = 200) -> str:
    """Users' text for Plotly, which reads markup: escaped, and isolated so that it runs in its own direction."""
    text = str(value)
    return "\u2068" + html.escape(text if len(text) <= most else text[: most - 1] + "…", quote=False) + "\u2069"


def _figure(traces: list[dict[str, Any]], x: str, y: str, height: int = 360, **layout: Any) -> Figure:
    axes = {
        f"{name}axis": {
            "title": {"text": title, "standoff": 10},
            "automargin": True,
            "gridcolor": "#e9edf0",
            "zeroline": False,
        }
        | layout.pop(f"{name}_axis", {})
        for name, title in (("x", x), ("y", y))
    }
    shared = {
        "height": height,
        "margin": {"l": 50, "r": 20, "t": 36, "b": 45},
        "font": {"family": "system-ui, 'Noto Sans Arabic', Tahoma, sans-serif", "size": 13, "color": "#22303c"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
    }
    return {"data": traces, "layout": shared | axes | layout}


def _line(colour: str = _GREY, **ends: Any) -> dict[str, Any]:
    return {"type": "line", "line": {"color": colour, "width": 1, "dash": "dot"}, **ends}


def _level(y: float) -> dict[str, Any]:
    return _line(xref="paper", x0=0, x1=1, y0=y, y1=y)


def _whiskers(values: list[float], intervals: list[list[float]], colour: str) -> dict[str, Any]:
    return {
        "array": [max(0, high - value) for value, (_, high) in zip(values, intervals, strict=True)],
        "arrayminus": [max(0, value - low) for value, (low, _) in zip(values, intervals, strict=True)],
        "color": colour + "77",
        "thickness": 1.2,
        "width": 0,
    }


def long_tail(per_class: list[dict[str, Any]]) -> Figure:
    traces = []
    for band, colour in _BANDS.items():
        own = [one for one in per_class if one["band"] == band and one["rows"]]
        values = [one["f1"] for one in own]
        traces.append(
            {
                "name": band,
                "mode": "markers",
                "x": [max(one["train_rows"], 0.7) for one in own],
                "y": values,
                "error_y": _whiskers(values, [one["f1_interval"] for one in own], colour),
                "marker": {"color": colour, "size": 9},
                "hoverinfo": "text",
                "text": [
                    f"{_text(one['name'] or one['label'])}<br>F1 {one['f1']:.2f} on "
                    f"{one['rows']} rows; trained on {one['train_rows']}"
                    for one in own
                ],
            }
        )
    ticks = [step * 10**power for power in range(7) for step in (1, 2, 5)]
    return _figure(
        traces,
        "Training rows in the class",
        "F1",
        420,
        shapes=[_level(WEAK_F1)],
        x_axis={"type": "log", "tickvals": ticks},
        y_axis={"range": [-0.04, 1.04]},
    )


def confusions(evidence: Evidence) -> Figure:
    """Classes that are confused with each other sit side by side. With very many, those with most errors are shown."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    matrix = confusion_matrix(evidence)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    involved = matrix.sum(axis=0) + matrix.sum(axis=1)
    shown = np.flatnonzero(involved)
    shown = shown[np.argsort(2 * matrix.diagonal()[shown] - involved[shown], kind="stable")][:_MOST_IN_MATRIX]
    if len(shown) > 2:
        closeness = (shares + shares.T)[np.ix_(shown, shown)]
        shown = shown[
            leaves_list(linkage(2 - closeness[np.triu_indices(len(shown), 1)], "average", optimal_ordering=True))
        ]
    titles = [evidence.classes.title(at) for at in shown.tolist()]
    counts, shares = matrix[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
    hover = [
        [
            f"{count} of {_text(titles[row])}<br>went to {_text(titles[column])}" if count else ""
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
        layer(diagonal, ["#e3eef6", _BLUE], 1, {"y": 0.85, "title": {"text": "right"}}),
        layer(~diagonal, ["#fbe3dc", "#8f1d10"], 0.4, {"y": 0.5, "title": {"text": "wrong"}}),
    ]
    many = len(shown) > 40
    axis = {
        "tickvals": list(range(len(shown))),
        "ticktext": [_text(title, 34) for title in titles],
        "tickfont": {"size": 10 if many else 12},
        "showgrid": False,
    }
    return _figure(
        traces,
        "Given",
        "Labelled",
        (13 if many else 22) * len(shown) + 240,
        plot_bgcolor="#fafbfc",
        x_axis=axis | {"tickangle": -90 if many else -45},
        y_axis=axis | {"autorange": "reversed"},
    )


def vector_map(evidence: Evidence, rows: Array, places: Array, quoting: bool) -> Figure:
    traces = []
    for number, at in enumerate(np.argsort(-np.bincount(evidence.y), kind="stable")):
        if len(own := np.flatnonzero(evidence.y[rows] == at)):
            title = evidence.classes.title(at)
            hover = [
                "<br>".join(
                    [
                        f"<b>{_text(title)}</b>, id {_text(evidence.data.ids[row])}",
                        *map(_text, textwrap.wrap(quote(evidence.data.texts, row, 150), 55) if quoting else []),
                    ]
                )
                for row in rows[own]
            ]
            marker = {
                "size": 6,
                "opacity": 0.8,
                "color": f"hsl({number * 137.5 % 360:.0f},65%,{(38, 55, 47)[number % 3]}%)",
                "symbol": ("circle", "diamond", "square", "cross")[number // 8 % 4],
            }
            x, y = places[own].astype(float).round(2).T.tolist()
            traces.append(
                {
                    "name": _text(title, 30),
                    "mode": "markers",
                    "x": x,
                    "y": y,
                    "text": hover,
                    "hoverinfo": "text",
                    "marker": marker,
                }
            )
    return _figure(
        traces, "", "", 620, legend={"font": {"size": 11}}, x_axis={"visible": False}, y_axis={"visible": False}
    )


def training_curves(history: list[dict[str, Any]]) -> list[Figure]:
    def traces(keys: dict[str, tuple[str, str]], stars: bool = False) -> list[dict[str, Any]]:
        made = []
        for number, run in enumerate(history):
            for key, (name, colour) in keys.items():
                values = [epoch[key] for epoch in run["epochs"]]
                kept = [stars and at + 1 == run["kept_epoch"] for at in range(len(values))]
                marker = {
                    "color": colour,
                    "size": [16 if one else 5 for one in kept],
                    "symbol": ["star" if one else "circle" for one in kept],
                }
                made.append(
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
        return made

    losses = traces({"loss": ("training loss", _GREY), "validation_loss": ("validation cross-entropy", _AMBER)})
    quality = traces({"validation_macro_f1": ("validation macro-F1 (a star marks the kept epoch)", _BLUE)}, stars=True)
    return [
        _figure(one, "Epoch", title, showlegend=True, x_axis={"dtick": 1})
        for one, title in ((losses, "Loss"), (quality, "Macro-F1"))
    ]


def reliability(bins: list[dict[str, float]]) -> Figure:
    trace = {
        "mode": "lines+markers",
        "x": [one["confidence"] for one in bins],
        "y": [one["right"] for one in bins],
        "text": [f"{one['rows']} rows" for one in bins],
        "marker": {"color": _BLUE, "size": 8},
    }
    axis = {"range": [0, 1.03], "tickformat": ".0%"}
    return _figure(
        [trace], "Stated confidence", "Right", shapes=[_line(x0=0, y0=0, x1=1, y1=1)], x_axis=axis, y_axis=axis
    )


def precision_by_share(scored: dict[str, Any], target: float) -> Figure:
    traces = [
        {
            "name": name,
            "mode": "lines+markers",
            "x": [one["share"] for one in points],
            "y": [one["precision"] for one in points],
            "marker": {"color": colour},
        }
        for name, points, colour in (
            ("all rows", scored["precision_by_share"], _BLUE),
            ("tail rows", scored["tail"]["precision_by_share"], _RED),
        )
    ]
    return _figure(
        traces,
        "Share decided automatically",
        "Right among those",
        shapes=[_level(target)],
        x_axis={"tickformat": ".0%"},
        y_axis={"tickformat": ".0%"},
    )


def errors_by_entropy(bins: list[dict[str, Any]]) -> Figure:
    trace = {"type": "bar", "y": [one["error_rate"] for one in bins], "marker": {"color": _RED}}
    ticks = {"tickvals": list(range(len(bins))), "ticktext": [f"≤{one['high']:.2f}" for one in bins], "tickangle": 0}
    return _figure(
        [trace], "Entropy, in fifths of the rows", "Wrong", x_axis=ticks, y_axis={"tickformat": ".0%", "range": [0, 1]}
    )


def intervals(
    names: list[str], values: list[float], bounds: list[list[float]], title: str, reference: float | None = None
) -> Figure:
    """One dot with its interval for each name, top to bottom."""
    trace = {
        "mode": "markers",
        "x": values,
        "y": list(range(len(names))),
        "error_x": _whiskers(values, bounds, _BLUE),
        "marker": {"color": _BLUE, "size": 9},
        "hoverinfo": "text",
        "text": [f"{_text(name)}: {value:.3f}" for name, value in zip(names, values, strict=True)],
    }
    shapes = [] if reference is None else [_line(yref="paper", y0=0, y1=1, x0=reference, x1=reference)]
    axis = {"tickvals": trace["y"], "ticktext": [_text(name, 44) for name in names], "range": [len(names) - 0.5, -0.5]}
    return _figure([trace], title, "", 24 * len(names) + 100, shapes=shapes, y_axis=axis)
