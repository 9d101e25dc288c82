"""Patients without an identifier, recognised by measurements that stay the same between visits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.grouping.resemblance import Evidence, Profiles, find_splitting_column, get_z_threshold

_MAX_KEY_COLUMNS, _MAX_STARTS, _MAX_ROWS_FOR_ALL_STARTS = 4, 3, 5_000
_MIN_START_VALUES, _MIN_GROUPS = 6, 15
_MAX_START_FRACTION, _MAX_GROUP_FRACTION = 0.25, 0.1  # of the rows in one group
_MIN_REPEAT_FRACTION = 0.15


class SharedValues(NamedTuple):
    columns: list[str]
    codes: np.ndarray  # -1 where a value is missing
    evidence: Evidence


def find_shared_values(profiles: Profiles, columns: Mapping[str, np.ndarray]) -> SharedValues | None:
    """The columns whose values together identify a patient, as age and height may. They remain features."""
    starts = []
    for name, values in columns.items():
        codes, distinct = pd.factorize(values, sort=True)
        if len(distinct) >= _MIN_START_VALUES and _has_small_repeats(codes, _MAX_START_FRACTION):
            starts.append(SharedValues([name], codes, profiles.test_partition(codes, is_ordered=True, excluded=[name])))
    # The search tries about as many partitions as there are pairs of columns.
    threshold = get_z_threshold(len(columns) ** 2)
    found = []
    # One column alone may show little, where it pairs mostly unrelated samples.
    start_count = _MAX_STARTS if len(profiles) <= _MAX_ROWS_FOR_ALL_STARTS else 1
    for start in sorted(starts, key=lambda each: -each.evidence.z)[:start_count]:
        names, codes = refine_partition(profiles, start.columns, start.codes, columns)
        codes = _sort_by_finest_column(codes, [columns[name] for name in names])
        evidence = profiles.test_partition(codes, is_ordered=True, excluded=names)
        is_fine = len(np.unique(codes)) >= _MIN_GROUPS and _has_small_repeats(codes, _MAX_GROUP_FRACTION)
        if evidence.z > threshold and _is_strong(evidence) and is_fine:
            found.append(SharedValues(names, codes, evidence))
    return max(found, key=lambda each: each.evidence.z, default=None)


def refine_partition(
    profiles: Profiles, names: list[str], codes: np.ndarray, columns: Mapping[str, np.ndarray]
) -> tuple[list[str], np.ndarray]:
    """Add columns to `names` while they separate unrelated samples that share a code."""
    while len(names) < _MAX_KEY_COLUMNS:
        remaining = {name: values for name, values in columns.items() if name not in names}
        if (name := find_splitting_column(profiles, codes, remaining, names)) is None:
            break
        # A missing value must not detach a row from its patient, so it takes a value from the row's group.
        values = pd.Series(columns[name])
        if values.hasnans:
            grouped = values.groupby(codes)
            values = grouped.ffill().fillna(grouped.bfill())
        added = pd.factorize(values, sort=True, use_na_sentinel=False)[0]
        combined = np.unique(codes * np.int64(added.max() + 1) + added, return_inverse=True)[1]
        names, codes = [*names, name], np.where(codes < 0, -1, combined)
    return names, codes


def _sort_by_finest_column(codes: np.ndarray, key_columns: list[np.ndarray]) -> np.ndarray:
    """Renumber `codes` so that adjacent ones differ only in the column with the most values.

    Adjacent codes are the test's controls. If they differed in a coarse, predictive feature, unrelated samples that
    share that feature would be grouped as one patient.
    """
    distinct, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
    finest_first = sorted(key_columns, key=lambda values: -len(pd.unique(values)))
    order = np.lexsort([*(values[first_rows] for values in finest_first), distinct < 0])
    return np.where(codes < 0, -1, order.argsort()[inverse])


def _is_strong(evidence: Evidence) -> bool:
    """Equal values of a predictive feature share a label too, but not always, and not the other features as well."""
    features, labels = evidence.features, evidence.labels
    if labels.correlation >= 0.9 and labels.z > 5:
        return True
    return features.correlation >= 0.2 and features.z > 3 and labels.correlation >= 0.3


def _has_small_repeats(codes: np.ndarray, max_fraction: float) -> bool:
    """Whether many rows repeat a code, and no code covers over `max_fraction` of the rows."""
    sizes = np.bincount(codes[codes >= 0])
    repeat_count = sizes.sum() - np.count_nonzero(sizes)
    return bool(repeat_count >= _MIN_REPEAT_FRACTION * len(codes) and sizes.max() <= max_fraction * len(codes))
