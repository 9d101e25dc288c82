"""Weighted pooling of several tests' log-odds for a patient."""

from dataclasses import dataclass, field

import numpy as np

# Independent tests would each have a weight of 1. The prior shrinks the weights towards that.
_WEIGHT_PRIOR_STD = 0.7


def to_log_odds(probability: np.ndarray | float) -> np.ndarray:
    probability = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.log(probability / (1 - probability))


def from_log_odds(values: np.ndarray | float) -> np.ndarray:
    return (1 + np.tanh(np.asarray(values) / 2)) / 2


@dataclass(frozen=True, eq=False)
class EvidencePool:
    """Evidence is a test's log-odds less those of its prevalence: patients by tests, NaN for a test not taken.

    Each set of tests has weights of its own, fitted on the patients who have at least those. All sets share one
    prevalence, so that having been sent for a test is no evidence.
    """

    evidence: np.ndarray
    labels: np.ndarray
    prevalence: float
    _weights: dict[bytes, np.ndarray] = field(default_factory=dict)

    def get_weights(self, taken: np.ndarray) -> np.ndarray:
        if (key := taken.tobytes()) not in self._weights:
            rows = np.isfinite(self.evidence[:, taken]).all(axis=1)
            self._weights[key] = fit_weights(self.evidence[rows][:, taken], self.labels[rows])
        return self._weights[key]

    def predict_probability(self, evidence: np.ndarray) -> np.ndarray:
        sets, set_indices = np.unique(np.isfinite(evidence), axis=0, return_inverse=True)
        total = np.full(len(evidence), to_log_odds(self.prevalence))
        for number, taken in enumerate(sets):
            rows = set_indices.ravel() == number
            total[rows] += evidence[rows][:, taken] @ self.get_weights(taken)
        return from_log_odds(total)


def fit_weights(evidence: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fit a logistic regression with non-negative weights. A single test is calibrated already."""
    from scipy.optimize import minimize

    count = evidence.shape[1]
    if count < 2 or len(np.unique(labels)) < 2:
        return np.ones(count)

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, total = parameters[1:], parameters[0] + evidence @ parameters[1:]
        error, prior_gradient = from_log_odds(total) - labels, (weights - 1) / _WEIGHT_PRIOR_STD**2
        value = (np.logaddexp(0, total) - labels * total).sum() + prior_gradient @ (weights - 1) / 2
        return value, np.r_[error.sum(), error @ evidence + prior_gradient]

    start, bounds = np.r_[to_log_odds(labels.mean()), np.ones(count)], [(None, None), *[(0, None)] * count]
    return minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x[1:]
