"""Selectors whose values persist across pages."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from dxlab.metrics.thresholds import Goal
from dxlab.models.registry import AUTO
from dxlab.services.exporting import Export
from dxlab.services.study import Study
from dxlab.utils.serialization import to_record
from pages.components import saved_state
from pages.components.downloads import show_download_button
from pages.components.export import show_exports
from pages.components.fragments import make_fragment


def choose_model(study: Study, *, key: str = "model", among: Sequence[str] | None = None) -> str:
    names = among or [row["name"] for row in study.summary["models"] if row["name"] in study.ensembles]
    return st.container(width="content", key=f"expert-{key}").selectbox(
        "Model", names, 0, study.get_model_title, key=f"{key}-{study.id}", persist_state="session", width=230
    )


def choose_class(study: Study, model: str = AUTO) -> int:
    """Return the index of the positive class; with three or more classes, the one-vs-rest class."""
    titles = study.dataset.class_titles
    if len(titles) == 2:
        return 1
    state = st.session_state
    key = f"class-{study.id}"
    goal = study.get_goal(model)
    saved_goal, shown_titles, last = saved_state.get_value(f"last-{key}", (None, None, None))
    if key not in state or (goal.kind != "likeliest" and saved_goal != to_record(goal)):
        state[key] = goal.positive
    elif shown_titles != titles:
        state[key] = last  # the browser still holds the old title
    positive = st.selectbox(
        "Class, against the rest",
        range(len(titles)),
        format_func=titles.__getitem__,
        key=key,
        persist_state="session",
        width=220,
    )
    saved_state.set_value(f"last-{key}", (to_record(goal), titles, positive))
    return positive


def show_model_download(study: Study, model: str = AUTO, goal: Goal | None = None) -> None:
    with st.container(width="content"):
        _show_export_menu(study, model, goal)


@make_fragment
def _show_export_menu(study: Study, model: str, goal: Goal | None) -> None:
    menu = st.popover("Export", icon=":material/download:", key="export", on_change="rerun")
    if menu.open:
        with menu.container(width=580):
            show_exports(Export(study, model, goal))


def show_report_download(study: Study) -> None:
    with st.popover("Report", icon=":material/description:"):
        st.caption("One file that opens offline, with the methods, figures and a threshold slider.")
        with_patients = st.toggle("Include patient ids, predictions and images", key=f"report-patients-{study.id}")
        content = partial(study.report, with_patients=with_patients)
        show_download_button("Download report", content, "report.html", "text/html")
