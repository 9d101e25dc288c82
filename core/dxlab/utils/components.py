"""Connected components of rows."""

import numpy as np
import pandas as pd


def label_components(size: int, pairs: np.ndarray) -> np.ndarray:
    """Return the component label of each of `size` rows, given the edges `pairs` of shape (edges, 2)."""
    if not len(pairs):
        return np.arange(size)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(size, size)), directed=False)[1]


def find_equal_pairs(values: np.ndarray) -> np.ndarray:
    """Return (index of first occurrence, index of repeat) for each repeat in `values`."""
    codes = pd.factorize(values)[0]
    first = np.unique(codes, return_index=True)[1][codes]
    repeats = np.flatnonzero(first != np.arange(len(codes)))
    return np.column_stack([first[repeats], repeats])


def count_distinct_codes(codes: np.ndarray) -> int:
    """For integers from 0, where it is a hundred times as fast as `np.unique`."""
    return int(np.count_nonzero(np.bincount(codes)))
