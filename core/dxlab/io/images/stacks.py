"""Expansion of a .npy or .npz stack into one file per image, and of its label arrays into a table."""

import io
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import IO

import numpy as np
import pandas as pd

from dxlab.io.images.arrays import SavedArray, has_channels_first, list_saved_arrays
from dxlab.io.images.files import File, collect_within_limits, is_numpy
from dxlab.io.images.limits import MAX_CHANNELS, MAX_STACK_BYTES, MIN_SIDE
from dxlab.io.limits import require_expansion_limit, require_total_limits
from dxlab.io.tables.reading import convert_frame
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError

STACK_INDEX_SUFFIX = re.compile(r"/#\d+$")  # ends the path of a stack's image, counted from 1
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|test|val|valid|validation)(?![a-z])", re.IGNORECASE)
_SINGULAR = {"labels": "label", "targets": "target", "classes": "class", "donors": "donor", "patients": "patient"}


@dataclass(frozen=True, eq=False)
class ExpandedStacks:
    files: list[File]
    tables: dict[str, Table]  # at most one, keyed by the path of a file that supplied its columns
    label_files: set[str]  # files that hold only label arrays


def expand_stacks(files: list[File]) -> ExpandedStacks:
    arrays: dict[File, list[SavedArray]] = {}
    for file in files:
        if is_numpy(file.path):
            with suppress(InputError):  # decoding will give the reason
                arrays[file] = list_saved_arrays(file.open, PurePosixPath(file.path).stem)
    require_expansion_limit(
        sum(file.size for file in files), sum(each.byte_count for own in arrays.values() for each in own)
    )
    # A .npy file holds one array, so its labels are other files in its directory.
    columns: dict[str, list[tuple[File, SavedArray]]] = defaultdict(list)
    for file, own in arrays.items():
        columns[_get_label_scope(file)] += [(file, each) for each in own if each.shape and each.shape[1:] in ((), (1,))]

    lengths = {scope: {column.shape[0] for _, column in own} for scope, own in columns.items()}
    load, frames, sources, count = _make_stack_loader(), [], [], 0
    members: dict[File, list[File]] = {}
    for file, own in arrays.items():
        nearby = columns[_get_label_scope(file)]
        stacks = [each for each in own if _is_stack(each.shape, lengths[_get_label_scope(file)])]
        for stack in stacks:
            if stack.byte_count > MAX_STACK_BYTES:
                raise InputError(f"'{file.path}' unpacks to over {MAX_STACK_BYTES / 1e9:.0f} GB. Save it in parts.")
            require_total_limits(count := count + stack.shape[0])
            directory = file.path + f"/{_get_split_name(stack.name) or stack.name}" * (len(stacks) > 1)
            images = [
                File(
                    f"{directory}/#{row + 1}",
                    stack.byte_count // stack.shape[0],
                    f"{file.identity} {stack.name} {row}",
                    partial(_open_stack_image, load, stack, row),
                )
                for row in range(stack.shape[0])
            ]
            members.setdefault(file, []).extend(images)
            matching = [
                (f, c)
                for f, c in nearby
                if (c.shape[0], _get_split_name(c.name)) == (len(images), _get_split_name(stack.name))
            ]
            if matching:
                values = {
                    _normalize_column_name(column.name): _to_python_values(column.load_array())
                    for _, column in matching
                }
                frames.append(pd.DataFrame(values | {"file": [image.path for image in images]}))
                sources += [source for source, _ in matching]
    label_files = set(sources) - members.keys()
    kept = collect_within_limits(
        each for file in files if file not in label_files for each in members.get(file, [file])
    )
    tables = {sources[0].path: convert_frame(pd.concat(frames), sources[0].path)} if frames else {}
    return ExpandedStacks(kept, tables, {file.path for file in label_files})


def _get_label_scope(file: File) -> str:
    return file.path if file.path.lower().endswith(".npz") else str(PurePosixPath(file.path).parent)


def _is_stack(shape: tuple[int, ...], column_lengths: set[int]) -> bool:
    """A 3-D `shape` is one multichannel image, unless its first axis is too long or matches a label array."""
    if len(shape) == 3 and min(shape[1:]) >= MIN_SIDE:
        is_one_image = not has_channels_first(shape) and shape[0] == shape[1] and shape[2] <= MAX_CHANNELS
        return (shape[0] > MAX_CHANNELS and not is_one_image) or (shape[0] >= 10 and shape[0] in column_lengths)
    return len(shape) == 4 and shape[0] > 0


def _get_split_name(name: str) -> str:
    return match[0].lower() if (match := _SPLIT_NAME.search(name)) else ""


def _normalize_column_name(name: str) -> str:
    name = _SPLIT_NAME.sub("", name).strip("_- ")
    return _SINGULAR.get(name.lower(), name)


def _to_python_values(column: np.ndarray) -> list[object]:
    """Return Python numbers or strings, whatever the item size and byte order of `column`."""
    values = np.char.decode(column.ravel(), errors="replace") if column.dtype.kind == "S" else column.ravel()
    return values.tolist() if values.dtype.kind in "biufU" else list(map(str, values))


def _make_stack_loader() -> Callable[[SavedArray], np.ndarray | InputError]:
    """Return a thread-safe loader that caches one stack, which suffices because images are read in order."""
    lock = threading.Lock()

    @lru_cache(maxsize=1)
    def try_load(stack: SavedArray) -> np.ndarray | InputError:
        try:
            return stack.load_array()
        except InputError as error:
            return error

    def load_stack(stack: SavedArray) -> np.ndarray | InputError:
        with lock:
            return try_load(stack)

    return load_stack


def _open_stack_image(load: Callable[[SavedArray], np.ndarray | InputError], stack: SavedArray, row: int) -> IO[bytes]:
    if isinstance(images := load(stack), InputError):
        raise InputError(str(images))
    buffer = io.BytesIO()
    np.save(buffer, images[row])
    return io.BytesIO(buffer.getvalue())
