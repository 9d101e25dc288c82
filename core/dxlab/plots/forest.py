"""A forest plot of the AUC by site, period or fold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from dxlab.metrics.intervals import Estimate
from dxlab.metrics.scores import format_estimate, read_estimate
from dxlab.plots.style import (
    BRAND,
    GREY,
    build_axis,
    build_error_bars,
    build_figure,
    build_row_axis,
    build_vertical_line,
    escape_label,
)

FOREST_CAPTION = "Held-out AUC with 95% confidence intervals; sample counts in brackets. The dashed line is chance."
_MAX_ROWS = 24


def plot_forest(rows: Sequence[Mapping[str, Any]], totals: Mapping[str, Estimate]) -> go.Figure:
    """Draw a square for each of `rows`, which have `value`, `samples` and an AUC, and a diamond for each total."""
    title = "AUC"
    if len(rows) > _MAX_ROWS:
        ranked = sorted(range(len(rows)), key=lambda index: (rows[index]["auc"] is None, -rows[index]["samples"]))
        title = f"AUC ({_MAX_ROWS} of {len(rows):,} strata shown)"
        rows = [rows[index] for index in sorted(ranked[:_MAX_ROWS])]
    labels = [f"{escape_label(row['value'], 32)} ({row['samples']:,})" for row in rows]
    labels += [f"<b>{escape_label(name)}</b>" for name in totals]
    aucs = [read_estimate(row, "auc") for row in rows]
    sizes = np.sqrt([row["samples"] for row in rows])
    traces = [
        _build_trace(aucs, 0, {"symbol": "square", "color": GREY, "size": 6 + 8 * sizes / sizes.max(initial=1)}),
        _build_trace(list(totals.values()), len(rows), {"symbol": "diamond", "color": BRAND, "size": 14}),
    ]
    estimates = [*aucs, *totals.values()]
    annotations = [
        {
            "x": 1,
            "xref": "paper",
            "xanchor": "left",
            "y": index,
            "text": "one class" if np.isnan(auc.value) else format_estimate("auc", auc),
            "showarrow": False,
        }
        for index, auc in enumerate(estimates)
    ]
    lowest = np.nanmin([0.5, *(auc.low for auc in estimates)])
    plot = build_figure(
        traces,
        height=max(200, 84 + 30 * len(labels)),
        xaxis=build_axis(title, range=[lowest - 0.04, 1.02], showgrid=True),
        yaxis=build_row_axis(labels),
        shapes=[build_vertical_line(0.5)],
        annotations=annotations,
    )
    return plot.update_layout(margin={"r": 130})


def _build_trace(aucs: Sequence[Estimate], first_row: int, marker: dict[str, Any]) -> dict[str, Any]:
    values, lows, highs = np.array(aucs, float).reshape(-1, 3).T
    return {
        "x": values,
        "y": first_row + np.arange(len(aucs)),
        "mode": "markers",
        "marker": marker | {"opacity": 1, "line": {"width": 0}},
        "error_x": build_error_bars(values, lows, highs, color=marker["color"]),
        "hovertemplate": "%{x:.3f}<extra></extra>",
    }
