"""A Gaussian process on random Fourier features: a kernel model that stores no training row."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.models.classical.gaussian_process import MAX_GP_ROWS, fit_metric, get_log_odds_scale
from dxlab.models.estimator import Estimator
from dxlab.models.fitted_estimator import FittedEstimator, subsample_rows
from dxlab.models.resources import RuntimeModel
from dxlab.utils.onnx_graph import Tensor
from dxlab.utils.serialization import Key

MAX_ROWS = 5_000
_MIN_FREQUENCIES, _MAX_FREQUENCIES = 16, 256
# The weights are far fewer than the training values, so they cannot determine those values.
_VALUES_PER_FREQUENCY = 8
_MAX_PROJECTED_COLUMNS = 256
_LINEAR_VARIANCE = 0.15


@dataclass(frozen=True)
class FittedFourierModel(FittedEstimator, tag="fourier"):
    is_smooth = True

    columns: Annotated[np.ndarray, Key("columns")]  # those that the frequencies apply to
    # shape (columns, frequencies): random numbers, times each column's scale
    frequencies: Annotated[np.ndarray, Key("frequencies")]
    cosine_weights: Annotated[np.ndarray, Key("cosine_weights")]  # shape (frequencies, classes)
    sine_weights: Annotated[np.ndarray, Key("sine_weights")]
    linear_weights: Annotated[np.ndarray, Key("linear_weights")]  # shape (all columns, classes)
    bias: Annotated[np.ndarray, Key("bias")]

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        phases = x[:, self.columns] @ self.frequencies
        periodic = np.cos(phases) @ self.cosine_weights + np.sin(phases) @ self.sine_weights
        return periodic + x @ self.linear_weights + self.bias

    def to_onnx(self, x: Tensor) -> Tensor:
        x = x.astype(float)
        phases = x.take(self.columns, 1) @ self.frequencies
        # Runtimes have Cos in single precision only.
        periodic = (phases + np.pi / 2).op("Sin") @ self.cosine_weights + phases.op("Sin") @ self.sine_weights
        return periodic + x @ self.linear_weights + self.bias


def fit_fourier(x: np.ndarray, y: np.ndarray, seed: int) -> FittedFourierModel:
    """Approximate the Matérn kernel of `fit_gp`, and add a linear kernel on all columns.

    Few frequencies represent a wide table poorly, and there the exact kernel is close to linear.
    """
    from scipy.linalg import solve

    x, y = subsample_rows(x, y, MAX_ROWS, seed)
    column_scales, noise_ratio = fit_metric(*subsample_rows(x, y, MAX_GP_ROWS, seed), seed)
    columns = np.sort(np.argsort(-column_scales * x.std(axis=0), kind="stable")[:_MAX_PROJECTED_COLUMNS])
    count = int(np.clip(x.size // _VALUES_PER_FREQUENCY, _MIN_FREQUENCIES, _MAX_FREQUENCIES))
    frequencies = column_scales[columns, None] * draw_matern_frequencies(
        len(columns), count, np.random.default_rng(seed)
    )
    phases = x[:, columns] @ frequencies
    scales = np.r_[np.full(2 * count, count**-0.5), column_scales * _LINEAR_VARIANCE**0.5]
    features = np.hstack([np.cos(phases), np.sin(phases), x])
    means = features.mean(axis=0)
    features = (features - means) * scales
    targets = np.eye(y.max() + 1)[y]
    prior = targets.mean(axis=0)
    if len(x) < features.shape[1]:
        weights = features.T @ solve(
            features @ features.T + noise_ratio * np.eye(len(x)), targets - prior, assume_a="pos"
        )
    else:
        gram = features.T @ features + noise_ratio * np.eye(features.shape[1])
        weights = solve(gram, features.T @ (targets - prior), assume_a="pos")
    weights *= get_log_odds_scale(y) * scales[:, None]
    bias = get_log_odds_scale(y) * prior - means @ weights
    return FittedFourierModel(
        columns, frequencies, weights[:count], weights[count : 2 * count], weights[2 * count :], bias
    )


def draw_matern_frequencies(width: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Shape (width, count), from the spectrum of (1 + d) exp(-d): a multivariate t with three degrees of freedom.

    Orthogonal directions and stratified scales approximate the kernel with fewer frequencies than independent ones.
    """
    from scipy.special import chdtri

    blocks = np.linalg.qr(rng.standard_normal((-(-count // width), width, width)))[0]
    directions = np.hstack(list(blocks))[:, :count] * np.sqrt(rng.chisquare(width, count))
    return directions / np.sqrt(chdtri(3, (rng.permutation(count) + 0.5) / count))


ESTIMATORS = {
    "fourier": Estimator(
        title="Fourier features",
        describe_method=lambda row_count, column_count: (
            f"ridge regression on up to {_MAX_FREQUENCIES} random Fourier frequencies (Rahimi and Recht 2007) of a "
            "Matérn 3/2 kernel, and on linear terms"
        ),
        colour="#882255",
        fit=fit_fourier,
        runtime=RuntimeModel(0.17, 0.012, 0.6, 0.3, 0, MAX_ROWS),
        max_rows=MAX_ROWS,
        library="sklearn.tree",
    ),
}
