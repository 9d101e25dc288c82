"""Columns that leak the target. A real measurement leaves the classes overlapping or narrowly separated."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from dxlab.checks.predefined_split import find_split_column, find_test_rows
from dxlab.datasets.classes import MAX_CLASSES, TARGET_WORDS
from dxlab.datasets.finding import Finding
from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import split_words
from dxlab.io.tables.table import Table

_MIN_ROWS, _MIN_CLASS_SIZE = 20, 5  # below these, a perfect match can be chance
_MAX_LEVELS = 12
_MIN_AGREEMENT = 0.95  # beyond the majority-class baseline; the remainder allows for typing errors
_SECOND_DIAGNOSIS_AGREEMENT = 0.5
_GENERIC_ANSWERS = {"yes", "no", "not", "non", "true", "false", "positive", "negative", "normal", "abnormal", "present"}
_EVERY_ROW = "every row"
_MIN_EXPLAINED_VARIANCE = 0.95  # of a number's variance


class Leak(NamedTuple):
    evidence: str
    is_certain: bool


_leak_cache: WeakKeyDictionary[Table, dict[str, dict[str, Leak]]] = WeakKeyDictionary()


def find_leaks(table: Table, target: Column) -> dict[str, Leak]:
    """Return the leaks by column name. Cached, since proposing roles and reporting findings both call it."""
    by_target = _leak_cache.setdefault(table, {})
    if target.name not in by_target:
        codes = target.categories.codes
        is_known = codes >= 0
        if split := find_split_column(table, target):  # a test set's labels must not choose the features
            is_known &= ~find_test_rows(split)
        known = slice(None) if is_known.all() else is_known
        labels = codes[known].astype(np.intp)
        can_leak = len(labels) >= _MIN_ROWS and 2 <= target.distinct_count <= MAX_CLASSES
        columns = [
            c for c in table.columns.values() if can_leak and c is not target and c.kind not in ("empty", "date")
        ]
        by_target[target.name] = {c.name: leak for c in columns if (leak := _find_leak(c, target, labels, known))}
    return by_target[target.name]


def _find_leak(column: Column, target: Column, labels: np.ndarray, known: np.ndarray | slice) -> Leak | None:
    is_number, name = column.kind == "number", f"'{target.name}'"
    is_empty = (np.isnan(column.numbers) if is_number else column.categories.codes < 0)[known]
    if column.distinct_count <= max(target.distinct_count, min(_MAX_LEVELS, len(labels) // 8)):
        levels = column.categories.codes[known]
        if evidence := _describe_agreement(
            levels[~is_empty], labels[~is_empty], exact=column.distinct_count == target.distinct_count
        ):
            is_graded = (
                is_number
                and column.distinct_count > target.distinct_count
                and not _is_constant_in_a_class(levels, labels)
            )
            return Leak(f"tells {name} in {evidence}", not is_graded)
    if evidence := _describe_agreement(is_empty, labels):
        return Leak(f"tells {name} in {evidence} by being empty or not", True)
    if is_number and column.distinct_count > 2:
        numbers, labels = column.numbers[known][~is_empty], labels[~is_empty]
        if len(numbers) and (evidence := _describe_agreement(numbers == numbers.min(), labels)):
            # A tumour's size is exactly 0 in every control. A marker has a detection limit, and exceptions.
            is_certain = numbers.min() == 0 and evidence == _EVERY_ROW and not len(column.bounded)
            return Leak(f"tells {name} in {evidence} by being {numbers.min():g} or more than that", is_certain)
        if _are_far_apart(numbers, labels):
            return Leak(f"parts the classes of {name} with a wide gap and no overlap", False)
    if column.distinct_count <= _MAX_LEVELS and _is_named_as_diagnosis(column, target):
        levels = column.categories.codes[known][~is_empty]
        known_labels = target.categories.codes[known][~is_empty].astype(np.intp)
        if evidence := _describe_agreement(levels, known_labels, min_agreement=_SECOND_DIAGNOSIS_AGREEMENT):
            return Leak(f"looks like a second diagnosis, and agrees with {name} in {evidence}", False)
    return None


def _is_named_as_diagnosis(column: Column, target: Column) -> bool:
    """Whether the header has a word for a diagnosis, or the header or values contain a class name."""
    class_words = {word for name in target.categories.categories for word in split_words(name)}
    specific_words = {word for word in class_words if word.isalpha() and len(word) > 1} - _GENERIC_ANSWERS
    header_words = set(split_words(column.name))
    if header_words & (specific_words | set(TARGET_WORDS) - {"y"}):
        return True
    return column.kind == "category" and any(specific_words & set(split_words(v)) for v in column.categories.categories)


def _describe_agreement(
    levels: np.ndarray, labels: np.ndarray, exact: bool = False, min_agreement: float = _MIN_AGREEMENT
) -> str:
    """Describe how many rows match their level's majority class; empty if the agreement is below `min_agreement`."""
    if len(labels) < _MIN_ROWS or np.count_nonzero(levels) < (1 if exact else _MIN_CLASS_SIZE):
        return ""
    width = int(labels.max()) + 1
    counts = np.bincount(levels.astype(int) * width + labels, minlength=(int(levels.max()) + 1) * width).reshape(
        -1, width
    )
    correct, baseline = counts.max(axis=1).sum(), counts.sum(axis=0).max()
    min_minority_count = 1 if exact and correct == len(labels) else _MIN_CLASS_SIZE
    if len(labels) - baseline < min_minority_count or correct - baseline < min_agreement * (len(labels) - baseline):
        return ""
    return _EVERY_ROW if correct == len(labels) else f"{correct:,} of {len(labels):,} rows"


def _is_constant_in_a_class(levels: np.ndarray, labels: np.ndarray) -> bool:
    """Whether one level covers over 95% of a class, as a stage or a grade does among controls."""
    return bool(
        pd.Series(levels).groupby(labels).agg(lambda own: own.value_counts(normalize=True).iloc[0]).max() > 0.95
    )


@np.errstate(over="ignore", invalid="ignore")  # squaring a typing error such as 1e200 overflows
def _are_far_apart(numbers: np.ndarray, labels: np.ndarray) -> bool:
    counts = np.bincount(labels)
    if len(numbers) < _MIN_ROWS or len(numbers) - counts.max() < _MIN_CLASS_SIZE:
        return False
    means = np.bincount(labels, numbers) / np.maximum(counts, 1)
    if (numbers - means[labels]).var() >= (1 - _MIN_EXPLAINED_VARIANCE) * numbers.var():
        return False
    return np.count_nonzero(np.diff(labels[np.argsort(numbers)])) == np.count_nonzero(counts) - 1


def check_target_leaks(leaks: dict[str, Leak], columns: Sequence[Column], inputs: Set[Column]) -> Iterator[Finding]:
    for column in columns:
        if leak := leaks.get(column.name):
            verdict = "so it leaks the target" if leak.is_certain else "so it may be derived from the diagnosis"
            outcome = "It is not used as a feature."
            if column in inputs:
                outcome = "It is used as a feature; leave it out unless it is known before the diagnosis."
            message = f"'{column.name}' {leak.evidence}, {verdict}. {outcome}"
            yield Finding("target-leak", message, column.name, column not in inputs)
