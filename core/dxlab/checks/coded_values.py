"""Numbers that are probably codes: for a missing value, or for categories."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from dxlab.datasets.finding import Finding
from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import split_words
from dxlab.utils.errors import format_count, format_list
from dxlab.utils.sentinels import is_sentinel
from dxlab.utils.value_text import format_cell

_MAX_CODES = 3  # at each end of a column
_MIN_SCALE_VALUES = 10
_MIN_GAP_STEPS = 3
_MIN_ZERO_GAP_STEPS = 6
_MAX_LEVELS = 12
_MAX_TESTED_COLUMNS = 200  # in a wider table, small integers are genotypes or counts
_FAMILYWISE_ALPHA = 0.01
_NOMINAL_WORDS = {"code", "type", "race", "ethnicity", "ethnic", "region", "country", "marital", "occupation", "site"}


def find_missing_codes(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """Return, by code, the numeric columns in which it lies apart from the other values."""
    by_code = defaultdict(list)
    for column in columns:
        if column.kind == "number" and column.number_count and not column.declared:
            for code in _iter_isolated_codes(column.present_numbers):
                by_code[format_cell(code)].append(column)
    return dict(by_code)


def _iter_isolated_codes(numbers: np.ndarray) -> Iterator[float]:
    low, high = float(numbers.min()), float(numbers.max())
    if low != 0 and not is_sentinel(low) and not is_sentinel(high):
        return
    values, counts = np.unique(numbers, return_counts=True)
    for sign in (1, -1):  # the high end, and then the low end as seen in a mirror
        values, counts = (values, counts) if sign == 1 else (-values[::-1], counts[::-1])
        for code_count in range(min(_MAX_CODES, len(values) - 2), 0, -1):
            codes, scale = sign * values[-code_count:], values[:-code_count]
            is_repeated = counts[-code_count:].sum() > 1 or abs(codes[0]) > 90
            if is_repeated and all(map(is_sentinel, codes)) and _is_apart(values[-code_count], scale, sign):
                yield from codes.tolist()
                values, counts = scale, counts[:-code_count]
                break
    if values[-1] == 0 and 1 < counts[-1] < 0.6 * len(numbers) and len(values) > _MIN_SCALE_VALUES:
        lowest = -values[-1 - _MIN_SCALE_VALUES : -1][::-1]
        if lowest[0] >= max(_MIN_ZERO_GAP_STEPS * np.median(np.diff(lowest)), -np.median(values) / 5):
            yield 0.0


def _is_apart(code: float, scale: np.ndarray, sign: int) -> bool:
    """`scale` holds the other distinct values, which are all below `code`."""
    if sign == -1 and code > 0 >= scale[-1] and len(scale) >= _MIN_SCALE_VALUES:
        return True  # the only negative value
    if sign == -1 and code < 0:
        return False  # a low 9 or 99 is an ordinary value
    return bool(code - scale[-1] >= max(_MIN_GAP_STEPS * np.median(np.diff(scale)), np.ptp(scale) / 2))


def check_missing_codes(columns: Sequence[Column]) -> Iterator[Finding]:
    for code, coded in find_missing_codes(columns).items():
        count = sum(int((column.numbers == float(code)).sum()) for column in coded)
        option = shlex.join(["--missing", f"{coded[0].name}={code}"])
        message = (
            f"{code} lies apart from the other values of {format_list(column.name for column in coded)}, in "
            f"{format_count(count, 'cell')}, and may stand for a missing value. It is read as a number "
            f"unless you say so ({option} on the command line)."
        )
        yield Finding("missing-code", message, code)


def check_category_codes(columns: Sequence[Column], labels: np.ndarray, rows: np.ndarray) -> Iterator[Finding]:
    """`labels` holds the class of each of `rows`, which are one for each patient."""
    if len(columns) > _MAX_TESTED_COLUMNS:
        return
    candidates = [
        column
        for column in columns
        if column.kind == "number" and not column.declared and not column.unit
        if 3 <= column.distinct_count <= _MAX_LEVELS and not (column.present_numbers % 1).any()
    ]
    for column in candidates:
        evidence = "its heading names a category"
        if not _NOMINAL_WORDS & set(split_words(column.name)):
            if _test_monotonicity(column.numbers[rows], labels) > _FAMILYWISE_ALPHA / len(candidates):
                continue
            evidence = "the classes do not follow their order"
        message = (
            f"'{column.name}' has {column.distinct_count} whole numbers that may be codes, since {evidence}. "
            "It is read as a quantity unless you say so (--as-category on the command line)."
        )
        yield Finding("category-codes", message, column.name)


def _test_monotonicity(values: np.ndarray, labels: np.ndarray) -> float:
    """Return a conservative p-value for each class's rate rising or falling with `values`."""
    from scipy.optimize import isotonic_regression
    from scipy.special import chdtrc

    is_present = ~np.isnan(values)
    codes, labels = np.unique(values[is_present], return_inverse=True)[1], labels[is_present]
    sizes, classes = np.bincount(codes), np.unique(labels)
    if len(sizes) < 3 or len(classes) != 2:  # with more classes, a middle one peaks in the middle
        return 1.0
    rates, prevalence = np.bincount(codes, labels == classes[1]) / sizes, (labels == classes[1]).mean()
    fits = (isotonic_regression(rates, weights=sizes, increasing=each).x for each in (True, False))
    statistic = min(sizes @ (rates - fit) ** 2 for fit in fits) / (prevalence * (1 - prevalence))
    return float(chdtrc(len(sizes) - 2, statistic))
