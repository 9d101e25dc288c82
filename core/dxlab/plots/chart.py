"""`Chart`: a figure of lines and text that is drawn by Plotly on screen and by Matplotlib for print."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go

from dxlab.plots.style import GREY, build_axis, build_figure, escape_label

_DIAGRAM_ROW_PIXELS = 44


@dataclass(frozen=True, eq=False)
class Line:
    x: Any  # NaN breaks the line
    y: Any
    label: str = ""
    colour: str = GREY
    dash: Literal["solid", "dash", "dot"] = "solid"
    band: tuple[Any, Any] | None = None
    is_thin: bool = False


@dataclass(frozen=True)
class Text:
    x: float
    y: float
    text: str
    align: Literal["left", "center", "right"] = "center"


@dataclass(frozen=True, eq=False)
class Chart:
    """Without axis titles it is a diagram, in which one unit of `y` is a row. Otherwise it is square."""

    lines: list[Line]
    x_title: str = ""
    y_title: str = ""
    x_range: tuple[float, float] = (-0.01, 1.01)
    y_range: tuple[float, float] = (-0.01, 1.01)
    texts: tuple[Text, ...] = ()

    @property
    def is_diagram(self) -> bool:
        return not self.x_title

    @property
    def row_count(self) -> float:
        return abs(self.y_range[1] - self.y_range[0])


def plot_chart(chart: Chart) -> go.Figure:
    traces: list[dict[str, Any]] = []
    for line in chart.lines:
        x, y = np.asarray(line.x, float), np.asarray(line.y, float)
        if line.band is not None:
            outline = {"x": np.r_[x, x[::-1]], "y": np.r_[line.band[0], np.asarray(line.band[1])[::-1]]}
            fill = {"fill": "toself", "fillcolor": _add_opacity(line.colour), "mode": "none"}
            traces.append({**outline, **fill, "hoverinfo": "skip", "showlegend": False})
        style = {"color": line.colour, "dash": line.dash, "width": 1 if line.is_thin else 2.5}
        hover = {"hoverinfo": "skip"} if line.is_thin else {"hovertemplate": "%{x:.2f}, %{y:.2f}<extra></extra>"}
        legend = {"name": escape_label(line.label, 70), "showlegend": bool(line.label)}
        traces.append({"x": x, "y": y, "mode": "lines", "line": style, **legend, **hover})
    annotations = [
        {
            "x": each.x,
            "y": each.y,
            "text": escape_label(each.text).replace("\n", "<br>"),
            "xanchor": each.align,
            "showarrow": False,
            "borderpad": 0,
            "font": {"size": 11},
        }
        for each in chart.texts
    ]
    options: dict[str, Any] = {"visible": False, "fixedrange": True} if chart.is_diagram else {"zeroline": False}
    axes: dict[str, Any] = {
        "xaxis": build_axis(chart.x_title, range=list(chart.x_range), **options),
        "yaxis": build_axis(escape_label(chart.y_title), range=list(chart.y_range), **options),
    }
    height = round(20 + _DIAGRAM_ROW_PIXELS * chart.row_count) if chart.is_diagram else 380
    return build_figure(traces, height=height, annotations=annotations, showlegend=not chart.is_diagram, **axes)


def _add_opacity(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},0.2)"
