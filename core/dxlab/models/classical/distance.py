"""Distance-based models, which store training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.models.estimator import LOW_PRIOR_WEIGHT, Estimator
from dxlab.models.fitted_estimator import (
    FittedEstimator,
    compute_smoothed_log,
    split_margin,
    split_onnx_margin,
    subsample_rows,
)
from dxlab.models.resources import RuntimeModel
from dxlab.models.spaces import make_integer_range, make_log_range
from dxlab.utils.onnx_graph import Tensor
from dxlab.utils.serialization import Key

# Both are quadratic in the row count, so larger training sets are subsampled.
MAX_SVM_ROWS = 3_000
MAX_NEIGHBOUR_ROWS = 5_000
_DISTANCES_PER_CHUNK = 500_000


def iter_squared_distances(x: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    centre = rows.mean(axis=0)
    rows = rows - centre
    squared_norms = np.einsum("ij,ij->i", rows, rows)
    step = max(1, _DISTANCES_PER_CHUNK // len(rows))
    rows *= -2
    for start in range(0, len(x), step):
        part = x[start : start + step] - centre
        distances = part @ rows.T
        distances += squared_norms
        distances += np.einsum("ij,ij->i", part, part)[:, None]
        yield distances


def build_onnx_squared_distances(x: Tensor, rows: np.ndarray) -> Tensor:
    centre = rows.mean(axis=0)
    x = x - centre
    rows = rows - centre
    return x @ (-2 * rows.T) + (rows * rows).sum(axis=1) + (x * x).sum(1, keep=True)


@dataclass(frozen=True)
class FittedSVM(FittedEstimator, tag="kernel"):
    is_smooth = True

    rows: Annotated[np.ndarray, Key("rows")]
    weights: Annotated[np.ndarray, Key("weights")]
    bias: Annotated[np.ndarray, Key("bias")]
    gamma: Annotated[float, Key("gamma")]

    def count_training_rows(self) -> int:
        return len(self.rows)

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        margins = [np.exp(-self.gamma * part) @ self.weights for part in iter_squared_distances(x, self.rows)]
        return split_margin(np.concatenate(margins) + self.bias)

    def to_onnx(self, x: Tensor) -> Tensor:
        kernel = (-self.gamma * build_onnx_squared_distances(x, self.rows)).op("Exp")
        return split_onnx_margin(kernel @ self.weights + self.bias, len(self.bias))


def fit_svm(x: np.ndarray, y: np.ndarray, seed: int, *, c: float = 1.0, gamma: float = 1.0) -> FittedSVM:
    """`gamma` is in units of one over the columns' summed variance."""
    from sklearn.svm import SVC

    x, y = subsample_rows(x, y, MAX_SVM_ROWS, seed)
    gamma /= x.var(axis=0).sum() or 1.0
    kernel = np.exp(-gamma * np.concatenate(list(iter_squared_distances(x, x))))
    targets = [1] if y.max() == 1 else range(y.max() + 1)
    weights, bias = np.zeros((len(x), len(targets))), np.zeros(len(targets))
    for column, target in enumerate(targets):
        model = SVC(C=c, kernel="precomputed").fit(kernel, y == target)
        weights[model.support_, column], bias[column] = model.dual_coef_[0], model.intercept_[0]
    support = weights.any(axis=1)
    # A margin of one is about two in log-odds.
    return FittedSVM(x[support], 2 * weights[support], 2 * bias, gamma)


@dataclass(frozen=True)
class FittedNearestNeighbours(FittedEstimator, tag="neighbours"):
    rows: Annotated[np.ndarray, Key("rows")]
    labels: Annotated[np.ndarray, Key("labels")]
    neighbours: Annotated[int, Key("neighbours")]

    def count_training_rows(self) -> int:
        return len(self.rows)

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        one_hot = np.eye(self.labels.max() + 1)[self.labels]
        fractions = []
        for distances in iter_squared_distances(x, self.rows):
            farthest = np.partition(distances, self.neighbours - 1, axis=1)[:, self.neighbours - 1, None]
            # Rows tied with the last neighbour all vote; otherwise rounding would pick among them.
            votes = (distances <= farthest + 1e-9 * (1 + np.abs(farthest))) @ one_hot
            fractions.append(votes / votes.sum(axis=1, keepdims=True))
        return compute_smoothed_log(np.concatenate(fractions), 1 / self.neighbours)

    def to_onnx(self, x: Tensor) -> Tensor:
        distances = build_onnx_squared_distances(x, self.rows)
        farthest = distances.smallest(self.neighbours, 1).max(1, keep=True)
        is_neighbour = distances <= farthest + 1e-9 * (1 + abs(farthest))
        votes = is_neighbour.astype(float) @ np.eye(self.labels.max() + 1)[self.labels]
        return (votes / votes.sum(1, keep=True) + 1 / self.neighbours).op("Log")


def fit_knn(x: np.ndarray, y: np.ndarray, seed: int, *, neighbours: int | None = None) -> FittedNearestNeighbours:
    x, y = subsample_rows(x, y, MAX_NEIGHBOUR_ROWS, seed)
    return FittedNearestNeighbours(x, y, min(len(x), neighbours or round(len(x) ** 0.5)))


ESTIMATORS = {
    "svm": Estimator(
        title="SVM",
        describe_method=lambda row_count, column_count: (
            "a support vector machine (Cortes and Vapnik 1995) with C = 1 and a radial basis kernel, whose gamma was "
            "the inverse of the total variance"
        ),
        colour="#AA4499",
        fit=fit_svm,
        space={"c": make_log_range(0.03, 300, 1e4), "gamma": make_log_range(0.01, 10)},
        runtime=RuntimeModel(0.039, 0.008, 2, 0.4, 0.6, MAX_SVM_ROWS),
        prior_weight=LOW_PRIOR_WEIGHT,
        stores_training_rows=True,
        max_rows=MAX_SVM_ROWS,
        library="sklearn.svm",
    ),
    "knn": Estimator(
        title="Nearest neighbours",
        describe_method=lambda row_count, column_count: "as many neighbours as the square root of the training size",
        colour="#CC6677",
        fit=fit_knn,
        space={"neighbours": make_integer_range(1, 60, 5_000)},
        runtime=RuntimeModel(0.003, 0.01, 2, 0.4, 0, MAX_NEIGHBOUR_ROWS),
        prior_weight=LOW_PRIOR_WEIGHT,
        stores_training_rows=True,
        max_rows=MAX_NEIGHBOUR_ROWS,
    ),
}
