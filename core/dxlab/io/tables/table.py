"""A parsed table: named columns of numbers, categories or dates."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dxlab.io.tables.column import NO_ROWS, Column, Kind
from dxlab.io.tables.column_types import list_cell_notes
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reshaping import Reshaping
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_spelling


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, Column]
    description: str = "a data frame"
    remarks: tuple[str, ...] = ()  # on the file and its layout
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    requested_options: ReadOptions = field(default_factory=ReadOptions)
    detected_options: ReadOptions = field(default_factory=ReadOptions)  # None where an option does not apply
    metadata_columns: tuple[str, ...] = ()  # the columns that came from a table of labels
    labels: "Table | None" = None
    structure_columns: tuple[str, ...] = ()  # they describe the layout, and are not features by default
    patient_column: str | None = None  # where the format states it
    reshaping: Reshaping = field(default_factory=Reshaping)
    reshaping_notes: tuple[str, ...] = ()  # what `reshape=False` would undo
    has_percent_formats: bool = False  # a workbook's fractions were read as the percentages that it shows

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).numbers)

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for column in self.columns.values():
            index.setdefault(_normalize_name(column.name), []).append(column)
        return index

    def find_column(self, name: str) -> Column | None:
        """Return the column `name` or None, ignoring case and spacing unless they distinguish two columns."""
        if name in self.columns:
            return self.columns[name]
        similar = self._by_key.get(_normalize_name(name), [])
        return similar[0] if len(similar) == 1 else None

    def __getitem__(self, name: str) -> Column:
        column = self.find_column(name)
        if column is None:
            raise InputError(f"There is no column '{name}'. Choose among {format_list(self.columns, 30)}.")
        return column

    def get_column_names(self, name: str) -> list[str]:
        """Return the name of the column `name`, or the names of the two parts that it was split into."""
        if self.find_column(name) is not None:
            return [self[name].name]
        parts = [c.name for c in self.columns.values() if _normalize_name(c.source_name) == _normalize_name(name)]
        return parts if name and parts else [self[name].name]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Messages for the user about how the table was parsed."""
        return (*self.reshaping_notes, *self.remarks, *list_cell_notes(list(self.columns.values())))

    @property
    def format_summary(self) -> str:
        """The format and the detected options, worded to follow "read from"."""
        found = self.detected_options
        header = {None: "", 0: "no header"}.get(found.header_row, f"header in row {found.header_row}")
        details = [found.encoding, header, found.decimal and f"decimal {found.decimal}s"]
        details.append("samples in columns" if found.samples_in == "columns" else "")
        return f"{self.description} ({', '.join(filter(None, details))})" if any(details) else self.description

    @property
    def origin(self) -> dict[str, Any]:
        """The options of `load` that give this table again."""
        origin = self.requested_options.get_overrides() | {"sheet": self.sheet if len(self.sheets) > 1 else None}
        if self.labels is not None:
            origin |= {"labels": self.labels.name, "labels_sheet": self.labels.origin["sheet"]}
        return origin

    def to_frame(self, verbatim: Collection[str] = ()) -> pd.DataFrame:
        """The columns named in `verbatim` may be ids, so they are numbers only if that keeps their digits."""

        def get_values(column: Column) -> object:
            is_text = column.is_zero_padded or (column.name in verbatim and column.has_id_notation)
            return column.numbers if column.kind == "number" and not is_text else column.categories

        return pd.DataFrame({name: get_values(column) for name, column in self.columns.items()}, copy=False)


def to_categorical(values: list[str]) -> pd.Categorical:
    """Normalize `values` as `Column.categories` does. An empty string is missing."""
    return Column("", np.full(len(values), np.nan), pa.array([str(v) or None for v in values], pa.string())).categories


def _normalize_name(name: str) -> str:
    return normalize_spelling(name).replace(" ", "").replace("_", "")


def apply_overrides(table: Table, options: ReadOptions) -> Table:
    """Return `table` with the missing values and column types that `options` declares."""
    columns, everywhere = dict(table.columns), []
    for entry in options.missing:
        name, _, value = entry.rpartition("=")
        if name.strip("<>"):
            name = table[name.strip()].name
            columns[name] = columns[name].mark_missing([value.strip()])
        else:
            everywhere.append(entry.strip())
    kinds: dict[str, Kind] = {table[name].name: "number" for name in options.as_number}
    kinds |= {table[name].name: "category" for name in options.as_category}
    for name, kind in kinds.items():
        if kind == "number" and len(columns[name].non_numeric_rows) and not columns[name].number_count:
            raise InputError(f"Column '{name}' holds no numbers. Leave it as categories.")
        damaged = columns[name].damaged if kind == "number" else NO_ROWS  # 1.234.567 may be a code
        columns[name] = replace(columns[name], declared=kind, damaged=damaged, other_units="")
    return replace(
        table, columns={name: c.mark_missing(everywhere) for name, c in columns.items()}, requested_options=options
    )
