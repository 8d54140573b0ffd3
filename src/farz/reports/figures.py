"""Building blocks for Plotly figures, as plain data."""

import html
from collections.abc import Sequence
from typing import Any

Figure = dict[str, Any]
BLUE, AMBER, RED, GREY = "#1d6fa5", "#d9920b", "#b8402f", "#8a949e"
SIZE_AXIS = {"type": "log", "tickvals": [step * 10**power for power in range(7) for step in (1, 2, 5)]}
_GOLDEN_ANGLE = 137.5
"""Steps of this many degrees keep any number of hues apart."""


def colour_of(number: int) -> str:
    return f"hsl({(205 + number * _GOLDEN_ANGLE) % 360:.0f},65%,{(38, 55, 47)[number % 3]}%)"


def safe_text(value: object, max_length: int = 200) -> str:
    """Users' text for Plotly, which reads markup: escaped, and isolated so that it runs in its own direction."""
    text = str(value)
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    return "\u2068" + html.escape(text, quote=False) + "\u2069"


def figure(traces: list[dict[str, Any]], x: str, y: str, height: int = 360, **layout: Any) -> Figure:
    """`x` and `y` are the axes' titles. `x_axis` and `y_axis` among the layout add to those axes.

    Under `meta`, `least_width` makes it scroll on a narrow screen, and `wraps_names` breaks its long labels there.
    """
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


def dotted_line(**ends: Any) -> dict[str, Any]:
    return {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dot"}, **ends}


def level_line(y: float) -> dict[str, Any]:
    return dotted_line(xref="paper", x0=0, x1=1, y0=y, y1=y)


def whiskers(values: Sequence[Any], intervals: Sequence[Any], colour: str) -> dict[str, Any]:
    return {
        "array": [max(0, high - value) for value, (_, high) in zip(values, intervals, strict=True)],
        "arrayminus": [max(0, value - low) for value, (low, _) in zip(values, intervals, strict=True)],
        "color": colour + "77",
        "thickness": 1.2,
        "width": 0,
    }


def dots_with_intervals(
    dots: Sequence[tuple[str, float, list[float]]], title: str, reference: float | None = None
) -> Figure:
    """One dot for each name, value and interval, from top to bottom."""
    names, values, intervals = ([dot[column] for dot in dots] for column in range(3))
    trace = {
        "mode": "markers",
        "x": values,
        "y": list(range(len(dots))),
        "error_x": whiskers(values, intervals, BLUE),
        "marker": {"color": BLUE, "size": 9},
        "hoverinfo": "text",
        "text": [f"{safe_text(name)}: {round(value, 3) + 0.0:.3f}" for name, value, _ in dots],
    }
    shapes = [] if reference is None else [dotted_line(yref="paper", y0=0, y1=1, x0=reference, x1=reference)]
    axis = {
        "tickvals": trace["y"],
        "ticktext": [safe_text(name, 44) for name in names],
        "range": [len(dots) - 0.5, -0.5],
    }
    return figure([trace], title, "", 24 * len(dots) + 100, shapes=shapes, y_axis=axis, meta={"wraps_names": True})
