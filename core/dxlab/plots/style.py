"""Colours and layout that all figures share."""

import html
import re
from typing import Any

import plotly.graph_objects as go

from dxlab.models.registry import get_estimator, is_procedure
from dxlab.utils.compat.plotly import build_unvalidated_figure

# Okabe and Ito's colours, which colour-blind readers can tell apart, on light and dark backgrounds.
NEGATIVE, POSITIVE = "#0072B2", "#D55E00"
CLASS_COLOURS = [NEGATIVE, POSITIVE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999933", "#7766CC"]
BRAND = "#1490A6"
GREY = "#8A96A0"
# Translucent, so that the theme's own text colour stays legible on them.
SHADES = [[0, "rgba(138,150,160,0.06)"], [1, "rgba(20,144,166,0.7)"]]
DIVERGING = [[0, "rgba(0,114,178,0.8)"], [0.5, "rgba(138,150,160,0.06)"], [1, "rgba(213,94,0,0.8)"]]
_CHARACTER_WIDTH, _TITLE_HEIGHT = 5.4, 26  # pixels
GUIDE = {"color": GREY, "width": 1, "dash": "dash"}


def get_model_colour(name: str, kind: str) -> str:
    return BRAND if is_procedure(name) else get_estimator(name, kind).colour


def get_class_colour(label: int) -> str:
    return CLASS_COLOURS[label % len(CLASS_COLOURS)]


def shorten_label(text: str, max_length: int) -> str:
    """Cut from the middle, since the end often tells labels apart, as "= control" or a file's number does."""
    tail_length = max_length // 2
    return text if len(text) <= max_length else f"{text[: max_length - tail_length - 1]}…{text[-tail_length:]}"


def escape_label(text: object, max_length: int = 200) -> str:
    """Shorten `text` to `max_length` and escape it, since Plotly interprets tags and links."""
    return html.escape(shorten_label(str(text), max_length), quote=False)


def build_axis(title: str = "", **options: Any) -> dict[str, Any]:
    titled = {"title": {"text": escape_label(title), "standoff": 12}} if title else {}
    return {**titled, "automargin": True, "zeroline": False, **options}


def build_percent_axis(title: str = "", **options: Any) -> dict[str, Any]:
    return build_axis(title, **{"range": [-0.02, 1.02], "tickformat": ".0%"} | options)


def build_row_axis(labels: list[str], **options: Any) -> dict[str, Any]:
    """Number the rows from the top. The axis is numeric, so that equal `labels` are not merged."""
    ticks: dict[str, Any] = {"tickvals": list(range(len(labels))), "ticktext": labels}
    return build_axis(range=[len(labels) - 0.4, -0.6], showgrid=False, **ticks, **options)


def build_error_bars(value: Any, low: Any, high: Any, **options: Any) -> dict[str, Any]:
    return {"array": high - value, "arrayminus": value - low, "thickness": 1.5, "width": 0, **options}


def build_line(x0: float, y0: float, x1: float, y1: float, **options: Any) -> dict[str, Any]:
    return {"type": "line", "x0": x0, "y0": y0, "x1": x1, "y1": y1, "line": GUIDE, **options}


def build_vertical_line(x: float, **options: Any) -> dict[str, Any]:
    return build_line(x, 0, x, 1, yref="paper", **options)


def _compute_margins(traces: list[dict[str, Any]], layout: dict[str, Any]) -> dict[str, int]:
    """Return margins that fit the labels. Plotly widens a narrow margin itself, but only by redrawing the chart."""

    def compute_margin(name: str, tick_margin: int) -> int:
        options = layout.get(name, {})
        return tick_margin + _TITLE_HEIGHT * ("title" in options) if options.get("visible", bool(options)) else 8

    labels = layout.get("yaxis", {}).get("ticktext", ["100%"])
    lines = (line for label in labels for line in html.unescape(re.sub("</?b>", "", label)).split("<br>"))
    left = compute_margin("yaxis", 26 + round(_CHARACTER_WIDTH * max(map(len, lines), default=0)))
    has_colour_bar = any("colorbar" in trace or "colorbar" in trace.get("marker", {}) for trace in traces)
    top = 42 + 19 * (sum(trace.get("showlegend", True) for trace in traces) > 3) if layout.get("showlegend") else 16
    return {"l": left, "r": 72 if has_colour_bar else 18, "t": top, "b": compute_margin("xaxis", 39)}


def build_figure(traces: list[dict[str, Any]], *, height: int = 300, **layout: Any) -> go.Figure:
    defaults = {
        "height": height,
        "margin": _compute_margins(traces, layout),
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
    }
    return build_unvalidated_figure([{"type": "scatter", **trace} for trace in traces], defaults | layout)
