"""The current script run's visitor, and that visitor's workspace."""

import re
import shutil
from pathlib import Path

import streamlit as st

from dxlab.execution.status import cancel_job
from dxlab.services.study_list import list_studies
from dxlab.utils.workspace import get_owner_workspace, use_workspace
from pages.compat import is_in_script_run

HEADER = "x-dxlab-visitor"  # `require_authentication` overwrites any value that the client sent
OWNER = "owner"


def get_visitor_directory(visitor: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{32}", visitor):
        raise PermissionError("This request did not pass the login.")
    return get_owner_workspace() / ".visitors" / visitor


def get_current_workspace() -> Path | None:
    """None for the owner, and outside a page."""
    if not is_in_script_run() or (visitor := st.context.headers.get(HEADER, "")) == OWNER:
        return None
    return get_visitor_directory(visitor)


def delete_visitor_data(visitor: str) -> None:
    from dxlab.sensors.detection import get_simulation_directory  # here, so that the server starts without OpenCV

    with use_workspace(get_visitor_directory(visitor)):
        for study in list_studies():
            study.delete()
        cancel_job(get_simulation_directory())
    shutil.rmtree(get_visitor_directory(visitor), ignore_errors=True)
