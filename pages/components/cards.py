"""Charts, tables and figures in titled cards, each with a download."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.scores import HELP_TEXTS, TITLES, format_score, format_scores
from dxlab.plots.data import plot_class_balance
from dxlab.utils.compat.plotly import get_figure_properties
from dxlab.utils.spreadsheet import to_csv_bytes
from pages.compat import Container
from pages.components import downloads, saved_state
from pages.components.text import escape_markdown

Download: TypeAlias = pd.DataFrame | Callable[[], pd.DataFrame]  # a function is called on the click


def _create_card(title: str, caption: str | None, table: Download, key: str) -> Container:
    card = st.card(escape_markdown(title), caption=caption and escape_markdown(caption))
    show_header_download(card, "CSV", partial(_serialize_table, table), f"{key}.csv", "text/csv")
    return card


def _serialize_table(table: Download) -> bytes:
    return to_csv_bytes(table() if callable(table) else table)


def show_csv_download(label: str, table: Download, key: str) -> None:
    content = partial(_serialize_table, table)
    downloads.show_download_button(label, content, f"{key}.csv", "text/csv", key=f"csv-{key}", type="tertiary")


def show_header_download(card: Any, label: str, content: Callable[[], bytes], name: str, mime: str) -> None:
    key = f"{label.lower()}-{name.rpartition('.')[0]}"
    with card.header_extras:
        downloads.show_download_button(
            label, content, name, mime, key=key, help="Download these numbers", type="tertiary"
        )


def show_chart(title: str, figure: go.Figure, table: pd.DataFrame, *, key: str, caption: str | None = None) -> None:
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage", "resetScale2d"]],
        "toImageButtonOptions": {"filename": key, "scale": 3},
    }
    card = _create_card(title, caption, table, key)
    if min_width := (get_figure_properties(figure)[1].get("meta") or {}).get("min_width"):
        # On a phone a gallery scrolls sideways, since its titles would overprint.
        card = card.container(key=f"scrolls-{key}", gap=None)
        card.html(f"<style>@media (max-width: 800px) {{ .st-key-chart-{key} {{ min-width: {min_width}px }} }}</style>")
    card.plotly_chart(figure, config=config, key=f"chart-{key}")


def show_table(
    title: str,
    shown: pd.DataFrame,
    download: Download | None = None,
    *,
    key: str,
    caption: str | None = None,
    **options: Any,
) -> Container:
    card = _create_card(title, caption, shown if download is None else download, key)
    card.dataframe(shown, hide_index=True, height="content" if len(shown) <= 20 else 360, **options)
    return card


def show_small_table(
    title: str, shown: pd.DataFrame, download: Download, *, key: str, caption: str | None = None
) -> None:
    """Render `shown` as static HTML, which cannot be sorted but is much faster than `st.dataframe`."""
    cells = shown.to_html(index=False, border=0, na_rep="", float_format="{:,.6g}".format, classes="small-table")
    _create_card(title, caption, download, key).html(f'<div class="scrolls">{cells}</div>')


def show_class_counts(dataset: Dataset) -> None:
    counts = dataset.get_class_counts().rename_axis("class").reset_index(name="samples")
    show_chart("Classes", plot_class_balance(counts), counts, key="classes")


def show_tabs(views: Mapping[str, Callable[..., None]], *arguments: Any, key: str) -> None:
    """Call only the open tab's view with `arguments`. The selected tab persists across page changes."""
    if key not in st.session_state and saved_state.get_value(f"last-{key}") in views:
        st.session_state[key] = saved_state.get_value(f"last-{key}")
    containers = st.tabs(list(views), key=key, on_change="rerun")
    for tab, (title, view) in zip(containers, views.items(), strict=True):
        if tab.open:
            saved_state.set_value(f"last-{key}", title)
            with tab:
                view(*arguments)


def show_score_tiles(scores: Mapping[str, Estimate], aucs: Mapping[str, Estimate] | None = None) -> None:
    """Render `scores` as one HTML element, which is much faster than `st.metric`.

    `aucs` maps titles to additional tiles, which come first.
    """
    entries = [("auc", title, auc) for title, auc in (aucs or {}).items()]
    entries += [(name, TITLES[name], estimate) for name, estimate in scores.items()]
    cells = ""
    for name, title, (value, low, high) in entries:
        interval = "undefined here" if np.isnan(value) else f"{format_score(name, low)} to {format_score(name, high)}"
        cells += (
            f'<div><abbr title="{HELP_TEXTS[name]}">{title}</abbr><b>{format_score(name, value)}</b>{interval}</div>'
        )
    st.html(f'<div class="tiles">{cells}</div>')


def _build_score_columns() -> dict[str, Any]:
    return {title: st.column_config.Column(help=HELP_TEXTS[name]) for name, title in TITLES.items()}


def show_leaderboard(rows: list[dict[str, Any]], thresholds: list[str], caption: str) -> None:
    shown = pd.DataFrame(
        {"Model": row["title"], **format_scores(row), "Time per fit": _format_seconds(row["seconds"])} for row in rows
    )
    shown.insert(2, "Threshold", thresholds)
    if any("parameters" in row for row in rows):
        shown.insert(2, "Parameters", [f"{row['parameters']:,}" if "parameters" in row else "" for row in rows])
        shown.insert(
            3, "Time per epoch", [_format_seconds(s) if (s := row.get("seconds_per_epoch")) else "" for row in rows]
        )
    show_table(
        "Leaderboard",
        shown,
        pd.DataFrame(rows),
        key="leaderboard",
        caption=caption,
        column_config=_build_score_columns(),
    )


def _format_seconds(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{max(1, 1000 * seconds):.0f} ms"


def show_class_scores(rows: list[dict[str, Any]], caption: str) -> None:
    shown = pd.DataFrame({"Class": row["class"], "Count": row["samples"], **format_scores(row)} for row in rows)
    show_table(
        "Scores by class",
        shown,
        pd.DataFrame(rows),
        key="by-class",
        caption=caption,
        column_config=_build_score_columns(),
    )


def show_group_scores(title: str, rows: list[dict[str, Any]], caption: str, *, key: str) -> None:
    shown = pd.DataFrame({"Group": row["group"], "Samples": row["samples"], **format_scores(row)} for row in rows)
    show_table(title, shown.drop(columns=["F1", "Brier score"]), pd.DataFrame(rows), key=key, caption=caption)
