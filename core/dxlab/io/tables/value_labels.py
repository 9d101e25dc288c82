"""The value labels of SPSS and Stata files."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.column import Column
from dxlab.utils.sentinels import is_sentinel
from dxlab.utils.value_parsing import is_missing, normalize_value, set_nulls


def apply_value_labels(column: Column, labels: Mapping[str, str]) -> Column:
    """Return `column` with its numbers kept and its cells labelled. It is categorical if every value has a label.

    In a partly labelled scale, a labelled code that lies apart from the other values, such as 999, is missing.
    """
    text, counts = column.to_text(), Counter(map(normalize_value, labels.values()))
    names = [f"{label} ({code})" if counts[normalize_value(label)] > 1 else label for code, label in labels.items()]
    indices = pc.index_in(text, pa.array(list(labels), pa.string()))
    is_labelled = indices.is_valid().to_numpy(zero_copy_only=False)
    is_blank = np.array([*map(is_missing, names), False])[indices.fill_null(-1).to_numpy()]
    cells = set_nulls(pc.coalesce(pa.array(names, pa.string()).take(indices), text), is_blank)
    labelled = replace(column, cells=cells, numbers=np.where(is_blank, np.nan, column.numbers))
    scale = column.numbers[~is_labelled & ~np.isnan(column.numbers)]
    if not len(scale):
        return replace(labelled, declared="category")
    low, high = scale.min(), scale.max()
    labelled_values = np.unique(column.numbers[is_labelled])
    # Labelled points next to the scale, such as its ends, belong to it.
    while len(adjacent := labelled_values[(labelled_values == low - 1) | (labelled_values == high + 1)]):
        low, high = min(low, adjacent.min()), max(high, adjacent.max())
    codes = [f"{value:.15g}" for value in labelled_values if not low <= value <= high and is_sentinel(value)]
    return labelled.mark_missing(codes)
