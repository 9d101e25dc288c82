"""Keras's optimisers as pure functions of one parameter vector.

Keras's own have no stateless form on TensorFlow, and they launch their kernels once for each tensor.
"""

from typing import Any

import numpy as np

from dxlab.models.neural.architecture import Architecture

_EPSILON = 1e-7
_MOMENTUM = 0.9
_ADAM_DECAY = 0.999
_RMSPROP_DECAY = 0.9
_FINAL_RATE_FRACTION = 0.02  # of the initial learning rate

MOMENT_COUNTS = {"adam": 2, "rmsprop": 1, "sgd": 1}


def compute_step_sizes(architecture: Architecture, epoch: int, steps: np.ndarray) -> np.ndarray:
    """Return the learning rate at each of `steps`, counted from 0 over all epochs, with Adam's bias correction."""
    if architecture.schedule == "cosine":
        cosine = (1 + np.cos(np.pi * epoch / architecture.epochs)) / 2
        factors = np.full(len(steps), _FINAL_RATE_FRACTION + (1 - _FINAL_RATE_FRACTION) * cosine)
    else:
        factors = 0.8 ** (steps // 1_000)
    if architecture.optimiser == "adam":
        factors = factors * np.sqrt(1 - _ADAM_DECAY ** (steps + 1)) / (1 - _MOMENTUM ** (steps + 1))
    return (architecture.learning_rate * factors).astype(np.float32)


def apply_gradient(
    ops: Any, optimiser: str, parameters: Any, moments: list[Any], gradient: Any, step_size: Any
) -> tuple[Any, list[Any]]:
    """Return the updated `parameters` and `moments`."""
    if optimiser == "sgd":
        velocity = _MOMENTUM * moments[0] - step_size * gradient
        return parameters + velocity, [velocity]
    decay = _ADAM_DECAY if optimiser == "adam" else _RMSPROP_DECAY
    square = decay * moments[0] + (1 - decay) * gradient * gradient
    if optimiser == "rmsprop":
        return parameters - step_size * gradient / ops.sqrt(square + _EPSILON), [square]
    mean = _MOMENTUM * moments[1] + (1 - _MOMENTUM) * gradient
    return parameters - step_size * mean / (ops.sqrt(square) + _EPSILON), [square, mean]
