"""The control that renames a study's classes."""

import streamlit as st

from dxlab.datasets.class_names import MAX_NAME_LENGTH
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from dxlab.utils.errors import InputError
from pages.components.fragments import make_fragment
from pages.components.text import escape_markdown, show_error

_SAVE_COUNT_KEY = "class-name-saves"


def offer_class_renaming(study: Study) -> None:
    if is_own(study):
        with st.container(width="content"):
            _show_menu(study)


@make_fragment
def _show_menu(study: Study) -> None:
    dataset = study.dataset
    # A save starts a new menu. Until then the fields keep what was typed, even if another tab renames a class.
    key = f"class-names-{study.id}-{st.session_state.get(_SAVE_COUNT_KEY, 0)}"
    menu = st.popover("Class names", icon=":material/edit:", key=key, on_change="rerun")
    if not menu.open:
        st.session_state.pop(f"{key}-shown", None)
        return
    titles = st.session_state.setdefault(f"{key}-shown", dataset.class_titles)
    with menu, st.form(f"{key}-form", border=False):
        changed = {}
        for index, (name, title) in enumerate(zip(dataset.classes, titles, strict=True)):
            max_length = max(MAX_NAME_LENGTH, len(title))
            typed = st.text_input(
                escape_markdown(f"Name of '{name}'"), title, max_chars=max_length, key=f"{key}-{index}"
            )
            if typed != title:
                changed[name] = typed
        st.caption("For the pages, the report, the predictions and the exported model.")
        if not (st.form_submit_button("Save the names") and changed):
            return
        try:
            study.rename_classes(changed)
        except InputError as error:
            show_error(error)
        else:
            st.session_state[_SAVE_COUNT_KEY] = st.session_state.get(_SAVE_COUNT_KEY, 0) + 1
            st.rerun()
