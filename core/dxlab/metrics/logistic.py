"""Logistic regression by Newton's method, with standard errors by patient.

Every study's summary needs it, and statsmodels takes longer to import than a small study takes to train.
"""

from typing import NamedTuple

import numpy as np

from dxlab.utils.components import count_distinct_codes

_MAX_ITERATIONS = 40
_MAX_HALVINGS = 20
_TOLERANCE = 1e-8


class LogisticFit(NamedTuple):
    coefficients: np.ndarray
    covariance: np.ndarray  # the inverse of the information
    residuals: np.ndarray
    has_converged: bool  # False where the classes are separated, or the columns are collinear

    def compute_robust_covariance(self, design: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the sandwich covariance, which allows rows of one group to be dependent."""
        scores = np.column_stack([np.bincount(groups, column * self.residuals) for column in design.T])
        count = count_distinct_codes(groups)
        return count / max(count - 1, 1) * self.covariance @ scores.T @ scores @ self.covariance


def compute_expit(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def compute_logit(probability: np.ndarray) -> np.ndarray:
    clipped = np.clip(probability, 1e-12, 1 - 1e-12)
    return np.log(clipped / (1 - clipped))


def add_intercept(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns[0])), *columns])


def fit_logistic_regression(
    design: np.ndarray, truth: np.ndarray, *, offset: np.ndarray | float = 0.0, ridge: float = 0.0
) -> LogisticFit:
    """`design` has shape (rows, columns), and columns of about unit scale. `ridge` spares its first, the intercept."""
    penalty = np.r_[0, np.full(design.shape[1] - 1, ridge)]
    signs = np.where(truth, -1.0, 1.0)

    def compute_loss(values: np.ndarray) -> float:
        return np.logaddexp(0, signs * (design @ values + offset)).sum() + penalty @ values**2 / 2

    coefficients = np.zeros(design.shape[1])
    loss = compute_loss(coefficients)
    for _ in range(_MAX_ITERATIONS):
        fitted = compute_expit(design @ coefficients + offset)
        information = (design.T * (fitted * (1 - fitted))) @ design + np.diag(penalty)
        covariance = np.linalg.pinv(information, hermitian=True)
        step = covariance @ (design.T @ (truth - fitted) - penalty * coefficients)
        if np.abs(step).max() < _TOLERANCE:
            has_full_rank = np.linalg.cond(information) < 1e11
            return LogisticFit(coefficients, covariance, truth - fitted, bool(has_full_rank))
        for _ in range(_MAX_HALVINGS):
            if (new_loss := compute_loss(coefficients + step)) <= loss * (1 + 1e-12):
                break
            step /= 2
        coefficients = coefficients + step
        loss = new_loss
    return LogisticFit(coefficients, covariance, truth - fitted, False)
