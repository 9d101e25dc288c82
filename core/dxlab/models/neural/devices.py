"""The worker pool and the device that train networks."""

import sys
from concurrent.futures import Future
from functools import cache

import loky

from dxlab.execution.executor import LocalPool, get_shared_pool
from dxlab.execution.machine import get_total_memory
from dxlab.models.neural.backend import MAX_WORKERS_PER_GPU, Device, find_device
from dxlab.models.neural.gpus import VISIBLE_GPUS_VARIABLE, Gpu, list_gpus

_GPU_BYTES_PER_WORKER = 5e9
_HOST_BYTES_PER_WORKER = 6e9
_CORES_PER_WORKER = 2  # a worker prefetches and compiles beside its training thread
_INSTALL_COMMANDS = {
    "TensorFlow": 'pip install ".[gpu]"',
    "JAX": 'pip install "jax[cuda]"',
    "PyTorch": "pip install --force-reinstall torch",
}


def plan_gpu_workers(gpus: list[Gpu], core_count: int, host_bytes: float) -> list[dict[str, str]]:
    """Return each worker's environment. A small network leaves a GPU mostly idle, so several workers share one."""
    host_limit = min(core_count / _CORES_PER_WORKER, host_bytes / _HOST_BYTES_PER_WORKER) / len(gpus)
    return [
        {VISIBLE_GPUS_VARIABLE: gpu.uuid}
        for rank in range(MAX_WORKERS_PER_GPU)
        for gpu in gpus
        if rank == 0 or rank + 1 <= min(host_limit, (gpu.total_bytes or 0) / _GPU_BYTES_PER_WORKER)
    ]


@cache
def _get_gpu_pool() -> LocalPool | None:
    if gpus := list_gpus():
        environments = plan_gpu_workers(gpus, loky.cpu_count(), get_total_memory())
        pool = LocalPool(len(environments), environments=environments)
        # One query for each worker, so that they all load Keras at the same time.
        first, *_ = [pool.submit(find_device) for _ in environments]
        if first.result().is_gpu:
            return pool
        pool.close()
    return None


def get_network_pool() -> LocalPool:
    return _get_gpu_pool() or get_shared_pool()


@cache
def request_device() -> Future:
    """Also imports Keras in a worker, which would otherwise delay the first training."""
    return get_network_pool().submit(find_device)


def describe_unusable_gpu(device: Device, gpus: list[Gpu]) -> str:
    """Return what to install if `nvidia-smi` lists `gpus` and the back end uses none; otherwise an empty string."""
    if device.is_gpu or not gpus:
        return ""
    problem = f"This machine has a GPU ({gpus[0].name}) that {device.backend} cannot use."
    if sys.platform == "win32" and device.backend != "PyTorch":
        return f"{problem} On Windows, it needs dxlab to run in WSL 2."
    return (
        f"{problem} Install its CUDA libraries with `{_INSTALL_COMMANDS.get(device.backend, '')}`, and restart dxlab."
    )
