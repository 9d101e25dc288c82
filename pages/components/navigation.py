"""The sidebar's links, grouped by stage, and the presentation view."""

from collections.abc import Mapping

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.modalities.adapters.audit import AuditAdapter
from dxlab.services.publishing import list_visible_directories
from pages.components import session

# By stage, each page's title and icon.
STAGES = {
    "Prepare": {"Data": "table_chart", "Explore": "scatter_plot"},
    "Build": {"Train": "model_training", "Tune": "manufacturing"},
    "Evaluate": {
        "Results": "leaderboard",
        "Threshold": "tune",
        "Explain": "insights",
        "Review": "rule",
        "Audit": "fact_check",
    },
    "Use": {"Predict": "person_search", "Paper": "article", "Combine": "join_inner", "Sensors": "sensors"},
    "Saved": {"Studies": "folder_open"},
}
PAGE_TITLES = [title for icons in STAGES.values() for title in icons]
_EXPERT_PAGES = {"Tune", "Review", "Paper"}
_PAGES_WITHOUT_DATA = {"Data", "Predict", "Combine", "Sensors", "Studies"}


def _list_applicable_pages(dataset: Dataset | None) -> set[str]:
    has_data = dataset is not None or session.has_source() or "study" in st.query_params
    titles = set(PAGE_TITLES if has_data else _PAGES_WITHOUT_DATA)
    if dataset is not None and not AuditAdapter.get(dataset.modality).holds_temperatures(dataset):
        titles.remove("Sensors")
    if len(list_visible_directories()) < 2:
        titles.remove("Combine")
    return titles - _EXPERT_PAGES if session.is_presenting() else titles


def show_links(pages: Mapping[str, st.Page], current: st.Page, dataset: Dataset | None) -> None:
    """Links of our own, since Streamlit's would drop the study from the URL."""
    titles = _list_applicable_pages(dataset) | {current.title}
    for stage, icons in STAGES.items():
        if shown := [title for title in icons if title in titles]:
            st.html(f'<h2 class="stage">{stage}</h2>')
        for title in shown:
            icon = f":material/{icons[title]}:"
            st.page_link(pages[title], icon=icon, query_params=session.get_url_parameters(), width="stretch")


def offer_presentation() -> None:
    def switch_view() -> None:
        if st.session_state["presentation"]:
            st.query_params["view"] = "presentation"
        else:
            st.query_params.pop("view", None)

    st.session_state["presentation"] = session.is_presenting()
    st.toggle("Presentation", key="presentation", on_change=switch_view)
