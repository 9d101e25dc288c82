"""The control that gives a study's features their display names and units."""

import pandas as pd
import streamlit as st

from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from dxlab.utils.errors import InputError
from pages.components.text import show_error

_MAX_FEATURES = 2_000


def offer_feature_labels(study: Study) -> None:
    if not is_own(study) or not (features := study.dataset.schema.features[:_MAX_FEATURES]):
        return
    key = f"feature-labels-{study.id}-{hash(study.revision.feature_labels)}"
    shown = pd.DataFrame([(f.name, f.label, f.label_unit) for f in features], columns=["Column", "Label", "Unit"])
    with st.popover("Feature labels", icon=":material/edit:", key=key), st.form(f"{key}-form", border=False, width=520):
        edited = st.data_editor(shown, hide_index=True, disabled=["Column"], key=f"{key}-editor").fillna("")
        st.caption("For the pages, the report, the manuscript and the model card. New files keep their column names.")
        if not st.form_submit_button("Save the labels"):
            return
        changed = edited[(edited != shown).any(axis=1)].itertuples(index=False)
        try:
            study.label_features({name: f"{label} [{unit}]" if unit else label for name, label, unit in changed})
        except InputError as error:
            show_error(error)
        else:
            st.rerun()
