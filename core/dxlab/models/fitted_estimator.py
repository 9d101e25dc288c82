"""`FittedEstimator`: the result of a fit, which maps a feature matrix to one score per class."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from dxlab.utils.errors import InputError
from dxlab.utils.onnx_graph import Tensor
from dxlab.utils.serialization import Key, Serializable


class FittedEstimator(Serializable):
    is_smooth: ClassVar[bool] = False  # whether rounding a feature changes the scores only slightly
    has_split_points: ClassVar[bool] = False  # which lie at or between training values, as the model card states

    def count_training_rows(self) -> int:
        """Return the number of training rows that this object stores."""
        return 0

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        """Return scores of shape (rows, classes): approximate log-probabilities, before calibration."""
        raise NotImplementedError

    def to_onnx(self, x: Tensor) -> Tensor:
        """Return `compute_scores` as a graph of `x`, of shape (rows, columns). The default raises `InputError`."""
        raise InputError(f"the fitted model '{self.tag}' has no ONNX converter")


def split_margin(margin: np.ndarray) -> np.ndarray:
    """Return `margin` with shape (rows, classes). A binary margin m becomes (-m/2, m/2)."""
    margin = np.asarray(margin, dtype=float).reshape(len(margin), -1)
    return np.hstack([-margin, margin]) / 2 if margin.shape[1] == 1 else margin


def split_onnx_margin(margin: Tensor, output_count: int) -> Tensor:
    """`split_margin` as a graph."""
    return margin * [-0.5, 0.5] if output_count == 1 else margin


def compute_smoothed_log(fractions: np.ndarray, smoothing: float) -> np.ndarray:
    """Convert vote `fractions` to scores. `smoothing` keeps the scores of a unanimous vote finite."""
    return np.log(fractions + smoothing)


def subsample_rows(x: np.ndarray, y: np.ndarray, max_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `max_rows` random rows, and one more for each class that they lack."""
    if len(x) <= max_rows:
        return x, y
    order = np.random.default_rng(seed).permutation(len(x))
    chosen = np.union1d(order[:max_rows], order[np.unique(y[order], return_index=True)[1]])
    return x[chosen], y[chosen]


@dataclass(frozen=True)
class FittedLinearModel(FittedEstimator, tag="linear"):
    is_smooth = True

    weights: Annotated[np.ndarray, Key("weights")]
    bias: Annotated[np.ndarray, Key("bias")]

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights + self.bias

    def to_onnx(self, x: Tensor) -> Tensor:
        return x.astype(float) @ self.weights + self.bias
