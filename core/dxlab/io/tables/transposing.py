"""Tables with one sample per column and one feature per row, as omics instruments write them."""

import re
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from dxlab.datasets.classes import MAX_CLASSES
from dxlab.io.tables.column import Column
from dxlab.io.tables.limits import MAX_COLUMNS, require_readable_shape
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.value_parsing import normalize_spelling

_CLASS_ROW = re.compile(r"(target|label|class|classification|diagnosis|outcome|status|group|condition|phenotype)s?")
_FEATURE_ANNOTATION = re.compile(
    r"(?i)start|end|stop|position|chr(omosome)?|(.*[ _.])?length|.*(gene|entrez)[ _.]?id|mean|average|median|total|sd"
)
_ROWS_SEARCHED = 30  # at each end, for the classes


def is_label_heading(heading: str) -> bool:
    return _CLASS_ROW.fullmatch(normalize_spelling(heading)) is not None


def has_samples_in_columns(headings: Sequence[str], columns: Sequence[Column], expected: Sequence[str]) -> bool:
    """True if a row and no column holds the classes, or one of the first two columns lists `expected`."""
    if len(columns) < 2 or len(columns[0].numbers) > MAX_COLUMNS:
        return False
    if expected_keys := set(map(normalize_spelling, expected)):
        heading_matches = len(expected_keys.intersection(map(normalize_spelling, headings)))
        return heading_matches < len(expected_keys) and heading_matches < max(
            len(expected_keys & set(map(normalize_spelling, _list_cells(c)))) for c in columns[:2]
        )
    first, max_classes = columns[0], min(MAX_CLASSES, (len(columns) - 1) // 2)
    if max_classes < 2 or first.kind != "category" or any(map(is_label_heading, headings[1:])):
        return False
    rows = range(len(first.numbers))
    ends = {*rows[:_ROWS_SEARCHED], *rows[-_ROWS_SEARCHED:]}
    named = [row for row in ends if is_label_heading(str(first.to_text()[row]))]
    candidates = [[str(column.to_text()[row]) for column in columns[1:500]] for row in named]
    candidates += [list(headings[1:])] * is_label_heading(headings[0])
    is_named_apart = bool(candidates) and first.distinct_count > 0.8 * len(rows)
    return is_named_apart and any(2 <= len(set(map(normalize_spelling, cells))) <= max_classes for cells in candidates)


def transpose_columns(
    headings: Sequence[str], columns: Sequence[Column]
) -> tuple[list[str], int, Callable[[slice], pa.Array], list[str]]:
    """Return the new headings, the sample count, a function from a column slice to its cells, and notes."""
    is_sample = _find_sample_columns(columns)
    if not is_sample.any():
        raise InputError("With samples in columns, the first column names the features, and the others are samples.")
    name_column = next(
        (column for column in columns[: int(is_sample.argmax())] if column.kind == "category"), columns[0]
    )
    samples, sample_ids = list(compress(columns, is_sample)), list(compress(headings, is_sample))
    names = [" ".join(name.split()) for name in _list_cells(name_column)]
    require_readable_shape(len(samples), len(names))
    cells = pa.concat_arrays([column.to_text() for column in samples])
    ids = pa.array(sample_ids, pa.string())
    has_ids = any(sample_ids)

    def gather_cells(block: slice) -> pa.Array:
        features = np.arange(block.start, block.stop) - has_ids
        part = cells.take((features[features >= 0, None] + len(names) * np.arange(len(samples))).ravel())
        return pa.concat_arrays([ids, part]) if features[0] < 0 else part

    notes = [
        f"The samples are in columns: {format_count(len(samples), 'sample')}, "
        f"with {format_count(len(names), 'row')} each."
    ]
    if remarks := [column.name for column in compress(columns, ~is_sample) if column is not name_column]:
        notes.append(f"{format_list(remarks)} left out, for describing the features.")
    corner = headings[0] if is_label_heading(headings[0]) else "sample id"
    return [corner] * has_ids + names, len(samples), gather_cells, notes


def _find_sample_columns(columns: Sequence[Column]) -> np.ndarray:
    """Return a mask that excludes annotations: a feature's symbol or length, and a sample's calls or p-values."""
    is_text = np.array([len(column.non_numeric_rows) > 10 * column.number_count for column in columns])
    is_sample = ~is_text if is_text[1:].sum() < 0.75 * (len(columns) - 1) else np.ones_like(is_text)
    is_sample[0] = False
    is_sample &= [_FEATURE_ANNOTATION.fullmatch(column.name) is None for column in columns]
    # p-values lie between 0 and 1, beside samples that are on another scale.
    numbers = [column.present_numbers for column in columns]
    is_bounded = is_sample & [len(each) > 5 and 0 <= each.min() < each.max() <= 1 for each in numbers]
    if is_sample.sum() > is_bounded.sum() >= is_sample.sum() / 4 and not (is_bounded[1:] & is_bounded[:-1]).any():
        others = compress(numbers, is_sample & ~is_bounded)
        is_sample &= ~is_bounded | (not all(len(each) and np.median(each) > 1 for each in others))
    return is_sample


def _list_cells(column: Column) -> list[str]:
    return column.restore_spelling("Na").to_text().fill_null("").to_pylist()
