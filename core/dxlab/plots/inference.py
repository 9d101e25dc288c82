"""Figures of a model at a new site, and beside other tests."""

import pandas as pd
import plotly.graph_objects as go

from dxlab.datasets.schema import Feature
from dxlab.plots.style import (
    BRAND,
    GREY,
    NEGATIVE,
    POSITIVE,
    build_axis,
    build_figure,
    build_percent_axis,
    build_row_axis,
    escape_label,
)

_MAX_ROWS = 15


def plot_feature_shifts(table: pd.DataFrame) -> go.Figure:
    top = table.dropna(subset="shift").iloc[:_MAX_ROWS]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": top["shift"].to_numpy(),
        "text": ["shifted" if is_shifted else "" for is_shifted in top["shifted"]],
        "marker": {"color": [POSITIVE if is_shifted else GREY for is_shifted in top["shifted"]]},
        "hovertemplate": "%{x:.0%}<extra></extra>",
    }
    rows = build_row_axis([escape_label(name, 32) for name in top["input"]])
    scale = build_percent_axis("Distance from the training data", range=[0, 1])
    return build_figure([bars], height=max(300, 80 + 28 * len(top)), xaxis=scale, yaxis=rows)


def plot_probability_steps(steps: pd.DataFrame) -> go.Figure:
    labels = [escape_label(row.test, 32) + (f": {row.result}" if row.result else "") for row in steps.itertuples()]
    colours = {"": GREY, "positive": POSITIVE, "negative": NEGATIVE}
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": steps["probability"].to_numpy(),
        "texttemplate": "%{x:.1%}",
        "cliponaxis": False,
        "marker": {"color": [colours[result] for result in steps["result"]]},
        "hoverinfo": "skip",
    }
    scale = build_percent_axis("Probability of the condition", range=[0, 1])
    return build_figure([bars], height=90 + 48 * len(steps), xaxis=scale, yaxis=build_row_axis(labels))


def plot_risk_curve(curve: pd.DataFrame, feature: Feature, patient: tuple[float, float]) -> go.Figure:
    """`patient` is the value and the risk to mark."""
    line = {"x": curve["value"].to_numpy(), "y": curve["risk"].to_numpy(), "marker": {"color": BRAND}}
    line |= {"type": "bar"} if feature.categories else {"mode": "lines", "line": {"color": BRAND, "width": 3}}
    marker = {"x": [patient[0]], "y": [patient[1]], "mode": "markers", "marker": {"color": POSITIVE, "size": 12}}
    names = [escape_label(name, 20) for name in feature.categories or ()]
    ticks: dict = {"tickvals": list(range(len(names))), "ticktext": names} if names else {}
    return build_figure(
        [line | {"name": "With that value"}, marker | {"name": "This patient"}],
        xaxis=build_axis(feature.title, **ticks),
        yaxis=build_axis(tickformat=".2~%", rangemode="tozero"),
        showlegend=True,
    )
