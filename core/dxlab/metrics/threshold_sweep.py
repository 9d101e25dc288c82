"""The scores of `compute_decision_scores`, with their intervals, at many thresholds in one pass."""

import numpy as np
import pandas as pd

from dxlab.metrics.intervals import compute_wilson_limits
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import RATIOS, Counts

_MAX_BLOCK_SIZE = 1_000_000  # thresholds times patients


def sweep_thresholds(binary: Predictions, thresholds: np.ndarray) -> dict[str, np.ndarray]:
    """Return each score's value and 95% limits, of shape (thresholds, 3). `thresholds` ascend."""
    # An entry is positive at the thresholds before this index.
    bins = np.searchsorted(thresholds, binary.probabilities[:, 1], side="right")
    moments, sizes = [], []
    for entries in binary.iter_repeats():
        groups = pd.factorize(binary.groups[entries])[0]
        counts, weights = _tabulate_patients(groups, binary.labels[entries] == 1, bins[entries], len(thresholds))
        moments.append(_compute_moments(counts, weights))
        sizes.append(groups.max() + 1)
    stacked = np.array(moments)  # shape (repeats, scores, 3, thresholds)
    is_defined = np.isfinite(stacked[:, :, :1])
    repeat_weights = is_defined * np.reshape(sizes, (-1, 1, 1, 1))
    with np.errstate(invalid="ignore"):
        means = (np.where(is_defined, stacked, 0) * repeat_weights).sum(axis=0) / repeat_weights.sum(axis=0)
    return {
        name: np.column_stack([value, *compute_wilson_limits(value, variance, patients, binary.variance_factor)])
        for name, (value, variance, patients) in zip(RATIOS, means, strict=True)
    }


def _tabulate_patients(
    groups: np.ndarray, truth: np.ndarray, bins: np.ndarray, threshold_count: int
) -> tuple[Counts, np.ndarray]:
    """Return patients' confusion counts, and how many patients have them, both of shape (thresholds, columns).

    A column is a patient or, where those are fewer, one of the distinct counts that occur: with one sample each, four.
    """
    order = np.lexsort((bins, groups))
    groups, truth, bins = groups[order], truth[order], bins[order]
    sizes, positives = np.bincount(groups), np.bincount(groups[truth], minlength=groups[-1] + 1)
    starts = sizes.cumsum() - sizes
    # The entry's patient's counts once it, and those before it, are negative.
    fn = truth.cumsum() - (positives.cumsum() - positives)[groups]
    tn = np.arange(1, len(groups) + 1) - starts[groups] - fn
    after = np.column_stack([tn, (sizes - positives)[groups] - tn, fn, positives[groups] - fn])
    initial = np.column_stack([0 * sizes, sizes - positives, 0 * sizes, positives])
    grouped = pd.DataFrame(np.r_[initial, after]).groupby([0, 1, 2, 3], sort=False)

    def accumulate_counts(columns: np.ndarray, column_count: int, values: np.ndarray | None = None) -> np.ndarray:
        totals = np.bincount(bins * column_count + columns, values, (threshold_count + 1) * column_count)
        return totals.reshape(-1, column_count)[:-1].cumsum(axis=0, dtype=np.int32)

    if grouped.ngroups >= len(sizes):
        fn, tn = (accumulate_counts(groups, len(sizes), mask) for mask in (truth, ~truth))
        return Counts(tn, sizes - positives - tn, fn, positives - fn), np.broadcast_to(1, fn.shape)
    first_states, states = np.split(grouped.ngroup().to_numpy(), [len(sizes)])
    previous = np.roll(states, 1)
    previous[starts] = first_states
    weights = np.bincount(first_states, minlength=grouped.ngroups)
    weights = weights + accumulate_counts(states, grouped.ngroups) - accumulate_counts(previous, grouped.ngroups)
    return Counts(*(np.broadcast_to(each, weights.shape) for each in grouped.head(1).to_numpy().T)), weights


def _compute_moments(counts: Counts, weights: np.ndarray) -> np.ndarray:
    """Return each score's value, jackknife variance and patient count, of shape (scores, 3, thresholds)."""
    blocks = []
    step = max(1, _MAX_BLOCK_SIZE // weights.shape[1])
    for start in range(0, len(weights), step):
        block = Counts(*(each[start : start + step] for each in counts))
        blocks.append([_jackknife_rows(*parts(block), weights[start : start + step]) for parts in RATIOS.values()])
    return np.concatenate(blocks, axis=2)


def _jackknife_rows(numerators: np.ndarray, denominators: np.ndarray, weights: np.ndarray) -> np.ndarray:
    numerator, denominator = ((each * weights).sum(axis=1, keepdims=True) for each in (numerators, denominators))
    with np.errstate(invalid="ignore", divide="ignore"):
        value = numerator / denominator
        shifts = (numerator - numerators) / (denominator - denominators) - value
    is_known = np.isfinite(shifts)
    shifts[~is_known] = 0
    known_count = (weights * is_known).sum(axis=1).clip(1)
    spread = (weights * shifts**2).sum(axis=1) / known_count - ((weights * shifts).sum(axis=1) / known_count) ** 2
    return np.array([value[:, 0], spread * (known_count - 1), (weights * (denominators > 0)).sum(axis=1)])
