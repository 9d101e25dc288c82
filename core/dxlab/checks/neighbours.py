"""Pairs of samples that are far closer than the local density predicts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MIN_SAMPLES = 30
MAX_SAMPLES = 200_000
_CANDIDATE_COUNT, _SCALE_RANK = 7, 12  # neighbours tested; the rank whose distance is the local scale
_MAX_EXACT_SAMPLES = 3_000
_REFERENCE_SIZE = 400
_MAX_COLUMNS = 200
_DIMENSION_SHRINKAGE = 0.7  # a factor on the estimated intrinsic dimension


class Neighbours(NamedTuple):
    rows: np.ndarray  # shape (samples, candidates), nearest first
    ratio: np.ndarray  # distance divided by the local scale
    expected: np.ndarray  # the expected count of unrelated samples within that distance

    def find_near_duplicates(self, tolerance: float) -> np.ndarray:
        """Return row pairs that chance gives in under 1% of datasets, or whose `ratio` is below `tolerance`."""
        return self._select_pairs(
            (self.expected * len(self.rows) < 0.01) & (self.ratio < 0.2) | (self.ratio < tolerance)
        )

    def find_repeat_visits(self) -> np.ndarray:
        """Return moderately close row pairs, if far more samples have such a neighbour than chance predicts."""
        close = ((self.expected[:, 0] < 0.03) & (self.ratio[:, 0] < 0.6)).sum()
        is_pattern = close > max(0.3 * len(self.rows), 15)
        return self._select_pairs((self.expected < 0.5) & (self.ratio < 0.7) & is_pattern)

    def _select_pairs(self, chosen: np.ndarray) -> np.ndarray:
        return np.column_stack([np.nonzero(chosen)[0], self.rows[chosen]])


def compute_rank_points(inputs: np.ndarray, is_category: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the numeric columns with ten or more values as ranks, and each row's expected squared tie distance."""
    numeric = np.flatnonzero(~is_category)
    ranks, tie_variance = [], np.zeros(len(inputs))
    for column in numeric[:: max(1, -(-len(numeric) // _MAX_COLUMNS))]:
        codes = pd.factorize(inputs[:, column], sort=True)[0]
        if codes.max() >= 9:
            fractions = np.bincount(codes[codes >= 0]) / (codes >= 0).sum()
            ranks.append(np.r_[fractions.cumsum() - fractions / 2, 0.5][codes])
            tie_variance += np.r_[fractions, 1.0][codes] ** 2 / 6
    return (np.column_stack(ranks), tie_variance) if len(ranks) >= 3 else None


def find_neighbours(points: np.ndarray, tie_variance: np.ndarray | float = 0.0) -> Neighbours:
    """Assumes locally uniform `points` in d dimensions: the count within a distance grows with its d-th power."""
    points = (points - points.mean(axis=0)).astype(np.float32)
    size, is_small = len(points), len(points) <= _MAX_EXACT_SAMPLES
    reference = points if is_small else points[np.random.default_rng(0).choice(size, _REFERENCE_SIZE, replace=False)]
    lengths, nearest, scales = (reference**2).sum(axis=1), [], []
    for start in range(0, size, 2_000):
        part = points[start : start + 2_000]
        squared = part @ (-2 * reference.T) + lengths
        if is_small:
            nearest.append(np.argpartition(squared, _CANDIDATE_COUNT, axis=1)[:, : _CANDIDATE_COUNT + 1])
        squared.sort(axis=1)
        scales.append(squared[:, [_SCALE_RANK, 2 * _SCALE_RANK]] + (part**2).sum(axis=1, keepdims=True))
    near, far = np.concatenate(scales).clip(min=1e-4).T
    dimension = _DIMENSION_SHRINKAGE * min(2 * np.log(2) / max(np.log(far / near).mean(), 1e-9), points.shape[1])

    rows = np.concatenate(nearest) if is_small else _find_approximate_neighbours(points, reference)
    squared = np.column_stack([((points[column] - points) ** 2).sum(axis=1) for column in rows.T])
    squared[rows == np.arange(size)[:, None]] = np.inf
    order = np.argsort(squared, axis=1)[:, :_CANDIDATE_COUNT]
    ratio = np.sqrt((np.take_along_axis(squared, order, 1) + np.reshape(tie_variance, (-1, 1))) / near[:, None]).clip(
        max=1
    )
    return Neighbours(np.take_along_axis(rows, order, 1), ratio, _SCALE_RANK * size / len(reference) * ratio**dimension)


def _find_approximate_neighbours(points: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Search the leading principal components of `reference`, in which close pairs remain close."""
    from scipy.spatial import KDTree

    projected = points @ np.linalg.svd(reference, full_matrices=False)[2][:6].T
    return KDTree(projected).query(projected, _CANDIDATE_COUNT + 1, eps=1)[1]
