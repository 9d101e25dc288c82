"""Review doubtful labels and unusual masks, correct them, and train again."""

from functools import partial

import streamlit as st

from dxlab.datasets.corrections import FILE_NAME, describe_corrections, tabulate_corrections
from dxlab.io.corrections import read_corrections
from dxlab.model_selection.settings import Design
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from dxlab.utils.errors import InputError, prefix_errors
from dxlab.utils.spreadsheet import to_csv_bytes
from pages.components import cards, downloads, review, session
from pages.components.modality_views import get_views
from pages.components.text import escape_markdown, show_error, show_headline

_UPLOAD_KEY, _ERROR_KEY = "corrections-upload", "corrections-error"


def import_corrections(draft: CorrectionDraft) -> None:
    if upload := st.session_state[_UPLOAD_KEY]:
        try:
            with prefix_errors(upload.name):
                draft.update(read_corrections(upload.getvalue(), draft.dataset))
        except InputError as error:
            st.session_state[_ERROR_KEY] = str(error)


def show_actions(study: Study | None, draft: CorrectionDraft) -> None:
    corrections = draft.read()
    with st.container(horizontal=True, vertical_alignment="center"):
        if study is None:
            session.show_page_link("train", "Go to Train")
        elif st.button(
            "Train again", type="primary", icon=":material/play_arrow:", disabled=corrections == draft.initial
        ):
            session.start_training(Design(study.dataset, study.settings, study.assignments, study.test_dataset))
        st.space("stretch")
        if corrections:
            content = to_csv_bytes(tabulate_corrections(draft.dataset, corrections))
            downloads.show_download_button("Corrections", lambda: content, FILE_NAME, "text/csv", key="corrections")
            with st.popover("Clear", icon=":material/undo:"):
                st.button("Undo all corrections", on_click=draft.clear)
        with st.popover("Import", icon=":material/upload:"):
            label = "A table of `sample` and `label`. An empty label excludes the sample."
            st.file_uploader(label, key=_UPLOAD_KEY, on_change=import_corrections, args=(draft,))
    if error := st.session_state.pop(_ERROR_KEY, None):
        show_error(error)


study = session.get_current_study()
if study is not None and not is_own(study):
    show_headline("This study is published for reading, so its samples cannot be corrected.")
    st.stop()
draft = session.get_correction_draft() or CorrectionDraft(session.require_dataset())
if counts := describe_corrections(draft.dataset, draft.read()):
    state = "This study was trained with them." if draft.read() == draft.initial else "The next training uses them."
    show_headline(f"Corrections: {counts}. {state}")
else:
    show_headline("Check the samples that look wrong. Corrections change what the models learn from.")
show_actions(study, draft)
if study is not None and study.status.state == "done" and "corrections" in study.summary:
    st.markdown(escape_markdown(study.summary["corrections"]["verdict"]))
else:
    st.caption("The headline score always uses every sample and its original label, so corrections cannot inflate it.")

views = get_views(draft.dataset.modality.name)
tabs = {"Doubtful labels": partial(review.show_doubtful_labels, render_thumbnail=views.render_thumbnail)}
cards.show_tabs(tabs | views.get_review_tabs() if study else views.get_review_tabs() | tabs, study, draft, key="review")
