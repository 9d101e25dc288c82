"""Figures of a search's trials."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.models.spaces import Range, Space
from dxlab.plots.style import BRAND, GREY, POSITIVE, build_axis, build_figure, build_row_axis

_BEST_TRIAL_COUNT = 10
_MAX_POINTS = 600
_MAX_LINES = 120


def _select_best_trials(trials: pd.DataFrame, count: int) -> pd.DataFrame:
    return trials[trials["state"] == "complete"].nsmallest(count, "loss")


def _subsample_trials(trials: pd.DataFrame, max_count: int) -> pd.DataFrame:
    return trials.iloc[:: max(1, -(-len(trials) // max_count))]


def _build_marker_trace(trials: pd.DataFrame, column: str, name: str, **marker: Any) -> dict[str, Any]:
    values = trials[column] if trials[column].dtype.kind in "if" else trials[column].astype(str)
    points = {"x": trials["trial"].to_numpy(), "y": values.to_numpy(), "mode": "markers", "marker": marker}
    return points | {"name": name, "hovertemplate": "trial %{x}: %{y}<extra></extra>"}


def plot_loss_by_trial(trials: pd.DataFrame) -> go.Figure:
    shown = _subsample_trials(trials, 3 * _MAX_POINTS)
    trend = trials["loss"].rolling(max(5, len(trials) // 10), center=True, min_periods=1).median()
    lines = {"x": shown["trial"].to_numpy(), "mode": "lines", "hoverinfo": "y"}
    traces = [
        _build_marker_trace(
            shown[shown["state"] == "stopped"], "loss", "stopped early", color=GREY, size=4, opacity=0.4
        ),
        _build_marker_trace(shown[shown["state"] == "complete"], "loss", "trial", color=BRAND, size=5, opacity=0.6),
        {"y": trend[shown.index].to_numpy(), "name": "trend", "line": {"color": "#7766CC", "width": 2.5}, **lines},
        {
            "y": shown["best so far"].to_numpy(),
            "name": "best so far",
            "line": {"color": POSITIVE, "shape": "hv"},
            **lines,
        },
    ]
    low, high = trials["loss"].quantile([0, 0.97]).fillna(0.5)
    losses = build_axis("Log loss", range=[low - 0.05 * (high - low) - 1e-3, high + 0.1 * (high - low) + 1e-3])
    return build_figure(traces, height=340, xaxis=build_axis("Trial"), yaxis=losses, showlegend=True)


def plot_hyperparameters_by_trial(trials: pd.DataFrame, space: Space) -> go.Figure:
    varied = {name: each for name, each in space.items() if each.varies}
    columns = min(len(varied), 5 if len(varied) > 8 else 4)
    rows, traces = -(-len(varied) // columns), []
    layout: dict[str, Any] = {"annotations": []}
    for index, (name, each) in enumerate(varied.items()):
        (row, column), suffix = divmod(index, columns), str(index + 1) if index else ""
        x_domain = [(column + 0.18) / columns, (column + 0.98) / columns]
        y_domain = [1 - (row + 0.9) / rows, 1 - (row + 0.14) / rows]
        layout[f"xaxis{suffix}"] = build_axis(domain=x_domain, anchor=f"y{suffix}", nticks=4)
        kind = (
            {"type": "category"}
            if each.choices
            else {"type": "log", "nticks": 4, "dtick": "D2" if each.high < 100 * each.low else 1}
            if each.log
            else {"nticks": 5}
        )
        layout[f"yaxis{suffix}"] = build_axis(
            domain=y_domain, anchor=f"x{suffix}", tickfont={"size": 10}, minorloglabels="complete", **kind
        )
        position = {
            "x": sum(x_domain) / 2,
            "y": y_domain[1],
            "xref": "paper",
            "yref": "paper",
            "xanchor": "center",
            "yanchor": "bottom",
        }
        layout["annotations"].append({"text": name, "showarrow": False, **position})
        for dots in (
            _build_marker_trace(
                _subsample_trials(trials, _MAX_POINTS // 2), name, "", color=BRAND, size=4, opacity=0.45
            ),
            _build_marker_trace(
                _select_best_trials(trials, _BEST_TRIAL_COUNT), name, "", color=POSITIVE, size=11, symbol="star"
            ),
        ):
            traces.append(dots | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
    return build_figure(traces, height=30 + 190 * rows, **layout)


def plot_importance(fractions: pd.DataFrame) -> go.Figure:
    bars = {"type": "bar", "orientation": "h", "x": fractions["share"].to_numpy(), "marker": {"color": BRAND}}
    x_axis = build_axis("Fraction of the variance between trials", tickformat=".0%", rangemode="tozero")
    return build_figure([bars], height=340, xaxis=x_axis, yaxis=build_row_axis(list(fractions["setting"])))


def plot_parallel_coordinates(trials: pd.DataFrame, space: Space) -> go.Figure:
    """Drawn as plain lines: Plotly's `parcoords` needs WebGL, which remote desktops often lack."""
    losses = Range(trials["loss"].min(), trials["loss"].max())
    axes = {name: each for name, each in (space | {"loss": losses}).items() if each.varies}

    def build_trace(part: pd.DataFrame, name: str, **style: Any) -> dict[str, Any]:
        heights = np.column_stack(
            [*(_normalise_values(part[n], each) for n, each in axes.items()), np.full(len(part), np.nan)]
        )
        x_positions = np.tile(np.arange(len(axes) + 1), len(part))
        return {"x": x_positions, "y": heights.ravel(), "mode": "lines", "name": name, "hoverinfo": "skip", **style}

    traces = [
        build_trace(_subsample_trials(trials, _MAX_LINES), "trials", line={"color": GREY, "width": 1}, opacity=0.3),
        build_trace(
            _select_best_trials(trials, _BEST_TRIAL_COUNT),
            f"the {_BEST_TRIAL_COUNT} best",
            line={"color": POSITIVE, "width": 1.8},
        ),
    ]
    ends = [
        {"x": index, "y": end, "text": _format_label(each.get_value(end)), "showarrow": False, "yshift": 22 * end - 11}
        for index, each in enumerate(axes.values())
        for end in (0, 1)
    ]
    x_axis = build_axis(
        tickvals=list(range(len(axes))), ticktext=list(axes), showgrid=True, range=[-0.4, len(axes) - 0.6]
    )
    return build_figure(
        traces,
        height=380,
        xaxis=x_axis,
        yaxis=build_axis(visible=False, range=[-0.1, 1.1]),
        annotations=ends,
        showlegend=True,
    )


def _normalise_values(values: pd.Series, each: Range) -> np.ndarray:
    if each.choices:
        return values.map(each.choices.index).to_numpy(float) / (len(each.choices) - 1)
    scale = np.log if each.log else np.asarray
    return (scale(values.to_numpy(float)) - scale(each.low)) / (scale(each.high) - scale(each.low))


def _format_label(value: Any) -> str:
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)
