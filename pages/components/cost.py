"""A study's estimated time and memory."""

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.execution.cluster.choice import get_selected_cluster
from dxlab.execution.executor import get_shared_pool
from dxlab.model_selection.cost import Cost, estimate_training_cost
from dxlab.model_selection.settings import Settings
from dxlab.models.neural.devices import request_device
from pages.components.devices import describe_device, show_gpu_advice
from pages.components.fragments import rerun_every
from pages.components.text import escape_markdown, format_duration


def estimate_cost(dataset: Dataset, settings: Settings) -> Cost:
    """Raises `InputError` if the study would not fit in memory."""
    return estimate_training_cost(dataset, settings, get_selected_cluster() or get_shared_pool())


def describe_cost(cost: Cost, settings: Settings) -> str:
    is_local = settings.architectures and not get_selected_cluster()
    is_gpu = (
        is_local and request_device().done() and not request_device().exception() and request_device().result().is_gpu
    )
    time = f"{'Well under' if is_gpu else 'Roughly'} **{format_duration(cost.seconds)}**"
    return f"{time}, and about **{cost.describe_memory()}** of memory."


def show_cost(cost: Cost, settings: Settings) -> None:
    if not settings.architectures or get_selected_cluster():
        st.caption(describe_cost(cost, settings))
        return
    is_known = request_device().done()

    @rerun_every(None if is_known else 1)
    def show_with_device() -> None:
        if request_device().done() != is_known:
            st.rerun()
        st.caption(f"{describe_cost(cost, settings)} {escape_markdown(describe_device())}")
        show_gpu_advice()

    show_with_device()
