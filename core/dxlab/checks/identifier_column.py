"""Identifier columns, which leak the target in a file that is sorted by class."""

from collections.abc import Iterator, Sequence, Set
from itertools import islice

import numpy as np

from dxlab.datasets.finding import Finding
from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import (
    NUMBERING_WORDS,
    RECORD_WORDS,
    is_identifier_header,
    is_person_id_header,
    split_words,
)
from dxlab.io.tables.table import Table

_MIN_ROWS_IN_ORDER = 20
_MAX_SERIAL_STEP = 100
_MIN_FLATNESS = 0.38  # interquartile range over range: 0.5 for uniform values, and under 0.3 for normal ones


def is_identifier(column: Column, table: Table) -> bool:
    """Test the values and header of `column`. `dxlab.grouping` finds more, from how the values group the rows."""
    if column.kind in ("empty", "date") or not column.distinct_count:
        return False
    numbers = column.present_numbers
    if column.kind == "number" and (numbers != np.rint(numbers)).any():
        return False
    if is_person_id_header(column.name) or (column.distinct_count > 2 and is_identifier_header(column.name)):
        return True
    if column.kind == "number" and numbers.min() >= 1e15:  # more digits than any instrument gives
        return True
    words = split_words(column.name)
    present = len(numbers) if column.kind == "number" else int((column.categories.codes >= 0).sum())
    unique_fraction = column.distinct_count / present
    if words and set(words) <= RECORD_WORDS | NUMBERING_WORDS and column.distinct_count >= 10 and unique_fraction > 0.1:
        return True
    if column.distinct_count < 10:
        return False
    if column.kind == "category":
        return unique_fraction > 0.5 or words[-1:] == ["name"]  # a name must not reach an exported model
    # A running number, in any row order and perhaps with a few rows deleted.
    if (unique_fraction == 1 and np.ptp(numbers) < 1.1 * present) or _follows_row_order(numbers):
        return True
    if unique_fraction > 0.5 and column.is_zero_padded and numbers.max() >= 100:
        return True
    return unique_fraction > 0.85 and is_long_code(column, table)


def is_long_code(column: Column, table: Table) -> bool:
    """Whether an integer `column` resembles record or telephone numbers, unlike counts or intensities."""
    if not has_many_digits(column.present_numbers):
        return False
    values = np.unique(column.present_numbers)
    steps = np.diff(values)
    peers = [other for other in islice(table.columns.values(), 50) if other.present_numbers[:1].sum() >= 10_000]
    if len(peers) > 5 and column is not next(iter(table.columns.values())):
        return False
    # Numbers that are assigned in batches form clusters, while a measurement's density is smooth.
    is_clumped = np.quantile(steps, 0.2) < 0.02 * np.quantile(steps, 0.8) and np.quantile(steps, 0.2) <= 1_000
    has_fixed_length = values[0] >= 1e6 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    return bool(is_clumped or (has_fixed_length and (is_uniform(values) or values[0] >= 1e8)))


def has_many_digits(integers: np.ndarray) -> bool:
    """Whether `integers` have five or more significant digits. A measurement that large is usually rounded."""
    sample = np.unique(integers[:: len(integers) // 200 + 1])
    if len(sample) < 3 or sample[len(sample) // 2] < 10_000 or sample[0] < 0 or sample[-1] >= 2**62:
        return False
    return bool(np.gcd.reduce(np.diff(sample).astype(np.int64)) == 1)


def is_uniform(numbers: np.ndarray) -> bool:
    """Whether `numbers` are about uniform over their range, as assigned numbers are and few measurements."""
    low, first_quartile, third_quartile, high = np.quantile(numbers, [0, 0.25, 0.75, 1])
    return bool(third_quartile - first_quartile >= _MIN_FLATNESS * (high - low))


def _follows_row_order(numbers: np.ndarray) -> bool:
    """Whether `numbers` count up from a repeated start (unlike age at yearly visits) or increase in every row."""
    if len(numbers) < _MIN_ROWS_IN_ORDER:
        return False
    steps = np.diff(numbers)
    if (steps == 1).mean() > 0.85:
        restarts = numbers[1:][steps < 0]
        return len(restarts) < 3 or bool((restarts <= numbers.min() + 1).mean() > 0.7)
    # In a table that is sorted by a measurement, its values rise too, by larger or less even steps.
    return bool((steps > 0).all() and np.median(steps) <= _MAX_SERIAL_STEP and is_uniform(numbers))


def check_identifier_columns(identifiers: Sequence[Column], inputs: Set[Column]) -> Iterator[Finding]:
    for column in identifiers:
        evidence = f"with {column.distinct_count:,} different values in {len(column.numbers):,} rows"
        if column.kind == "number" and _follows_row_order(column.present_numbers):
            evidence = "since it follows the order of the rows"
        outcome = "It is used as a feature, as asked." if column in inputs else "It is not used as a feature."
        message = f"'{column.name}' looks like an identifier, {evidence}. {outcome}"
        yield Finding("identifier-column", message, column.name, column not in inputs)
