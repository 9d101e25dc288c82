"""A table's grouping candidates, and the search among them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from dxlab.checks.duplicate_samples import find_duplicate_rows
from dxlab.checks.identifier_column import has_many_digits, is_identifier, is_uniform
from dxlab.checks.site_names import is_site_name
from dxlab.grouping.candidate import Candidate, Hint, drop_equal_partitions
from dxlab.grouping.resemblance import Profiles
from dxlab.grouping.tokens import encode_part, split_names
from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import is_identifier_header, is_person_header, is_person_id_header
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError
from dxlab.utils.value_text import format_cell

PART_SEPARATOR = ": "  # between a column's name and a part of its values, in a candidate's key
_MIN_VALUES, _MAX_CATEGORY_LEVELS = 6, 12
# Wide tables hold their identifiers and metadata at either end, so the columns between are only sampled.
_MAX_CANDIDATE_COLUMNS, _MAX_KEY_COLUMNS = 60, 30
_MAX_PROFILE_VALUES, _MIN_PROFILE_COLUMNS, _MAX_PROFILE_COLUMNS = 1_000_000, 12, 150
_MAX_SPLIT_VALUES, _MIN_PARTS, _MAX_SPLIT_COLUMNS = 400_000, 4, 4


class ColumnCandidates:
    """The columns of `table` that could identify a patient, for its `rows`. A row of -1 is blank."""

    def __init__(self, table: Table, columns: Sequence[Column], rows: np.ndarray) -> None:
        self._table, self._rows = table, rows
        self._columns = [column for column in columns if column.kind != "empty"]
        self.identifiers = {
            column.name
            for column in self._columns
            if column.name == table.patient_column or is_identifier(column, table)
        }

    def list_candidates(self) -> list[Candidate]:
        eligible = [column for column in self._columns if self._is_eligible(column)]
        certain = [column for column in eligible if column.name in self.identifiers]
        chosen = dict.fromkeys(
            [*_take_ends(certain, _MAX_CANDIDATE_COLUMNS), *_take_ends(eligible, _MAX_CANDIDATE_COLUMNS)]
        )
        wholes = [self.encode_column(column) for column in chosen]
        composite = sorted((each for each in wholes if each.group_count >= 20), key=lambda each: -each.group_count)
        parts = [part for whole in composite[:_MAX_SPLIT_COLUMNS] for part in self.split_candidate(whole)]
        return [*wholes, *drop_equal_partitions(parts)]

    def encode_column(self, column: Column) -> Candidate:
        if column.kind == "empty":
            raise InputError(f"'{column.name}' is empty, so it cannot identify the patients. Choose another column.")
        is_plain_number = column.kind == "number" and not column.has_id_notation and not len(column.non_numeric_rows)
        if is_plain_number and np.nanmax(np.abs(column.numbers)) < 2**53:
            codes, numbers = pd.factorize(column.numbers, sort=True)
            is_whole = not (numbers % 1).any()
            values = (
                numbers.astype(np.int64) if is_whole else np.array([format_cell(each) for each in numbers.tolist()])
            )
        else:  # as typed, since floats would merge long numbers and lose 1023A
            codes, values = column.categories.codes, column.categories.categories.to_numpy(object)
        codes = self._select_row_codes(_mask_placeholders(codes, values))
        candidate = Candidate(column.name, codes, values, column.kind == "number", _get_hint(column), column.name)
        if column.name == self._table.patient_column:
            return replace(candidate, hint=Hint.PERSON, is_declared=candidate.has_repeats)
        return candidate

    def _select_row_codes(self, codes: np.ndarray) -> np.ndarray:
        """The codes at `rows`. An identifier that is typed once, on a row that is left out, moves to the next row."""
        own = np.append(codes, np.int64(-1))[self._rows]
        if len(own) < len(codes) and (np.diff(self._rows) > 0).all() and np.bincount(codes + 1)[1:].max(initial=0) == 1:
            sources = np.maximum.accumulate(np.where(codes >= 0, np.arange(len(codes)), -1))[self._rows]
            is_carried = (own < 0) & (sources > np.r_[-1, self._rows[:-1]])
            own[is_carried] = codes[sources[is_carried]]
        return own

    def split_candidate(self, whole: Candidate) -> Iterator[Candidate]:
        """The parts of a column's values that repeat more than the values do: `S01` in `S01_2`, or 101 in 10102."""
        for title, codes, values, is_ordered in _split_values(whole):
            # A value without this part stands for itself, so that the part never divides one value's rows.
            is_absent = codes < 0
            codes = np.where(is_absent, len(values) + is_absent.cumsum() - 1, codes)
            values = np.r_[values, whole.values[is_absent]]
            key = f"{whole.key}{PART_SEPARATOR}{title}"
            part = Candidate(key, np.append(codes, -1)[whole.codes], values, is_ordered, column=whole.column)
            if 2 < part.group_count < whole.group_count and is_absent.mean() < 0.25:
                is_stem = title == "without last token" and whole.hint > Hint.NONE and not whole.has_repeats
                yield replace(part, hint=Hint.IDENTIFIER) if is_stem and part.group_count >= 10 else part

    def build_profiles(self, labels: np.ndarray) -> Profiles:
        usable = [column for column in self._columns if column.name not in self.identifiers and _is_feature(column)]
        limit = int(np.clip(_MAX_PROFILE_VALUES // len(self._rows), _MIN_PROFILE_COLUMNS, _MAX_PROFILE_COLUMNS))
        return Profiles.from_features(self._encode_features(usable[:: max(1, -(-len(usable) // limit))]), labels)

    def get_key_columns(self) -> dict[str, np.ndarray]:
        """Columns whose values could be constant within a patient. Duplicate rows are no evidence, and become NaN."""
        usable = [c for c in self._columns if c.name not in self.identifiers or c.distinct_count < len(self._rows) / 2]
        columns = {column.name: self._encode_numbers(column) for column in _take_ends(usable, _MAX_KEY_COLUMNS)}
        if len(columns) > 1 and len(self._rows) <= 20_000:
            is_duplicate = find_duplicate_rows(np.column_stack(list(columns.values()))) != np.arange(len(self._rows))
            if is_duplicate.any():
                return {name: np.where(is_duplicate, np.nan, values) for name, values in columns.items()}
        return columns

    def _is_eligible(self, column: Column) -> bool:
        if column.name in self.identifiers:
            return True
        if column.kind != "number":
            return column.kind == "category" and column.distinct_count >= _MIN_VALUES
        numbers = column.present_numbers
        if column.distinct_count < _MIN_VALUES or numbers.min() < 0:
            return False
        if (numbers != np.rint(numbers)).any():
            return column.distinct_count == len(numbers) and _has_visit_decimals(numbers)
        # Each value in one run of rows, mostly rising: a measurement's values would recur in other patients.
        steps = np.diff(numbers)
        run_count = np.count_nonzero(steps) + 1
        if run_count <= min(1.02 * column.distinct_count, 0.8 * len(numbers)) and (steps > 0).sum() > 0.8 * run_count:
            return True
        if has_many_digits(numbers) or (numbers.max() >= 100 and column.is_zero_padded):
            return True
        # Assigned numbers count up from a round start or are scattered widely. An age or a height does neither.
        is_serial = column.distinct_count > 0.7 * np.ptp(numbers) and (numbers.min() <= 1 or numbers.min() >= 100)
        sample = numbers[:: len(numbers) // 2_000 + 1]
        is_rounded = not ((sample - sample[0]) % 5).any()
        return (is_serial or np.ptp(numbers) >= 300) and not is_rounded and is_uniform(sample)

    def _encode_numbers(self, column: Column) -> np.ndarray:
        if column.kind == "number":
            return column.numbers[self._rows]
        codes = column.categories.codes[self._rows]
        return np.where(codes < 0, np.nan, codes)

    def _encode_features(self, columns: Sequence[Column]) -> Iterator[tuple[str, np.ndarray]]:
        for column in columns:
            values = self._encode_numbers(column)
            if column.kind == "number" or column.distinct_count <= 2:
                yield column.name, values
            else:
                codes = column.categories.codes[self._rows]
                for level in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:2]:
                    yield column.name, np.where(codes < 0, np.nan, codes == level)


def _get_hint(column: Column) -> Hint:
    if is_site_name(column.name):
        return Hint.SITE
    if is_person_id_header(column.name) or (is_person_header(column.name) and column.distinct_count > 2):
        return Hint.PERSON
    return Hint.IDENTIFIER if is_identifier_header(column.name) else Hint.NONE


def _mask_placeholders(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A ditto mark, "unknown" or 0 stands for no identifier. It has no number, and is far more frequent than one."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(values))
    if len(values) < 10:
        return codes
    is_frequent = sizes >= max(5 * np.median(sizes), 0.1 * len(codes))
    placeholders = [
        code for code in np.flatnonzero(is_frequent) if not re.search("^[^-].*[1-9]|^[1-9]", str(values[code]))
    ]
    return np.where(np.isin(codes, placeholders), -1, codes) if len(placeholders) == 1 else codes


def _has_visit_decimals(numbers: np.ndarray) -> bool:
    """As in 101.1, 101.2 and 102.1: no value repeats, and nearly every whole number has the lowest decimal."""
    fractions = (numbers % 1).round(6)
    stem_count = len(np.unique(numbers // 1))
    return bool(stem_count >= 10 and (fractions == fractions.min()).sum() >= 0.9 * stem_count)


def _is_feature(column: Column) -> bool:
    return column.kind == "number" or (column.kind == "category" and column.distinct_count <= _MAX_CATEGORY_LEVELS)


def _take_ends(columns: list[Column], count: int) -> list[Column]:
    return columns if len(columns) <= count else [*columns[: count * 2 // 3], *columns[-(count // 3) :]]


def _split_values(whole: Candidate) -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
    if whole.values.dtype.kind == "i":
        for digit_count in (1, 2, 3):
            stems, remainders = np.divmod(whole.values, 10**digit_count)
            # A visit number restarts for each patient, so its low values are the common ones.
            if remainders.mean() < 0.35 * 10**digit_count and (remainders <= 1).sum() >= 0.8 * len(np.unique(stems)):
                values, codes = np.unique(stems, return_inverse=True)
                yield f"without last {digit_count} digits", codes, values, True
        return
    limit = max(_MIN_PARTS, _MAX_SPLIT_VALUES // len(whole.values))
    for title, texts in islice(split_names(pa.array(whole.values, pa.string())), limit):
        yield title, *encode_part(texts)
