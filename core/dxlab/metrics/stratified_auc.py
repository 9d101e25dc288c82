"""The AUC over pairs of samples that share a stratum."""

import numpy as np
import pandas as pd

from dxlab.metrics import intervals
from dxlab.metrics.intervals import Jackknife


def compute_stratified_auc(
    scores: np.ndarray, truth: np.ndarray, groups: np.ndarray, strata: np.ndarray
) -> tuple[Jackknife, np.ndarray]:
    """Return the AUC with its jackknife, and a mask of the samples whose stratum has both classes.

    All arrays have shape (samples,), and `groups` counts from 0. Each stratum weighs as its number of pairs.
    """
    is_compared = np.zeros(len(scores), bool)
    total_wins = np.float64(0)
    total_pairs = np.float64(0)
    wins_by_group = np.zeros(groups.max() + 1)
    pairs_by_group = np.zeros(groups.max() + 1)
    for rows in pd.Series(strata).groupby(strata).indices.values():
        if not 0 < truth[rows].sum() < len(rows):
            continue
        is_compared[rows] = True
        local_groups, members = pd.factorize(groups[rows])
        auc = intervals.compute_pooled_auc(scores[rows], truth[rows], local_groups)
        positives = np.bincount(local_groups[truth[rows]], minlength=len(members))
        negatives = np.bincount(local_groups[~truth[rows]], minlength=len(members))
        pairs = positives.sum() * negatives.sum()
        remaining_pairs = (positives.sum() - positives) * (negatives.sum() - negatives)
        total_wins += pairs * auc.value
        total_pairs += pairs
        wins_by_group[members] += pairs * auc.value - remaining_pairs * np.nan_to_num(auc.left_out, posinf=0, neginf=0)
        pairs_by_group[members] += pairs - remaining_pairs
    patient_count = min(len(np.unique(groups[is_compared & mask])) for mask in (truth, ~truth))
    with np.errstate(invalid="ignore", divide="ignore"):
        left_out = (total_wins - wins_by_group) / (total_pairs - pairs_by_group)
        return Jackknife(float(total_wins / total_pairs), left_out, patient_count), is_compared


def compute_auc(scores: np.ndarray, truth: np.ndarray, groups: np.ndarray, strata: np.ndarray | None) -> Jackknife:
    """Return the AUC within `strata`, or the pooled AUC where `strata` is None."""
    if strata is None:
        return intervals.compute_pooled_auc(scores, truth, groups)
    return compute_stratified_auc(scores, truth, groups, strata)[0]
