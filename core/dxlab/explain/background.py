"""A small representative background set for SHAP, whose cost is proportional to the set's size."""

import numpy as np
import pandas as pd

_PASSES = 3
_RIDGE = 0.1
_VARIANCE_WEIGHT = 0.5  # relative to the mean


def select_quantile_rows(probabilities: np.ndarray, size: int) -> np.ndarray:
    """Return `size` row indices at even quantiles of `probabilities`, which preserves the base value."""
    size = min(size, len(probabilities))
    order = np.argsort(probabilities[:, -1], kind="stable")
    return order[((np.arange(size) + 0.5) * len(order) / size).astype(int)]


def select_balanced_rows(columns: np.ndarray, probabilities: np.ndarray, size: int) -> np.ndarray:
    """Return `size` row indices that match the mean and variance of `probabilities` and of the influential `columns`.

    A background that is biased in one column shifts that column's SHAP value for every patient, so each row in turn
    is replaced by the one that minimises the imbalance.
    """
    chosen, moments = select_quantile_rows(probabilities, size), _compute_moments(columns, probabilities)
    excess, lengths = moments[chosen].sum(axis=0), (moments**2).sum(axis=1)
    for index in np.tile(np.arange(len(chosen)), _PASSES):
        excess -= moments[chosen[index]]
        imbalance = 2 * moments @ excess + lengths
        imbalance[np.delete(chosen, index)] = np.inf
        chosen[index] = imbalance.argmin()
        excess += moments[chosen[index]]
    return chosen


def _compute_moments(columns: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return each row's centred first and second moments, scaled by their approximate effect on `probabilities`."""
    ranks = _standardise_columns(pd.DataFrame(columns).rank(na_option="top").to_numpy())
    slopes = np.linalg.solve(ranks.T @ ranks + _RIDGE * len(ranks) * np.eye(ranks.shape[1]), ranks.T @ probabilities)
    levels = np.c_[ranks, _standardise_columns(probabilities)]
    weights = np.r_[np.linalg.norm(slopes, axis=1), probabilities.std(axis=0)]
    return np.c_[levels * weights, _standardise_columns(levels**2) * weights * _VARIANCE_WEIGHT]


def _standardise_columns(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
