"""Cells that hold two numbers: a pair such as a blood pressure, or a complex impedance."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import is_identifier_header
from dxlab.utils.errors import format_list
from dxlab.utils.value_parsing import match_pattern, normalize_spelling

ColumnParser = Callable[[Sequence[str], Sequence[pa.Array]], list[Column]]

_NUMBER = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?"
_UNIT = r"\s*(?P<unit>\pL[\pL ]{0,9})?$"
_MIN_MATCHING_FRACTION = 0.7
_SAMPLED_CELLS = 20
_MIN_PAIR_VALUES = 4
_MIN_PAIR_RANGE = 13  # wider than the months


class _Notation(NamedTuple):
    pattern: str
    part_names: tuple[str, str]
    hint: re.Pattern[str]  # cheap to test on a few cells


_COMPLEX = _Notation(
    rf"^\(?\s*(?P<a>[+\-−]?{_NUMBER})\s*(?P<b>[+\-−]\s*(?:{_NUMBER}\s*\*?[ij]|[ij]\s*\*?{_NUMBER}))\s*\)?{_UNIT}",
    ("real", "imaginary"),
    re.compile(r"\d\s*[+\-−].*[ij]"),
)
_PAIR = _Notation(rf"^(?P<a>{_NUMBER})\s*/\s*(?P<b>{_NUMBER}){_UNIT}", ("first", "second"), re.compile(r"\d\s*/\s*\d"))


def split_compound_values(
    columns: Sequence[Column], parse: ColumnParser, expected: Sequence[str], kept_whole: Sequence[str]
) -> tuple[list[Column], list[str]]:
    """Return `columns` with two in place of each compound one, and a note if there are any.

    A column whose parts are among the feature names in `expected` is split whatever its values.
    """
    expected_keys, result, split_names = set(map(normalize_spelling, expected)), [], []
    whole_keys = expected_keys | set(map(normalize_spelling, kept_whole))
    for column in columns:
        parts = None
        if (expected_keys or len(column.non_numeric_rows)) and normalize_spelling(column.name) not in whole_keys:
            parts = _split_column(column, parse, expected_keys)
        result += parts or [column]
        split_names += [column.name] if parts else []
    return result, [f"Two numbers were read from each cell of {format_list(split_names)}."] if split_names else []


def _split_column(column: Column, parse: ColumnParser, expected_keys: set[str]) -> list[Column] | None:
    sample = column.non_numeric_cells[:: len(column.non_numeric_rows) // _SAMPLED_CELLS + 1].to_pylist()
    for notation in (_COMPLEX, _PAIR):
        names = [f"{column.name} ({part})" for part in notation.part_names]
        is_expected = not expected_keys.isdisjoint(map(normalize_spelling, names))
        if not is_expected:
            # At prediction, a complex value may still be pivoted into a feature; any other column is passed on.
            if (expected_keys and notation is _PAIR) or not any(map(notation.hint.search, sample)):
                continue
            if is_identifier_header(column.name):
                continue
            filled_count = len(column.non_numeric_rows) + column.number_count
            if match_pattern(column.cells, notation.pattern).sum() < _MIN_MATCHING_FRACTION * filled_count:
                continue
        cells = column.to_text()
        first, second, units = pc.extract_regex(cells, notation.pattern).flatten()
        second = pc.replace_substring_regex(second, r"[\s*ij]", "")
        # A cell in another notation stays as it is in the first part, which names it or reads its one number.
        texts = [pc.utf8_rtrim(pc.binary_join_element_wise(part, units, " "), " ") for part in (first, second)]
        parts = parse(names, [pc.coalesce(texts[0], cells), texts[1]])
        if is_expected or notation is _COMPLEX or _are_measurements(parts):
            return [replace(part, source_name=column.name) for part in parts]
    return None


def _are_measurements(parts: list[Column]) -> bool:
    """Unlike a month and a year, a case number and its year, a titre or a genotype, both parts vary widely."""
    for part in parts:
        values = np.unique(part.present_numbers)
        if len(values) < _MIN_PAIR_VALUES or part.is_zero_padded:
            return False
        is_year = values[0] > 1900 and values[-1] < 2100
        if not (values % 1).any() and (is_year or (values[0] and np.ptp(values) < _MIN_PAIR_RANGE)):
            return False
    return True
