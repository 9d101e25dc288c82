"""Cells in colour: each channel alone, all as a composite, and the activity filter's histogram."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.plots.style import build_axis, build_figure, build_vertical_line, escape_label, get_class_colour

# The first three are distinguishable for colour-blind readers, and add up to white.
_COLOURS = {
    "blue": (40, 110, 255),
    "yellow": (230, 220, 0),
    "magenta": (255, 0, 150),
    "cyan": (0, 220, 200),
    "orange": (255, 130, 0),
    "grey": (170, 170, 170),
}
_RGB_COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
_BINS = 50


@dataclass(frozen=True, eq=False)
class Palette:
    """One contrast for all cells, so that a faint cell looks faint."""

    names: tuple[str, ...]
    levels: np.ndarray  # each channel's darkest, background and brightest value

    @classmethod
    def from_cells(cls, names: tuple[str, ...], cells: list[np.ndarray]) -> "Palette":
        pixels = np.concatenate([cell.reshape(-1, len(names)) for cell in cells]).astype(float)
        return cls(names, np.quantile(pixels, [0.001, 0.5, 0.998], axis=0))

    @property
    def _colours(self) -> dict[str, tuple[int, int, int]]:
        if set(self.names) <= _RGB_COLOURS.keys():
            return {name: _RGB_COLOURS[name] for name in self.names}
        return {"white": (255, 255, 255)} if len(self.names) == 1 else _COLOURS

    def describe_colours(self) -> str:
        pairs = zip(self.names, self._colours, strict=False)
        return "In colour: " + ", ".join(f"{name} {colour}" if name != colour else name for name, colour in pairs) + "."

    def _normalise_intensities(self, cell: np.ndarray, start: int) -> np.ndarray:
        return ((cell - self.levels[start]) / np.maximum(self.levels[2] - self.levels[start], 1e-9)).clip(0, 1)

    def render_channel(self, cell: np.ndarray, channel: int) -> np.ndarray:
        return (255 * self._normalise_intensities(cell, 0)[..., [channel] * 3]).astype(np.uint8)

    def render_composite(self, cell: np.ndarray) -> np.ndarray:
        """Return an RGB composite of the first six channels."""
        colours = np.array(list(self._colours.values()))[: len(self.names)]
        is_stain = len(self.names) > 1 and not set(self.names) <= _RGB_COLOURS.keys()
        return (
            (self._normalise_intensities(cell, int(is_stain))[..., : len(colours)] @ colours)
            .clip(0, 255)
            .astype(np.uint8)
        )


def bin_by_class(values: np.ndarray, labels: np.ndarray, titles: tuple[str, ...]) -> pd.DataFrame:
    """Return a histogram for each class; values above the 99th percentile go in the last bin."""
    edges = np.histogram_bin_edges(values, _BINS, (values.min(), np.quantile(values, 0.99)))
    counts = {
        title: np.histogram(values[labels == label].clip(max=edges[-1]), edges)[0] for label, title in enumerate(titles)
    }
    return pd.DataFrame(counts, pd.Index((edges[1:] + edges[:-1]) / 2, name="value"))


def plot_class_histograms(counts: pd.DataFrame, title: str, threshold: float | None = None) -> go.Figure:
    traces = [
        {
            "x": counts.index.to_numpy(),
            "y": counts[name].to_numpy(),
            "name": escape_label(name, 30),
            "mode": "lines",
            "line": {"color": get_class_colour(label), "shape": "hvh", "width": 2},
        }
        for label, name in enumerate(counts)
    ]
    shapes = [] if threshold is None else [build_vertical_line(threshold)]
    return build_figure(
        traces, height=240, xaxis=build_axis(title), yaxis=build_axis("Cells"), shapes=shapes, showlegend=True
    )
