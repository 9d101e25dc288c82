"""The device that trains networks, and its load."""

import psutil
import streamlit as st

from dxlab.execution.executor import get_shared_pool
from dxlab.models.neural.devices import describe_unusable_gpu, request_device
from dxlab.models.neural.gpus import Gpu, list_gpus
from dxlab.utils.errors import format_count

_list_recent_gpus = st.cache_resource(ttl=1, show_spinner=False)(list_gpus)


@st.cache_resource(ttl=2, show_spinner=False)
def _measure_cpu_percent() -> float:
    return psutil.cpu_percent(interval=0.05)


def describe_device() -> str:
    if not request_device().done():
        return "Looking for a GPU…"
    if error := request_device().exception():
        return f"Keras cannot be loaded ({error})."
    device = request_device().result()
    if device.is_gpu:
        precision = ", mixed precision" * (device.training_policy != "float32")
        return f"{device.backend}{precision} on {'; '.join(map(_describe_gpu, _list_recent_gpus())) or device.name}."
    memory = psutil.virtual_memory()
    load = _describe_load(_measure_cpu_percent(), memory.total - memory.available, memory.total)
    return f"{device.backend} on {format_count(get_shared_pool().workers, 'CPU core')}{load}."


def show_gpu_advice() -> None:
    is_known = request_device().done() and not request_device().exception()
    if is_known and (advice := describe_unusable_gpu(request_device().result(), _list_recent_gpus())):
        st.info(advice, icon=":material/memory:")


def _describe_gpu(gpu: Gpu) -> str:
    return gpu.name + _describe_load(gpu.utilisation_percent, gpu.used_bytes, gpu.total_bytes)


def _describe_load(utilisation_percent: float | None, used_bytes: float | None, total_bytes: float | None) -> str:
    text = "" if utilisation_percent is None else f", {utilisation_percent:.0f}% busy"
    if used_bytes is not None and total_bytes is not None:
        text += f", {used_bytes / 1e9:.1f} of {total_bytes / 1e9:.0f} GB in use"
    return text
