"""Plotly's private `_validate`, `_data` and `_layout`."""

from typing import Any

import plotly.graph_objects as go


def build_unvalidated_figure(traces: list[dict[str, Any]], layout: dict[str, Any]) -> go.Figure:
    """Validating every property costs ten times what building does; the tests validate instead."""
    return go.Figure(traces, layout, _validate=False)


def get_figure_properties(figure: go.Figure) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return the traces and the layout, not copied. The public `to_dict` encodes NumPy arrays as base64."""
    return figure._data, figure._layout
