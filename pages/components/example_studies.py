"""The first screen's finished example studies, and the data that was loaded but not trained on."""

from datetime import datetime
from functools import partial

import streamlit as st

from dxlab.model_selection.settings import Design
from dxlab.services import setups
from dxlab.services.example_studies import EXAMPLE_STUDIES, get_examples_directory, is_example_ready, open_example
from pages.components import saved_state, session
from pages.components.actions import show_action_button
from pages.components.fragments import rerun_every
from pages.components.text import escape_markdown

_MAX_DRAFTS_SHOWN = 5


def offer_example_studies() -> None:
    if get_examples_directory() is None:
        return
    st.markdown("**See a finished study**, with its explanation and audit:")
    rerun_every(None if all(map(is_example_ready, EXAMPLE_STUDIES)) else 2)(_show_cards)()


def preload_charts() -> None:
    """Let the browser fetch and compile Plotly while the user reads, which takes half of a first study's opening."""
    if get_examples_directory() is not None:
        from dxlab.plots.style import build_figure

        st.container(key="hidden-controls").plotly_chart(build_figure([{"x": [0], "y": [0]}]))


def _show_cards() -> None:
    grid = st.grid(3, min_column_width=240)
    for key, example in EXAMPLE_STUDIES.items():
        is_ready = is_example_ready(key)
        with grid.card(example.title):
            st.markdown(example.summary)
            st.caption(example.credit if is_ready else "Being computed, once. This takes some minutes.")
            st.space("stretch")
            row = st.container(horizontal=True)
            options: dict = {"disabled": not is_ready, "icon": ":material/folder_open:"}
            if row.button("Open the study", f"example-study-{key}", type="primary", **options):
                name = open_example(key).folder.name
                saved_state.reset_view(name, keeps_results=False)
                session.switch_page("results", study=name)
            options |= {"icon": ":material/replay:", "help": "Trains it again, live."}
            if row.button("Replay", f"example-replay-{key}", **options):
                study = open_example(key)
                session.launch_study(
                    Design(study.dataset, study.settings, study.assignments), f"{study.name}, replayed"
                )


def offer_drafts() -> None:
    drafts = {name: each for name, each in setups.list_drafts().items() if saved_state.SOURCE in each["values"]}
    if not drafts:
        return
    with st.expander(f"Continue with data loaded in the last {setups.RETENTION_DAYS} days", type="compact"):
        for name, draft in list(drafts.items())[:_MAX_DRAFTS_SHOWN]:
            row = st.container(horizontal=True, vertical_alignment="center")
            title = escape_markdown(draft["values"][saved_state.SOURCE]["name"])
            label = f"{title} · {datetime.fromtimestamp(draft['saved']):%Y-%m-%d %H:%M}"
            if row.button(label, f"continue-{name}", icon=":material/history:"):
                session.switch_page("data", setup=name.removeprefix(setups.DRAFT))
            with row:
                show_action_button("Remove", partial(setups.remove_setup, name), key=f"remove-{name}", type="tertiary")
