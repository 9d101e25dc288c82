"""Pivoting a table in the long format to one row for each sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS, Column
from dxlab.io.tables.compound_values import ColumnParser
from dxlab.io.tables.limits import require_readable_shape
from dxlab.io.tables.quantities import assign_unit
from dxlab.io.tables.reshaping import (
    ColumnGetter,
    Reshaped,
    Reshaping,
    combine_codes,
    fill_down_ids,
    find_first_rows,
    find_varying_groups,
)
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.sentinels import is_sentinel
from dxlab.utils.value_parsing import normalize_spelling, take_cells
from dxlab.utils.value_text import format_cell

_MAX_VARYING_FRACTION = 0.1  # of the samples, for a column that describes samples
_MIN_POSITIVE_SENTINEL = 700


def pivot_long_format(
    columns: Sequence[Column], layout: Reshaping, get_column: ColumnGetter, parse: ColumnParser, expected: Sequence[str]
) -> Reshaped:
    """Return one row for each sample. `expected` lists a model's features; an analyte that no row has is missing."""

    def require_column(name: str) -> Column:
        if (column := get_column(name)) is None:
            raise InputError(f"The model was trained on the long format, and needs the column '{name}'.")
        return column

    samples, values = (list(map(require_column, names)) for names in (layout.sample_columns, layout.value_columns))
    key = require_column(layout.key_column)
    qualifier = require_column(layout.qualifier_column) if layout.qualifier_column else None
    units = get_column(layout.unit_column) if layout.unit_column else None
    expected_keys = set(map(normalize_spelling, expected))
    groups = _number_samples(samples)
    keys, key_names = _encode_keys(key.restore_spelling("Na"), qualifier, expected_keys)
    sample_count = groups.max() + 1
    require_readable_shape(sample_count, len(key_names) * len(values))

    has_value = np.logical_or.reduce([value.is_filled for value in values])
    used_rows = np.flatnonzero(has_value & (keys >= 0))
    is_repeat = pd.Index(keys[used_rows] * sample_count + groups[used_rows]).duplicated()
    first_rows, repeat_rows = used_rows[~is_repeat], used_rows[is_repeat]
    rows = np.full((len(key_names), sample_count), -1)
    rows[keys[first_rows], groups[first_rows]] = first_rows
    repeats = pd.Series(repeat_rows).groupby(keys[repeat_rows]).indices
    # A rare analyte's name could tell of one patient, and no model could learn from it.
    is_rare = (rows >= 0).sum(axis=1) < (1 if expected else min(MIN_CATEGORY_PATIENTS, sample_count))
    kept = np.flatnonzero(~is_rare).tolist()
    analytes = []
    for value in values:
        prefix, text = f"{value.name} " if len(values) > 1 or key.kind == "number" else "", value.to_text()
        parsed = parse([prefix + key_names[i] for i in kept], [take_cells(text, rows[i]) for i in kept])
        for index, column in zip(kept, parsed, strict=True):
            own_rows = np.r_[rows[index], repeat_rows[repeats.get(index, [])]]
            whole = parse([column.name], [take_cells(text, own_rows)])[0] if index in repeats else column
            if units is not None and not whole.unit:
                whole = assign_unit(whole, take_cells(units.to_text(), own_rows), own_rows)
            if index in repeats:
                whole = _merge_repeats(whole, np.r_[np.arange(sample_count), groups[own_rows[sample_count:]]])
            is_unit_shared = not whole.unit and (value.unit and key.kind == "number")
            analytes.append(replace(whole, unit=value.unit) if is_unit_shared else whole)

    described, dropped, conflicting = [], [], []
    for column in columns:
        if column in (key, qualifier, units, *values):
            continue
        is_varying = find_varying_groups(groups, column.codes)
        if normalize_spelling(column.name) in expected_keys or _describes_samples(column, groups, is_varying):
            described.append(column.take(np.where(is_varying, -1, find_first_rows(groups, column.is_filled))))
            conflicting += [column.name] if is_varying.any() else []
        else:
            dropped.append(column.name)
    present = {normalize_spelling(column.name) for column in (*described, *analytes)}
    absent = [name for name in expected if not {normalize_spelling(name), _get_stem(name)} & present]
    analytes += [Column(name, np.full(sample_count, np.nan)) for name in absent]

    unnamed_count = int((has_value & (keys < 0)).sum())
    sentences = [
        f"The long format was pivoted: {format_count(len(groups), 'row')} became {format_count(sample_count, 'sample')}"
        f" by {' and '.join(repr(column.name) for column in samples)}, with {format_list(c.name for c in values)} for "
        f"each of {len(kept):,} values of '{key.name}'.",
        len(repeat_rows) and f"Repeats ({len(repeat_rows):,}) were averaged; words that disagree count as missing.",
        is_rare.any()
        and not expected
        and f"{is_rare.sum():,} more, in under {MIN_CATEGORY_PATIENTS} samples, left out.",
        unnamed_count and f"{format_count(unnamed_count, 'row')} without '{key.name}' left out.",
        dropped and f"{format_list(dropped)} left out, for varying within a sample.",
        conflicting and f"Where a sample's rows disagree on {format_list(conflicting)}, the value counts as missing.",
        absent and f"No row gives {format_list(absent)}.",
    ]
    return Reshaped([*described, *analytes], " ".join(each for each in sentences if isinstance(each, str)), layout)


def _get_stem(name: str) -> str:
    """Return the name of the compound column that `name` may be a part of."""
    return normalize_spelling(name.rpartition(" (")[0])


def _number_samples(samples: list[Column]) -> np.ndarray:
    first = fill_down_ids(samples[0])
    if len(blank_rows := np.flatnonzero(first.codes < 0)):
        raise InputError(
            f"The table is in the long format, but data row {blank_rows[0] + 1} has no '{first.name}'. "
            "Fill it in, or read each row as a sample (--no-reshape on the command line)."
        )
    return combine_codes(*(column.codes for column in (first, *samples[1:])))


def _encode_keys(key: Column, qualifier: Column | None, expected_keys: set[str]) -> tuple[np.ndarray, list[str]]:
    """Return each row's analyte, counted in order of appearance, and the analytes' names."""
    if key.kind == "number" and not key.other_units and not len(key.non_numeric_rows):
        codes, numbers = pd.factorize(key.numbers)
        names = [f"{format_cell(number)} {key.unit}".strip() for number in numbers.tolist()]
    else:
        codes, categories = pd.factorize(key.categories)
        names = [" ".join(name.split()) for name in categories]
    if qualifier is None:
        return codes, names
    pairs, suffixes = combine_codes(codes, qualifier.codes), qualifier.to_strings()
    is_shared = find_varying_groups(codes + 1, pairs)[1:]
    pair_names: list[str | None] = []
    for row in find_first_rows(pairs, codes >= 0).tolist():
        name, qualified = names[codes[row]], f"{names[codes[row]]} [{suffixes[row]}]"
        is_qualified = normalize_spelling(qualified) in expected_keys if expected_keys else is_shared[codes[row]]
        pair_names.append(None if row < 0 else qualified if is_qualified else name)
    pair_codes, distinct = pd.factorize(np.array(pair_names, object))
    return pair_codes[pairs], distinct.tolist()


def _merge_repeats(column: Column, samples: np.ndarray) -> Column:
    """`samples` gives the sample of each row of `column`, whose first rows are the samples in order."""
    first_rows = np.arange(samples.max() + 1)
    if column.kind != "number":
        return column.take(np.where(find_varying_groups(samples, column.codes), -1, first_rows))
    # A mean with a code such as -999 would hide the code from its check and from `missing`.
    extremes = np.unique(column.numbers[(column.numbers < 0) | (column.numbers > _MIN_POSITIVE_SENTINEL)])
    is_code = np.isin(column.numbers, list(filter(is_sentinel, extremes)))
    means = pd.Series(np.where(is_code, np.nan, column.numbers)).groupby(samples).mean().to_numpy()
    has_mean = ~np.isnan(means)
    merged = column.take(np.where(has_mean, find_first_rows(samples, ~is_code & ~np.isnan(column.numbers)), first_rows))
    return replace(merged, numbers=np.where(has_mean, means, merged.numbers))


def _describes_samples(column: Column, groups: np.ndarray, is_varying: np.ndarray) -> bool:
    """Whether `column` has one value for a sample, given from its first row on, unlike a flag on some results."""
    rows = find_first_rows(groups, column.is_filled)
    is_late = (rows >= 0) & (rows != find_first_rows(groups, groups >= 0))
    has_few_late = is_late.sum() <= (rows >= 0).sum() / 2 or (column.distinct_count > 1 and (rows >= 0).mean() > 0.9)
    return bool(is_varying.mean() <= _MAX_VARYING_FRACTION and has_few_late)
