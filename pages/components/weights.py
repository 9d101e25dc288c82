"""Fetching pretrained weights on request."""

import streamlit as st

from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, DEFAULT_BACKBONE, KERAS_BACKBONES
from dxlab.models.neural.weights import DOWNLOAD, ensure_weights, list_missing_weights
from dxlab.utils.errors import InputError
from dxlab.utils.workspace import is_owner
from pages.components.text import show_error

ADDS_BACKBONE_KEY = "adds-backbone"  # set once this session has downloaded the default backbone


def check_weights_available(backbones: list[str]) -> bool:
    """Return whether the weights of `backbones` are present. If not, offer a download or a local directory."""
    if not (missing := list_missing_weights(backbones)):
        return True
    titles = ", ".join(BACKBONE_SPECS[name].title for name in missing)
    size = sum(BACKBONE_SPECS[name].megabytes for name in missing)
    hosts = " and ".join(
        sorted({"Keras's storage at Google" if n in KERAS_BACKBONES else "Hugging Face" for n in missing})
    )
    with st.container(border=True):
        st.markdown(f"The pretrained weights of **{titles}** are not on this machine yet.")
        if not is_owner():
            st.caption("Ask the server's owner to add them, or choose another model.")
            return False
        is_requested = st.button(f"Download {size} MB", icon=":material/cloud_download:", width="stretch")
        st.caption(f"From {hosts}, once. None of your data is sent.")
        directory = st.text_input("Or the folder that holds them", key=f"weights-{titles}").strip().strip('"')
        if (is_requested or directory) and _fetch_weights(missing, DOWNLOAD if is_requested else directory):
            st.rerun()
    return False


def offer_default_backbone() -> None:
    """Offer the one download that adds a pretrained model to the defaults for images."""
    if not is_owner() or not list_missing_weights([DEFAULT_BACKBONE]):
        return
    spec = BACKBONE_SPECS[DEFAULT_BACKBONE]
    with st.container(gap="xxsmall"):
        is_requested = st.button(
            f"Add a pretrained model ({spec.megabytes} MB)", icon=":material/cloud_download:", width="stretch"
        )
        st.caption(f"{spec.title} is usually more accurate. One download from Hugging Face; none of your data is sent.")
    if is_requested and _fetch_weights([DEFAULT_BACKBONE], DOWNLOAD):
        st.session_state[ADDS_BACKBONE_KEY] = True
        st.rerun()


def _fetch_weights(backbones: list[str], source: str) -> bool:
    """Return whether it succeeded, and otherwise show the error."""
    try:
        with st.spinner("Getting the weights…"):
            ensure_weights(backbones, source)
    except InputError as error:
        show_error(error)
        return False
    return True
