"""Reading a set-up's data source again, after a reload or a restart."""

import streamlit as st

from dxlab.utils.errors import InputError
from pages.components import saved_state, session
from pages.components.modality_views import get_views


def restore_source() -> session.DataSource | None:
    """Return the source of the set-up that the URL names. Raises `InputError` if its files cannot be read."""
    if "source" not in st.session_state and (record := saved_state.get_value(saved_state.SOURCE)):
        source = session.SOURCES_IN_MEMORY.get(record["token"]) or get_views(record["modality"]).restore_source(record)
        st.session_state["source"] = session.SOURCES_IN_MEMORY[source.token] = source
    return st.session_state.get("source")


def restore_dataset() -> None:
    """Build the dataset of a set-up that has no study yet, as the Data page would."""
    if "dataset" in st.session_state or session.get_current_study() or not (source := restore_source()):
        return
    # The controls hold the logic from their saved values to the dataset, so they run out of sight.
    with st.container(key="hidden-controls"):
        try:
            dataset = get_views(source.modality_name).choose_dataset(source)
        except InputError:  # the Data page shows it
            dataset = None
    st.session_state["dataset"] = dataset
    st.rerun()
