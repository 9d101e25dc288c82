"""A network's training batches: held on the device, or prefetched in chunks where they do not fit."""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from dxlab.models.neural.augmentation import MAX_NOISE_OFFSET, Augmentation, NoiseBuffers, iter_batch_indices
from dxlab.models.neural.backend import find_device, load_keras

_SCALE_SAMPLE_SIZE = 64
_COPY_ROWS = 1_024


class Chunk(NamedTuple):
    """The input of one compiled call. Every array but `frames` has one entry for each step, and is padded."""

    frames: Any
    indices: Any  # into `frames`
    labels: Any
    transforms: Any
    noise_offsets: Any


class TrainingFeed:
    """The batches depend on `seed` alone, and not on `data_bytes`, the device memory that they may take."""

    def __init__(
        self, x: Any, y: np.ndarray, augmentation: Augmentation, batch_size: int, seed: int, data_bytes: float
    ) -> None:
        self._x = x
        self._y = y
        self._augmentation = augmentation
        self._batch_size = batch_size
        self._rng = np.random.default_rng(seed)
        self._batches = iter_batch_indices(y, batch_size, self._rng, balanced=augmentation.degree > 1)
        self._to_device = load_keras().ops.convert_to_tensor
        sample = self._load_frames(np.arange(0, len(x), -(-len(x) // _SCALE_SAMPLE_SIZE)))
        self._frame_shape = sample.shape[1:]
        buffers = augmentation.draw_noise_buffers(sample, batch_size * math.prod(x.shape[1:]), self._rng)
        self.noise_buffers = NoiseBuffers(*map(self._to_device, buffers))
        # Each shape is compiled anew, so the folds' sizes are rounded up to one.
        row_count = 2 ** math.ceil(math.log2(max(len(x), 256)))
        self.is_resident = row_count * sample[0].nbytes <= data_bytes
        device = find_device()
        # Two chunks exist at a time, and on a CPU a small one stays in the cache.
        chunk_bytes = data_bytes / (2 if device.is_gpu else 16)
        max_steps = device.max_steps_per_call if self.is_resident else chunk_bytes // (batch_size * sample[0].nbytes)
        self.steps_per_call = int(np.clip(max_steps, 1, device.max_steps_per_call))
        self._frames = self._to_device(self._load_all_frames(row_count)) if self.is_resident else None

    def iter_chunks(self, step_count: int) -> Iterator[tuple[Chunk, np.ndarray]]:
        """Yield the next `step_count` batches in chunks, each with its labels, of shape (steps, batch size)."""
        rows = np.array(list(itertools.islice(self._batches, step_count)))
        transforms = np.zeros((rows.size, 2, 3), np.float32)
        if self._augmentation.degree > 1:
            transforms = self._augmentation.draw_transforms(
                rows.size, self._frame_shape[:2], self._x.shape[1:3], self._rng
            )
        draws = (rows, transforms.reshape(*rows.shape, 2, 3), self._rng.integers(MAX_NOISE_OFFSET, size=step_count))
        parts = [slice(start, start + self.steps_per_call) for start in range(0, step_count, self.steps_per_call)]
        with ThreadPoolExecutor(1) as thread:
            futures = (thread.submit(self._build_chunk, *(each[part] for each in draws)) for part in parts)
            # Pairing each future with the next submits that one while this one is in use.
            for (future, _), part in zip(itertools.pairwise(itertools.chain(futures, [None])), parts, strict=True):
                yield future.result(), self._y[rows[part]]  # type: ignore[union-attr]

    def _build_chunk(self, rows: np.ndarray, transforms: np.ndarray, noise_offsets: np.ndarray) -> Chunk:
        rows, transforms, noise_offsets = (
            each.take(range(self.steps_per_call), axis=0, mode="clip") for each in (rows, transforms, noise_offsets)
        )
        indices = rows if self.is_resident else np.arange(rows.size).reshape(rows.shape)
        frames = self._frames if self.is_resident else self._load_frames(rows.ravel())
        arrays = (indices.astype(np.int32), self._y[rows].astype(np.int32), transforms, noise_offsets.astype(np.int32))
        return Chunk(*map(self._to_device, (frames, *arrays)))

    def _load_frames(self, rows: np.ndarray) -> np.ndarray:
        """A lazy array of cells has a margin around the network's window, from which augmentation crops."""
        selected = self._x[rows]
        has_margin = self._augmentation.degree > 1 and hasattr(selected, "load_uncropped")
        return np.asarray(selected.load_uncropped() if has_margin else selected, np.float32)

    def _load_all_frames(self, row_count: int) -> np.ndarray:
        frames = np.zeros((row_count, *self._frame_shape), np.float32)
        for start in range(0, len(self._x), _COPY_ROWS):
            rows = np.arange(start, min(start + _COPY_ROWS, len(self._x)))
            frames[rows] = self._load_frames(rows)
        return frames
