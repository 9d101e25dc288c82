"""Load a table or images, and assign the target, patient and class roles."""

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.model_selection.folds import require_enough_patients
from dxlab.services.study import Study
from dxlab.utils.errors import InputError, format_count
from pages.components import cards, remedies, restoring, saved_state, session
from pages.components.modality_views import get_views
from pages.components.patients import show_grouping
from pages.components.text import escape_markdown, show_error, show_findings, show_headline
from pages.modalities.sources import choose_source


def describe_dataset(dataset: Dataset) -> str:
    counts = dataset.get_class_counts()[::-1]
    classes = " and ".join(f"{count:,} {title}" for title, count in counts.items())
    if len(counts) > 2:
        classes = f"{len(counts)} classes"
    patients = format_count(dataset.patient_count, dataset.modality.terms.patient)
    if dataset.has_inferred_groups:
        patients = format_count(len(set(st.session_state.get("labelled", dataset).groups)), "inferred group")
    return f"{dataset.name}: {get_views(dataset.modality.name).describe_dataset(dataset, patients, classes)}"


def offer_other_data() -> None:
    if st.button("Load other data", icon=":material/upload:"):
        session.switch_page("data")


def offer_next_steps(dataset: Dataset | None, source: session.DataSource) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Train with defaults", type="primary", icon=":material/play_arrow:", disabled=not dataset):
            assert dataset is not None
            session.start_training(get_views(dataset.modality.name).design_default_study(dataset, source))
        if dataset is not None:
            session.show_page_link("explore", "Explore first")
            session.show_page_link("train", "Choose preprocessing and models")
        st.space("stretch")
        offer_other_data()
    if dataset is not None:
        session.mention_corrections(dataset)


def show_data_page(source: session.DataSource) -> None:
    views = get_views(source.modality_name)
    st.session_state.pop("labelled", None)
    top, buttons = st.container(), st.container()
    try:
        dataset = views.choose_dataset(source)
        with top:
            ask = "The data is read. Choose the positive class: the condition to detect."
            show_headline(ask if dataset is None else describe_dataset(dataset))
            if dataset is not None:
                require_enough_patients(dataset)
    except InputError as error:
        dataset = None
        with top:
            show_error(error)
    st.session_state["dataset"] = dataset
    # Saved with the choices, so that a file that has changed on disk counts as other data too.
    saved_state.set_value(f"fingerprint-{source.token}", dataset and dataset.fingerprint)
    if session.get_current_study() and saved_state.has_changed_data():
        session.start_draft(keeps_values=True)
        st.rerun()
    with buttons:
        offer_next_steps(dataset, source)
    if labelled := st.session_state.get("labelled"):
        show_grouping(labelled)
    if dataset is not None:
        remedies.show_remedies(dataset, source.token)
        cards.show_class_counts(dataset)
    (views if dataset is None else get_views(dataset.modality.name)).show_source(source, dataset)


def show_study_data(study: Study) -> None:
    """For a study that was not set up on this page, so that there is no file to read again."""
    dataset = study.dataset
    show_headline(describe_dataset(dataset))
    with st.container(horizontal=True, vertical_alignment="center"):
        session.show_page_link("explore", "Explore")
        session.show_page_link("train", "Change the preprocessing or models")
        st.space("stretch")
        offer_other_data()
    grouping = f" Patients: {dataset.patient_grouping.source}." if dataset.patient_grouping else ""
    st.caption(escape_markdown(f"Target: {dataset.target}.{grouping} To change these roles, load the file again."))
    show_findings(dataset.findings)
    cards.show_class_counts(dataset)


study = session.get_current_study()
try:
    restored = restoring.restore_source()
except InputError as error:
    restored = None
    show_error(f"The data could not be read again. {error}")
if restored:
    show_data_page(restored)
elif study:
    show_study_data(study)
else:
    show_headline("Drop in your patients' data, and learn how well it would diagnose the next patient.")
    session.warn_of_dead_link()
    choose_source()
