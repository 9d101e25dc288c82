"""Saved studies: reopen, compare, rename, download and delete."""

from functools import partial

import pandas as pd
import streamlit as st

from dxlab.metrics.intervals import UNDEFINED
from dxlab.metrics.scores import flatten_scores, format_estimate
from dxlab.plots.performance import plot_study_comparison
from dxlab.results.headline import describe_strata, get_leading_auc
from dxlab.services.publishing import is_published, set_published
from dxlab.services.study import Study
from dxlab.services.study_list import is_own, list_damaged_studies
from dxlab.services.study_names import MAX_NAME_LENGTH
from dxlab.utils.errors import InputError
from dxlab.utils.files import DamagedFileError, MissingFileError, read_npz
from dxlab.utils.spreadsheet import to_csv_bytes
from dxlab.utils.workspace import get_workspace, is_owner
from pages.components import cards, pickers, saved_state, session
from pages.components.actions import get_study_key, show_study_button
from pages.components.damage import show_damage
from pages.components.downloads import show_download_button
from pages.components.text import escape_markdown, show_error, show_headline

DEFAULT_COMPARISON_COUNT = 6


def build_study_row(study: Study) -> dict:
    state: str = study.status.state
    try:
        auc = get_leading_auc(study.summary) if state == "done" else None
    except InputError:  # the other studies are still listed, and choosing this one names the file
        state = "damaged"
        auc = None
    return {
        "Study": study.name,
        "Started": session.format_start_time(study),
        "State": state,
        "Shared": "published" if is_published(study) else "",
        "AUC": format_estimate("auc", auc) if auc else "",
        "Stratified": describe_strata(study.summary) if auc else "",
        "Recipe": study.settings.describe_recipe(),
        "Models": len(study.settings.candidates),
        "Data": study.description["data"]["name"],
        "Samples": study.description["data"]["samples"],
        "Validation": study.settings.describe_validation(),
        **flatten_scores({"auc": auc or UNDEFINED}),
    }


def identify_samples(study: Study) -> tuple[str | bytes, ...]:
    """Equal for studies of the same samples and classes, whatever their features."""
    arrays = read_npz(study.store.training_data.arrays_path, "samples", "labels")
    return study.description["data"]["name"], *(each.astype(str).tobytes() for each in arrays.values())


def delete_study(study: Study) -> None:
    saved_state.drop_loaded_data()  # decoded images may go with the study
    session.SOURCES_IN_MEMORY.clear()
    study.delete()
    if st.query_params.get("study") == study.folder.name:
        session.close_study()


def offer_publishing(study: Study) -> None:
    if is_published(study):
        show_study_button("Unpublish", partial(set_published, is_public=False), study, icon=":material/lock:")
        return
    with st.popover("Publish", icon=":material/group:", key=f"publish-{get_study_key(study)}"):
        st.markdown(
            "Everyone who can sign in to `dxlab serve` on this workspace will be able to read "
            f"{escape_markdown(study.name)}, "
            "**with its patient data**, and to download its models. They cannot change it."
        )
        show_study_button("Publish to visitors", set_published, study, type="primary")


def show_study_actions(study: Study) -> None:
    is_done = study.status.state == "done"
    if st.button("Open", type="primary", icon=":material/folder_open:"):
        saved_state.reset_view(study.folder.name, keeps_results=True)
        session.switch_page("results" if is_done else "train", study=study.folder.name)
    if not is_own(study):
        return
    help_text = "Starts a new study from this one's data and settings. This one stays as it is."
    if st.button("Duplicate and change", icon=":material/content_copy:", help=help_text):
        saved_state.reset_view(study.folder.name, keeps_results=True)
        session.switch_page("tune" if study.settings.search else "train", study=study.folder.name, copy="1")
    if is_owner() and is_done:
        offer_publishing(study)
    with (
        st.popover("Rename", icon=":material/edit:", key=f"name-{get_study_key(study)}-{study.name}"),
        st.form(f"rename-{get_study_key(study)}", border=False),
    ):
        name = st.text_input("Name", study.name, max_chars=MAX_NAME_LENGTH)
        if st.form_submit_button("Save the name"):
            try:
                study.set_name(name)
            except InputError as error:
                show_error(error)
            else:
                st.session_state["renamed"] = study.folder.name
                st.rerun()
    with st.popover("Delete", icon=":material/delete:", key=f"delete-{get_study_key(study)}"):
        st.markdown(
            f"Delete **{escape_markdown(study.name)}**, with its models and its copy of the data? An upload that no "
            "other study uses goes too."
        )
        show_study_button("Delete for good", delete_study, study, type="primary")


def offer_downloads(study: Study) -> None:
    # Checked now, since a download that fails cannot say why.
    study.require_finished()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pickers.show_model_download(study, pickers.choose_model(study))
        pickers.show_report_download(study)
        show_download_button(
            "Download predictions",
            lambda: to_csv_bytes(study.predictions),
            "predictions.csv",
            "text/csv",
            help="Every model's held-out prediction for every sample.",
        )


for message in list_damaged_studies():
    show_error(message)
studies = {study.folder.name: study for study in session.list_visible_studies()}
if not studies:
    show_headline("No study is saved yet. Each training run will be kept here.")
    session.show_page_link("data", "Load data")
    st.stop()

table = pd.DataFrame({key: build_study_row(study) for key, study in studies.items()}).T
labels = session.build_study_labels(studies)
where = "saved on this machine" if is_owner() else "yours, or published by this server's owner"
show_headline(f"{'One study is' if len(studies) == 1 else f'{len(studies):,} studies are'} {where}.")
with st.container(border=True):
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # A new key after a rename redraws the box's label; the choice itself is kept.
        keys, opened = list(studies), st.session_state.pop("renamed", None) or st.query_params.get("study")
        key = st.selectbox(
            "Study",
            keys,
            keys.index(opened) if opened in keys else 0,
            labels.__getitem__,
            key=saved_state.scope_key(f"managed-{saved_state.compute_key(labels)}"),
            persist_state="session",
        )
        study = session.get_cached_study(studies[key])
        show_study_actions(study)
    if study.status.state == "done":
        try:
            offer_downloads(study)
        except (DamagedFileError, MissingFileError) as error:
            show_damage(error, study)
    elif study.status.error:
        show_error(study.status.error)

finished = list(table.index[table["State"] == "done"])
if len(finished) > 1:
    options: dict = {"key": f"compare-{saved_state.compute_key(labels)}", "persist_state": "session"}
    chosen = st.multiselect("Compare", finished, finished[:DEFAULT_COMPARISON_COUNT], labels.__getitem__, **options)
    if chosen:
        is_same_data = len({identify_samples(studies[key]) for key in chosen}) == 1
        caption = "The auto ensemble's held-out AUC with 95% confidence intervals. " + (
            "The best of many tries is partly chance."
            if is_same_data
            else "These studies differ in their samples or classes."
        )
        if table.loc[chosen, "Stratified"].any():
            caption += " Where the table below names strata, the AUC is within those."
        cards.show_chart(
            "Comparison",
            plot_study_comparison(table.loc[chosen]),
            table.loc[chosen],
            key="comparison",
            caption=caption,
        )
empty_columns = [name for name in ("Shared", "Stratified") if not table[name].any()]
shown = table.drop(columns=["Validation", "auc", "auc_low", "auc_high", *empty_columns]).infer_objects()
shown = shown.rename(columns={"Recipe": "Preprocessing"})  # the CSV keeps its column name
cards.show_table(
    "All studies", shown, table, key="studies", caption=f"Kept in {get_workspace()}" if is_owner() else None
)
