"""The setting that sends the owner's jobs to a Dask cluster."""

import streamlit as st

from dxlab.execution.cluster.choice import get_selected_cluster, select_cluster
from dxlab.utils.errors import InputError, format_count
from dxlab.utils.workspace import is_owner
from pages.components.text import escape_markdown, show_error


def show_cluster_menu() -> None:
    if not is_owner():
        return
    choice = get_selected_cluster()
    label = "Runs on a cluster" if choice else "Runs on this machine"
    with st.popover(label, icon=":material/lan:" if choice else ":material/computer:", type="tertiary"):
        st.caption(
            "Training, searches and audits can run on your own Dask cluster. "
            "Each of its workers gets a copy of the data, and deletes it when the job ends."
        )
        if choice:
            st.markdown(
                escape_markdown(
                    f"{choice.scheduler}, which had {format_count(choice.workers, 'core')} when it was chosen."
                )
            )
            st.button("Use this machine", on_click=select_cluster, args=(None,))
            return
        with st.form("cluster", border=False):
            scheduler = st.text_input("Scheduler's address, or its file", placeholder="tls://head:8786")
            if st.form_submit_button("Use the cluster"):
                try:
                    with st.spinner("Connecting…"):
                        select_cluster(scheduler)
                except InputError as error:
                    show_error(error)
                else:
                    st.rerun()
