"""Stratified folds that keep each group whole."""

import numpy as np
import pandas as pd

DEFAULT_FOLDS = 5


def assign_folds(labels: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Return each sample's fold. Groups are assigned round-robin within each class, in noisy descending size."""
    groups = pd.factorize(groups)[0]
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    # A group with several classes takes the class of which it holds the largest fraction.
    stratum = (counts / np.maximum(counts.sum(axis=0), 1)).argmax(axis=1)
    order = np.lexsort((-counts.sum(axis=1) * rng.uniform(0.5, 1.5, len(counts)), stratum))
    fold_of_group = np.empty(len(counts), int)
    fold_of_group[order] = rng.permutation(folds)[np.arange(len(counts)) % folds]
    return fold_of_group[groups]
