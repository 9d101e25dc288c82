"""The batches in which a network scores samples."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dxlab.models.neural.backend import find_device, load_keras

_CPU_VALUES_PER_BATCH = 400_000  # stays in the cache
_MAX_GPU_BATCH_SIZE = 2_048
_BYTES_PER_ACTIVATION = 4 * 8  # eight tensors of the largest layer's size may exist at once
_OUT_OF_MEMORY = re.compile(r"out of memory|resource.?exhausted", re.IGNORECASE)  # each back end has its own type


def is_out_of_memory(error: Exception) -> bool:
    return bool(_OUT_OF_MEMORY.search(f"{type(error).__name__} {error}"))


def count_cpu_batch_samples(shape: tuple[int, ...]) -> int:
    """Return how many samples of `shape` stay in the CPU cache."""
    return int(np.clip(_CPU_VALUES_PER_BATCH // math.prod(shape), 1, 512))


def choose_batch_size(model: Any, sample_count: int, data_bytes: float) -> int:
    """On a GPU, return the power of two that fits `data_bytes` or holds all samples, so that few shapes compile."""
    shape = model.input.shape[1:]
    if not find_device().is_gpu:
        return int(np.clip(count_cpu_batch_samples(shape), 4, 32 if len(shape) > 1 else 512))
    outputs = load_keras().tree.flatten([layer.output for layer in model.layers])
    fitting_count = data_bytes / (_BYTES_PER_ACTIVATION * max(math.prod(each.shape[1:]) for each in outputs))
    exponent = min(math.floor(math.log2(max(fitting_count, 1))), math.ceil(math.log2(max(sample_count, 32))))
    return min(2**exponent, _MAX_GPU_BATCH_SIZE)


def iter_padded_batches(x: Any, size: int) -> Iterator[np.ndarray]:
    """Pads the last batch, so that the back end compiles once. `x` may be a lazy array."""
    for start in range(0, len(x), size):
        batch = np.asarray(x[start : start + size], np.float32)
        yield batch if len(batch) == size else batch.take(range(size), axis=0, mode="clip")


def map_batches(function: Callable[[np.ndarray], np.ndarray], x: Any, size: int) -> np.ndarray:
    """Apply `function` to `x` in batches of `size`, which is halved whenever the device runs out of memory."""
    while True:
        try:
            return np.concatenate([function(batch) for batch in iter_padded_batches(x, size)])[: len(x)]
        except Exception as error:
            if size == 1 or not is_out_of_memory(error):
                raise
        size //= 2
