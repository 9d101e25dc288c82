"""Rows of unparsed text cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.limits import require_readable_shape, require_readable_size
from dxlab.utils.errors import InputError
from dxlab.utils.value_parsing import take_cells, trim_cells

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_NON_LATIN_ENCODINGS = ["cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5"]
_NON_LATIN_BYTES = re.compile(rb"[\x80-\xff][@-~]?[\x80-\xff]{2}")
_BATCH_CELLS = 10_000


@dataclass(frozen=True, eq=False)
class Grid:
    cells: pa.Array  # trimmed, in row-major order
    starts: np.ndarray  # where each row begins in `cells`, and where the last ends

    @classmethod
    def from_rows(cls, rows: Iterable[list[str]]) -> "Grid":
        """Build the grid in batches, so that few `rows` are held as Python objects at a time."""
        parts, lengths = [pa.array([], pa.string())], [np.zeros(1, np.int32)]
        size = cells = 0
        for batch in _iter_batches(rows):
            lists = pa.array(batch, pa.list_(pa.string()))
            parts.append(trim_cells(lists.flatten()))
            lengths.append(np.diff(lists.offsets))
            size, cells = size + parts[-1].nbytes - 4 * len(parts[-1]), cells + len(parts[-1])
            require_readable_size(size)
            require_readable_shape(columns=int(lengths[-1].max()), cells=cells)
        grid = cls(pa.concat_arrays(parts), np.concatenate(lengths).cumsum())
        del parts
        pa.default_memory_pool().release_unused()
        return grid

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def is_filled(self) -> np.ndarray:
        """Whether each cell is non-empty, with a final False for index -1."""
        return np.append(pc.not_equal(self.cells, "").to_numpy(zero_copy_only=False), False)

    @cached_property
    def has_content(self) -> np.ndarray:
        return np.logical_or.reduceat(self.is_filled, self.starts[:-1]) & (self.lengths > 0)

    def get_row(self, index: int) -> list[str]:
        return self.cells[self.starts[index] : self.starts[index + 1]].to_pylist()

    def get_indices(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return indices into `cells` with shape (columns, rows), and -1 past the end of a row."""
        return np.where(columns[:, None] < self.lengths[rows], self.starts[rows] + columns[:, None], -1)

    def take(self, indices: np.ndarray) -> pa.Array:
        return take_cells(self.cells, indices.ravel())


def _iter_batches(rows: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    batch: list[list[str]] = []
    cells = done = 0
    try:
        for row in rows:
            batch.append(row)
            if (cells := cells + len(row) + 1) >= _BATCH_CELLS:
                yield batch
                batch, cells, done = [], 0, done + len(batch)
    except csv.Error as error:
        raise InputError(f"Row {done + len(batch) + 1} cannot be read ({error}). Check its quotes.") from error
    if batch:
        yield batch


def detect_encoding(content: bytes) -> str | None:
    """Return the encoding of `content`, or None if it is binary."""
    # A table has too little prose to tell Latin code pages apart. Other scripts show as runs of non-ASCII bytes.
    candidates = _ENCODINGS + (_NON_LATIN_ENCODINGS if _NON_LATIN_BYTES.search(content) else [])
    return chardet.detect(content, max_bytes=len(content) + 1, include_encodings=candidates)["encoding"]


def decode_text(content: bytes) -> str | None:
    encoding = detect_encoding(content)
    return encoding and content.decode(encoding, "backslashreplace").lstrip("\ufeff").rstrip("\x1a")
