"""A disk cache of arrays with one row per image, shared by all workers and studies."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from dxlab.io.images.image_set import ImageSet
from dxlab.io.images.store import get_cache_path

_CHUNK_ROWS = 512
_HEADER_BYTES = 128


def _get_array_path(images: ImageSet, method: bytes) -> Path:
    return get_cache_path() / f"{images.cache_prefix}.{hashlib.sha256(images.key + method).hexdigest()[:32]}"


def measure_derived_fraction(images: ImageSet, method: bytes, chunk_rows: int) -> float:
    """Return the fraction of the chunks that `get_derived_array` has completed, in any process."""
    chunk_count = -(-len(images) // chunk_rows)
    with suppress(FileNotFoundError), _get_array_path(images, method).open("rb") as file:
        file.seek(_HEADER_BYTES)
        return file.read(chunk_count).count(b"\1") / chunk_count
    return 0.0


def get_derived_array(
    images: ImageSet, method: bytes, compute: Callable[[ImageSet], np.ndarray], chunk_rows: int = _CHUNK_ROWS
) -> np.ndarray:
    """Return `compute(images)`, cached. `compute` must treat images independently, and `method` must identify it.

    The file holds the row dtype and shape, a completion flag per chunk, and the rows. Workers share the chunks, and
    one that is killed loses at most one.
    """
    starts = range(0, len(images), chunk_rows)
    path = _get_array_path(images, method)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch()
    offset = _HEADER_BYTES + -(-len(starts) // 64) * 64
    with path.open("r+b", buffering=0) as file:

        def is_done(part: int) -> bool:
            file.seek(_HEADER_BYTES + part)
            return file.read(1) == b"\1"

        def write_chunk(part: int, rows: np.ndarray) -> None:
            file.seek(0)
            file.write(json.dumps([rows.dtype.str, rows.shape[1:]]).ljust(_HEADER_BYTES).encode())
            file.seek(offset + starts[part] * rows[0].nbytes)
            remaining = np.ascontiguousarray(rows).reshape(-1).view(np.uint8)
            while len(remaining):  # `tofile` raises no error if the disk fills during the last bytes
                remaining = remaining[file.write(remaining.data) :]
            os.fsync(file.fileno())
            file.seek(_HEADER_BYTES + part)
            file.write(b"\1")

        for timeout in (0, -1):  # first compute the unlocked chunks, then wait for the rest
            for part in (part for part in range(len(starts)) if not is_done(part)):
                with suppress(Timeout), FileLock(f"{path}.{part}.lock", timeout=timeout):
                    if not is_done(part):
                        write_chunk(part, compute(images[starts[part] : starts[part] + chunk_rows]))
        file.seek(0)
        dtype, shape = json.loads(file.read(_HEADER_BYTES))
        return np.asarray(np.memmap(file, dtype, "r", offset, (len(images), *shape)))
