"""A field with a marker on each detected cell."""

import base64
import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image

from dxlab.plots.style import build_figure, escape_label

_MAX_SIDE = 1_600  # pixels sent to the browser
_HEIGHT = 560
# Bright, since they lie on a dark image in either theme.
_COLOURS = ("#FFFFFF", "#FF4D2E", "#3DFF8A", "#FFB000", "#00E5FF", "#D58CFF")
_UNDECIDED_COLOUR = "#888888"


def plot_field(composite: np.ndarray, cells: pd.DataFrame, class_titles: Sequence[str], cell_side: int) -> go.Figure:
    """`cells` has `x`, `y` and `predicted_class`. Each point's `customdata` is its index in `cells`."""
    height, width = composite.shape[:2]
    image, content = Image.fromarray(composite), io.BytesIO()
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    image.save(content, "JPEG", quality=88)
    colours = {title: _COLOURS[index % len(_COLOURS)] for index, title in enumerate(class_titles)}
    diameter = max(8.0, 0.75 * cell_side * _HEIGHT / max(height, 0.75 * width))  # on the screen
    traces = [
        {
            "x": part["x"].tolist(),
            "y": part["y"].tolist(),
            "customdata": part.index.tolist(),
            "name": escape_label(f"{title} ({len(part):,})", 40),
            "mode": "markers",
            "marker": {
                "color": "rgba(0,0,0,0)",
                "size": diameter,
                "line": {"color": colours.get(str(title), _UNDECIDED_COLOUR), "width": 1.5},
            },
            "unselected": {"marker": {"opacity": 1}},
            "hovertemplate": "x %{x}, y %{y}",
        }
        for title, part in cells.groupby(cells["predicted_class"].fillna("no decision"))
    ]
    source = f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
    placement = {"xref": "x", "yref": "y", "x": -0.5, "y": -0.5, "sizex": width, "sizey": height}
    figure = build_figure(
        traces,
        height=_HEIGHT,
        xaxis={"visible": False, "range": [0, width], "constrain": "domain"},
        yaxis={"visible": False, "range": [height, 0], "scaleanchor": "x", "constrain": "domain"},
        images=[{"source": source, "sizing": "stretch", "layer": "below", **placement}],
        showlegend=True,
    )
    return figure.update_layout(legend={"bgcolor": "#222222", "font": {"color": "#FFFFFF"}})
