"""Figures of the data itself."""

import pandas as pd
import plotly.graph_objects as go

from dxlab.plots.style import build_axis, build_figure, build_row_axis, escape_label, get_class_colour


def plot_class_balance(counts: pd.DataFrame) -> go.Figure:
    samples = counts["samples"].to_numpy()
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": samples,
        "text": [f"{count:,} ({count / samples.sum():.0%})" for count in samples],
        "marker": {"color": [get_class_colour(label) for label in range(len(counts))]},
        "hoverinfo": "skip",
    }
    names = build_row_axis([escape_label(name, 40) for name in counts["class"]])
    return build_figure([bars], height=20 + 34 * len(counts), xaxis=build_axis(visible=False), yaxis=names)
