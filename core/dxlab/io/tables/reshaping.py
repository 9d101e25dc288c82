"""The record of how a file's rows were rearranged into samples."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from dxlab.io.tables.column import Column
from dxlab.utils.serialization import Key

ColumnGetter = Callable[[str], Column | None]


@dataclass(frozen=True)
class Reshaping:
    """Saved with a model, since a new file may have too few rows to show its own layout. It holds only headings."""

    # For the long format: the columns that identify a sample, name the analyte, and hold the values and their unit.
    sample_columns: Annotated[tuple[str, ...], Key("sample_columns")] = ()
    key_column: Annotated[str, Key("key_column")] = ""
    qualifier_column: Annotated[str, Key("qualifier_column")] = ""  # tells apart analytes of one name
    value_columns: Annotated[tuple[str, ...], Key("value_columns")] = ()
    unit_column: Annotated[str, Key("unit_column")] = ""
    # For REDCap: the columns that are given once for a record.
    record_columns: Annotated[tuple[str, ...] | None, Key("record_columns")] = None
    repeated_headings: Annotated[tuple[str, ...], Key("repeated_headings")] = ()

    def restrict_to(self, names: Collection[str]) -> "Reshaping":
        """Return a copy that lists, besides the long format's columns, only the headings in `names`."""
        kept = set(names)
        record_columns = self.record_columns and tuple(name for name in self.record_columns if name in kept)
        repeated_headings = tuple(name for name in self.repeated_headings if name in kept)
        return replace(self, record_columns=record_columns, repeated_headings=repeated_headings)


class Reshaped(NamedTuple):
    columns: list[Column]
    note: str
    reshaping: Reshaping = Reshaping()
    structure_columns: tuple[str, ...] = ()  # they describe the layout, and are not features by default
    patient_column: str | None = None  # where the format states it


def find_first_rows(groups: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """Return for each group the first row where `is_present`, or -1. `groups` counts from 0."""
    rows = np.flatnonzero(is_present)[::-1]
    first_rows = np.full(groups.max() + 1, -1)
    first_rows[groups[rows]] = rows
    return first_rows


def find_varying_groups(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return for each group whether it has several of `codes`, where -1 is missing."""
    differs = (codes >= 0) & (codes != codes[find_first_rows(groups, codes >= 0)][groups])
    return np.bincount(groups, differs) > 0


def combine_codes(*codes: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of `codes` from 0, in order of appearance."""
    combined = np.zeros(len(codes[0]), np.int64)
    for each in codes:
        combined = pd.factorize(combined * (int(each.max()) + 2) + each + 1)[0]
    return combined


def fill_down_ids(column: Column) -> Column:
    """Repeat an id that is typed on the first of its rows alone. Any other column is returned as it is."""
    is_filled = column.is_filled
    if not is_filled[0] or is_filled.mean() > 0.6 or column.distinct_count < is_filled.sum():
        return column
    return column.take(np.flatnonzero(is_filled)[is_filled.cumsum() - 1])
