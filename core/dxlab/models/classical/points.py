"""A points score: a few cut-offs in the features' own units, each worth a whole number of points."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.metrics.logistic import add_intercept, fit_logistic_regression
from dxlab.models.estimator import Estimator
from dxlab.models.fitted_estimator import FittedEstimator, FittedLinearModel, split_margin, subsample_rows
from dxlab.models.resources import RuntimeModel
from dxlab.utils.onnx_graph import Tensor
from dxlab.utils.serialization import Key

MAX_ROWS = 10_000
_MAX_COLUMNS = 40
_MAX_POINTS = 5  # for one item
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_MIN_ITEM_ROWS = 5  # on each side of a cut-off
_MIN_SCORE_STATISTIC = 3.0  # chi-squared, for an item to enter
_RIDGE = 1.0
# A value that is typed as the cut-off must reach it in single precision too.
_CUTOFF_TOLERANCE = 1e-6


@dataclass(frozen=True)
class FittedPointsScore(FittedEstimator, tag="points"):
    """Two classes have one score, and more have one each. An item with negative points counts below its cut-off."""

    has_split_points = True

    columns: Annotated[np.ndarray, Key("columns")]  # of each item
    cutoffs: Annotated[np.ndarray, Key("cutoffs")]
    points: Annotated[np.ndarray, Key("points")]  # shape (items, scores), for reaching the cut-off
    weights: Annotated[np.ndarray, Key("weights")]  # shape (scores, classes), from the totals to the class scores
    bias: Annotated[np.ndarray, Key("bias")]

    @property
    def link(self) -> FittedLinearModel:
        return FittedLinearModel(self.weights, self.bias)

    def find_reached_items(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.columns] >= _lower_cutoffs(self.cutoffs)

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        return self.link.compute_scores(self.find_reached_items(x) @ self.points.astype(float))

    def to_onnx(self, x: Tensor) -> Tensor:
        is_reached = x.astype(float).take(self.columns, 1) >= _lower_cutoffs(self.cutoffs)
        return self.link.to_onnx(is_reached.astype(float) @ self.points.astype(float))


def _lower_cutoffs(cutoffs: np.ndarray) -> np.ndarray:
    return cutoffs - _CUTOFF_TOLERANCE * np.abs(cutoffs)


def fit_points(x: np.ndarray, y: np.ndarray, seed: int, *, max_items: int = 8) -> FittedPointsScore:
    x, y = subsample_rows(x, y, MAX_ROWS, seed)
    columns, cutoffs = _list_items(x, y)
    items = (x[:, columns] >= _lower_cutoffs(cutoffs)).astype(float)
    targets = [y == label for label in ([1] if y.max() == 1 else range(y.max() + 1))]
    points = np.column_stack([_assign_points(items, truth, max_items) for truth in targets])
    lines = np.array(
        [
            fit_logistic_regression(add_intercept(totals), truth, ridge=_RIDGE).coefficients
            for totals, truth in zip((items @ points).T, targets, strict=True)
        ]
    )
    used = np.union1d(np.flatnonzero(points.any(axis=1)), points.any(axis=1).argmax())  # never empty, for ONNX
    return FittedPointsScore(
        columns[used],
        cutoffs[used],
        points[used],
        split_margin(np.diag(lines[:, 1])),
        split_margin(lines[None, :, 0])[0],
    )


def _list_items(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the column and the round cut-off of each candidate. A wide table offers its best columns."""
    columns = np.arange(x.shape[1])
    if len(columns) > _MAX_COLUMNS:
        is_high = x > np.median(x, axis=0)
        counts = np.bincount(y)
        rates = np.eye(len(counts))[y].T @ is_high / counts[:, None]
        separation = counts @ (rates - is_high.mean(axis=0)) ** 2 / np.maximum(is_high.var(axis=0), 1e-9)
        columns = np.sort(np.argsort(-separation, kind="stable")[:_MAX_COLUMNS])
    pairs = [(0, 0.0)]
    for column, quantiles in zip(columns, np.quantile(x[:, columns], _QUANTILES, axis=0).T, strict=True):
        values = x[:, column]
        if len(levels := np.unique(values)) <= len(_QUANTILES) + 1:
            cutoffs = levels[1:]
        else:
            if quantiles[0] == levels[0]:  # such as a detection limit, which every value reaches
                quantiles = np.r_[quantiles, levels[1]]
            # Steps of a power of ten that resolve the distance to the nearest other quantile.
            distances = np.abs(quantiles[:, None] - np.r_[quantiles, levels[[0, -1]]])
            digits = -np.floor(np.log10(np.where(distances > 0, distances, np.inf).min(axis=1))).astype(int)
            cutoffs = np.unique(list(map(round, quantiles.tolist(), digits.tolist())))
        counts = (values[:, None] >= _lower_cutoffs(cutoffs)).sum(axis=0)
        pairs += [(int(column), each) for each in cutoffs[np.minimum(counts, len(x) - counts) >= _MIN_ITEM_ROWS]]
    chosen = np.array(pairs[1:] or pairs)
    return chosen[:, 0].astype(int), chosen[:, 1]


def _assign_points(items: np.ndarray, truth: np.ndarray, max_items: int) -> np.ndarray:
    """Select items forwards by the score test, and round their logistic coefficients."""
    chosen: list[int] = []
    while True:
        design = add_intercept(items[:, chosen])
        fit = fit_logistic_regression(design, truth, ridge=_RIDGE)
        fitted = truth - fit.residuals
        weights = fitted * (1 - fitted)
        overlaps = (design.T * weights) @ items
        variances = weights @ items - ((fit.covariance @ overlaps) * overlaps).sum(axis=0) + _RIDGE
        statistics = (fit.residuals @ items) ** 2 / variances
        # An item that the chosen ones determine, such as one's complement, would only evade the penalty.
        products = design.T @ items
        explained = (np.linalg.solve(design.T @ design, products) * products).sum(axis=0)
        statistics[items.sum(axis=0) - explained < 1e-6] = 0
        if len(chosen) == max_items or statistics.max() < _MIN_SCORE_STATISTIC:
            break
        chosen.append(int(statistics.argmax()))
    points = np.zeros(items.shape[1], int)
    if chosen:
        points[chosen] = np.rint(_MAX_POINTS * fit.coefficients[1:] / np.abs(fit.coefficients[1:]).max())
        points //= np.gcd.reduce(points)
    return points


ESTIMATORS = {
    "points": Estimator(
        title="Points score",
        colour="#AA3355",
        fit=fit_points,
        describe_method=lambda row_count, column_count: (
            "up to 8 cut-offs at rounded quantiles of the untransformed predictors, selected forwards by the score "
            "test "
            f"(chi-squared of at least {_MIN_SCORE_STATISTIC:g}) in a ridge logistic regression, whose coefficients "
            f"were scaled to at most {_MAX_POINTS} and rounded to integers (after Sullivan et al. 2004)"
        ),
        runtime=RuntimeModel(0.005, 0.002, 1, 0.3, 1, MAX_ROWS),
        max_rows=MAX_ROWS,
        is_printable=True,
    ),
}
