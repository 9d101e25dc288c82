"""Uploads for prediction, kept in the session state across pages."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from dxlab.io.detection import are_tables, is_table
from dxlab.modalities.adapters.inference import Uploads
from dxlab.services.saved_models import SavedModel
from dxlab.utils.errors import InputError
from dxlab.utils.workspace import is_owner
from pages.components.text import escape_markdown, parse_typed_path, show_error


def _score_uploads(saved: SavedModel, function: Callable[..., Any], uploads: Uploads | Path) -> Any:
    """The result of `function`, or the `InputError` that it raised."""
    with st.spinner("Scoring…"):
        try:
            return saved.run(function, uploads)
        except InputError as error:
            return error


def _choose_files(label: str, key: str, *, offers_directory: bool) -> Uploads | Path | None:
    """Takes what the Data page does. Of two tables, the smaller holds the labels."""
    files, typed = st.file_uploader(label, accept_multiple_files=True, key=f"{key}-uploader"), ""
    if offers_directory:
        with st.expander("A folder, or a path", type="compact"):
            files = files or st.file_uploader(
                "Upload a folder", accept_multiple_files="directory", key=f"{key}-directory"
            )
            if is_owner():  # a shared server's visitors may not name its files
                typed = st.text_input("Or type the path of a folder or file on this machine", key=f"{key}-path")
    contents = [(each.name, each.getvalue()) for each in files]
    if not contents and typed.strip():
        path = parse_typed_path(typed)
        if not (path.is_file() and is_table(path)):
            return path
        contents = [(path.name, path.read_bytes())]
    if len(contents) == 2 and are_tables(contents):
        labels, data = sorted(contents, key=lambda each: len(each[1]))
        return Uploads((data,), labels=labels)
    return Uploads(tuple(contents)) if contents else None


def get_uploads(slot: str) -> Uploads:
    return st.session_state[f"new-{slot}"]


def upload_and_score(
    label: str,
    slot: str,
    saved: SavedModel,
    function: Callable[..., Any],
    correct: Callable[[Uploads, str], Uploads | None] | None = None,
    *,
    offers_directory: bool = False,
) -> Any:
    """Show an uploader and return `function(model, uploads)`, or None until there are valid uploads.

    `correct` is as `ModalityViews.correct_uploads`.
    """
    state, key = st.session_state, f"new-{slot}"
    if key not in state:
        state.pop(f"{key}-result", None)
        if (chosen := _choose_files(label, key, offers_directory=offers_directory)) is None:
            return None
        state[key] = chosen
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f":material/draft: {escape_markdown(state[key].name)}", width="content")
        st.button("Choose another", icon=":material/upload:", type="tertiary", on_click=lambda: state.pop(key, None))
    if state.get(f"{key}-result", [None])[0] != saved:
        state[f"{key}-result"] = saved, _score_uploads(saved, function, state[key])
    result = state[f"{key}-result"][1]
    if is_refused := isinstance(result, InputError):
        show_error(result)
    if correct and isinstance(state[key], Uploads) and (uploads := correct(state[key], key)):
        new_result = _score_uploads(saved, function, uploads)
        if isinstance(new_result, InputError) and not is_refused:  # the earlier reading and its result stay
            show_error(f"The correction or labels could not be applied. {new_result}")
        else:
            state[key] = uploads
            state[f"{key}-result"] = saved, new_result
            st.rerun()
    return None if is_refused else result
