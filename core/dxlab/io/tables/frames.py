"""Conversion of a data frame to columns. Numeric columns are kept, and the rest are parsed as text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.column import Column
from dxlab.io.tables.column_types import parse_columns
from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.layout import deduplicate_names
from dxlab.io.tables.limits import require_readable_shape, require_readable_size
from dxlab.io.tables.read_options import ReadOptions
from dxlab.utils.errors import InputError
from dxlab.utils.value_parsing import MAX_MAGNITUDE, trim_cells
from dxlab.utils.value_text import format_cell


def parse_frame_columns(
    frame: pd.DataFrame, content: Content, options: ReadOptions, expected: Sequence[str]
) -> tuple[list[str], list[Column], str | None]:
    """Return the headings, the columns, and the decimal mark of any numbers that were text."""
    if frame.empty:
        raise InputError("The data frame is empty. Pass one row per sample.")
    require_readable_shape(*frame.shape)
    if options.samples_in == "columns" or (frame.index.dtype.kind == "O" and frame.index.isin(expected).any()):
        frame = with_index(frame)
    headings = [" ".join(str(label).split()) for label in frame.columns]
    names, columns, texts, size = deduplicate_names(headings), {}, {}, 0
    for name, (_, series) in zip(names, frame.items(), strict=True):
        if series.dtype.kind in "iuf":
            numbers = series.to_numpy(float, copy=True, na_value=np.nan)
            numbers[np.isinf(numbers)] = np.nan
            is_huge = np.abs(numbers) > MAX_MAGNITUDE
            # Long integer ids differ in digits that a float would round away.
            is_exact = not is_huge.any() and (series.dtype.kind == "f" or not (np.abs(numbers) >= 1e15).any())
            cells = None if is_exact else pa.array(series).cast(pa.string())
            numbers[is_huge] = np.nan
            columns[name] = Column(name, numbers, cells)
        else:
            texts[name] = codes, spellings = _factorize_text(series, name)
            require_readable_size(size := size + int(pc.binary_length(spellings).to_numpy()[codes].sum()))
    text = list(texts.values())
    typed, decimal = parse_columns(
        list(texts),
        len(frame),
        lambda block: pa.concat_arrays([spellings.take(codes) for codes, spellings in text[block]]),
        content,
        options.decimal,
    )
    columns |= {column.name: column for column in typed}
    return headings, [columns[name] for name in names], decimal


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its index as the first column, unless that is an unnamed integer index."""
    is_plain = frame.index.name is None and frame.index.dtype.kind in "iu"
    return frame if is_plain else frame.reset_index(allow_duplicates=True)


def _factorize_text(series: pd.Series, name: str) -> tuple[np.ndarray, pa.Array]:
    """Return each row's code and the distinct strings, of which the last stands for a missing value."""
    try:
        codes, values = pd.factorize(series)
        spellings = pa.array([*map(format_cell, values.tolist()), ""], pa.string())
    except (TypeError, UnicodeError) as error:
        raise InputError(f"Column '{name}' holds neither numbers nor text ({error}). Leave it out.") from error
    return codes % len(spellings), trim_cells(spellings)
