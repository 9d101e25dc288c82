"""Recognising a site or batch column from the data, whatever its header."""

import numpy as np

from dxlab.confounding.association import count_classes
from dxlab.datasets.confounder import Strata
from dxlab.datasets.dataset import Dataset

_MIN_LEVELS = 3  # sex and a yes/no symptom have two
_MIN_LEVEL_SIZE = 10
_MIN_RATE_DIFFERENCE = 0.4
_MIN_Z_SCORE = 5.0
_MIN_DIFFERING_FEATURES = 2  # a symptom often has one follow-up question
_MAX_COMPARED_VALUES = 2_000_000


def has_site_evidence(dataset: Dataset, strata: Strata) -> bool:
    """Whether a text column behaves like a site: its levels were recorded or stored separately."""
    counts = count_classes(strata.codes, dataset.labels, len(dataset.classes))
    is_mixed = (counts > 0).sum(axis=1) > 1
    if is_mixed.sum() < 2 or counts[is_mixed].sum() < len(dataset) / 2:  # a stage or a treatment follows the diagnosis
        return False
    block_starts = np.r_[0, np.flatnonzero(np.diff(strata.codes)) + 1]
    is_contiguous = len(block_starts) == len(strata.levels)
    if len(set(strata.levels) - {"missing"}) < _MIN_LEVELS:
        return is_contiguous and _has_differential_missingness(dataset, strata)
    if is_contiguous and not _is_sorted([strata.levels[code] for code in strata.codes[block_starts]]):
        return True
    return _has_differential_missingness(dataset, strata)


def _is_sorted(levels: list[str]) -> bool:
    present = [level for level in levels if level != "missing"]
    orders = (sorted(present), sorted(present, key=str.casefold))
    return any(present in (order, order[::-1]) for order in orders)


def _has_differential_missingness(dataset: Dataset, strata: Strata) -> bool:
    """Compare each level with the others within one class, so that the diagnosis cannot explain the difference."""
    step = dataset.matrix.size // _MAX_COMPARED_VALUES + 1
    missing_mask = np.isnan(dataset.matrix[:, ::step])
    differs = np.zeros(missing_mask.shape[1], bool)
    for label in range(len(dataset.classes)):
        # Samples that lack the column itself often lack its neighbours too.
        in_class = (dataset.labels == label) & (np.array(strata.levels) != "missing")[strata.codes]
        class_mask = missing_mask[in_class]
        codes = strata.codes[in_class]
        totals = class_mask.sum(axis=0)
        for code, size in enumerate(np.bincount(codes)):
            rest_size = len(codes) - size
            if min(size, rest_size) < _MIN_LEVEL_SIZE:
                continue
            level_totals = class_mask[codes == code].sum(axis=0)
            difference = np.abs(level_totals / size - (totals - level_totals) / rest_size)
            rate = totals / len(codes)
            standard_error = np.sqrt(rate * (1 - rate) * (1 / size + 1 / rest_size))
            differs |= (difference >= _MIN_RATE_DIFFERENCE) & (difference >= _MIN_Z_SCORE * standard_error)
    return bool(differs.sum() >= _MIN_DIFFERING_FEATURES)
