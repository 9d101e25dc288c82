"""Figures of SHAP values, from `Explanation.table`, in percentage points of probability."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.plots.style import (
    BRAND,
    GREY,
    NEGATIVE,
    POSITIVE,
    build_axis,
    build_figure,
    build_line,
    build_row_axis,
    build_vertical_line,
    escape_label,
    get_class_colour,
)

_MAX_ROWS = 15
_SHADES = [("low value", NEGATIVE), ("", "#5C8DB3"), ("", "#B9A9B4"), ("", "#C7835A"), ("high value", POSITIVE)]
_HALF_DOT = 0.07  # of a row
_EFFECT = "Change in probability, points"


def _compute_height(rows: int) -> int:
    return 80 + 32 * max(rows, 4)


def plot_importance(table: pd.DataFrame) -> go.Figure:
    names, values = table.iloc[:_MAX_ROWS].to_numpy().T
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": 100 * values.astype(float),
        "texttemplate": "%{x:.1f}",
        "marker": {"color": BRAND},
        "hoverinfo": "skip",
    }
    rows = build_row_axis([escape_label(name, 28) for name in names])
    return build_figure(
        [bars], height=_compute_height(len(names)), xaxis=build_axis("Mean change in probability, points"), yaxis=rows
    )


def plot_beeswarm(table: pd.DataFrame, order: Sequence[str]) -> go.Figure:
    order = order[:_MAX_ROWS]
    shown = table[table["column"].isin(order)]
    row = pd.Index(order).get_indexer(shown["column"])
    # Dots that would overlap are stacked, alternately above and below their row.
    bin_index = (shown["shap"] / (np.ptp(shown["shap"]) or 1) * 70).round()
    stack_index = shown.groupby([row, bin_index]).cumcount()
    offset = (stack_index + 1) // 2 * (-1) ** stack_index
    y = row + 0.38 * offset / np.maximum(offset.abs().groupby(row).transform("max"), 4)
    level = shown.groupby("column")["number"].rank(pct=True)
    shade = np.nan_to_num(np.ceil(level.to_numpy() * len(_SHADES)) - 1, nan=-1)
    x, y = 100 * shown["shap"].to_numpy(), y.to_numpy()
    traces = [
        {"x": x, "y": y, "text": _format_hover_text(shown), "mode": "none", "hoverinfo": "text", "showlegend": False}
    ]
    shapes = [build_vertical_line(0)]
    # The dots of one colour are the strokes of one path, which a browser draws many times as fast as markers.
    for number, (name, colour) in [(-1, ("category or missing", GREY)), *enumerate(_SHADES)]:
        if (part := shade == number).any():
            dots = zip(x[part], y[part] - _HALF_DOT, y[part] + _HALF_DOT, strict=True)
            path = "".join("M{:.5g},{:.2f}V{:.2f}".format(*dot) for dot in dots)
            shapes.append({"type": "path", "path": path, "line": {"color": colour, "width": 4.5}})
            key = {"x": [None], "y": [None], "mode": "markers", "marker": {"color": colour, "symbol": "square"}}
            traces += [key | {"name": name}] * bool(name)
    axes: dict[str, Any] = {
        "xaxis": build_axis(_EFFECT, range=np.array([-0.03, 1.03]) * (np.ptp(x) or 1) + x.min()),
        "yaxis": build_row_axis([escape_label(name, 28) for name in order]),
    }
    return build_figure(traces, height=_compute_height(len(order)), shapes=shapes, showlegend=True, **axes)


def plot_dependence(table: pd.DataFrame, classes: Sequence[str], is_number: bool) -> go.Figure:
    traces = [
        {
            "x": part["number"].to_numpy() if is_number else [escape_label(value) for value in part["value"]],
            "y": 100 * part["shap"].to_numpy(),
            "text": _format_hover_text(part),
            "name": escape_label(title, 30),
            "mode": "markers",
            "marker": {"color": get_class_colour(label), "size": 8, "opacity": 0.8, "symbol": label},
            "hoverinfo": "text",
        }
        for label, title in enumerate(classes)
        for part in [table[table["class"] == title]]
    ]
    values = build_axis(table["column"].iloc[0], type="linear" if is_number else "category")
    zero = build_line(0, 0, 1, 0, xref="paper")
    return build_figure(traces, height=400, xaxis=values, yaxis=build_axis(_EFFECT), shapes=[zero], showlegend=True)


def plot_waterfall(table: pd.DataFrame, base: float) -> go.Figure:
    ranked = table.sort_values("shap", key=np.abs, ascending=False)
    top, rest = ranked.iloc[:_MAX_ROWS], ranked.iloc[_MAX_ROWS:]
    labels = [escape_label(_format_feature_value(row), 48) for row in top.itertuples()] + ["Other features"] * bool(
        len(rest)
    )
    steps = 100 * np.r_[top["shap"], [rest["shap"].sum()] * bool(len(rest))]
    levels = 100 * base + np.r_[0, steps.cumsum()]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": steps,
        "y": np.arange(len(steps)) + 1,
        "base": levels[:-1].tolist(),
        "text": [f"{step:+.1f}" for step in steps],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [POSITIVE if step > 0 else NEGATIVE for step in steps]},
        "hoverinfo": "skip",
    }
    ends = {
        "x": levels[[0, -1]],
        "y": [0, len(steps) + 1],
        "mode": "markers+text",
        "text": [f"<b>{level:.1f}%</b>" for level in levels[[0, -1]]],
        "textposition": "middle right",
        "marker": {"color": BRAND, "size": 12, "symbol": "diamond"},
        "hoverinfo": "skip",
    }
    margin = 0.1 * np.ptp(levels) + 0.5
    return build_figure(
        [bars, ends],
        height=_compute_height(len(steps) + 2),
        xaxis=build_axis("Probability", ticksuffix="%", range=[levels.min() - margin, levels.max() + margin]),
        yaxis=build_row_axis(["<b>Average patient</b>", *labels, "<b>This sample</b>"]),
        shapes=[build_line(level, row, level, row + 1, layer="below") for row, level in enumerate(levels)],
    )


def _format_feature_value(row: pd.Series) -> str:
    value = row.value
    if not np.isnan(row.number):
        _, space, unit = value.partition(" ")
        value = format(row.number, ".4g" if abs(row.number) < 1e3 else ",.0f") + space + unit
    return f"{row.column} = {value}" if value else row.column


def _format_hover_text(table: pd.DataFrame) -> list[str]:
    return [
        escape_label(f"Row {row.sample}: {_format_feature_value(row)}, {100 * row.shap:+.1f}")
        for row in table.itertuples()
    ]
