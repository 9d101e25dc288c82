"""A paper's sections and exhibits, as cards."""

from collections.abc import Sequence
from itertools import groupby

import streamlit as st

from dxlab.plots.chart import plot_chart
from dxlab.reporting.exhibits.exhibit import Exhibit, Section
from pages.components import cards
from pages.components.text import escape_markdown


def show_section(section: Section | None, *, has_title: bool = False) -> None:
    if section is None:
        return
    if has_title:
        st.subheader(escape_markdown(section.title), anchor=False)
    for paragraph in section.paragraphs:
        st.markdown(escape_markdown(paragraph))
    show_exhibits(section.exhibits)


def _is_plot(exhibit: Exhibit) -> bool:
    return exhibit.chart is not None and not exhibit.chart.is_diagram


def show_exhibits(exhibits: Sequence[Exhibit]) -> None:
    """Plots come first, side by side. Tables and diagrams take the full width."""
    for is_plot, group in groupby(sorted(exhibits, key=_is_plot, reverse=True), _is_plot):
        with st.grid(2, min_column_width=340) if is_plot else st.container():
            for each in group:
                if each.chart is not None:
                    cards.show_chart(each.title, plot_chart(each.chart), each.data, key=each.key, caption=each.caption)
                elif each.table is not None:
                    cards.show_small_table(each.title, each.table, each.data, key=each.key, caption=each.caption)
