"""A backbone's Keras layers as an ONNX graph, on any back end."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from dxlab.models.neural.backbones import expand_composite, is_composite
from dxlab.models.neural.onnx_operators import (
    apply_activation,
    apply_batch_norm,
    apply_channels_first,
    apply_convolution,
    get_window_attributes,
)
from dxlab.utils.compat.keras import replay_model
from dxlab.utils.errors import InputError
from dxlab.utils.onnx_graph import Tensor, concatenate


def convert_keras_model(model: Any, x: Tensor) -> Tensor:
    return replay_model(model, x, _get_converter)


def _get_converter(step: Any) -> Callable[..., Tensor]:
    kind = type(step).__name__
    if is_composite(step):
        return lambda x, **options: convert_keras_model(expand_composite(step), x)
    if kind not in _CONVERTERS:
        raise InputError(f"dxlab cannot write the layer {kind} in ONNX")
    return lambda *inputs, **options: _CONVERTERS[kind](step, *(inputs or [options["query"]]))


def _get_window_attributes(layer: Any, size: tuple[int, int]) -> dict[str, Any]:
    return get_window_attributes(layer.input.shape[1:3], layer.output.shape[1:3], size, layer.strides)


def _convert_convolution(layer: Any, x: Tensor) -> Tensor:
    """`layer` is a standard, depthwise or separable convolution."""
    kernels = layer.get_weights()
    bias = kernels.pop() if layer.use_bias else None
    height, width, channels, _ = kernels[0].shape
    options = _get_window_attributes(layer, (height, width))
    if hasattr(layer, "depth_multiplier"):
        kernels[0], options["group"] = kernels[0].reshape(height, width, 1, -1), channels
    for kernel in kernels:
        x = apply_convolution(x, kernel, bias if kernel is kernels[-1] else None, **options)
        options = {}
    return _convert_activation(layer, x)


def _convert_dense(layer: Any, x: Tensor) -> Tensor:
    kernel, *bias = layer.get_weights()
    return _convert_activation(layer, sum(bias, x @ kernel))


def _convert_self_attention(layer: Any, x: Tensor) -> Tensor:
    def project_heads(dense: Any, *order: int, scale: float = 1.0) -> Tensor:
        kernel, bias = (weights * np.float32(scale) for weights in dense.get_weights())
        return (x @ kernel.reshape(len(kernel), -1) + bias.ravel()).reshape(0, 0, *bias.shape).transpose(*order)

    queries = project_heads(layer.query_dense, 0, 2, 1, 3, scale=layer.key_dim**-0.5)
    attention = (queries @ project_heads(layer.key_dense, 0, 2, 3, 1)).op("Softmax", axis=-1)
    heads = (attention @ project_heads(layer.value_dense, 0, 2, 1, 3)).transpose(0, 2, 1, 3)
    kernel, bias = layer.output_dense.get_weights()
    return heads.reshape(0, 0, -1) @ kernel.reshape(-1, len(bias)) + bias


def _convert_activation(layer: Any, x: Tensor) -> Tensor:
    return apply_activation(x, layer.activation.__name__)


def _convert_batch_norm(layer: Any, x: Tensor) -> Tensor:
    *learned, mean, variance = layer.get_weights()
    gamma = learned[0] if layer.scale else 1
    beta = learned[-1] if layer.center else 0
    return apply_batch_norm(x, layer.input.shape[1:], (gamma, beta, mean, variance), layer.epsilon)


def _pad_sides(x: Tensor, sides: Any) -> Tensor:
    (top, bottom), (left, right) = sides
    return x.op("Pad", [0, top, left, 0, 0, bottom, right, 0])


def _convert_resizing(layer: Any, x: Tensor) -> Tensor:
    sizes = x.graph.add_integers([x.length(), layer.input.shape[3], layer.height, layer.width])
    return apply_channels_first(x, "Resize", None, None, sizes, mode="linear")


def _convert_tokens(layer: Any, patches: Tensor) -> Tensor:
    (positions,), (class_token,) = layer.get_weights()
    added = np.vstack([class_token + positions[:1], layer.resampling @ positions[1:]])
    return patches.reshape(0, -1, added.shape[1]).op("Pad", [0, 1, 0, 0, 0, 0]) + added


def _convert_slice(step: Any, x: Tensor, key: tuple[slice, ...]) -> Tensor:
    for axis, part in enumerate(key):
        x = x.cut(axis, part.start or 0, part.stop or np.iinfo(np.int64).max)
    return x


def _convert_merge(combine: Callable[[Any, Any], Tensor], step: Any, *inputs: Any) -> Tensor:
    """The layer takes a list, and the operation of the same name two arguments."""
    operands = inputs[0] if len(inputs) == 1 else inputs
    return reduce(combine, (each.numpy() if hasattr(each, "numpy") else each for each in operands))


_CONVERTERS: dict[str, Callable[..., Tensor]] = {
    **dict.fromkeys(("Conv2D", "DepthwiseConv2D", "SeparableConv2D"), _convert_convolution),
    **dict.fromkeys(("Dropout", "Identity"), lambda step, x: x),
    "Activation": _convert_activation,
    "Add": partial(_convert_merge, operator.add),
    "AveragePooling2D": lambda step, x: apply_channels_first(
        x, "AveragePool", **_get_window_attributes(step, step.pool_size)
    ),
    "BatchNormalization": _convert_batch_norm,
    "Concatenate": lambda step, parts: concatenate(parts, step.axis),
    "Cropping2D": lambda step, x: _pad_sides(x, np.negative(step.cropping)),
    "CustomScaleLayer": lambda step, pair: pair[0] + pair[1] * step.scale,
    "Dense": _convert_dense,
    "GetItem": _convert_slice,
    "GlobalAveragePooling2D": lambda step, x: x.mean(1, 2, keep=step.keepdims),
    "LayerNormalization": lambda step, x: x.op("LayerNormalization", *step.get_weights(), epsilon=step.epsilon),
    "MaxPooling2D": lambda step, x: apply_channels_first(x, "MaxPool", **_get_window_attributes(step, step.pool_size)),
    "Mean": lambda step, x: x.astype(float).mean(*step.axis, keep=step.keepdims).astype(np.float32),
    "MultiHeadAttention": _convert_self_attention,
    "Multiply": partial(_convert_merge, operator.mul),
    "ReLU": lambda step, x: x.clip(0, step.max_value or math.inf),
    "Repeat": lambda step, x: x.take(np.arange(step.input.shape[step.axis]).repeat(step.repeats), step.axis),
    "Rescaling": lambda step, x: x * step.scale + step.offset,
    "Reshape": lambda step, x: x.reshape(-1, *step.output.shape[1:]),
    "Resizing": _convert_resizing,
    "Take": lambda step, x, positions: x.take(positions, step.axis),
    "Tokens": _convert_tokens,
    "Transpose": lambda step, x: x.transpose(*step.axes),
    "ZeroPadding2D": lambda step, x: _pad_sides(x, step.padding),
}
