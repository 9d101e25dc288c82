"""Figures against the threshold."""

import pandas as pd
import plotly.graph_objects as go

from dxlab.metrics.scores import TITLES
from dxlab.plots.style import (
    NEGATIVE,
    POSITIVE,
    build_axis,
    build_figure,
    build_percent_axis,
)

# Scores of the positive class are warm and those of the negative class cool; dashes tell the pairs apart.
_LINES = {
    "sensitivity": {"color": POSITIVE, "width": 3},
    "specificity": {"color": NEGATIVE, "width": 3},
    "ppv": {"color": "#E69F00", "width": 1.5, "dash": "dash"},
    "npv": {"color": "#56B4E9", "width": 1.5, "dash": "dash"},
    "f1": {"color": "#CC79A7", "width": 1.5, "dash": "dot"},
    "accuracy": {"color": "#009E73", "width": 1.5},
}


def plot_metric_curves(curves: pd.DataFrame, *, height: int = 300) -> go.Figure:
    traces = [
        {
            "x": curves["threshold"].to_numpy(),
            "y": curves[name].to_numpy(),
            "mode": "lines",
            "line": style,
            "name": TITLES[name],
            "hovertemplate": "%{y:.0%}",
        }
        for name, style in _LINES.items()
    ]
    return build_figure(
        traces,
        height=height,
        xaxis=build_axis("Threshold", range=[0, 1]),
        yaxis=build_percent_axis(),
        showlegend=True,
        hovermode="x unified",
    )
