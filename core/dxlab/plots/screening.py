"""Figures of a test's outcomes in a population."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.metrics.scores import Counts
from dxlab.plots.style import BRAND, GREY, GUIDE, NEGATIVE, POSITIVE, build_axis, build_figure

_PER_ROW = 40


def plot_icon_array(people: Counts) -> go.Figure:
    """Draw one marker per person. Outcomes differ in symbol as well as in colour."""
    outcomes: list[tuple[str, int, dict]] = [
        ("true positives", people.tp, {"color": POSITIVE, "symbol": "circle"}),
        (
            "false negatives",
            people.fn,
            {"color": POSITIVE, "symbol": "x-thin", "line": {"color": POSITIVE, "width": 1.8}},
        ),
        ("false positives", people.fp, {"color": NEGATIVE, "symbol": "diamond"}),
        ("true negatives", people.tn, {"color": GREY, "symbol": "circle", "opacity": 0.35}),
    ]
    index_groups = np.split(np.arange(sum(people)), np.cumsum([count for _, count, _ in outcomes])[:-1])
    traces = [
        {
            "x": indices % _PER_ROW,
            "y": indices // _PER_ROW,
            "mode": "markers",
            "marker": {"size": 7.5, **marker},
            "name": f"{count} {name}",
            "hoverinfo": "name",
        }
        for (name, count, marker), indices in zip(outcomes, index_groups, strict=True)
    ]
    hidden = {"visible": False, "fixedrange": True}
    axes = {
        "xaxis": hidden | {"range": [-1, _PER_ROW]},
        "yaxis": hidden | {"range": [sum(people) / _PER_ROW, -1]},
    }
    return build_figure(traces, height=340, showlegend=True, **axes)


def plot_net_benefit(curve: pd.DataFrame) -> go.Figure:
    lines = [
        ("Use the model", curve["model"], {"color": BRAND, "width": 3}),
        ("Recall everyone", curve["everyone"], {"color": GREY, "width": 1.5}),
        ("Recall no one", 0 * curve["risk"], GUIDE),
    ]
    traces = [
        {
            "x": curve["risk"].to_numpy(),
            "y": 1000 * values.to_numpy(),
            "name": name,
            "mode": "lines",
            "line": style,
        }
        for name, values, style in lines
    ]
    top = 1000 * max(curve["model"].max(), curve["everyone"].max())
    return build_figure(
        traces,
        height=340,
        xaxis=build_axis("Risk at which you would recall", tickformat=".1~%"),
        yaxis=build_axis("Net cases found per 1,000", range=[-0.15 * top, 1.1 * top], hoverformat=".1f"),
        showlegend=True,
        hovermode="x unified",
    )
