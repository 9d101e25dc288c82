"""Subsampling for views that would be slow on all samples."""

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset

_MIN_PER_CLASS = 20


def sample_rows(dataset: Dataset, max_rows: int) -> np.ndarray:
    """Return up to `max_rows` sorted row indices, deterministically, with `_MIN_PER_CLASS` of each class first."""
    order = np.random.default_rng(0).permutation(len(dataset))
    rank_in_class = pd.Series(order).groupby(dataset.labels[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(rank_in_class >= _MIN_PER_CLASS, kind="stable")[:max_rows]])


def describe_sampling(dataset: Dataset, rows: np.ndarray) -> str:
    return f" From a random {len(rows):,} of the {len(dataset):,} samples." if len(rows) < len(dataset) else ""
