"""Loading Keras, and the device that it runs on. Back-end differences are handled here."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from dxlab.models.neural.gpus import list_gpus
from dxlab.utils.errors import InputError, describe_failure

MAX_WORKERS_PER_GPU = 4
_CPU_DATA_BYTES = 2.5e8
_ASSUMED_GPU_BYTES = 8e9  # where the driver does not report its memory
_BACKEND_TITLES = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}


@dataclass(frozen=True)
class Device:
    name: str
    backend: str
    is_gpu: bool
    data_bytes: float = _CPU_DATA_BYTES  # that one worker may fill with images, or with one batch's activations
    training_policy: str = "float32"
    max_steps_per_call: int = 64  # training steps in one compiled call


@cache
def load_keras() -> Any:
    # Allocate GPU memory on demand.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow's C++ logs as it loads, whatever the level, and would corrupt the progress bar.
    with os.fdopen(os.dup(2), "wb") as stderr, Path(os.devnull).open("wb") as devnull:
        os.dup2(devnull.fileno(), 2)
        try:
            import keras
        except ModuleNotFoundError as error:
            raise InputError(describe_failure(error)) from error
        finally:
            os.dup2(stderr.fileno(), 2)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # it reports each new network as needless retracing
    return keras


@cache
def find_device() -> Device:
    keras = load_keras()
    backend = keras.backend.backend()
    title = _BACKEND_TITLES.get(backend, backend)
    if backend == "torch":
        import torch

        is_gpu = torch.cuda.is_available()
    else:
        is_gpu = any(name.startswith(("gpu", "cuda")) for name in keras.distribution.list_devices())
    if not is_gpu:
        device = Device("CPU", title, is_gpu=False)
        # On a CPU, XLA's convolutions are several times slower inside a loop.
        return replace(device, max_steps_per_call=1) if backend == "jax" else device
    gpu = next(iter(list_gpus()), None)
    # Half of the memory is left to the workers' models.
    data_bytes = ((gpu and gpu.total_bytes) or _ASSUMED_GPU_BYTES) / MAX_WORKERS_PER_GPU / 2
    # bfloat16 has the range of float32, so it needs no loss scaling.
    policy = "mixed_bfloat16" if gpu and gpu.has_bfloat16 else "float32"
    return Device(gpu.name if gpu else "GPU", title, is_gpu=True, data_bytes=data_bytes, training_policy=policy)


@cache
def has_usable_gpu() -> bool:
    """Imports Keras only on a machine that has a GPU."""
    return bool(list_gpus()) and find_device().is_gpu


def compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function`, a pure function of tensors, compiled for each shape of its arguments. PyTorch is eager."""
    match load_keras().backend.backend():
        case "tensorflow":
            import tensorflow

            # XLA is slower than TensorFlow's own kernels on a CPU.
            return tensorflow.function(function, autograph=False, jit_compile=find_device().is_gpu)
        case "jax":
            import jax

            return jax.jit(function)
    return function


def compute_gradient(function: Callable[[Any], tuple[Any, Any]], parameters: Any) -> tuple[Any, Any]:
    """`function` returns a loss and other tensors. Return the loss's gradient at `parameters`, and those tensors."""
    keras = load_keras()
    if keras.backend.backend() == "jax":
        import jax

        return jax.grad(function, has_aux=True)(parameters)
    outputs: list[Any] = []  # a gradient tape, unlike JAX's tracing, lets tensors leave the function

    def compute_loss(values: Any) -> Any:
        outputs.extend(function(values))
        return outputs[0]

    return keras.ops.grad(compute_loss)(parameters), keras.tree.map_structure(keras.ops.stop_gradient, outputs[1])
