"""The input and the output of a format's reader."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd

from dxlab.io.tables.grid import Grid
from dxlab.io.tables.limits import MAX_FILE_BYTES, require_readable_size


@dataclass(frozen=True)
class Source:
    """A file that can be reopened, so that its size is checked before it is loaded."""

    open: Callable[[], IO[bytes]]
    size: int

    def __post_init__(self) -> None:
        require_readable_size(self.size)

    @classmethod
    def from_content(cls, content: bytes | Path) -> "Source":
        if isinstance(content, bytes):
            return cls(partial(io.BytesIO, content), len(content))
        if content.is_file():
            return cls(lambda: content.open("rb"), content.stat().st_size)
        with content.open("rb") as pipe:
            return cls.from_content(pipe.read(MAX_FILE_BYTES + 1))

    def read(self, max_bytes: int = MAX_FILE_BYTES) -> bytes:
        with self.open() as stream:
            return stream.read(min(max_bytes, self.size))


@dataclass(frozen=True, eq=False)
class Content:
    cells: Grid | pd.DataFrame
    description: str
    separator: str = ""  # of a text file
    encoding: str | None = None
    is_bare: bool = False  # the first row names the columns, and all others are data
    has_native_numbers: bool = False  # numbers were stored in binary, so they have a decimal point in any locale
    categories: tuple[str, ...] = ()  # the columns that the file declares categorical
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column, then by value
    metadata_columns: tuple[str, ...] = ()  # they describe the samples, as a table of labels does
    has_percent_formats: bool = False
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
