"""Figures of a device with a few sensors."""

from typing import Any

import cv2
import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.plots.images import Tile, plot_gallery
from dxlab.plots.style import (
    BRAND,
    CLASS_COLOURS,
    GREY,
    GUIDE,
    build_axis,
    build_error_bars,
    build_figure,
    build_percent_axis,
    build_vertical_line,
)

_SYMBOLS = ("circle", "square", "diamond", "triangle-up")


def _build_interval_trace(x: Any, table: pd.DataFrame, score: str, colour: str, **options: Any) -> dict[str, Any]:
    values = table[[score, f"{score}_low", f"{score}_high"]].to_numpy(float).T
    bars = build_error_bars(*values, color=colour)
    return {"x": x, "y": values[0], "mode": "lines+markers", "line": {"color": colour}, "error_y": bars, **options}


def _build_reference_traces(
    span: list[float], row: pd.Series, score: str, name: str, **options: Any
) -> list[dict[str, Any]]:
    """A score that does not depend on the horizontal axis, with its confidence interval as a band."""
    low, high = row[f"{score}_low"], row[f"{score}_high"]
    band = {"fill": "toself", "fillcolor": GREY, "opacity": 0.18, "mode": "none", "hoverinfo": "skip"}
    return [
        {"x": span + span[::-1], "y": [low, low, high, high], **band, **options, "showlegend": False},
        {"x": span, "y": [row[score]] * 2, "mode": "lines", "line": GUIDE | {"width": 2}, "name": name, **options},
    ]


def plot_auc_by_sensor_count(points: pd.DataFrame, camera: pd.Series, marked: int) -> go.Figure:
    counts = points["sensors"].to_numpy(int)
    span = [counts.min() / 1.3, counts.max() * 1.3]
    sizes = {"size": np.where(counts == marked, 14, 7), "opacity": 1}
    hover = "%{x} sensors: %{y:.3f}<extra></extra>"
    curve = _build_interval_trace(counts, points, "auc", BRAND, name="Sensors", marker=sizes, hovertemplate=hover)
    note = {"x": np.log10(marked), "y": 0, "yref": "paper", "xanchor": "left", "yanchor": "bottom", "showarrow": False}
    lowest = min(0.5, points["auc_low"].min(), camera["auc_low"])
    return build_figure(
        [*_build_reference_traces(span, camera, "auc", "Camera"), curve],
        height=340,
        xaxis=build_axis("Sensors", type="log", tickvals=counts, range=np.log10(span)),
        yaxis=build_axis("Held-out AUC", range=[lowest - 0.02, 1.01]),
        shapes=[build_vertical_line(marked, line={"color": BRAND, "width": 1, "dash": "dot"})],
        annotations=[note | {"text": f"The device: {marked}", "xshift": 4}],
        showlegend=True,
    )


def plot_detection_rates(panels: dict[str, pd.DataFrame], marked: tuple[int, int]) -> go.Figure:
    """Draw `panels` side by side, keyed by title. Each table's first row is the case with no tumour."""
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"annotations": []}
    for index, (title, table) in enumerate(panels.items()):
        suffix, tumours = str(index + 1) if index else "", table.iloc[1:]
        shared = {"xaxis": f"x{suffix}", "showlegend": not index}
        span = [tumours["depth_mm"].min() / 10 - 0.2, tumours["depth_mm"].max() / 10 + 0.2]
        traces += _build_reference_traces(
            span, table.iloc[0], "flagged", "No tumour: false positives", legendgroup="none", **shared
        )
        for number, (_, rows) in enumerate(tumours.groupby("diameter_mm")):
            name = f"{rows['diameter_mm'].iloc[0] / 10:g} cm wide"
            style = {"name": name, "legendgroup": name, "marker": {"symbol": _SYMBOLS[number], "size": 8}}
            style["hovertemplate"] = "%{x} cm deep: %{y:.0%}"
            traces.append(
                _build_interval_trace(rows["depth_mm"] / 10, rows, "flagged", CLASS_COLOURS[number], **style, **shared)
            )
        case = tumours.set_index(["diameter_mm", "depth_mm"]).loc[marked]
        at = {"x": marked[1] / 10, "y": case["flagged"]}
        ring = {"symbol": "circle-open", "size": 20, "color": CLASS_COLOURS[0], "line": {"width": 2}}
        text = f"{marked[0] / 10:g} cm at {at['x']:g} cm: {'seen' if case['seen'] else 'not seen'}"
        traces.append(
            {"x": [at["x"]], "y": [at["y"]], "marker": ring, "hoverinfo": "skip", **shared, "showlegend": False}
        )
        corner = {"x": 1, "y": 1, "xref": f"x{suffix} domain", "yref": "paper", "xanchor": "right", "yanchor": "top"}
        layout["annotations"] += [
            {"text": f"<b>{title}</b>", "showarrow": False, **corner},
            {"text": f"<b>{text}</b>", "xref": f"x{suffix}", "showarrow": False, "yshift": -38, **at},
        ]
        x_domain = [(index + 0.04 * index) / len(panels), (index + 0.96 + 0.04 * index) / len(panels)]
        layout[f"xaxis{suffix}"] = build_axis(
            "Depth of the tumour's centre, cm", range=span, domain=x_domain, anchor="y"
        )
    scale = build_percent_axis("Simulated patients flagged", range=[-0.09, 1.1], tickvals=np.linspace(0, 1, 6))
    return build_figure(traces, height=400, yaxis=scale, showlegend=True, **layout)


def plot_sensor_layout(image: np.ndarray, region: np.ndarray, coordinates: np.ndarray, names: list[str]) -> go.Figure:
    """Draw the sensors on one thermogram. `coordinates` holds their pixel rows, then their pixel columns."""
    left, top, width, height = cv2.boundingRect(region.astype(np.uint8))
    left, top = max(0, left - width // 12), max(0, top - height // 3)
    box = np.s_[top : top + 5 * height // 3, left : left + 7 * width // 6]
    image, region, coordinates = image[box], region[box], np.stack([coordinates[0] - top, coordinates[1] - left])
    step = -(-max(image.shape) // 160)  # subsampled here, so that the markers share the drawn image's units
    plot = plot_gallery([Tile("", image[::step, ::step], region[::step, ::step])], "°C", columns=1, row_height=324)
    return plot.add_scatter(
        x=coordinates[1].ravel() / step,
        y=coordinates[0].ravel() / step,
        text=names,
        mode="markers",
        marker={"color": "#FFFFFF", "size": 7 if len(names) <= 64 else 4, "line": {"color": "#000000", "width": 1}},
        hovertemplate="%{text}<extra></extra>",
    )
