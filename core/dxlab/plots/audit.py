"""Figures of the audit."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.metrics.scores import format_score
from dxlab.plots.performance import plot_auc_intervals
from dxlab.plots.style import (
    BRAND,
    GREY,
    POSITIVE,
    build_axis,
    build_error_bars,
    build_figure,
    build_row_axis,
    build_vertical_line,
    escape_label,
)


def plot_permutation_test(null_aucs: list[float], observed_auc: float) -> go.Figure:
    counts, edges = np.histogram(null_aucs, np.arange(0, 1.01, 0.02))
    bars = {
        "type": "bar",
        "x": edges[:-1] + 0.01,
        "y": counts,
        "marker": {"color": GREY},
        "hovertemplate": "%{y} runs<extra></extra>",
    }
    annotation = {
        "x": observed_auc,
        "y": 1,
        "yref": "paper",
        "text": f"<b>True labels: {format_score('auc', observed_auc)}</b>",
        "showarrow": False,
    }
    annotation |= {"xanchor": "right" if observed_auc > 0.7 else "left", "yanchor": "top"}
    return build_figure(
        [bars],
        xaxis=build_axis("AUC", range=[min(0.3, *null_aucs, observed_auc) - 0.03, 1.01]),
        yaxis=build_axis("Permutations", range=[0, 1.2 * counts.max()]),
        shapes=[build_vertical_line(observed_auc, line={"color": BRAND, "width": 3})],
        annotations=[annotation],
        bargap=0.08,
    )


def _build_marker_trace(name: str, values: pd.DataFrame, colour: str, shift: float, symbol: str) -> dict[str, Any]:
    numbers = values.to_numpy(float).T
    bars = {"error_x": build_error_bars(*numbers, color=colour)} if len(numbers) == 3 else {}
    return {
        "x": numbers[0],
        "y": np.arange(len(values)) + shift,
        "name": name,
        "mode": "markers",
        "marker": {"color": colour, "size": 10, "symbol": symbol},
        "hovertemplate": "%{x:.3f}",
        "cliponaxis": False,
        **bars,
    }


def plot_confounders(table: pd.DataFrame) -> go.Figure:
    traces = [
        _build_marker_trace("Covariate alone", table[["auc", "auc_low", "auc_high"]], POSITIVE, -0.14, "diamond"),
        _build_marker_trace(
            "Model, within its strata",
            table[["within", "within_low", "within_high"]],
            BRAND,
            0.14,
            "circle",
        ),
    ]
    rows = build_row_axis([escape_label(title, 32) for title in table["title"]])
    scale = build_axis("AUC", range=[0.25, 1.02], showgrid=True)
    return build_figure(
        traces,
        height=max(300, 110 + 44 * len(table)),
        xaxis=scale,
        yaxis=rows,
        shapes=[build_vertical_line(0.5)],
        showlegend=True,
    )


def plot_leakage(table: pd.DataFrame, score: str, title: str) -> go.Figure:
    traces = [
        _build_marker_trace("True labels", table[[score]], POSITIVE, 0, "circle"),
        _build_marker_trace("Permuted labels", table[[f"shuffled_{score}"]], GREY, 0, "x"),
    ]
    traces[0] |= {
        "mode": "markers+text",
        "text": [f"{value:.2f}" for value in table[score]],
        "textposition": "middle right",
    }
    traces[0]["marker"]["color"] = [POSITIVE if each else BRAND for each in table["inflated"]]
    rows = build_row_axis(["<br>".join(textwrap.wrap(name, 24)) for name in table["protocol"]])
    low = min(0.45, table[[score, f"shuffled_{score}"]].min(axis=None) - 0.04)
    scale = build_axis(title, range=[low, 1.09], showgrid=True)
    baseline = build_vertical_line(table[score].iloc[0])
    return build_figure(
        traces, height=110 + 46 * len(table), xaxis=scale, yaxis=rows, shapes=[baseline], showlegend=True
    )


def plot_subgroups(table: pd.DataFrame) -> go.Figure:
    labels = [f"{escape_label(row.group, 24)} ({row.samples:,})" for row in table.itertuples()]
    return plot_auc_intervals(table, labels, [BRAND] * len(table), max(220, 70 + 40 * len(table)))


def plot_learning_curve(table: pd.DataFrame) -> go.Figure:
    values = table[["auc", "auc_low", "auc_high"]].to_numpy(float).T
    trace = {
        "x": table["patients"].to_numpy(),
        "y": values[0],
        "mode": "lines+markers",
        "line": {"color": BRAND},
        "error_y": build_error_bars(*values, color=BRAND),
        "hovertemplate": "%{x:,.0f} patients: %{y:.3f}<extra></extra>",
    }
    return build_figure(
        [trace], xaxis=build_axis("Patients in the study", rangemode="tozero"), yaxis=build_axis("Held-out AUC")
    )
