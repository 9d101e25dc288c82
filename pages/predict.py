"""Apply a model to one patient, to a file, or to another site's labelled patients."""

from functools import partial

import streamlit as st

from dxlab.services.saved_models import SavedModel, get_upload_title, list_uploaded_models, save_upload
from dxlab.utils.errors import InputError
from pages.compat import Container
from pages.components import cards, pickers, predict_file, session
from pages.components.actions import show_action_button
from pages.components.modality_views import get_views
from pages.components.saved_state import scope_key
from pages.components.text import escape_markdown, show_error, show_headline
from pages.components.verdict import choose_prevalence

OPEN_STUDY_KEY = ""


def receive_bundle() -> None:
    if upload := st.session_state["bundle-upload"]:
        try:
            st.session_state[scope_key("predict-with")] = save_upload(upload.name, upload.getvalue()).path.name
        except InputError as error:
            st.session_state["bundle-refusal"] = error


def offer_upload() -> None:
    st.file_uploader("A model.zip from any dxlab", "zip", key="bundle-upload", on_change=receive_bundle)


def offer_removal(saved: SavedModel) -> None:
    with st.popover("Remove", icon=":material/delete:", key=f"remove-{saved.path.name}"):
        st.markdown(f"Remove the uploaded model **{escape_markdown(get_upload_title(saved))}** from this workspace?")
        remove = partial(saved.path.unlink, missing_ok=True)
        show_action_button("Remove for good", remove, key=f"confirm-remove-{saved.path.name}", type="primary")


def choose_model() -> SavedModel | None:
    """None if there is nothing to choose from."""
    study, uploads = session.get_current_study(), {each.path.name: each for each in list_uploaded_models()}
    titles = {OPEN_STUDY_KEY: "The open study"} if study and study.status.state == "done" else {}
    titles |= {key: f"Uploaded: {get_upload_title(each)}" for key, each in uploads.items()}
    if not titles:
        return None
    if st.session_state.get(scope_key("predict-with")) not in titles:
        st.session_state[scope_key("predict-with")] = next(iter(titles))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = OPEN_STUDY_KEY
        if uploads:
            options: dict = {"key": scope_key("predict-with"), "persist_state": "session", "width": 260}
            key = st.selectbox("Predict with", titles, format_func=titles.__getitem__, **options)
        if study and key == OPEN_STUDY_KEY:
            name = pickers.choose_model(study)
            saved = SavedModel(study.folder, name, study.get_model_version(name))
        else:
            saved = uploads[key]
            offer_removal(saved)
        choose_prevalence()
        st.space("stretch")
        with st.popover("Upload a model", icon=":material/upload:", key=f"upload-model-{len(uploads)}"):
            offer_upload()
    return saved


def show_model_card(saved: SavedModel, top: Container) -> None:
    with top:
        show_headline("What this model is for, how it scored and what it holds. The same card travels in its bundle.")
    st.container(border=True, key="model-card").markdown(
        saved.open_model().card.replace("## ", "#### ").partition("\n")[2]
    )


top = st.container()
saved = choose_model()
if saved is None:
    with top:
        show_headline("There is no model to predict with yet. Train one, open a saved study, or upload a model.")
    session.show_page_link("train" if session.get_current_dataset() else "data", "Train a model")
    session.show_page_link("studies", "Open a saved study")
    offer_upload()
if refusal := st.session_state.pop("bundle-refusal", None):
    show_error(refusal)
if saved is not None:
    schema = saved.open_model().schema
    views = get_views(schema.modality.name)
    tabs = {
        **views.get_prediction_tabs(),
        views.file_tab_title: predict_file.show_file_predictions,
        "Model card": show_model_card,
    }
    cards.show_tabs(tabs, saved, top, key=f"predict-view-{schema.kind}")
