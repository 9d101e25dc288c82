"""What a page shows in place of a study whose files are damaged."""

import streamlit as st

from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from dxlab.services.training.job import TrainingJob
from pages.components.actions import show_study_button
from pages.components.text import show_error


def show_damage(error: object, study: Study | None) -> None:
    """Show `error`, which names the file, and let the study's owner rebuild it."""
    show_error(error)
    if study is not None and is_own(study) and study.status.state != "running":
        show_study_button("Rebuild the study's files", _rebuild_study, study, icon=":material/build:")


def _rebuild_study(study: Study) -> None:
    TrainingJob(study).start()
    st.query_params["study"] = study.folder.name
