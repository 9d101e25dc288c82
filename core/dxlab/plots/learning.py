"""A network's scores by epoch."""

import pandas as pd
import plotly.graph_objects as go

from dxlab.plots.style import BRAND, build_axis, build_figure

_VALIDATION = "#E69F00"


def plot_training_history(epochs: pd.DataFrame, score: str, title: str) -> go.Figure:
    """The latest training in full colour, over the earlier ones."""
    runs = [run for _, run in epochs.groupby(["fit", "training"], sort=False)][-12:]
    traces = [
        {
            "x": run["epoch"].to_numpy(),
            "y": run[column].to_numpy(),
            "name": name,
            "mode": "lines+markers" if run is runs[-1] else "lines",
            "line": {"color": colour, "width": 2.5 if run is runs[-1] else 1},
            "marker": {"size": 4},
            "opacity": 1 if run is runs[-1] else 0.35,
            "showlegend": run is runs[-1],
            "hovertemplate": "epoch %{x}: %{y:.3f}",
        }
        for run in runs
        for name, column, colour in [("Training", score, BRAND), ("Validation", f"validation_{score}", _VALIDATION)]
    ]
    # The first epochs' validation loss can be huge, and would flatten the rest.
    limits = (
        [0, 1.3 * max(epochs["loss"].max(), epochs["validation_loss"].median())] if score == "loss" else [0.3, 1.02]
    )
    x_axis = build_axis("Epoch", range=[0.7, epochs["epochs"].max() + 0.3], dtick=max(1, epochs["epochs"].max() // 5))
    return build_figure(traces, height=240, xaxis=x_axis, yaxis=build_axis(title, range=limits), showlegend=True)
