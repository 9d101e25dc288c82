"""A ready-made split into training and test samples, in a column or in directory names."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from dxlab.datasets.finding import Finding
from dxlab.io.tables.column import Column
from dxlab.io.tables.table import Table

_WORD = r"(?<![a-z])({})([-_ ]?(set|data))?(?![a-z])"
_TRAINING = re.compile(_WORD.format("train(ing)?|treino|treinamento"), re.IGNORECASE)
_TEST = re.compile(_WORD.format("test(ing|es?)?|hold[-_ ]?out|eval(uation)?"), re.IGNORECASE)
_VALIDATION = re.compile(_WORD.format(r"val(id|idation)?|dev|fold"), re.IGNORECASE)
_MAX_PARTS = 5


def is_split(names: Iterable[str]) -> bool:
    """Whether sibling names are parts of a split. Beside a training part any name is one, while `test` beside
    `control` is a class."""
    names = set(names)
    if len(names) <= _MAX_PARTS and any(map(_TRAINING.search, names)):
        return True
    return bool(names) and all(_TEST.search(name) or _VALIDATION.search(name) for name in names)


def find_split_column(table: Table, target: Column) -> Column | None:
    for column in table.columns.values():
        if column is not target and column.kind == "category" and 2 <= column.distinct_count <= _MAX_PARTS:
            names = list(column.categories.categories)
            # Values such as "strength training" and "none" are a feature, so two parts must be recognisable.
            if is_split(names) and any(_TEST.search(name) or _VALIDATION.search(name) for name in names):
                return column
    return None


def find_test_rows(split: Column) -> np.ndarray:
    is_test = [bool(_TEST.search(name)) for name in split.categories.categories]
    return np.array([*is_test, False])[split.categories.codes]


def describe_split(name: str, values: np.ndarray) -> Iterator[Finding]:
    """A finding if `values`, each sample's part, include a training part."""
    counts = pd.Series(values[values != ""]).value_counts()
    held_out = [part for part in counts.index if not _TRAINING.search(part)]
    if 0 < len(held_out) < len(counts):
        test_parts = [part for part in held_out if _TEST.search(part)] or held_out[-1:]
        option = f"{name}={','.join(test_parts)}"
        parts = ", ".join(f"{count:,} in '{part}'" for part, count in counts.head(_MAX_PARTS).items())
        message = (
            f"The data comes split by '{name}': {parts}. Cross-validation uses all samples alike. To keep the test "
            f"samples untouched and score them once, choose them as the test set (--test-set {option})."
        )
        yield Finding("predefined-split", message, option)
