"""The Data page's filter: keeping or dropping samples by a column's values."""

from functools import lru_cache

import pandas as pd
import streamlit as st

from dxlab.datasets.sample_filter import ColumnReader, SampleFilter
from dxlab.modalities.labelled import Labelled
from pages.components.text import escape_markdown

_MAX_OPTIONS = 5_000
_MODES = ("Keep", "Drop")
_apply_filter = lru_cache(maxsize=2)(Labelled.apply_filter)


def choose_samples(labelled: Labelled, token: str) -> Labelled:
    """Show the controls, and return `labelled` without the samples that they drop."""
    return _apply_filter(labelled, choose_filter(labelled.list_filter_columns(), labelled.read_column, token))


def choose_filter(columns: list[str], read_column: ColumnReader, token: str) -> SampleFilter:
    key = f"filter-{token}"
    options: dict = {"persist_state": "session"}
    conditions: dict[str, list[str]] = {mode: [] for mode in _MODES}
    with st.expander("Filter the samples", bool(st.session_state.get(key)), type="compact"):
        names = [name for name in columns if "=" not in name][:_MAX_OPTIONS]
        for name in st.multiselect("By", names, key=key, placeholder="No filter", select_all=False, **options):
            row = st.container(horizontal=True, vertical_alignment="bottom")
            mode = row.segmented_control(
                "Action",
                _MODES,
                default=_MODES[0],
                required=True,
                key=f"{key}-mode-{name}",
                label_visibility="collapsed",
                **options,
            )
            values = sorted(
                pd.unique(read_column(name)[1]).tolist(),
                key=lambda value: (len(value) * value.isdigit(), value),
            )
            chosen = row.multiselect(
                escape_markdown(name),
                values[:_MAX_OPTIONS],
                format_func=lambda value: value or "(empty)",
                key=f"{key}-values-{name}",
                select_all=False,
                **options,
            )
            conditions[mode] += [f"{name}={value}" for value in chosen]
    return SampleFilter(*map(tuple, conditions.values()))
