"""Readers of .npy and .npz files, where only the shape identifies the channel axis."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO

import numpy as np

from dxlab.io.archives import open_member, open_zip
from dxlab.io.images.limits import MIN_SIDE, require_usable_size
from dxlab.utils.errors import InputError
from dxlab.utils.files import HEADER_LOCK

COLOURS = ("red", "green", "blue")
_MAX_ARRAYS = 200
_MAX_ITEM_BYTES = 4_096  # enough for a long path
NUMPY_SIGNATURES = (b"\x93NUMPY", b"PK\x03\x04")

NamedChannels = tuple[np.ndarray, tuple[str, ...]]  # shape (height, width, channels), and any channel names in the file


def has_channels_first(shape: tuple[int, ...]) -> bool:
    """The channel axis of a 3-D `shape` is the one outside a square, or else the shorter of the first and last."""
    first, middle, last = shape
    if min(first, last) >= MIN_SIDE and (first == middle) != (middle == last):
        return middle == last
    return first < last


def to_channels_last(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3 and has_channels_first(array.shape):
        return array.transpose(1, 2, 0)
    return array.reshape(*array.shape[:2], -1)


def as_counts(array: np.ndarray) -> np.ndarray:
    """Return `array` as uint8 or uint16 if it holds integers that fit, and otherwise as float32."""
    if array.dtype.kind not in "buif":
        raise InputError(f"an array of {array.dtype.name}, and not of numbers")
    if array.dtype.kind != "f" and array.min() >= 0 and array.max() < 2**16:
        return array.astype(np.uint8 if array.itemsize == 1 else np.uint16, copy=False)
    if not np.isfinite(values := array.astype(np.float32, copy=False)).all():
        raise InputError("some of its values are missing or infinite")
    return values


@dataclass(frozen=True, eq=False)
class SavedArray:
    """The header of one array in a .npy or .npz file."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    open: Callable[[], IO[bytes]]

    @property
    def byte_count(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def load_array(self) -> np.ndarray:
        if self.dtype.hasobject:
            raise InputError(f"'{self.name}' holds pickled objects, which could run code; save numbers or plain text")
        try:
            with HEADER_LOCK, self.open() as stream:
                return np.lib.format.read_array(stream, allow_pickle=False)
        except Exception as error:  # a broken header can raise nearly anything
            raise InputError("a damaged array") from error


def list_saved_arrays(open_file: Callable[[], IO[bytes]], name: str = "array") -> list[SavedArray]:
    def read_header(name: str, open_array: Callable[[], IO[bytes]]) -> SavedArray:
        with HEADER_LOCK, open_array() as stream:
            is_first_version = np.lib.format.read_magic(stream) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            shape, _, dtype = header(stream)
        if min(shape, default=0) < 0 or dtype.itemsize > _MAX_ITEM_BYTES:
            raise InputError("a damaged array")
        return SavedArray(name, shape, dtype, open_array)

    def open_entry(entry: str) -> IO[bytes]:
        archive = open_zip(open_file())
        return open_member(archive, archive.getinfo(entry))

    try:
        with open_file() as stream:
            if stream.read(6) == NUMPY_SIGNATURES[0]:
                return [read_header(name, open_file)]
            entries = [entry for entry in open_zip(stream).namelist() if entry.endswith(".npy")]
        if len(entries) > _MAX_ARRAYS:
            raise InputError(f"over {_MAX_ARRAYS} arrays; save the images as one stack, or in a file each")
        return [read_header(PurePosixPath(entry).stem, partial(open_entry, entry)) for entry in entries]
    except InputError:
        raise
    except Exception as error:  # a broken header can raise nearly anything
        raise InputError("a damaged array") from error


def read_numpy(content: bytes) -> NamedChannels:
    """Read one image: a single array, or an .npz with one array per channel."""
    arrays = [each for each in list_saved_arrays(partial(io.BytesIO, content)) if len(each.shape) in (2, 3)]
    if any(each.dtype.kind not in "buifO" for each in arrays):
        raise InputError("an array of text or records, and not of numbers")
    if len(arrays) > 1 and len({each.shape for each in arrays}) == 1 and len(arrays[0].shape) == 2:
        require_usable_size(*arrays[0].shape, len(arrays))
        return np.dstack([each.load_array() for each in arrays]), tuple(each.name for each in arrays)
    if len(arrays) != 1:
        raise InputError("several arrays that could be the image" if arrays else "not an image, or an array of one")
    shape = arrays[0].shape
    require_usable_size(*(shape[1:] + shape[:1] if len(shape) == 3 and has_channels_first(shape) else shape))
    return to_channels_last(arrays[0].load_array()), ()
