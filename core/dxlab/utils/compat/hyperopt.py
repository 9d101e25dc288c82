"""hyperopt's undocumented TPE helpers. Tested with 0.3; `pyproject.toml` has the upper bound."""

import numpy as np

Mixture = tuple[np.ndarray, np.ndarray, np.ndarray]  # the weights, means and standard deviations of Gaussians


def fit_parzen_mixture(positions: np.ndarray) -> Mixture:
    """Return TPE's density estimate for `positions` in [0, 1], including its prior component."""
    from hyperopt.tpe import adaptive_parzen_normal

    return adaptive_parzen_normal(positions, 1.0, 0.5, 1.0)


def compute_log_density(positions: np.ndarray, mixture: Mixture) -> np.ndarray:
    """Return the log density of `mixture`, truncated to [0, 1], in the shape of `positions`."""
    from hyperopt.tpe import GMM1_lpdf

    return GMM1_lpdf(positions, *mixture, 0, 1)
