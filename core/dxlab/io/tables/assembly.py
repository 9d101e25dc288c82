"""From a file's cells to a `Table` with one row for each sample."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from dxlab.io.tables.column import Column
from dxlab.io.tables.column_types import parse_columns
from dxlab.io.tables.compound_values import split_compound_values
from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.frames import parse_frame_columns
from dxlab.io.tables.layout import deduplicate_names, find_layout
from dxlab.io.tables.legacy_text import require_plausible_text
from dxlab.io.tables.long_detection import add_visit_column, detect_long_format, round_frequencies
from dxlab.io.tables.long_format import pivot_long_format
from dxlab.io.tables.protein_tables import select_protein_quantities
from dxlab.io.tables.read_options import SEPARATORS, ReadOptions, get_mark_name
from dxlab.io.tables.redcap import join_redcap_rows
from dxlab.io.tables.reshaping import Reshaped, Reshaping
from dxlab.io.tables.table import Table, apply_overrides
from dxlab.io.tables.transposing import has_samples_in_columns, transpose_columns
from dxlab.io.tables.value_labels import apply_value_labels
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_spelling


def assemble_table(
    content: Content, name: str, options: ReadOptions, expected: Sequence[str] = (), saved: Reshaping | None = None
) -> Table:
    """`expected` lists a model's features, and `saved` is how its training table was reshaped."""
    table = _TableAssembler(content, name, options, expected, saved).build_table()
    # A model may have been trained on the file as it stands, so reshaping is kept only if it finds as many features.
    if table.reshaping_notes and _count_absent(table, expected):
        with suppress(InputError):
            plain = _TableAssembler(content, name, replace(options, reshape=False), expected, saved).build_table()
            return min(table, plain, key=lambda each: _count_absent(each, expected))
    return table


def _index_columns(columns: Sequence[Column]) -> Table:
    return Table("", {column.name: column for column in columns})


def _count_absent(table: Table, expected: Sequence[str]) -> int:
    return sum(table.find_column(name) is None for name in expected)


class _TableAssembler:
    def __init__(
        self, content: Content, name: str, options: ReadOptions, expected: Sequence[str], saved: Reshaping | None
    ) -> None:
        self._content, self._name, self._options = content, name, options
        self._expected, self._saved = expected, saved or Reshaping()
        self._may_reshape = options.reshape is not False
        self._notes = list(content.notes)
        self._reshaping_notes: list[str] = []
        self._header_row: int | None = None

    def build_table(self) -> Table:
        content, options = self._content, self._options
        headings, columns = self._read_columns()
        if content.encoding and not options.encoding:
            require_plausible_text(columns, content.encoding)
        reshaped, samples_in = None, options.samples_in
        if self._may_reshape and samples_in != "rows" and (proteins := select_protein_quantities(columns)):
            columns, samples_in = proteins[0], "columns"
            headings = [column.name for column in columns]
            self._reshaping_notes.append(proteins[1])
        if self._may_reshape and samples_in != "columns":
            columns = self._split_values(columns)
            reshaped = self._reshape_rows(columns)
        if reshaped:
            self._reshaping_notes.append(reshaped.note)
            columns = self._split_values(reshaped.columns)
        elif samples_in is None and len(headings) == len(columns):
            samples_in = "columns" if has_samples_in_columns(headings, columns, self._expected) else "rows"
        if samples_in == "columns":
            headings, row_count, gather, remarks = transpose_columns(headings, columns)
            columns, self._decimal = parse_columns(
                deduplicate_names(headings), row_count, gather, content, options.decimal
            )
            self._notes += remarks
        repeated = tuple(heading for heading, count in Counter(headings).items() if heading and count > 1)
        if repeated and not self._expected:
            self._notes.append(f"Repeated headings were numbered, as in '{repeated[0]}_2': {format_list(repeated)}.")
        names = deduplicate_names([column.name for column in columns])
        table = Table(
            self._name,
            {n: c if n == c.name else replace(c, name=n) for n, c in zip(names, columns, strict=True)},
            content.description,
            tuple(self._notes),
            content.sheet,
            content.sheets,
            detected_options=self._get_detected_options(samples_in or "rows"),
            metadata_columns=content.metadata_columns,
            structure_columns=reshaped.structure_columns if reshaped else (),
            patient_column=reshaped.patient_column if reshaped else None,
            reshaping=replace(reshaped.reshaping if reshaped else Reshaping(), repeated_headings=repeated),
            reshaping_notes=tuple(self._reshaping_notes),
            has_percent_formats=content.has_percent_formats,
        )
        return apply_overrides(table, options)

    def _read_columns(self) -> tuple[list[str], list[Column]]:
        content, options = self._content, self._options
        if isinstance(content.cells, pd.DataFrame):
            headings, columns, self._decimal = parse_frame_columns(content.cells, content, options, self._expected)
            return headings, columns
        layout = find_layout(content.cells, content, options)
        self._header_row = None if content.is_bare else layout.header_row
        self._notes += layout.notes
        self._reshaping_notes += layout.reshaping_notes
        columns, self._decimal = parse_columns(
            deduplicate_names(layout.headings), len(layout.rows), layout.gather_cells, content, options.decimal
        )
        for index, unit in layout.units.items():
            if columns[index].kind == "number" and not columns[index].unit:
                columns[index] = replace(columns[index], unit=unit)
        declared_categories = set(content.categories)
        for index, column in enumerate(columns):
            if column.name in declared_categories:
                columns[index] = replace(column, declared="category")
            elif labels := content.value_labels.get(column.name):
                columns[index] = apply_value_labels(column, labels)
                if codes := columns[index].missing:
                    described = (f"{code} ({labels.get(code, '')})" for code in codes)
                    self._notes.append(f"In '{column.name}', these are missing values: {format_list(described)}.")
        return layout.headings, columns

    def _parse_cells(self, names: Sequence[str], cells: Sequence[pa.Array]) -> list[Column]:
        if not names:
            return []
        return parse_columns(
            names, len(cells[0]), lambda block: pa.concat_arrays(cells[block]), self._content, self._options.decimal
        )[0]

    def _split_values(self, columns: list[Column]) -> list[Column]:
        kept_whole = [*self._options.as_category, *self._options.as_number]
        columns, notes = split_compound_values(columns, self._parse_cells, self._expected, kept_whole)
        self._reshaping_notes += [] if self._expected else notes  # for a model, that is its usual reading
        return columns

    def _reshape_rows(self, columns: list[Column]) -> Reshaped | None:
        if not columns[0].is_filled.all():  # a row of dashes belongs to no sample
            has_content = reduce(np.logical_or, (column.is_filled for column in columns))
            if has_content.any() and not has_content.all():
                columns = [column.take(np.flatnonzero(has_content)) for column in columns]
        expected, saved = self._expected, self._saved
        may_join = not expected or saved.record_columns is not None
        if may_join and (joined := join_redcap_rows(columns, saved, expected)):
            return joined
        if expected and not _count_absent(_index_columns(columns), expected):
            return None
        columns = list(map(round_frequencies, columns))
        table = _index_columns(columns)
        layout: Reshaping | None
        if saved.key_column and table.find_column(saved.key_column):
            layout = add_visit_column(saved, columns, table.find_column)
        else:
            key = table[self._options.pivot] if self._options.pivot else self._find_expected_key(columns)
            layout = detect_long_format(columns, key) if key or not expected else None
        if layout is None and self._options.pivot:
            raise InputError(
                f"The table cannot be pivoted by '{self._options.pivot}'. That needs a column of sample ids that "
                "repeat, and one column of values."
            )
        if layout is None:
            return None
        return pivot_long_format(columns, layout, table.find_column, self._parse_cells, expected)

    def _find_expected_key(self, columns: list[Column]) -> Column | None:
        """Return the column that lists most of a model's features, each for several samples."""
        keys = set(map(normalize_spelling, self._expected))
        for column in columns[:20] if keys else ():
            is_repeating = column.kind == "category" and column.distinct_count <= len(column.numbers) / 1.5
            names = map(normalize_spelling, column.categories.categories if is_repeating else ())
            if len(keys.intersection(names)) > len(keys) / 2:
                return column
        return None

    def _get_detected_options(self, samples_in: str) -> ReadOptions:
        content = self._content
        has_separator = content.separator and not content.is_bare
        return ReadOptions(
            sheet=content.sheet,
            separator=get_mark_name(content.separator, SEPARATORS) if has_separator else None,
            decimal=self._decimal,
            encoding=content.encoding and content.encoding.lower().replace("ascii", "utf-8"),
            header_row=self._header_row,
            samples_in=samples_in,
        )
