"""Combine several tests: scored on their shared patients, or otherwise by chaining likelihood ratios."""

from functools import partial

import streamlit as st

from dxlab.services.combining import PREFIX, Panel
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from dxlab.services.training.job import TrainingJob
from dxlab.utils.workspace import get_workspace
from pages.compat import Container
from pages.components import cards, combining, saved_state, session
from pages.components.actions import get_study_key
from pages.components.fragments import rerun_every
from pages.components.progress import show_cancel_button
from pages.components.text import escape_markdown, format_duration, show_error, show_headline, show_notes


def choose_studies(studies: dict[str, Study]) -> list[Study]:
    labels = session.build_study_labels(studies)
    opened = [key for key in studies if key == st.query_params.get("study")]
    # A rename changes the options' labels, which is how the browser names its selection, so it needs a new key.
    key = f"tests-{saved_state.compute_key(labels)}"
    if key not in st.session_state:
        st.session_state[key] = [each for each in saved_state.get_value("tests", opened) if each in studies]
    options: dict = {"key": key, "select_all": False, "max_selections": 6}
    saved_state.set_value(
        "tests", chosen := st.multiselect("Tests", studies, format_func=labels.__getitem__, **options)
    )
    return [studies[each] for each in chosen]


def start_retraining(panel: Panel) -> None:
    for study in panel.studies:
        study.require_writable()
    for study in panel.ensure_common_fold_studies(get_workspace()):
        if study.status.state not in ("done", "running"):
            TrainingJob(study).start()


def cancel_retraining(retrained: list[Study]) -> None:
    for study in retrained:
        study.cancel()


@rerun_every(0.5)
def show_training_progress(retrained: list[Study]) -> None:
    if not any(study.status.state == "running" for study in retrained):
        st.rerun()
    with st.container(border=True):
        for study in retrained:
            st.progress(min(study.status.progress, 1.0), escape_markdown(study.name))
        key = "+".join(map(get_study_key, retrained))
        show_cancel_button(partial(cancel_retraining, retrained), all(map(is_own, retrained)), key=key)


def offer_training(panel: Panel, retrained: list[Study]) -> None:
    seconds = sum(study.status.seconds for study in panel.studies)
    for study in retrained:
        if study.status.error:
            show_error(study.status.error)
    if not all(map(is_own, panel.studies)):
        st.caption("Only its owner can train a published study on common folds.")
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center", gap="medium"):
        st.button(
            "Train on common folds",
            type="primary",
            icon=":material/play_arrow:",
            on_click=start_retraining,
            args=(panel,),
        )
        st.caption(f"Roughly {format_duration(seconds)}. Each test keeps its preprocessing and models, in a new study.")


def show_combination(panel: Panel, all_studies: dict[str, Study], top: Container) -> None:
    retrained = [all_studies[name] for name in panel.directory_names if name in all_studies]
    states = [study.status.state for study in retrained]
    if states.count("done") == len(panel.studies):
        combination = combining.get_combination(panel, tuple(retrained))
        with top:
            show_headline(combination.verdict())
        cards.show_tabs(combining.VIEWS, combination, key="combine-view")
    elif "running" in states:
        with top:
            show_headline("Training each test on common folds. You can change pages or close the tab: it carries on.")
        show_training_progress(retrained)
    else:
        with top:
            show_headline(
                f"{panel.cohort.complete.sum():,} patients have every one of these tests. Train the tests on common "
                "folds to learn whether they do better together."
            )
        offer_training(panel, retrained)
    show_notes(panel.cohort.notes)


all_studies = {study.folder.name: session.get_cached_study(study) for study in session.list_visible_studies()}
studies = {key: s for key, s in all_studies.items() if s.status.state == "done" and not key.startswith(PREFIX)}
top = st.container()
chosen = choose_studies(studies) if len(studies) > 1 else []
if len(chosen) < 2:
    with top:
        show_headline(
            "Choose two or more studies of one condition, such as a blood test and thermography, to combine them."
        )
    if len(studies) < 2:
        session.show_page_link("data", "Train a study for each test first")
elif (panel := combining.get_panel(tuple(chosen), tuple(study.name for study in chosen))).cohort.incompatibility:
    combining.show_calculator(panel, top)
else:
    show_combination(panel, all_studies, top)
