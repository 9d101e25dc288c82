"""Figures of the features before training."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.plots.style import (
    BRAND,
    DIVERGING,
    GREY,
    build_axis,
    build_figure,
    build_row_axis,
    build_vertical_line,
    escape_label,
    get_class_colour,
)

_MAX_COLOURS = 8


def _format_hover_text(samples: pd.DataFrame) -> list[str]:
    return [
        escape_label(f"Sample {sample}" + (f", patient {patient}" if str(sample) != patient else "") + f": {name}")
        for sample, patient, name in zip(samples["sample"], samples["patient"], samples["class"], strict=True)
    ]


def _list_class_styles(samples: pd.DataFrame) -> list[tuple[dict[str, Any], np.ndarray]]:
    """Return each class's trace style and sample mask."""
    return [
        (
            {"name": escape_label(title, 40), "marker": {"color": get_class_colour(label)}},
            (samples["class"] == title).to_numpy(),
        )
        for label, title in enumerate(samples["class"].cat.categories)
    ]


def plot_univariate_aucs(profile: pd.DataFrame) -> go.Figure:
    aucs = profile["auc"].to_numpy()
    bars = {
        "type": "bar",
        "orientation": "h",
        "base": 0.5,
        "x": aucs - 0.5,
        "text": [f"{auc:.2f}" for auc in aucs],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": BRAND},
        "hoverinfo": "skip",
    }
    names = build_row_axis([escape_label(name, 28) for name in profile["input"]])
    return build_figure(
        [bars],
        height=max(340, 70 + 22 * len(aucs)),
        xaxis=build_axis("AUC", range=[0.5, 1.04]),
        yaxis=names,
        shapes=[build_vertical_line(0.5)],
    )


def plot_distribution(samples: pd.DataFrame, values: pd.Series, height: int = 340) -> go.Figure:
    title, hover_text = str(values.name), np.array(_format_hover_text(samples))
    if isinstance(values.dtype, pd.CategoricalDtype):
        shown = values.value_counts().index[:20]
        bars = [
            {"type": "bar", "y": values[rows].value_counts(normalize=True)[shown].to_numpy(), **style}
            for style, rows in _list_class_styles(samples)
        ]
        ticks = build_axis(title, tickvals=list(range(len(shown))), ticktext=[escape_label(name, 20) for name in shown])
        return build_figure(
            bars,
            height=height,
            xaxis=ticks,
            yaxis=build_axis("Fraction of the class", tickformat=".0%"),
            showlegend=True,
        )
    boxes = [
        {
            "type": "box",
            "y": values.to_numpy()[rows],
            "x0": index,
            "text": hover_text[rows],
            "boxpoints": "all",
            "pointpos": 0,
            "jitter": 0.7,
            "line": {"width": 1.5},
            "hoveron": "points",
            "hovertemplate": "%{text}<br>%{y}<extra></extra>",
            **style,
            "marker": style["marker"] | {"size": 5 if len(values) < 600 else 3, "opacity": 0.6},
        }
        for index, (style, rows) in enumerate(_list_class_styles(samples))
    ]
    names = build_axis(
        tickvals=list(range(len(boxes))), ticktext=[escape_label(name, 24) for name in samples["class"].cat.categories]
    )
    return build_figure(boxes, height=height, xaxis=names, yaxis=build_axis(title))


def plot_missing_values(profile: pd.DataFrame, class_titles: tuple[str, ...]) -> go.Figure:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "x": profile[f"missing in {title}"].to_numpy(),
            "name": escape_label(title, 40),
            "marker": {"color": get_class_colour(label)},
            "hovertemplate": "%{x:.1%}",
        }
        for label, title in enumerate(class_titles)
    ]
    names, height = build_row_axis([escape_label(name, 28) for name in profile["input"]]), 110 + 26 * len(profile)
    return build_figure(
        bars, height=height, xaxis=build_axis("Missing values", tickformat=".0%"), yaxis=names, showlegend=True
    )


def plot_correlation_matrix(matrix: pd.DataFrame) -> go.Figure:
    names, size = [escape_label(name, 26) for name in matrix.index], len(matrix)
    heatmap = {
        "type": "heatmap",
        "z": matrix.round(3).to_numpy(),
        "text": [[f"{first} and {second}" for second in names] for first in names],
        "zmin": -1,
        "zmax": 1,
        "colorscale": DIVERGING,
        "colorbar": {"thickness": 10},
        "texttemplate": "%{z:.2f}" if size <= 18 else "",
        "hovertemplate": "%{text}: %{z:.2f}<extra></extra>",
        "xgap": 1,
        "ygap": 1,
    }
    x_axis = build_axis(tickvals=list(range(size)), ticktext=names, showgrid=False, tickangle=-40)
    return build_figure(
        [heatmap], height=int(np.clip(140 + 36 * size, 340, 820)), xaxis=x_axis, yaxis=build_row_axis(names)
    )


def plot_pairs(samples: pd.DataFrame, values: pd.DataFrame) -> go.Figure:
    """Scatter plots below the diagonal, and each class's histogram on it."""
    size = values.shape[1]
    hover_text = np.array(_format_hover_text(samples))
    traces, layout = [], {}
    for row, column in zip(*np.tril_indices(size), strict=True):
        suffix = str(row * size + column + 1) if row else ""
        x, y = values.iloc[:, column], values.iloc[:, row]
        x_domain = [(column + 0.04) / size, (column + 0.96) / size]
        y_domain = [1 - (row + 0.96) / size, 1 - (row + 0.04) / size]
        is_bottom, is_left = bool(row == size - 1), bool(column == 0)
        layout[f"xaxis{suffix}"] = build_axis(
            str(x.name)[:24] if is_bottom else "", domain=x_domain, anchor=f"y{suffix}", showticklabels=is_bottom
        )
        layout[f"yaxis{suffix}"] = build_axis(
            str(y.name)[:18] if is_left else "",
            domain=y_domain,
            anchor=f"x{suffix}",
            showticklabels=is_left and bool(row),
        )
        for style, rows in _list_class_styles(samples):
            trace = {"x": x.to_numpy()[rows], "xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "opacity": 0.6, **style}
            trace |= {"legendgroup": style["name"], "showlegend": not suffix}
            if row == column:
                trace |= {
                    "type": "histogram",
                    "histnorm": "probability",
                    "bingroup": f"{row}",
                    "nbinsx": 20,
                    "hoverinfo": "skip",
                }
            else:
                trace |= {"y": y.to_numpy()[rows], "mode": "markers", "text": hover_text[rows], "hoverinfo": "text+x+y"}
                trace["marker"] = style["marker"] | {"size": 5}
            traces.append(trace)
    return build_figure(traces, height=120 + 130 * max(size, 3), barmode="overlay", showlegend=True, **layout)


def plot_projection(samples: pd.DataFrame, colour: pd.Series | None, axes: tuple[str, str]) -> go.Figure:
    """`samples` has the coordinates x and y."""
    hover_text, size = np.array(_format_hover_text(samples)), 9 if len(samples) < 400 else 5
    parts: list[tuple[dict[str, Any], np.ndarray]] = _list_class_styles(samples)
    if colour is not None and isinstance(colour.dtype, pd.CategoricalDtype):
        shown = colour.value_counts().index[:_MAX_COLOURS].sort_values()
        parts = [
            (
                {"name": escape_label(name, 30), "marker": {"color": get_class_colour(index)}},
                (colour == name).to_numpy(),
            )
            for index, name in enumerate(shown)
        ]
        parts.append(({"name": "other or missing", "marker": {"color": GREY}}, ~colour.isin(shown).to_numpy()))
    elif colour is not None:
        known, (low, high) = colour.notna().to_numpy(), colour.quantile([0.02, 0.98])
        scale = {"color": colour.to_numpy()[known], "colorscale": "Viridis", "cmin": low, "cmax": high}
        scale["colorbar"] = {"title": {"text": escape_label(colour.name, 20)}, "thickness": 10}
        parts = [
            ({"showlegend": False, "marker": scale}, known),
            ({"name": "missing", "marker": {"color": GREY}}, ~known),
        ]
    traces = [
        {
            "x": samples["x"].to_numpy()[rows],
            "y": samples["y"].to_numpy()[rows],
            "text": hover_text[rows],
            "mode": "markers",
            "hoverinfo": "text",
            **style,
            "marker": style["marker"] | {"size": size, "opacity": 0.75},
        }
        for style, rows in parts
        if rows.any()
    ]
    return build_figure(traces, height=520, xaxis=build_axis(axes[0]), yaxis=build_axis(axes[1]), showlegend=True)


def plot_intensity_histograms(histograms: pd.DataFrame, units: str) -> go.Figure:
    traces = [
        {
            "x": part["value"].to_numpy(),
            "y": part["share"].to_numpy(),
            "name": escape_label(title, 40),
            "mode": "lines",
            "fill": "tozeroy",
            "line": {"color": get_class_colour(label), "shape": "hvh"},
        }
        for label, (title, part) in enumerate(histograms.groupby("class", sort=False))
    ]
    return build_figure(
        traces,
        height=340,
        xaxis=build_axis(units),
        yaxis=build_axis("Fraction of pixels", tickformat=".0%"),
        showlegend=True,
    )
