"""Buttons that change or destroy something, each bound to the object that it names."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from dxlab.services.study import Study, open_study
from dxlab.utils.errors import InputError
from pages.components.text import show_error

_ERROR_KEY = "action-error"


def get_study_key(study: Study) -> str:
    """For widget keys. A copied study has the same id, and a reused directory the same name."""
    return f"{study.folder.name}-{study.id}"


def show_action_button(label: str, action: Callable[[], object], *, key: str, **options: Any) -> None:
    """`key` must identify the object of `action`; otherwise a double-click also acts on the object shown next."""
    st.button(label, key=key, on_click=_run_action, args=(action,), **options)


def show_study_button(label: str, action: Callable[[Study], object], study: Study, **options: Any) -> None:
    """Calls `action(study)`, unless that study has been deleted or replaced since the button was drawn."""

    def run_if_same_study() -> None:
        if study.store.exists() and open_study(study.folder).id == study.id:
            action(study)

    show_action_button(label, run_if_same_study, key=f"{label}-{get_study_key(study)}", **options)


def show_action_error() -> None:
    if error := st.session_state.pop(_ERROR_KEY, None):
        show_error(error)


def _run_action(action: Callable[[], object]) -> None:
    try:
        action()
    except InputError as error:  # raised from a callback, it would replace the whole page
        st.session_state[_ERROR_KEY] = str(error)
