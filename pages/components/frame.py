"""The layout of every page: the logo, the navigation, the study's name and the footer."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import streamlit as st

from dxlab.execution.cluster.choice import get_selected_cluster
from dxlab.services.publishing import has_published_marker
from dxlab.services.study_list import is_own
from dxlab.utils.errors import InputError
from dxlab.utils.files import DamagedFileError, MissingFileError
from dxlab.utils.workspace import is_owner
from pages.components import navigation, restoring, saved_state, session
from pages.components.actions import show_action_error
from pages.components.damage import show_damage
from pages.components.fragments import rerun_every
from pages.components.text import escape_markdown, show_error
from pages.server.auth_middleware import get_login
from pages.server.logins import SIGN_OUT_PATH


def show_page(current: st.Page, pages: Mapping[str, st.Page], assets: Path) -> None:
    st.set_page_config(f"{current.title} · dxlab", assets / "icon.svg", "wide", initial_sidebar_state=210)
    st.logo(assets / "logo.svg", icon_image=assets / "icon.svg", size="large")
    st.html(assets / "style.css")
    session.reset_published_on_page()
    saved_state.restore_values()
    dataset = None
    with suppress(InputError):  # shown below, inside the frame
        dataset = session.get_current_dataset()
    with st.sidebar:
        with st.container(gap="xsmall"):
            navigation.show_links(pages, current, dataset)
        navigation.offer_presentation()
        if session.is_presenting():
            st.html(assets / "presentation.css")
        open_study = st.empty()
        if get_login():
            st.html(f'<a class="sign-out" href="{SIGN_OUT_PATH}" target="_self">Sign out</a>')
            st.html(f"<script>{(assets / 'login-watch.js').read_text('utf-8')}</script>", unsafe_allow_javascript=True)
        if not is_owner():
            _rerun_when_unpublished()
    st.title(current.title, anchor=False)
    body = st.container()
    privacy = "stays on this machine" if is_owner() else "is kept on this server, where other visitors cannot see it"
    if get_selected_cluster():
        privacy += " and your cluster"
    st.caption(f"dxlab is a research tool, not a medical device. Your data {privacy}.")
    with body:
        show_action_error()
        study = None
        try:
            if study := session.get_current_study():
                title = "Study" if is_own(study) else "Published study, read-only"
                open_study.markdown(f":gray[:small[{title}]]  \n**{escape_markdown(study.name)}**")
            if current.title != "Data":
                restoring.restore_dataset()
            current.run()
        except (DamagedFileError, MissingFileError) as error:
            show_damage(error, study)
        except InputError as error:
            show_error(error)
    saved_state.save_values()


@rerun_every(2)
def _rerun_when_unpublished() -> None:
    if not all(map(has_published_marker, session.get_published_on_page())):
        st.rerun()


def handle_page_error(error: Exception) -> bool:
    """Show a message for `error`. The traceback is logged, and never sent to the browser."""
    if isinstance(error, InputError):
        show_error(error)
    else:
        show_error(
            f"Something went wrong on this page ({type(error).__name__}). Saved studies are unharmed. "
            "Reload the page; the terminal that runs dxlab has the details."
        )
    return True
