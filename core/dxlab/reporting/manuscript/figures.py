"""Charts for print, at the widths of a journal's columns."""

import io
import textwrap
import threading
import warnings

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dxlab.plots.chart import Chart
from dxlab.plots.style import GREY

COLUMN_MM, PAGE_MM = 85, 175
_MM_PER_INCH = 25.4
_DIAGRAM_ROW_MM = 10
_MARGINS_MM = (14, 12, 3, 3)  # left, bottom, right and top
_RASTER_DPI = 300
_LEGEND_CHARACTERS = 44
_DASHES = {"solid": "-", "dash": "--", "dot": ":"}
_STYLE: dict = {
    "font.size": 8,
    "axes.linewidth": 0.6,
    "text.parse_math": False,  # a user's label may hold dollar signs
    "svg.fonttype": "none",  # editable text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "dxlab",
}
_STYLE_LOCK = threading.Lock()  # Matplotlib's settings are global


def get_width_mm(chart: Chart) -> int:
    return PAGE_MM if chart.is_diagram else COLUMN_MM


def render_chart(chart: Chart) -> dict[str, bytes]:
    """Return the content of the SVG, PDF and PNG files, by suffix."""
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, files = _draw_chart(chart), {}
        for suffix in ("svg", "pdf", "png"):
            figure.savefig(content := io.BytesIO(), format=suffix, dpi=_RASTER_DPI)
            files[suffix] = content.getvalue()
    return files


def _draw_chart(chart: Chart) -> Figure:
    width = get_width_mm(chart)
    left, bottom, right, top = (1, 1, 1, 1) if chart.is_diagram else _MARGINS_MM
    plot_width = width - left - right
    plot_height = _DIAGRAM_ROW_MM * chart.row_count if chart.is_diagram else plot_width
    height = plot_height + bottom + top
    figure = Figure(figsize=(width / _MM_PER_INCH, height / _MM_PER_INCH))
    axes = figure.add_axes((left / width, bottom / height, plot_width / width, plot_height / height))
    axes.set(xlim=chart.x_range, ylim=chart.y_range, xlabel=chart.x_title, ylabel=chart.y_title)
    for text in chart.texts:
        axes.text(text.x, text.y, text.text, ha=text.align, va="center")
    _draw_lines(axes, chart)
    if chart.is_diagram:
        axes.set_axis_off()
    return figure


def _draw_lines(axes: Axes, chart: Chart) -> None:
    handles, labels = [], []
    for line in chart.lines:
        colour = "0.15" if line.colour == GREY else line.colour
        if line.band is not None:
            axes.fill_between(line.x, *line.band, color=colour, alpha=0.2, linewidth=0)
        drawn = axes.plot(line.x, line.y, _DASHES[line.dash], color=colour, linewidth=0.6 if line.is_thin else 1.4)
        if line.label:
            handles += drawn
            labels.append(textwrap.fill(line.label, _LEGEND_CHARACTERS))
    if handles:
        # A curve on the unit square rises, so the lower right is free; a decision curve falls.
        is_rising = chart.x_range == chart.y_range
        axes.legend(handles, labels, loc="lower right" if is_rising else "upper right", frameon=False, fontsize=7)
