"""Linear regression used as a score, logistic regression, and a logistic generalised additive model (GAM)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.models.estimator import DRAFT_FACTOR, LOW_PRIOR_WEIGHT, Estimator
from dxlab.models.fitted_estimator import FittedLinearModel, split_margin, subsample_rows
from dxlab.models.resources import RuntimeModel
from dxlab.models.spaces import make_log_range
from dxlab.utils.onnx_graph import Tensor, concatenate
from dxlab.utils.serialization import Key

MAX_ADDITIVE_ROWS = 20_000
_MAX_SMOOTH_TERMS = 100
_MAX_ITERATIONS = 300  # only unscaled features need as many
_KNOTS = np.linspace(-1.5, 1.5, 5)  # in standard deviations


def fit_linear(x: np.ndarray, y: np.ndarray, seed: int, *, ridge: float = 1.0) -> FittedLinearModel:
    from sklearn.linear_model import Ridge

    # A slight ridge, since expand and polynomial make more columns than there are patients.
    model = Ridge(alpha=ridge).fit(x, np.eye(y.max() + 1)[y])
    # Near one half, a change in probability is a quarter of that in log-odds, shared by two classes.
    return FittedLinearModel(2 * model.coef_.T, 2 * model.intercept_)


def _get_default_c(column_count: int) -> float:
    """Regularise more strongly with more columns, since each is expected to carry less signal."""
    return min(1.0, 10 / column_count)


def fit_logistic(
    x: np.ndarray, y: np.ndarray, seed: int, *, c: float | None = None, max_iterations: int = _MAX_ITERATIONS
) -> FittedLinearModel:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=c or _get_default_c(x.shape[1]), max_iter=max_iterations).fit(x, y)
    return FittedLinearModel(split_margin(model.coef_.T), split_margin(model.intercept_[None])[0])


@dataclass(frozen=True)
class FittedAdditiveModel(FittedLinearModel, tag="additive"):
    smooth_columns: Annotated[np.ndarray, Key("curved")]
    knots: Annotated[np.ndarray, Key("knots")]  # for each smooth column, in its own units
    widths: Annotated[np.ndarray, Key("widths")]

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        width = x.shape[1]
        basis = _compute_tanh_basis(x[:, self.smooth_columns], self.knots, self.widths)
        return x @ self.weights[:width] + basis @ self.weights[width:] + self.bias

    def to_onnx(self, x: Tensor) -> Tensor:
        if self.smooth_columns.size:
            basis = ((x.take(self.smooth_columns, 1).new_axes(2) - self.knots) / self.widths[:, None]).op("Tanh")
            x = concatenate([x, basis.reshape(0, self.knots.size)], 1)
        return super().to_onnx(x)


def _compute_tanh_basis(x: np.ndarray, knots: np.ndarray, widths: np.ndarray) -> np.ndarray:
    return np.tanh((x[:, :, None] - knots) / widths[:, None]).reshape(len(x), -1)


def fit_additive(
    x: np.ndarray, y: np.ndarray, seed: int, *, c: float | None = None, flexibility: float = 0.4
) -> FittedAdditiveModel:
    """Fit a linear term plus a tanh basis per column. In a wide table, only the most discriminative get a basis."""
    x, y = subsample_rows(x, y, MAX_ADDITIVE_ROWS, seed)
    mean, std = x.mean(axis=0), x.std(axis=0)
    smooth_columns = np.flatnonzero(((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0))
    class_means = np.stack([x[y == label].mean(axis=0) for label in range(y.max() + 1)])
    separation = np.bincount(y) @ ((class_means - mean)[:, smooth_columns] / std[smooth_columns]) ** 2
    smooth_columns = np.sort(smooth_columns[np.argsort(-separation, kind="stable")[:_MAX_SMOOTH_TERMS]])
    knots, widths = mean[smooth_columns, None] + std[smooth_columns, None] * _KNOTS, std[smooth_columns] / 2
    # A column that is scaled down needs a larger weight for the same effect, and so is penalised more.
    column_scales = np.r_[np.full(x.shape[1], 0.5), np.full(knots.size, flexibility)]
    columns = np.hstack([x, _compute_tanh_basis(x[:, smooth_columns], knots, widths)]) * column_scales
    fitted = fit_logistic(columns, y, seed, c=c or _get_default_c(x.shape[1]))
    return FittedAdditiveModel(fitted.weights * column_scales[:, None], fitted.bias, smooth_columns, knots, widths)


ESTIMATORS = {
    "linear": Estimator(
        title="Linear regression",
        describe_method=lambda row_count, column_count: "ridge regression on the class indicators, with a penalty of 1",
        colour="#88CCEE",
        fit=fit_linear,
        space={"ridge": make_log_range(0.01, 1e4)},
        runtime=RuntimeModel(0, 0.0002, 1, 1.1, 0),
        prior_weight=LOW_PRIOR_WEIGHT,
        library="sklearn.linear_model",
    ),
    "logistic": Estimator(
        title="Logistic regression",
        describe_method=lambda row_count, column_count: f"an L2 penalty with C = {_get_default_c(column_count):.2g}",
        colour="#0077BB",
        fit=fit_logistic,
        get_draft_hyperparameters=lambda *shape: {"max_iterations": _MAX_ITERATIONS // DRAFT_FACTOR},
        space={"c": make_log_range(1e-4, 100)},
        runtime=RuntimeModel(0.0003, 0.0005, 1, 0.7, 1),
        library="sklearn.linear_model",
    ),
    "additive": Estimator(
        title="Logistic GAM",
        describe_method=lambda row_count, column_count: (
            f"a linear term and {len(_KNOTS)} hyperbolic-tangent basis functions for each predictor, with an L2 "
            "penalty "
            f"of C = {_get_default_c(column_count):.2g}"
        ),
        colour="#33BBEE",
        fit=fit_additive,
        space={"c": make_log_range(1e-3, 30), "flexibility": make_log_range(0.03, 3)},
        runtime=RuntimeModel(0.009, 0.002, 1, 0.5, 1.3, MAX_ADDITIVE_ROWS),
        max_rows=MAX_ADDITIVE_ROWS,
        library="sklearn.linear_model",
    ),
}
