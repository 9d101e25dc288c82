"""Columns of new rows that are far off the training scale, as a change of unit makes them."""

import numpy as np

from dxlab.datasets.schema import Schema
from dxlab.modalities.adapters.reference import MEDIAN_INDEX, Reference

_MIN_ROWS = 3
_MIN_ROWS_FOR_QUANTILES = 10  # fewer rows must be outside the whole training range
_MIN_OUTSIDE_FRACTION = 0.9
_MIN_RATIO = 2
_MAX_LISTED_COLUMNS = 5
_MAX_CHANCE_FLAGS = 5


def describe_rescaled_columns(schema: Schema, reference: Reference, values: np.ndarray) -> str | None:
    """Return a warning that names each column whose values are nearly all on one side of the training values."""
    if len(values) < _MIN_ROWS:
        return None
    counts = np.isfinite(values).sum(axis=0)
    low, high = np.where(counts >= _MIN_ROWS_FOR_QUANTILES, reference.quantiles[[0, -1]], reference.limits)
    outside = np.maximum((values < low).sum(axis=0), (values > high).sum(axis=0))
    is_outside = (counts >= _MIN_ROWS) & (outside >= _MIN_OUTSIDE_FRACTION * counts) & (high > low)
    descriptions = []
    for index in np.flatnonzero(is_outside & ~schema.is_category):
        before, after = reference.quantiles[MEDIAN_INDEX, index], np.nanmedian(values[:, index])
        smaller, larger = sorted([abs(before), abs(after)])
        is_far = abs(after - before) > 2 * (high[index] - low[index])
        if is_far or (before * after > 0 and larger >= _MIN_RATIO * smaller):
            feature = schema.features[index]
            description = f"'{feature.name}' has a median of {after:.3g}, against {before:.3g} {feature.unit or ''}"
            descriptions.append(description.strip())
    if not descriptions:
        return None
    rest = len(descriptions) - _MAX_LISTED_COLUMNS
    return (
        f"Far off the training scale: {'; '.join(descriptions[:_MAX_LISTED_COLUMNS])}"
        f"{f'; and {rest:,} more columns' if rest > 0 else ''}. Check the unit before you use these predictions."
    )


def find_out_of_range(schema: Schema, reference: Reference, values: np.ndarray) -> np.ndarray:
    """Return a mask of the shape of `values`, true where a number is outside the training range.

    Among thousands of features every patient has some such values, so there only an excess of them counts.
    """
    is_outside = reference.find_out_of_range(values) & ~schema.is_category
    chance_count = 2 * (~schema.is_category).sum() / (reference.summarised_count + 1)
    if chance_count > _MAX_CHANCE_FLAGS:
        is_outside &= (is_outside.sum(axis=1) > 3 * chance_count)[:, None]
    return is_outside
