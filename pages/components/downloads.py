"""A download button whose content is generated on click."""

import logging
from collections.abc import Callable
from typing import Any

import streamlit as st

from dxlab.services.publishing import require_published
from dxlab.utils.errors import InputError
from dxlab.utils.workspace import get_workspace, use_workspace
from pages.components import session


def show_download_button(
    label: str, content: Callable[[], bytes | str], name: str, mime: str | None = None, **options: Any
) -> None:
    workspace_directory = get_workspace()
    published_directories = session.get_published_on_page()

    def build_content() -> bytes | str:  # Streamlit calls it in a thread without the visitor's context
        for directory in tuple(published_directories):
            require_published(directory)
        with use_workspace(workspace_directory):
            return content()

    st.download_button(label, build_content, name, mime, icon=":material/download:", on_click="ignore", **options)


def _strip_input_error_traceback(record: logging.LogRecord) -> bool:
    """Streamlit logs every failed download with a traceback; an `InputError` needs only its message."""
    error = record.exc_info[1] if record.exc_info else None
    if error is not None and isinstance(error.__cause__, InputError):
        record.msg = "A download was refused. %s"
        record.args = (error.__cause__,)
        record.exc_info = None
    return True


logging.getLogger("streamlit.runtime.backend_operation_handler").addFilter(_strip_input_error_traceback)
