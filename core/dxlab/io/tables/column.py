"""A column of numbers, categories or dates."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.headings import is_bare_identifier_header
from dxlab.utils.value_parsing import (
    DATE,
    NumberFormat,
    match_pattern,
    match_spellings,
    normalize_value,
    read_numbers,
    set_nulls,
    take_cells,
)
from dxlab.utils.value_text import format_cell

Kind = Literal["number", "category", "date", "empty"]

MIN_CATEGORY_PATIENTS = 5  # a rarer value could identify someone, so a model never holds it
ID_NOTATION = r"^0\d|[.,]\d*[1-9]0+$|^\+|^\d+[eE]\d+$"  # as in 007, 3.10, +49170 and 11E2
NO_ROWS = np.empty(0, int)
# A column with a smaller fraction of numbers is categorical; otherwise its other cells are entry errors.
_MIN_NUMERIC_FRACTION = 0.7
_MANY_VALUES, _FEW_WORDS = 10, 5
_MAX_CHARACTERS = 50_000_000  # in a fixed-width string array
_SAMPLED_ROWS = 100
_DOTTED_ID = r"^(\d+)\.([1-9]\d*)$"
_RANGE = r"^\d+([.,]\d+)? ?(-|–|to) ?\d+([.,]\d+)?$"
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|dob|datum|fecha|timestamp)(?![a-z]))|(?<=[a-z])Date")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    numbers: np.ndarray
    cells: pa.Array | None = None  # None where the source was numeric already
    damaged: np.ndarray = field(default_factory=lambda: NO_ROWS)
    bounded: np.ndarray = field(default_factory=lambda: NO_ROWS)  # rows such as <0.5
    declared: Kind | None = None  # by the user, or by the file
    missing: tuple[str, ...] = ()  # the user's spellings of a missing value
    unit: str = ""
    other_units: str = ""  # names the cells whose unit is not `unit`
    # By spelling, the rows whose "-" or "Na" was read as missing, although it can be a grade or an analyte.
    erased: Mapping[str, np.ndarray] = field(default_factory=dict)
    source_name: str = ""  # of the compound column that this is a part of

    @property
    def present_numbers(self) -> np.ndarray:
        """`numbers` without missing values."""
        return self.numbers[~np.isnan(self.numbers)] if self.number_count < len(self.numbers) else self.numbers

    @cached_property
    def number_count(self) -> int:
        return len(self.numbers) - int(np.count_nonzero(np.isnan(self.numbers)))

    @cached_property
    def non_numeric_rows(self) -> np.ndarray:
        """Rows that hold something other than a number."""
        if self.cells is None or self.cells.null_count + self.number_count == len(self.numbers):
            return NO_ROWS
        return np.flatnonzero(self.cells.is_valid().to_numpy(zero_copy_only=False) & np.isnan(self.numbers))

    @cached_property
    def non_numeric_cells(self) -> pa.Array:
        return pa.array([], pa.string()) if self.cells is None else self.cells.take(self.non_numeric_rows)

    @cached_property
    def kind(self) -> Kind:
        filled = self.number_count + len(self.non_numeric_rows)
        if not filled:
            return "empty"
        if self.declared:
            return self.declared
        if self.number_count + len(self.damaged) >= _MIN_NUMERIC_FRACTION * filled or self._is_often_unmeasured():
            if self._has_numeric_dates():
                return "date"
            return "category" if self._has_ranges() or self._has_numeric_ids() else "number"
        # Compiling the pattern costs more than a short column does, so a few cells are looked at first.
        sample = self.non_numeric_cells[:: len(self.non_numeric_rows) // 200 + 1].unique().to_pylist()
        has_dates = any(re.match(DATE, cell) for cell in sample)
        return (
            "date"
            if has_dates and match_pattern(self.cells, DATE).sum() >= _MIN_NUMERIC_FRACTION * filled
            else "category"
        )

    def _is_often_unmeasured(self) -> bool:
        """Many distinct numbers, with a few words such as "not done" in the other rows."""
        return (
            len(np.unique(self.present_numbers)) >= _MANY_VALUES and len(self.non_numeric_cells.unique()) <= _FEW_WORDS
        )

    def _has_ranges(self) -> bool:
        """Detect ranges such as <40, 40-59 and >60, or <50 and >50, which are categories."""
        if not len(self.bounded) + len(self.non_numeric_rows) or len(pd.unique(self.present_numbers)) >= _MANY_VALUES:
            return False
        return len(self.bounded) == self.number_count > 1 or match_pattern(self.non_numeric_cells, _RANGE).sum() > 1

    def _has_numeric_ids(self) -> bool:
        """Detect ids that a float would alter: integers of over 15 digits, or 3.1 and 3.10 as site and subject."""
        if self.cells is None or not self.number_count or self.unit:
            return False
        first = self.present_numbers[:_SAMPLED_ROWS]
        if first.max() >= 1e15:
            return bool(match_pattern(self.cells, r"^\d{16,}$").sum() > self.number_count / 2)
        fractions = first % 1
        if not fractions.any():
            return False
        # A count has no leading zero, so its fraction is at least 0.1.
        return is_bare_identifier_header(self.name) or (fractions.min() > 0.099 and self._counts_within_stems())

    def _counts_within_stems(self) -> bool:
        """Whether the digits after the point count 1, 2... 10, 11 for each stem, as no measurement's decimals do."""
        if not match_pattern(self.cells, r"\.\d+0$").any():
            return False
        if match_pattern(self.cells, _DOTTED_ID).sum() < self.number_count:
            return False
        parts = pd.Series(self.categories.categories).str.extract(_DOTTED_ID).dropna()
        return bool(parts[1].astype(float).groupby(parts[0]).max().sum() <= 2 * len(parts))

    def _has_numeric_dates(self) -> bool:
        """Detect yyyymmdd under any header, or day numbers or Unix times under a header that names a date."""
        days = self.present_numbers
        if len(days) and days[0] > 19e6 and are_calendar_dates(days):
            return True
        if not _DATE_NAME.search(self.name):
            return False
        return bool(
            ((days > 5_000) & (days < 80_000) | (days > 19e6) & (days < 21e6) | (days > 6e8) & (days < 3e9)).all()
        )

    @cached_property
    def categories(self) -> pd.Categorical:
        """The values as text. Spellings that differ in case or spacing merge into the commonest."""
        if self.cells is None:
            codes, distinct = pd.factorize(self.numbers)
            spellings = [format_cell(float(number)) for number in distinct]
        else:
            encoded = self.cells.dictionary_encode()
            codes, spellings = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
        keys = [normalize_value(spelling) for spelling in spellings]
        display_names: dict[str, str] = {}
        for index in np.argsort(-np.bincount(codes[codes >= 0], minlength=len(keys)), kind="stable").tolist():
            display_names.setdefault(keys[index], keys[index] if keys[index].isdigit() else spellings[index])
        order = {key: i for i, key in enumerate(sorted(display_names, key=lambda k: (k.zfill(20 * k.isdigit()), k)))}
        recoded = np.array([*(order[key] for key in keys), -1])[codes]
        names = tuple(display_names[key] for key in order)
        dtype = _get_shared_dtype(names) if len(names) <= _MANY_VALUES else pd.CategoricalDtype(list(names))
        return pd.Categorical.from_codes(recoded, dtype=dtype, validate=False)

    @cached_property
    def codes(self) -> np.ndarray:
        """An integer for each row, equal for equal values, and -1 where missing."""
        if self.kind == "number" and not len(self.non_numeric_rows) and not self.other_units:
            return pd.factorize(self.numbers)[0]
        return self.categories.codes.astype(np.intp)

    @property
    def is_filled(self) -> np.ndarray:
        return ~np.isnan(self.numbers) if self.cells is None else self.cells.is_valid().to_numpy(zero_copy_only=False)

    def to_text(self) -> pa.Array:
        """The cells as typed, null where missing."""
        return pa.array(self.numbers, from_pandas=True).cast(pa.string()) if self.cells is None else self.cells

    def restore_spelling(self, spelling: str) -> "Column":
        """Return a copy in which `spelling`, a key of `erased`, is a value."""
        if spelling not in self.erased:
            return self
        is_erased = np.zeros(len(self.numbers), bool)
        is_erased[self.erased[spelling]] = True
        return replace(self, cells=pc.if_else(is_erased, spelling, self.to_text()))

    def to_strings(self) -> np.ndarray:
        """One string per row, empty where the value is missing."""
        longest = max(40, _MAX_CHARACTERS // max(len(self.numbers), 1))
        return np.array([*(name[:longest] for name in self.categories.categories.tolist()), ""])[self.categories.codes]

    @cached_property
    def distinct_count(self) -> int:
        return len(np.unique(self.present_numbers)) if self.kind == "number" else len(self.categories.categories)

    @cached_property
    def is_zero_padded(self) -> bool:
        """Whether there are ids such as 007, which a conversion to numbers would alter."""
        return (
            self.cells is not None
            and not (self.present_numbers % 1).any()
            and bool(match_pattern(self.cells, r"^0\d+$").any())
        )

    @cached_property
    def has_id_notation(self) -> bool:
        """Whether there are cells that a conversion to numbers would respell, which matters in an id."""
        return self.cells is not None and bool(match_pattern(self.cells, ID_NOTATION).any())

    def list_missing_words(self, rows: np.ndarray, patients: np.ndarray) -> tuple[str, ...]:
        """Return the spellings of a missing value in this column, which also apply at prediction time."""
        if self.kind != "number" or not len(self.non_numeric_rows):
            return self.missing
        patient_by_row = np.full(len(self.numbers), -1)
        patient_by_row[rows] = patients
        uses = dict.fromkeys(
            zip(self.non_numeric_cells.to_pylist(), patient_by_row[self.non_numeric_rows].tolist(), strict=True)
        )
        # These words are saved with the model, and a rarer one could be a note about one patient.
        counts = Counter(word for word, patient in uses if patient >= 0).most_common(_FEW_WORDS)
        return (*self.missing, *(word for word, count in counts if count >= MIN_CATEGORY_PATIENTS))

    def mark_missing(self, missing: Sequence[str]) -> "Column":
        """Return a copy in which the values in `missing` are missing."""
        if not missing:
            return self
        is_missing = np.isin(self.numbers, _parse_exact_numbers(tuple(missing)))
        if self.cells is not None:
            is_missing |= match_spellings(self.cells, missing)
        return replace(
            self,
            numbers=np.where(is_missing, np.nan, self.numbers) if is_missing.any() else self.numbers,
            cells=None if self.cells is None else set_nulls(self.cells, is_missing),
            damaged=self.damaged[~is_missing[self.damaged]],
            bounded=self.bounded[~is_missing[self.bounded]],
            missing=(*self.missing, *missing),
        )

    def take(self, rows: np.ndarray) -> "Column":
        """Return the given `rows`; an index of -1 gives a missing value."""
        return replace(
            self,
            numbers=np.r_[self.numbers, np.nan][rows],
            cells=None if self.cells is None else take_cells(self.cells, rows),
            damaged=_locate_rows(rows, self.damaged),
            bounded=_locate_rows(rows, self.bounded),
            erased={spelling: _locate_rows(rows, marked) for spelling, marked in self.erased.items()},
        )

    def quote_cells(self, rows: np.ndarray, max_count: int = 3) -> str:
        assert self.cells is not None
        return ", ".join(f"'{str(self.cells[row])[:60]}' in data row {row + 1}" for row in rows[:max_count])


def _locate_rows(rows: np.ndarray, marked: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isin(rows, marked)) if len(marked) else NO_ROWS


def are_calendar_dates(numbers: np.ndarray) -> bool:
    """Few eight-digit numbers have a valid month and day, so several distinct ones rule out chance."""
    if numbers.min() < 19e6 or numbers.max() > 21e6 or (numbers % 1).any() or len(np.unique(numbers)) < 3:
        return False
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).mean() > 0.97)


@lru_cache(maxsize=256)
def _get_shared_dtype(names: tuple[str, ...]) -> pd.CategoricalDtype:
    """Cached, since thousands of genotype columns have the same few categories."""
    return pd.CategoricalDtype(list(names))


@lru_cache(maxsize=64)
def _parse_exact_numbers(spellings: tuple[str, ...]) -> np.ndarray:
    _, values, forms = read_numbers(pa.array(spellings, pa.string()))
    return values[forms & NumberFormat.BOUND == 0]
