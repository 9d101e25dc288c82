"""Figures of the preprocessing grid and of feature selection."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.plots.style import (
    BRAND,
    GREY,
    SHADES,
    build_axis,
    build_error_bars,
    build_figure,
    build_line,
    build_row_axis,
    build_vertical_line,
    escape_label,
)


def plot_grid_heatmap(aucs: pd.DataFrame) -> go.Figure:
    """`aucs` has a row for each preprocessing variant and a column for each model; NaN is left blank."""
    known = aucs.to_numpy(float)[aucs.notna().to_numpy()]
    low, high = (np.quantile(known, 0.05), known.max()) if len(known) else (0.5, 1)
    heatmap = {
        "type": "heatmap",
        "z": aucs.to_numpy(float),
        "text": [["" if np.isnan(auc) else f"{auc:.2f}" for auc in row] for row in aucs.to_numpy(float)],
        "customdata": [[f"{model}, {recipe}" for model in aucs.columns] for recipe in aucs.index],
        "zmin": min(low, high - 0.05),  # so that negligible differences do not span the scale
        "zmax": high,
        "colorscale": SHADES,
        "showscale": False,
        "texttemplate": "%{text}",
        "textfont": {"size": 12},
        "hovertemplate": "%{customdata}: %{z:.3f}<extra></extra>",
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
    }
    x_axis = build_axis(
        tickvals=list(range(aucs.shape[1])), ticktext=list(aucs.columns), side="top", showgrid=False, tickangle=-50
    )
    return build_figure(
        [heatmap],
        height=120 + 26 * len(aucs),
        margin={"l": 8, "r": 32, "t": 8, "b": 8},
        xaxis=x_axis,
        yaxis=build_row_axis(list(aucs.index)),
    )


def plot_gains(table: pd.DataFrame, labels: list[str]) -> go.Figure:
    gain, low, high = table[["gain", "gain_low", "gain_high"]].to_numpy(float).T
    points = {
        "x": gain,
        "y": np.arange(len(table)),
        "mode": "markers+text",
        "text": [f"{value:+.3f}" for value in gain],
        "textposition": "top center",
        "marker": {"color": np.where(low * high > 0, BRAND, GREY).tolist(), "size": 10},
        "error_x": build_error_bars(gain, low, high, color=GREY),
        "hoverinfo": "skip",
    }
    limit = 1.15 * max(0.02, np.abs([low, high]).max())
    scale = build_axis("Change in AUC", range=[-limit, limit])
    return build_figure(
        [points],
        height=80 + 44 * len(table),
        xaxis=scale,
        yaxis=build_row_axis(labels),
        shapes=[build_vertical_line(0)],
    )


def plot_selection_curve(curve: pd.DataFrame) -> go.Figure:
    """The last row of `curve` is that of all features."""
    auc, low, high = curve[["auc", "auc_low", "auc_high"]].to_numpy(float).T
    points = {
        "y": auc,
        "mode": "lines+markers",
        "line": {"color": BRAND},
        "marker": {"size": 9},
        "error_y": build_error_bars(auc, low, high, color=BRAND),
        "hovertemplate": "%{y:.3f}<extra></extra>",
    }
    sizes = [*map(str, curve["inputs"].iloc[:-1]), f"all {curve['inputs'].iloc[-1]:,}"]
    x_axis = build_axis("Features kept", tickvals=list(range(len(curve))), ticktext=sizes, showgrid=False)
    return build_figure(
        [points],
        height=340,
        xaxis=x_axis,
        yaxis=build_axis("AUC"),
        shapes=[build_line(0, auc[-1], len(curve) - 1, auc[-1])],
    )


def plot_selection_frequency(fractions: pd.DataFrame) -> go.Figure:
    """`fractions` has a row for each feature and a column for each subset size."""
    heatmap = {
        "type": "heatmap",
        "z": fractions.to_numpy(),
        "text": [[f"{fraction:.0%}" if fraction else "" for fraction in row] for row in fractions.to_numpy()],
        "zmin": 0,
        "zmax": 1,
        "colorscale": SHADES,
        "showscale": False,
        "texttemplate": "%{text}",
        "hoverinfo": "skip",
        "xgap": 2,
        "ygap": 2,
    }
    x_axis = build_axis(
        "Features kept",
        tickvals=list(range(fractions.shape[1])),
        ticktext=list(map(str, fractions.columns)),
        showgrid=False,
    )
    names = build_row_axis([escape_label(name, 24) for name in fractions.index])
    return build_figure([heatmap], height=max(340, 70 + 22 * len(fractions)), xaxis=x_axis, yaxis=names)
