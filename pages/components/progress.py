"""A running job's progress bar and cancel button."""

from collections.abc import Callable

import streamlit as st

from dxlab.execution.status import Status
from pages.components.actions import show_action_button
from pages.components.text import escape_markdown, format_duration


def format_time_left(status: Status) -> str:
    return "starting" if status.seconds_left is None else f"about {format_duration(status.seconds_left)} left"


def show_cancel_button(cancel: Callable[[], None], may_cancel: bool, *, key: str) -> None:
    """`key` identifies the job, so that a click cannot reach another job's button."""
    show_action_button("Cancel", cancel, key=f"cancel-{key}", icon=":material/stop:", disabled=not may_cancel)


def show_job_progress(status: Status | None, cancel: Callable[[], None], may_cancel: bool, *, key: str) -> None:
    """Call from a polling fragment. Reruns the whole page once the job has ended."""
    if status is None or status.state != "running":
        st.rerun()
    text = " · ".join(filter(None, [f"{status.progress:.0%}", format_time_left(status), escape_markdown(status.note)]))
    with st.container(border=True, horizontal=True, vertical_alignment="center", gap="medium"):
        st.progress(min(status.progress, 1.0), text)
        show_cancel_button(cancel, may_cancel, key=key)
