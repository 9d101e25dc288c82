"""A network's layers as ONNX operators, given their weights in Keras's layout.

Channels stay last between the layers; a runtime cancels the transposes that this puts around each convolution.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dxlab.utils.onnx_graph import Graph, Tensor, open_session


def open_network_session(build_output: Callable[[Tensor], Tensor], shape: tuple[int, ...]) -> Any:
    """Return an onnxruntime session for samples of `shape`, whose input `x` has its channels first."""
    graph = Graph()
    x = graph.add_input("x", np.float32, ["samples", shape[-1], *shape[:-1]], "")
    output = build_output(x.transpose(0, *range(2, len(shape) + 1), 1))
    return open_session(graph.build_model({"y": (output, ["samples", "values"], "")}, {}).SerializeToString())


def apply_channels_first(x: Tensor, kind: str, *others: Any, **attributes: Any) -> Tensor:
    return x.transpose(0, 3, 1, 2).op(kind, *others, **attributes).transpose(0, 2, 3, 1)


def get_window_attributes(
    input_size: Sequence[int], output_size: Sequence[int], window: Sequence[int], strides: Sequence[int]
) -> dict[str, Any]:
    """Return the padding that gives `output_size`, with the odd pixel at the end as in Keras."""
    sides = zip(input_size, output_size, strides, window, strict=True)
    paddings = [max(0, (after - 1) * stride + span - before) for before, after, stride, span in sides]
    pads = [padding // 2 for padding in paddings] + [padding - padding // 2 for padding in paddings]
    return {"kernel_shape": window, "strides": strides, "pads": pads}


def apply_convolution(x: Tensor, kernel: np.ndarray, bias: np.ndarray | None, **attributes: Any) -> Tensor:
    # With an omitted bias as its third input, onnxruntime neither fuses a convolution nor uses its blocked layout.
    biases = () if bias is None else (bias,)
    return apply_channels_first(x, "Conv", kernel.transpose(3, 2, 0, 1), *biases, **attributes)


def apply_activation(x: Tensor, name: str) -> Tensor:
    match name:
        case "linear":
            return x
        case "hard_sigmoid":
            return x.op("HardSigmoid", alpha=1 / 6)
    return x.op({"relu": "Relu", "elu": "Elu", "hard_silu": "HardSwish", "gelu": "Gelu"}[name])


def apply_batch_norm(x: Tensor, shape: Sequence[int], weights: Any, epsilon: float) -> Tensor:
    """`shape` is that of one sample."""
    gamma, beta, mean, variance = weights
    if len(shape) == 3:  # in this form, a runtime folds it into the convolution before it
        gamma, beta = (np.broadcast_to(np.float32(each), mean.shape) for each in (gamma, beta))
        return apply_channels_first(x, "BatchNormalization", gamma, beta, mean, variance, epsilon=epsilon)
    scale = gamma / np.sqrt(variance + epsilon)
    return x * scale + (beta - mean * scale)
