"""A player for the frames of a series."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from dxlab.plots.images import HEAT_COLOURS, choose_colour_range
from dxlab.plots.style import build_figure

_FRAME_MILLISECONDS = 250


def plot_frames(frames: Sequence[np.ndarray], titles: Sequence[str], units: str) -> go.Figure:
    """All frames share one colour scale, and play in the browser."""
    low, high = choose_colour_range(frames, units)
    style = {
        "colorscale": HEAT_COLOURS,
        "zmin": low,
        "zmax": high,
        "colorbar": {"title": {"text": units}, "thickness": 10},
    }
    timing = {"mode": "immediate", "frame": {"duration": _FRAME_MILLISECONDS}, "transition": {"duration": 0}}
    steps = [{"label": title, "method": "animate", "args": [[title], timing]} for title in titles]
    play = {"label": "Play", "method": "animate", "args": [None, timing]}
    figure = build_figure(
        [{"type": "heatmap", "z": frames[0], "hovertemplate": f"%{{z:.2f}} {units}<extra></extra>", **style}],
        height=330,
        margin={"l": 0, "r": 0, "t": 4, "b": 60},
        xaxis={"visible": False, "constrain": "domain"},
        yaxis={"visible": False, "constrain": "domain", "scaleanchor": "x", "autorange": "reversed"},
        sliders=[{"steps": steps, "x": 0.2, "len": 0.8, "pad": {"t": 12}, "currentvalue": {"visible": False}}],
        updatemenus=[
            {"type": "buttons", "buttons": [play], "showactive": False, "x": 0, "xanchor": "left", "y": -0.05}
        ],
    )
    figure.frames = [
        {"name": title, "data": [{"type": "heatmap", "z": frame}]} for title, frame in zip(titles, frames, strict=True)
    ]
    return figure
