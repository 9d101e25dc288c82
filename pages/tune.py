"""Hyperparameter search inside each fold, scored on held-out patients."""

import streamlit as st

from pages.components import cluster, live, search_setup, search_views, session
from pages.components.text import show_headline

study = session.get_current_study()
if study is None or study.settings.search is None:
    dataset = session.require_dataset()
    show_headline(
        "Tune the hyperparameters. Each fold searches on its own training patients, so the score stays honest."
    )
    with st.container(border=True):
        search_setup.show_search_setup(dataset, is_running=False)
else:
    status = study.status
    show_headline(live.describe_status(study, status))
    search_views.show_search(study, status)
    if dataset_now := session.get_current_dataset():
        with st.expander("Start another search", session.is_duplicating()):
            search_setup.show_search_setup(dataset_now, is_running=status.state == "running")
cluster.show_cluster_menu()
