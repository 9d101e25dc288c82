"""The Data page's patient grouping: its evidence, and the alternatives."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

import pandas as pd
import streamlit as st

from dxlab.grouping.patients import AlternativeGrouping, list_alternatives
from dxlab.grouping.selection import NO_GROUPING, ROW_ORDER
from dxlab.modalities.labelled import Labelled
from dxlab.utils.errors import format_count
from pages.components import remedies
from pages.components.text import escape_markdown

_AUTOMATIC = ""
_TITLES = {_AUTOMATIC: "From the data", NO_GROUPING: "Each sample is one patient", ROW_ORDER: "Blocks in file order"}
_MAX_EXAMPLE_LENGTH = 24


def describe_option(option: str, examples: Mapping[str, str]) -> str:
    if option in examples:
        return f"{option} ({examples[option][:_MAX_EXAMPLE_LENGTH]})"
    return _TITLES.get(option, option)


def choose_patient(
    container: Any, options: Iterable[str], *, key: str, examples: Mapping[str, str] | None = None
) -> str | None:
    """Return the `patient` option. The buttons of `show_grouping` also set this widget."""
    remedies.register_widget_keys(patient=key)
    chosen = st.session_state.get(key, _AUTOMATIC)  # an alternative may name a column of a bundled table
    choice = container.selectbox(
        "Patient",
        list(dict.fromkeys([*_TITLES, *options, chosen])),
        format_func=partial(describe_option, examples=examples or {}),
        key=key,
        help="What says whose sample each one is. One patient is never both trained and tested on.",
        persist_state="session",
    )
    return choice or None


def show_grouping(labelled: Labelled) -> None:
    key = st.session_state["remedy-keys"]["patient"]
    with st.container(border=True, gap="xsmall"):
        if labelled.selection.question:
            st.markdown("**Which of these identifies the patient?**")
        else:
            st.markdown(
                f"**{escape_markdown(_describe_grouping(labelled))}**  "
                f"\n{escape_markdown(labelled.patient_grouping.evidence)}"
            )
        for rival in _list_rivals(labelled):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                example = f" ({rival.example[:_MAX_EXAMPLE_LENGTH]})" if rival.example else ""
                lead = "By" if labelled.selection.question and rival.example else "Or"
                title = f"{lead} {rival.title}{example}: {format_count(rival.group_count, 'group')}."
                st.caption(escape_markdown(f"{title} {rival.evidence}"))
                update = partial(st.session_state.update, {key: rival.key or _AUTOMATIC})
                st.button("Use this", f"rival-{rival.key}", on_click=update, width=110)


@lru_cache(maxsize=2)
def _list_rivals(labelled: Labelled) -> list[AlternativeGrouping]:
    return list_alternatives(labelled.search, labelled.selection)


def _describe_grouping(labelled: Labelled) -> str:
    summary, count = labelled.patient_grouping, len(pd.unique(labelled.groups))
    if summary.method == "none":
        return "Each sample is taken as one patient."
    if summary.method == "inferred":
        return (
            f"The samples are not independent, so folds keep {format_count(count, 'group')} whole, by {summary.source}."
        )
    example = str(labelled.patients[0])[:_MAX_EXAMPLE_LENGTH]
    return f"Folds keep {format_count(count, 'patient')} whole, by '{summary.source}' (such as {example})."
