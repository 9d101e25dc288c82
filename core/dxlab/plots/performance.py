"""Figures of held-out performance."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.metrics.scores import format_mean_count
from dxlab.models.registry import get_model_title
from dxlab.plots.style import (
    BRAND,
    build_axis,
    build_error_bars,
    build_figure,
    build_line,
    build_percent_axis,
    build_row_axis,
    build_vertical_line,
    escape_label,
    get_model_colour,
    shorten_label,
)

# Indexed by true class, then by predicted class.
_OUTCOMES = [["true negatives", "false positives"], ["false negatives", "true positives"]]


def plot_auc_ranking(board: pd.DataFrame, kind: str) -> go.Figure:
    colours = [get_model_colour(name, kind) for name in board["name"]]
    labels = [
        title.replace(" (", "<br>(").replace(", ", ",<br>", "(" not in title) if len(title) > 20 else title
        for title in board["title"]
    ]
    return plot_auc_intervals(board, labels, colours, max(380, 36 * len(board)))


def plot_study_comparison(studies: pd.DataFrame) -> go.Figure:
    labels = [
        f"<b>{escape_label(task, 44)}</b><br>{escape_label(choices or recipe, 70)}"
        for recipe, (task, _, choices) in zip(
            studies["Recipe"], (name.partition(" · ") for name in studies["Study"]), strict=True
        )
    ]
    return plot_auc_intervals(studies, labels, [BRAND] * len(studies), 70 + 48 * len(studies))


def plot_auc_intervals(table: pd.DataFrame, labels: list[str], colours: list[str], height: int) -> go.Figure:
    estimates = table[["auc", "auc_low", "auc_high"]].to_numpy(float)
    (value, low, high), rows = estimates.T, np.arange(len(table))
    # Bars, since one trace's error bars cannot differ in colour, and a trace for each row is slow to draw.
    spans = {
        "type": "bar",
        "orientation": "h",
        "base": low.tolist(),
        "x": high - low,
        "y": rows,
        "width": 2.2 * len(rows) / height,
    }
    points = {
        "x": value,
        "y": rows,
        "mode": "markers+text",
        "text": ["" if np.isnan(each) else f"{each:.3f}" for each in value],
        "textposition": "top center",
        "textfont": {"size": 11},
        "marker": {"color": colours, "size": 9},
        "hovertext": ["{:.3f} ({:.3f} to {:.3f})".format(*each) for each in estimates],
        "hoverinfo": "text",
        "cliponaxis": False,
    }
    traces = [spans | {"marker": {"color": colours, "line": {"width": 0}}, "hoverinfo": "skip"}, points]
    lowest = np.nan_to_num(estimates[:, 1], nan=0.5).min()
    scale = build_axis("AUC", range=[lowest - 0.1 * (1 - lowest) - 0.002, 1 + 0.08 * (1 - lowest)], showgrid=True)
    return build_figure(
        traces, height=height, xaxis=scale, yaxis=build_row_axis(labels), shapes=[build_vertical_line(0.5)]
    )


def _build_model_traces(
    points: pd.DataFrame, x: pd.Series, y: pd.Series, chosen: str, kind: str
) -> list[dict[str, Any]]:
    return [
        {
            "x": x.to_numpy()[rows],
            "y": y.to_numpy()[rows],
            "customdata": points["threshold"].to_numpy()[rows],
            "name": get_model_title(name, kind),
            "mode": "lines",
            "line": {"color": get_model_colour(name, kind), "width": 3 if name == chosen else 1.2},
            "hovertemplate": "%{x:.0%}, %{y:.0%} at threshold %{customdata:.2f}",
        }
        for name in points["model"].unique()
        for rows in [(points["model"] == name).to_numpy()]
    ]


def _build_legend(points: pd.DataFrame) -> dict[str, Any]:
    return {"showlegend": points["model"].nunique() > 1, "legend": {"font": {"size": 11}}}


def plot_roc(points: pd.DataFrame, model: str, kind: str) -> go.Figure:
    traces = _build_model_traces(points, 1 - points["specificity"], points["sensitivity"], model, kind)
    axes: dict[str, Any] = {
        "xaxis": build_percent_axis("False positive rate"),
        "yaxis": build_percent_axis("Sensitivity"),
    }
    return build_figure(traces, shapes=[build_line(0, 0, 1, 1)], **axes, **_build_legend(points))


def plot_precision_recall(points: pd.DataFrame, model: str, kind: str, prevalence: float) -> go.Figure:
    traces = _build_model_traces(points, points["sensitivity"], points["ppv"], model, kind)
    axes: dict[str, Any] = {
        "xaxis": build_percent_axis("Recall (sensitivity)"),
        "yaxis": build_percent_axis("Precision (PPV)"),
    }
    return build_figure(traces, shapes=[build_line(0, prevalence, 1, prevalence)], **axes, **_build_legend(points))


def plot_calibration(bins: pd.DataFrame, model: str, kind: str) -> go.Figure:
    observed = bins[["observed", "low", "high"]].to_numpy().T
    trace = {
        "x": bins["predicted"].to_numpy(),
        "y": observed[0],
        "mode": "lines+markers",
        "line": {"color": get_model_colour(model, kind)},
        "marker": {"size": 9},
        "error_y": build_error_bars(*observed, color=get_model_colour(model, kind)),
        "hovertemplate": "predicted %{x:.0%}, observed %{y:.0%}<extra></extra>",
    }
    axes: dict[str, Any] = {
        "xaxis": build_percent_axis("Predicted probability"),
        "yaxis": build_percent_axis("Observed frequency"),
    }
    return build_figure([trace], shapes=[build_line(0, 0, 1, 1)], **axes)


def _wrap_label(name: str) -> str:
    """In short lines, since a wide label leaves the cells too narrow for their text."""
    return "<br>".join(map(escape_label, textwrap.wrap(shorten_label(str(name), 24), 12)))


def plot_confusion_matrix(counts: pd.DataFrame) -> go.Figure:
    """Draw correct predictions in teal and errors in orange, with opacity by fraction of the true class."""
    values, names = counts.to_numpy(), [_wrap_label(name) for name in counts.columns]
    fractions = values / np.maximum(values.sum(axis=1, keepdims=True), 1)
    outcomes = [[name.replace(" ", "<br>") for name in row] for row in _OUTCOMES] if len(values) == 2 else None
    annotations = [
        {
            "x": column,
            "y": row,
            "text": f"<b>{format_mean_count(count)}</b><br><span style='font-size:11px'>{outcomes[row][column]}</span>"
            if outcomes
            else format_mean_count(count),
            "showarrow": False,
            "font": {"size": 15 if outcomes else 13 if len(values) <= 4 else 10},
        }
        for (row, column), count in np.ndenumerate(values)
    ]
    trace = {
        "type": "heatmap",
        "z": np.where(np.eye(len(values)), fractions, -fractions).tolist(),
        "zmin": -1,
        "zmax": 1,
        "colorscale": [
            [0, "rgba(213,94,0,0.7)"],
            [0.5, "rgba(138,150,160,0.06)"],
            [1, "rgba(20,144,166,0.6)"],
        ],
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        "hoverinfo": "skip",
    }
    ticks = {"tickvals": list(range(len(names))), "ticktext": names, "showgrid": False}
    rows = build_axis("True class", autorange="reversed", **ticks)
    return build_figure(
        [trace],
        xaxis=build_axis("Predicted class", tickangle=-35 if len(names) > 3 else 0, ticklabeloverflow="allow", **ticks),
        yaxis=rows,
        annotations=annotations,
    )
