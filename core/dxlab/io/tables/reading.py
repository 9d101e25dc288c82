"""The entry points that read a table from a path, bytes or a data frame."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dxlab.io.tables.assembly import assemble_table
from dxlab.io.tables.formats.detection import read_content
from dxlab.io.tables.formats.source import Content, Source
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reshaping import Reshaping
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError


def read_table(
    source: str | Path | pd.DataFrame,
    *,
    sheet: str | None = None,
    options: ReadOptions | None = None,
    expected: Sequence[str] = (),
    reshaping: Reshaping | None = None,
) -> Table:
    """`expected` lists a model's features, which settle the layout, and `reshaping` is that of its training table."""
    options = _with_sheet(options, sheet)
    if isinstance(source, pd.DataFrame):
        return assemble_table(_wrap_frame(source), "data frame", options, expected, reshaping)
    try:
        content = read_content(Source.from_content(Path(source)), options)
    except OSError as error:
        raise InputError(f"The file cannot be opened ({error.strerror}). Check the path.") from error
    return assemble_table(content, Path(source).name, options, expected, reshaping)


def parse_table(
    content: bytes,
    name: str,
    *,
    sheet: str | None = None,
    options: ReadOptions | None = None,
    expected: Sequence[str] = (),
    reshaping: Reshaping | None = None,
) -> Table:
    options = _with_sheet(options, sheet)
    return assemble_table(read_content(Source.from_content(content), options), name, options, expected, reshaping)


def convert_frame(frame: pd.DataFrame, name: str = "data frame") -> Table:
    return assemble_table(_wrap_frame(frame), name, ReadOptions())


def _wrap_frame(frame: pd.DataFrame) -> Content:
    return Content(frame, "a data frame", has_native_numbers=True)


def _with_sheet(options: ReadOptions | None, sheet: str | None) -> ReadOptions:
    options = options or ReadOptions()
    return options if sheet is None else replace(options, sheet=sheet)
