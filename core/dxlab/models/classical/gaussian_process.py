"""Gaussian process regression on the class indicators, with columns scaled by their importance."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.models.classical.distance import build_onnx_squared_distances, iter_squared_distances
from dxlab.models.classical.trees import compute_column_importance
from dxlab.models.estimator import Estimator
from dxlab.models.fitted_estimator import FittedEstimator, subsample_rows
from dxlab.models.resources import RuntimeModel
from dxlab.utils.onnx_graph import Tensor
from dxlab.utils.serialization import Key

MAX_GP_ROWS = 1_500  # a fit is cubic in the row count
_MAX_KERNEL_FIT_ROWS = 400
_MIN_NOISE = 0.01
_MIN_COLUMN_WEIGHT = 0.1  # added to each column's importance, whose mean is 1
_PRIOR = np.array([0.0, -1.0, 0.0])  # means of log signal, log noise and log sharpness, each with std 1


def _compute_matern_kernel(squared: np.ndarray) -> np.ndarray:
    distance = np.sqrt(np.maximum(squared, 0))
    return (1 + distance) * np.exp(-distance)


@dataclass(frozen=True)
class FittedGaussianProcess(FittedEstimator, tag="gaussian-process"):
    is_smooth = True

    column_scales: Annotated[np.ndarray, Key("stretch")]
    rows: Annotated[np.ndarray, Key("rows")]  # times `column_scales`
    weights: Annotated[np.ndarray, Key("weights")]
    bias: Annotated[np.ndarray, Key("bias")]

    def count_training_rows(self) -> int:
        return len(self.rows)

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        parts = [
            _compute_matern_kernel(part) @ self.weights
            for part in iter_squared_distances(x * self.column_scales, self.rows)
        ]
        return np.concatenate(parts) + self.bias

    def to_onnx(self, x: Tensor) -> Tensor:
        distance = build_onnx_squared_distances(x * self.column_scales, self.rows).at_least(0).op("Sqrt")
        return ((1 + distance) * (-distance).op("Exp")) @ self.weights + self.bias


def fit_metric(x: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, float]:
    """Return each column's scale in the Matérn kernel, and the ratio of the noise variance to the signal's."""
    importance = compute_column_importance(x, y, seed, leaf=max(3, len(x) // 50), count=60)
    column_scales = np.sqrt(importance / (importance.mean() or 1) + _MIN_COLUMN_WEIGHT)
    column_scales *= np.sqrt(1.5 / ((x * column_scales).var(axis=0).sum() or 1))
    signal, noise, sharpness = fit_kernel(*subsample_rows(x * column_scales, y, _MAX_KERNEL_FIT_ROWS, seed))
    return column_scales * sharpness**0.5, float(noise / signal)


def get_log_odds_scale(y: np.ndarray) -> int:
    """The factor from a regression on class indicators to log-odds, roughly; calibration does the rest."""
    return 3 if y.max() == 1 else 5


def fit_gp(x: np.ndarray, y: np.ndarray, seed: int) -> FittedGaussianProcess:
    from scipy.linalg import cho_factor, cho_solve

    x, y = subsample_rows(x, y, MAX_GP_ROWS, seed)
    column_scales, noise_ratio = fit_metric(x, y, seed)
    rows, targets = x * column_scales, np.eye(y.max() + 1)[y]
    kernel = _compute_matern_kernel(np.concatenate(list(iter_squared_distances(rows, rows)))) + noise_ratio * np.eye(
        len(x)
    )
    weights = cho_solve(cho_factor(kernel, check_finite=False), targets - targets.mean(axis=0), check_finite=False)
    to_log_odds = get_log_odds_scale(y)
    return FittedGaussianProcess(column_scales, rows, to_log_odds * weights, to_log_odds * targets.mean(axis=0))


def fit_kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the MAP estimates of signal variance, noise variance and sharpness (inverse squared length scale)."""
    from scipy.optimize import minimize

    targets = np.eye(y.max() + 1)[y][:, int(y.max() == 1) :]
    targets = (targets - targets.mean(axis=0)) / targets.var(axis=0).mean() ** 0.5
    squared = np.concatenate(list(iter_squared_distances(x, x))).clip(0)
    result = minimize(
        compute_kernel_loss, _PRIOR, (squared, targets), "L-BFGS-B", True, options={"maxiter": 6, "ftol": 1e-4}
    )
    return np.exp(result.x) + np.array([0, _MIN_NOISE, 0])


def compute_kernel_loss(
    log_parameters: np.ndarray, squared: np.ndarray, targets: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the negative log posterior and its gradient."""
    from scipy.linalg import lapack

    (signal, noise, sharpness), outputs = np.exp(log_parameters), targets.shape[1]
    distance = np.sqrt(sharpness * squared)
    decay = signal * np.exp(-distance)
    kernel = (1 + distance) * decay
    cholesky, _ = lapack.dpotrf(kernel + (noise + _MIN_NOISE) * np.eye(len(kernel)), lower=True)
    inverse, _ = lapack.dpotri(cholesky, lower=True)
    inverse += np.tril(inverse, -1).T
    weights = inverse @ targets
    slope = (outputs * inverse - weights @ weights.T) / 2
    cost = outputs * np.log(cholesky.diagonal()).sum() + np.vdot(weights, targets) / 2
    gradient = np.array([np.vdot(slope, kernel), noise * slope.trace(), -np.vdot(slope, distance**2 * decay) / 2])
    likelihood_weight = 1 / max(1, outputs / 2)  # the indicators of several classes are far from independent
    return likelihood_weight * cost + (log_parameters - _PRIOR) @ (
        log_parameters - _PRIOR
    ) / 2, likelihood_weight * gradient + log_parameters - _PRIOR


ESTIMATORS = {
    "gp": Estimator(
        title="Gaussian process",
        describe_method=lambda row_count, column_count: (
            "regression on the class indicators with a Matérn 3/2 kernel, whose hyperparameters maximised the "
            "marginal posterior (Rasmussen and Williams 2006)"
        ),
        colour="#AA3355",
        fit=fit_gp,
        runtime=RuntimeModel(0.22, 0.009, 1, 0.3, 0, MAX_GP_ROWS),
        stores_training_rows=True,
        max_rows=MAX_GP_ROWS,
        library="sklearn.tree",
    ),
}
