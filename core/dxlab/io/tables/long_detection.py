"""Recognition of the long format: one row for each sample and analyte, or for each sample and frequency.

The evidence is that an analyte rarely recurs within a sample, far less often than chance would have it. Headings only
settle what the values leave open.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import is_bare_identifier_header, is_identifier_header, split_words
from dxlab.io.tables.reshaping import ColumnGetter, Reshaping, combine_codes, fill_down_ids, find_varying_groups
from dxlab.utils.units import is_unit

_KEY_WORD = re.compile(
    r"(analyt|assay|test|param|(bio)?marker|compound|metabolit|protein|gene$|variable|component|item|target|loinc"
    r"|measure|exam|olink).*"
)
_VALUE_WORDS = ("npx", "value", "val", "aval", "concentration", "conc", "result", "wert", "ct", "cq")  # best first
_CLASS_WORDS = {"diagnosis", "outcome", "class", "label", "group"}
_INSTRUMENT_WORDS = {"npx", "ct", "cq"}
_VISIT_WORDS = {"visit", "visitnum", "timepoint", "time", "event", "day", "week", "month"}
_MIN_PANEL_SIZE = 8
MAX_PIVOT_COLUMNS = 60
_MAX_RANKED_ROWS = 2_000
_MIN_ROWS_PER_GROUP = 1.5
_MAX_SPECTRUM_VALUES = 6
_MIN_EXPECTED_COLLISIONS = 10
_MAX_COLLISION_RATIO = 0.25
_STRICTNESS_WITHOUT_ID = 2.5
_MIN_EXPLAINED_VARIANCE = 0.5


class _Samples(NamedTuple):
    columns: tuple[Column, ...]
    codes: np.ndarray
    collision_count: float
    is_proven: bool
    qualifier: Column | None = None


def detect_long_format(columns: Sequence[Column], key: Column | None = None) -> Reshaping | None:
    """Return the roles of `columns` in the long format, or None if each row is a sample.

    `key` is the column that names the analytes, if it is known.
    """
    if len(columns) > MAX_PIVOT_COLUMNS:
        return None
    columns = [fill_down_ids(c) if _has_sample_heading(c) and c is not key else c for c in columns if c.kind != "empty"]
    repeating = [column for column in columns if _MIN_ROWS_PER_GROUP * column.distinct_count <= len(column.numbers)]
    units = [column for column in repeating if _is_unit_column(column)]
    candidates = {key: True} if key else _list_keys(repeating, units)
    unproven = None
    for candidate, is_named in candidates.items():
        if not (is_named or _is_spectrum_axis(candidate) or _has_effect_on_values(candidate, columns)):
            continue
        samples = _find_samples([column for column in repeating if column is not candidate], candidate)
        if samples and (
            samples.is_proven or (is_named and _is_plausible(samples, candidate, columns, bool(key or units)))
        ):
            layout = _assign_roles(columns, samples, candidate, units, is_named)
            if layout and samples.is_proven:
                return layout
            unproven = unproven or layout
    return unproven


def round_frequencies(column: Column) -> Column:
    """Return frequencies that were measured, and so differ slightly between samples, with three significant digits."""
    if not re.search(r"(?i)^freq|\bhz\b", column.name) or column.kind != "number" or not column.number_count:
        return column
    values = column.present_numbers
    if values.min() <= 0 or values.max() < 10 * values.min() or all(float(f"{v:.6g}") == v for v in values[:20]):
        return column
    scales = 10 ** (np.floor(np.log10(column.numbers)) - 2)
    codes, rounded = pd.factorize(np.round(column.numbers / scales) * scales, use_na_sentinel=False)
    return Column(column.name, np.array([float(f"{value:.3g}") for value in rounded])[codes], unit=column.unit)


def _list_keys(repeating: list[Column], units: list[Column]) -> dict[Column, bool]:
    """Return the columns that could name the analytes, likeliest first, and whether more than their values says so."""
    ids = [column for column in repeating if _has_sample_heading(column) and column.distinct_count > 1]
    keys = {}
    for column in repeating:
        words = split_words(column.name)
        if column.distinct_count < (3 if _CLASS_WORDS.issuperset(words) else 2) or column in units:
            continue
        is_named = _has_key_heading(column)
        is_code = is_named and re.search("(?i)id$|code|loinc", column.name) is not None
        is_axis = _is_spectrum_axis(column)
        if (column.kind == "category" or is_code or is_axis) and not any(
            _is_determinant_of(column, each) for each in ids
        ):
            has_own_unit = any(each.distinct_count > 1 and _is_determinant_of(column, each) for each in units)
            keys[column] = is_named or has_own_unit or (is_axis and _has_axis_heading(column))
    most = max((column.distinct_count for column in keys if keys[column]), default=0)

    def rank_key(column: Column) -> tuple[bool, ...]:
        """Prefer an analyte's name to its code, and both to the panel that several analytes share."""
        is_code = column.kind == "number" or re.search("(?i)(id|code|cd|loinc)$", column.name) is not None
        return not keys[column], column.distinct_count < 0.9 * most, is_code, not _has_key_heading(column)

    return {column: keys[column] for column in sorted(keys, key=rank_key)}


def _has_sample_heading(column: Column) -> bool:
    return is_bare_identifier_header(column.name) or split_words(column.name) in (["sample"], ["sample", "name"])


def _is_determinant_of(column: Column, other: Column) -> bool:
    return bool(find_varying_groups(combine_codes(column.codes), other.codes).mean() < 0.25)


def _has_key_heading(column: Column) -> bool:
    return any(map(_KEY_WORD.fullmatch, split_words(column.name)))


def _has_value_heading(column: Column) -> bool:
    words = split_words(column.name)
    return column.number_count > 0 and 0 < len(words) <= 2 and not set(words).isdisjoint(_VALUE_WORDS)


def _has_axis_heading(column: Column) -> bool:
    return re.search(r"(?i)^freq|\bwave(len|num)|hz\b", f"{column.name} {column.unit}") is not None


def _has_effect_on_values(key: Column, columns: list[Column]) -> bool:
    """Whether some column's values depend on `key`. This quick test spares an ordinary table the search for samples."""
    return any(
        _explain_variance(column, key.codes + 1) >= _get_min_explained_variance(column)
        for column in columns
        if column.number_count and column.distinct_count > key.distinct_count
    )


def _get_min_explained_variance(values: Column) -> float:
    return _MIN_EXPLAINED_VARIANCE / (5 if _has_value_heading(values) else 1)


def _is_spectrum_axis(column: Column) -> bool:
    """A number that is named like a frequency, or that rises by similar ratios over two decades or more."""
    if column.kind != "number" or not column.number_count or (low := column.present_numbers.min()) <= 0:
        return False
    if _has_axis_heading(column):
        return True
    if column.distinct_count < 4 or column.present_numbers.max() < 100 * low:
        return False
    steps = np.diff(np.log10(np.unique(column.present_numbers)))
    return bool(steps.max() < 4 * steps.min())


def _is_unit_column(column: Column) -> bool:
    if column.kind != "category":
        return False
    spellings = column.categories.categories[:50]
    if {"unit", "units", "uom"} & set(split_words(column.name)):
        return any(map(is_unit, spellings))
    return sum(len(spelling) > 2 and is_unit(spelling) for spelling in spellings) > len(spellings) / 2


def _test_samples(columns: tuple[Column, ...], keys: np.ndarray) -> _Samples:
    """Count the pairs of rows that share a sample and a key, against the count if the two were unrelated."""

    def count_pairs(codes: np.ndarray) -> float:
        sizes = np.bincount(codes).astype(float)
        return float(sizes @ (sizes - 1) / 2)

    codes = combine_codes(*(column.codes for column in columns))
    observed = count_pairs(combine_codes(codes, keys))
    expected = count_pairs(codes) * count_pairs(keys) / (len(keys) * (len(keys) - 1) / 2)
    strictness = 1 if len(columns) == 1 and _has_sample_heading(columns[0]) else _STRICTNESS_WITHOUT_ID
    is_rare = strictness * observed <= _MAX_COLLISION_RATIO * expected
    return _Samples(columns, codes, observed, is_rare and expected >= strictness * _MIN_EXPECTED_COLLISIONS)


def _find_samples(candidates: list[Column], key: Column) -> _Samples | None:
    """Return the column within whose values a key recurs least, with a visit's column if that separates repeats."""
    keys, all_candidates = combine_codes(key.codes), candidates
    candidates = [
        column
        for column in candidates
        if (column.codes < 0).mean() <= 0.1 and not _is_determinant_of(column, key)
        if column.distinct_count == 1 or find_varying_groups(keys, column.codes).any()
    ]
    options = [_test_samples((column,), keys) for column in candidates]
    options = [each for each in options if each.is_proven or _has_sample_heading(each.columns[0])] or options[:1]
    qualifier = _find_qualifier(all_candidates, options, keys)
    if qualifier is not None:
        keys = combine_codes(keys, qualifier.codes)
        options = [_test_samples(each.columns, keys) for each in options]
    for first in [each for each in options if each.collision_count][:3]:
        cell_sizes = pd.Series(np.ones(len(keys))).groupby([first.codes, keys]).size()
        needed_count = cell_sizes.groupby(level=0).max().sum()
        for second in candidates:
            pair = _test_samples((*first.columns, second), keys)
            max_count = len(keys) / _MIN_ROWS_PER_GROUP if second.kind == "date" else 1.2 * needed_count
            if pair.codes.max() < max_count and pair.collision_count < first.collision_count / 2:
                options.append(pair._replace(is_proven=pair.is_proven or first.is_proven))
    options = [each for each in options if each.is_proven] or options
    # Among those that separate the repeats about equally well, the one with the fullest samples is the right one.
    limit = min((each.collision_count for each in options), default=0) + 0.01 * len(keys)
    options = [each for each in options if each.collision_count <= limit]

    def rank_samples(samples: _Samples) -> tuple[bool, int, int]:
        return not _has_sample_heading(samples.columns[0]), samples.codes.max(), len(samples.columns)

    return min(options, key=rank_samples)._replace(qualifier=qualifier) if options else None


def _find_qualifier(columns: list[Column], options: list[_Samples], keys: np.ndarray) -> Column | None:
    """Return a code, panel or unit that is constant for most analytes, and splits one that a sample has twice."""
    samples = next((each for each in options if _has_sample_heading(each.columns[0])), options[0] if options else None)
    if samples is None or not samples.collision_count:
        return None
    for column in columns:
        if 0 < find_varying_groups(keys, column.codes).mean() <= 0.5 and (column.codes >= 0).mean() > 0.5:
            split_keys = combine_codes(keys, column.codes)
            usual_counts = pd.Series(split_keys).groupby([keys, split_keys]).size().groupby(level=0).max()
            moved_count = len(keys) - usual_counts.sum()
            resolved_count = samples.collision_count - _test_samples(samples.columns, split_keys).collision_count
            if resolved_count >= moved_count / 2 >= (samples.codes.max() + 1) / 4:
                return column
    return None


def add_visit_column(layout: Reshaping, columns: Sequence[Column], get_column: ColumnGetter) -> Reshaping:
    """Return a model's `layout` with the column that separates visits, if new rows have several for one sample."""
    key, samples = get_column(layout.key_column), tuple(filter(None, map(get_column, layout.sample_columns)))
    if key is None or not samples or len(key.numbers) < 2:
        return layout
    keys = combine_codes(key.codes)
    collision_count = _test_samples(samples, keys).collision_count
    for column in columns if collision_count else ():
        if column.kind == "date" or _VISIT_WORDS & set(split_words(column.name)):
            visits = _test_samples((*samples, column), keys)
            if visits.collision_count < collision_count / 2 and visits.codes.max() < len(keys) / _MIN_ROWS_PER_GROUP:
                return replace(layout, sample_columns=(*layout.sample_columns, column.name))
    return layout


def _is_plausible(samples: _Samples, key: Column, columns: list[Column], is_certain: bool) -> bool:
    """For replicates, repeated tests or a very short table, where the count of collisions proves nothing."""
    keys = combine_codes(key.codes)
    sizes = np.bincount(combine_codes(samples.codes, keys))
    is_balanced = np.bincount(sizes).max() >= 0.8 * (samples.codes.max() + 1) * key.distinct_count
    values = filter(_has_value_heading, columns)
    has_scales = any(_explain_variance(column, keys) >= _MIN_EXPLAINED_VARIANCE for column in values)
    return _has_sample_heading(samples.columns[0]) and (is_balanced or is_certain or has_scales)


def _assign_roles(
    columns: list[Column], samples: _Samples, key: Column, units: list[Column], is_named: bool
) -> Reshaping | None:
    keys = combine_codes(key.codes, (samples.qualifier or key).codes)
    is_spectrum = _is_spectrum_axis(key)
    varying = [c for c in columns if c is not key and find_varying_groups(samples.codes, c.codes).mean() > 0.1]
    # What is constant for an analyte, such as its reference range, describes it and measures nothing.
    measured = [column for column in varying if find_varying_groups(keys, column.codes).mean() > 0.5]
    if any(_CLASS_WORDS & set(split_words(column.name)) for column in measured):
        return None  # the rows have classes of their own, so they are samples
    numeric = [
        column
        for column in measured
        if column.kind != "date" and column.number_count > len(column.non_numeric_rows) / 2
        if not is_identifier_header(column.name) and not (np.diff(column.numbers) == 1).all()
    ]
    named = [c for word in _VALUE_WORDS for c in numeric if word in split_words(c.name) and _has_value_heading(c)]
    values = numeric if is_spectrum else (named or numeric)[:1]
    if not 1 <= len(values) <= _MAX_SPECTRUM_VALUES:
        return None
    if not is_spectrum:
        # Pivoting must not leave out a measurement. A result that is given again, as a number or converted, is none.
        has_others = not all(_restates_values(values[0], other, keys) for other in numeric)
        is_panel = (
            units or key.distinct_count >= _MIN_PANEL_SIZE or _INSTRUMENT_WORDS & set(split_words(values[0].name))
        )
        if has_others and not (is_named and named and is_panel):
            return None
        if not is_named and _explain_variance(values[0], keys) < _get_min_explained_variance(values[0]):
            return None
    # A unit follows its value.
    following = [each for each in units if columns.index(each) > columns.index(values[0])] or units
    unit = following[0].name if following and len(values) == 1 else ""
    return Reshaping(
        sample_columns=tuple(column.name for column in samples.columns),
        key_column=key.name,
        qualifier_column=samples.qualifier.name if samples.qualifier else "",
        value_columns=tuple(column.name for column in values),
        unit_column=unit,
    )


def _restates_values(column: Column, other: Column, keys: np.ndarray) -> bool:
    if other is column:
        return True
    ranks = pd.DataFrame({"a": column.numbers, "b": other.numbers}).dropna()
    ranks = ranks.groupby(keys[ranks.index]).rank(pct=True)
    return bool(ranks["a"].corr(ranks["b"]) > 0.99) if len(ranks) > 2 and ranks.std().all() else False


def _explain_variance(column: Column, keys: np.ndarray) -> float:
    """Return the fraction of the variance in rank that lies between `keys`. Analytes differ in scale; visits hardly."""
    rows = np.flatnonzero(~np.isnan(column.numbers))
    if len(rows) > _MAX_RANKED_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MAX_RANKED_ROWS)
    values = np.sort(column.numbers[rows])
    ranks = values.searchsorted(column.numbers[rows]) + values.searchsorted(column.numbers[rows], "right")
    means = np.bincount(keys[rows], ranks) / np.bincount(keys[rows]).clip(1)
    return float(means[keys[rows]].var() / max(ranks.var(), 1e-9))
