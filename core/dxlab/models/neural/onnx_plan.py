"""A network's plan of layers as an ONNX graph. Only a backbone needs Keras, whose import takes seconds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dxlab.models.neural.architecture import Layer
from dxlab.models.neural.keras_model import SHARED_MODEL_LOCK, get_shared_model, require_known_layer, set_flat_weights
from dxlab.models.neural.onnx_backbones import convert_keras_model
from dxlab.models.neural.onnx_operators import (
    apply_activation,
    apply_batch_norm,
    apply_channels_first,
    apply_convolution,
    get_window_attributes,
)
from dxlab.utils.onnx_graph import Tensor, concatenate

_BATCH_NORM_EPSILON = 1e-3  # Keras's default


def convert_plan(plan: Sequence[Layer], weights: np.ndarray, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Return the output of `build_model(plan, shape)` with the flat `weights`, as a graph of the batch `x`."""
    converter = _PlanConverter(weights, shape)
    for kind, options in plan:
        require_known_layer(kind, options)
        x = converter.convert_layer(kind, options, x)
    if len(converter.weights):
        raise ValueError(f"{len(converter.weights)} of the network's {len(weights)} weights belong to no layer")
    return x


class _PlanConverter:
    """Tracks the weights that are not yet used, and the shape of one sample after the last layer."""

    def __init__(self, weights: np.ndarray, shape: tuple[int, ...]) -> None:
        self.weights = weights
        self.shape = shape

    def convert_layer(self, kind: str, options: Mapping[str, Any], x: Tensor) -> Tensor:
        *size, channels = self.shape
        match kind:
            case "Conv2D":
                side, filters = options["kernel_size"], options["filters"]
                window = self._advance_window(side, options["strides"], filters)
                kernel = self._take_weights(side, side, channels, filters)
                x = apply_convolution(x, kernel, self._take_weights(filters) if options["use_bias"] else None, **window)
            case "MaxPooling2D":
                window = self._advance_window(options["pool_size"], options["pool_size"], channels)
                x = apply_channels_first(x, "MaxPool", **window)
            case "Dense":
                self.shape = (options["units"],)
                x = x @ self._take_weights(channels, *self.shape) + self._take_weights(*self.shape)
            case "BatchNormalization":
                x = apply_batch_norm(x, self.shape, self._take_weights(4, channels), _BATCH_NORM_EPSILON)
            case "LevelAndContrast":
                self.shape = (*size, 2 * channels)
                level = x.astype(float).mean(1, 2, keep=True).astype(np.float32)
                x = self.convert_layer("BatchNormalization", {}, concatenate([x - level, x * 0 + level], 3))
            case "GlobalAveragePooling2D":
                self.shape = (channels,)
                x = x.mean(1, 2)
            case "AverageAndMaximum":
                self.shape = (2 * channels,)
                x = concatenate([x.mean(1, 2), x.max(1, 2)], 1)
            case "Flatten":
                self.shape = (math.prod(self.shape),)
                x = x.reshape(-1, *self.shape)
            case "SplitFrames":
                self.shape = (*size, channels // options["count"])
                frames = x.reshape(-1, *size, options["count"], self.shape[-1])
                x = frames.transpose(0, 3, 1, 2, 4).reshape(-1, *self.shape)
            case "PoolFrames":
                self.shape = (3 * channels,)
                frames = x.reshape(-1, options["count"], channels)
                trend = frames * np.linspace(-1, 1, options["count"])[:, None]
                x = concatenate([frames.mean(1), frames.max(1), trend.mean(1)], 1)
            case "Trunk":
                with SHARED_MODEL_LOCK:
                    backbone = get_shared_model([(kind, dict(options))], self.shape)
                    set_flat_weights(backbone, self._take_weights(backbone.count_params()))
                    self.shape = backbone.output.shape[1:]
                    x = convert_keras_model(backbone, x)
        return apply_activation(x, options.get("activation", "linear"))

    def _take_weights(self, *shape: int) -> np.ndarray:
        taken, self.weights = np.split(self.weights, [math.prod(shape)])
        return taken.reshape(shape)

    def _advance_window(self, side: int, stride: int, channels: int) -> dict[str, Any]:
        """Return the attributes of a square window with Keras's "same" padding, and update `shape`."""
        input_size = self.shape[:2]
        self.shape = (*(-(-length // stride) for length in input_size), channels)
        return get_window_attributes(input_size, self.shape[:2], (side, side), (stride, stride))
