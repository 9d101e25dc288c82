"""Labels in a second table, matched to the samples by their ids."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.checks.identifier_column import is_identifier
from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import is_person_header
from dxlab.io.tables.layout import deduplicate_names
from dxlab.io.tables.limits import MAX_COLUMNS
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.table import Table, apply_overrides
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.value_parsing import normalize_value

_MAX_SEARCHED_COLUMNS = 200  # from the left


class _Match(NamedTuple):
    sample_key: Column
    label_key: Column  # in the labels
    rows: np.ndarray  # each sample's row in the labels; -1 if unmatched

    @property
    def matched_count(self) -> int:
        return len(np.unique(self.rows[self.rows >= 0]))

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """Row numbers match in any two files, so real IDs rank higher even where a few of them are absent."""
        return not _is_index_sequence(self.sample_key), self.sample_key.name == self.label_key.name, self.matched_count


def read_with_labels(read: Callable[[ReadOptions], Table], reading: ReadOptions, labels: Table) -> Table:
    """Join `labels` to the table that `read` returns, transposing that table if its header holds the sample IDs."""
    table = read(replace(reading, as_number=(), as_category=(), missing=()))
    match = _find_best_match(table, labels)
    if match is None and reading.samples_in is None and len(table) <= MAX_COLUMNS:
        with suppress(InputError):
            transposed_table = read(replace(table.requested_options, samples_in="columns"))
            if match := _find_best_match(transposed_table, labels):
                table = transposed_table
    if match is None:
        raise InputError(
            f"No column of {labels.name} names the samples, or more than a few of them. Add one with their "
            "ids, such as "
            f"{format_list(_list_id_columns(table)[0].to_strings()[:1])} or {format_list(list(table.columns)[1:2])}."
        )
    return apply_overrides(_join_tables(table, labels, match), reading)


def _join_tables(table: Table, labels: Table, match: _Match) -> Table:
    sample_key, key, rows = match
    is_patient_key = is_person_header(key.name) and key.name not in table.columns
    added = [column for column in labels.columns.values() if column is not key or is_patient_key]
    _require_one_row_each(key, added, labels.name)
    names = deduplicate_names([*table.columns, *(column.name for column in added)])[len(table.columns) :]
    columns = {name: replace(column.take(rows), name=name) for name, column in zip(names, added, strict=True)}
    unused = key.distinct_count - match.matched_count
    note = (
        f"{np.count_nonzero(rows >= 0):,} of {format_count(len(rows), 'sample')} found in {labels.name}, going by "
        f"'{sample_key.name}' here and '{key.name}' there."
    )
    if unused:
        note += f" {format_count(unused, 'id')} there had no sample."
    remarks = (
        *table.remarks,
        note,
        *(f"In {labels.name}: {each}" for each in (*labels.reshaping_notes, *labels.remarks)),
    )
    return replace(
        table,
        columns=table.columns | columns,
        remarks=remarks,
        metadata_columns=(*table.metadata_columns, *names),
        labels=labels,
    )


def _require_one_row_each(key: Column, others: list[Column], file: str) -> None:
    codes = key.categories.codes
    if key.distinct_count < np.count_nonzero(codes >= 0):
        rows = pd.DataFrame(dict(enumerate([codes, *(column.categories.codes for column in others)])))
        different = rows[codes >= 0].drop_duplicates()[0]
        if len(conflicts := different.index[different.duplicated()]):
            raise InputError(
                f"{file} has different rows for {format_list(key.to_strings()[conflicts])}. Keep one row for each id."
            )


def _list_id_columns(table: Table) -> list[Column]:
    first, *others = islice(table.columns.values(), _MAX_SEARCHED_COLUMNS)
    return [first, *islice((column for column in others if is_identifier(column, table)), 5)]


def _is_index_sequence(column: Column) -> bool:
    return column.kind == "number" and bool((np.diff(column.numbers) == 1).all())


def _find_best_match(table: Table, labels: Table) -> _Match | None:
    pairs = [
        (sample_key, key)
        for sample_key, key in product(_list_id_columns(table), _list_id_columns(labels))
        if key.distinct_count > len(labels) / 4
        and (sample_key.kind != "number" or not (sample_key.present_numbers % 1).any())
        if not any(_is_index_sequence(column) and column.name == "column_1" for column in (sample_key, key))
    ]
    if any(sample_key.name == key.name and sample_key.kind == "category" for sample_key, key in pairs):
        # IDs that all differ mean another cohort.
        pairs = [(sample_key, key) for sample_key, key in pairs if not _is_index_sequence(sample_key)]
    found = [_Match(sample_key, key, _match_rows(sample_key, key)) for sample_key, key in pairs]
    likely = [
        each
        for each in found
        if each.matched_count > min(each.sample_key.distinct_count, each.label_key.distinct_count) / 2
    ]
    return max(likely, key=lambda each: each.rank, default=None)


def _match_rows(sample_key: Column, key: Column) -> np.ndarray:
    codes, first_rows = np.unique(key.categories.codes, return_index=True)
    sample_ids, label_ids = (
        [normalize_value(name) for name in c.categories.categories.tolist()] for c in (sample_key, key)
    )
    exact = dict(zip(label_ids, first_rows[codes >= 0].tolist(), strict=True))
    rows = [exact.pop(name, -1) for name in sample_ids]
    # Unmatched IDs may have been rewritten: by a spreadsheet as 7 for 007, or by R as X12.A for 12-A.
    unmatched = {index: _normalize_id(sample_ids[index]) for index, row in enumerate(rows) if row < 0}
    loose = {_normalize_id(name): row for name, row in exact.items()}
    counts = Counter([*unmatched.values(), *map(_normalize_id, exact)])
    for index, name in unmatched.items():
        rows[index] = loose.get(name, -1) if counts[name] == 2 else -1
    return np.array([*rows, -1])[sample_key.categories.codes]


def _normalize_id(name: str) -> str:
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"[\W_]", ".", name))
