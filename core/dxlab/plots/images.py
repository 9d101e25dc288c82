"""Galleries of images, with overlays."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image
from plotly.colors import make_colorscale, sequential

from dxlab.plots.style import build_figure, escape_label

_MAX_TILE_PIXELS = 170
_MIN_COLUMN_WIDTH = 125  # pixels that a title needs
# Inferno's own first colour is one that Streamlit treats as a placeholder and replaces.
HEAT_COLOURS = make_colorscale(["#05030F", *sequential.Inferno[1:]])
_GREYS = [[0, "#000000"], [1, "#FFFFFF"]]
_EVIDENCE = [
    [0, "rgba(255,200,0,0)"],
    [0.25, "rgba(255,200,0,0.08)"],
    [0.6, "rgba(255,150,0,0.55)"],
    [1, "rgba(220,20,0,0.8)"],
]


@dataclass(frozen=True, eq=False)
class Tile:
    title: str
    values: np.ndarray  # height by width; NaN is left blank. Or bytes of red, green and blue
    outline: np.ndarray | None = None
    evidence: np.ndarray | None = None  # from 0 to 1
    own_scale: bool = False  # in other units than the colour bar's


def prepare_display(image: np.ndarray, units: str) -> np.ndarray:
    """Return `Tile.values` for `image`, of shape (height, width, channels): in colour if it is a colour image."""
    if image.shape[2] == 3 and units == "brightness":
        return (255 * image.clip(0, 1)).round().astype(np.uint8)
    return image.mean(axis=2)


def choose_colour_range(planes: Sequence[np.ndarray], units: str) -> tuple[float, float]:
    finite_values = np.concatenate([values[np.isfinite(values)][::7] for values in planes] or [[0.0]])
    low, high = np.quantile(finite_values, [0.01, 0.999])
    if units == "°C" and high - low > 7:  # span the skin temperatures, excluding the room's
        low = max(low, np.quantile(finite_values[finite_values > (low + high) / 2], 0.02) - 2)
    return low, high


def render_thumbnail(
    plane: np.ndarray, units: str, outline: np.ndarray | None = None, max_side: int = 240
) -> np.ndarray:
    """Return bytes of red, green and blue, whose longer side is `max_side`. `plane` is as `Tile.values`."""
    import cv2

    size = [max(1, round(side * max_side / max(plane.shape[:2]))) for side in plane.shape[1::-1]]
    colours = cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
    if plane.ndim == 2:
        low, high = choose_colour_range([plane], units)
        levels = (255 * ((colours - low) / max(high - low, 1e-9)).clip(0, 1)).astype(np.uint8)
        colours = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO) if units == "°C" else np.dstack([levels] * 3)
        colours = np.ascontiguousarray(colours[..., ::-1])
    if outline is not None:
        mask = (cv2.resize(outline.astype(np.float32), size) > 0.5).astype(np.uint8)
        cv2.drawContours(
            colours, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (63, 224, 255), 2
        )
    return colours


def plot_gallery(tiles: Sequence[Tile], units: str, *, columns: int, row_height: int = 170) -> go.Figure:
    """One colour bar for all tiles. Under an `evidence` overlay the image is greyscale, for contrast."""
    rows = -(-len(tiles) // columns)
    low, high = choose_colour_range(
        [tile.values for tile in tiles if not tile.own_scale and tile.values.ndim == 2], units
    )
    is_grey = units == "brightness" or any(tile.evidence is not None for tile in tiles)
    title_height = 24 + 16 * max(tile.title.count("\n") for tile in tiles)
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"annotations": []}
    for index, tile in enumerate(tiles):
        (row, column), suffix = divmod(index, columns), str(index + 1) if index else ""
        x_domain, top = (
            [(column + 0.02) / columns, (column + 0.98) / columns],
            1 - (row + title_height / row_height) / rows,
        )
        fixed = {"visible": False, "constrain": "domain"}
        layout[f"xaxis{suffix}"] = {"domain": x_domain, "anchor": f"y{suffix}", **fixed}
        layout[f"yaxis{suffix}"] = {
            "domain": [max(0.0, 1 - (row + 0.98) / rows), top],
            "anchor": f"x{suffix}",
            "scaleanchor": f"x{suffix}",
            "autorange": "reversed",
            "constraintoward": "top",
            **fixed,
        }
        position = {
            "x": sum(x_domain) / 2,
            "y": top,
            "xref": "paper",
            "yref": "paper",
            "xanchor": "center",
            "yanchor": "bottom",
        }
        layout["annotations"].append(
            {
                "text": "<br>".join(escape_label(line, 44) for line in tile.title.split("\n")),
                "showarrow": False,
                "font": {"size": 12},
                **position,
            }
        )
        traces += [trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"} for trace in _build_layers(tile, units)]
    bar = {"title": {"text": units}, "thickness": 10, "xpad": 4}
    scale = {"colorscale": _GREYS if is_grey else HEAT_COLOURS, "cmin": low, "cmax": high, "colorbar": bar}
    return build_figure(
        traces,
        height=16 + rows * row_height,
        coloraxis=scale,
        meta={"min_width": _MIN_COLUMN_WIDTH * columns},
        **layout,
    )


def _encode_png(colours: np.ndarray) -> str:
    content = io.BytesIO()
    Image.fromarray(colours).save(content, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def _build_layers(tile: Tile, units: str) -> list[dict[str, Any]]:
    step = -(-max(tile.values.shape) // _MAX_TILE_PIXELS)

    def subsample_pixels(values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values[::step, ::step], np.float32)

    colours = {"colorscale": HEAT_COLOURS, "showscale": False} if tile.own_scale else {"coloraxis": "coloraxis"}
    hover = "%{z:.2f} " + ("" if tile.own_scale else units) + "<extra></extra>"
    layers = [
        {"type": "heatmap", "z": subsample_pixels(tile.values), "hovertemplate": hover, "hoverongaps": False, **colours}
    ]
    if tile.values.ndim == 3:
        layers = [{"type": "image", "source": _encode_png(tile.values[::step, ::step]), "hoverinfo": "skip"}]
    overlay_options = {"showscale": False, "hoverinfo": "skip"}
    if tile.evidence is not None:
        layers.append(
            {
                "type": "heatmap",
                "z": subsample_pixels(tile.evidence),
                "colorscale": _EVIDENCE,
                "zmin": 0,
                "zmax": 1,
                **overlay_options,
            }
        )
    if tile.outline is not None:
        level = {"coloring": "none", "start": 0.5, "end": 0.5, "size": 1}
        style = {"line": {"color": "#3FE0FF", "width": 1.5}, "autocontour": False}
        layers.append(
            {"type": "contour", "z": subsample_pixels(tile.outline), "contours": level, **style, **overlay_options}
        )
    return layers
