import numpy as np
from scipy.stats import norm

from dxlab.utils.compat.hyperopt import compute_log_density, fit_parzen_mixture


def test_parzen_log_density_matches_mixture_truncated_to_unit_interval():
    weights, means, stds = mixture = fit_parzen_mixture(np.array([0.9, 0.1, 0.15]))
    assert means.tolist() == [0.1, 0.15, 0.5, 0.9]

    positions = np.linspace(0, 1, 12).reshape(3, 4)
    mass = weights @ (norm.cdf(1, means, stds) - norm.cdf(0, means, stds))
    expected = norm.pdf(positions[..., None], means, stds) @ weights / mass
    np.testing.assert_allclose(compute_log_density(positions, mixture), np.log(expected))
