"""Building, weighting and running a network in Keras, from its plan of layers."""

import itertools
import json
import re
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from dxlab.models.neural.architecture import Layer
from dxlab.models.neural.backbone_adapter import attach_backbone
from dxlab.models.neural.backend import find_device, load_keras
from dxlab.models.neural.batching import choose_batch_size, map_batches
from dxlab.models.neural.weights import get_weights_path

# A saved model names its layers, so only these can be built; none of them runs code from a file.
_LAYERS = {
    "Activation",
    "BatchNormalization",
    "Conv2D",
    "Dense",
    "Dropout",
    "Flatten",
    "GlobalAveragePooling2D",
    "MaxPooling2D",
}
_COMPOSITE_LAYERS = {"AverageAndMaximum", "LevelAndContrast", "PoolFrames", "SplitFrames", "Trunk"}
_ARGUMENTS = {
    "activation",
    "bias",
    "dtype",
    "filters",
    "kernel_size",
    "l1",
    "momentum",
    "padding",
    "pool_size",
    "rate",
    "strides",
    "units",
    "use_bias",
}
# The file format has a ResNet's shortcut after its main branch, and a transformer's query after its key.
_SAVED_AFTER_NEXT_LAYER = re.compile(r"stack\d+_block\d+_0_(conv|bn)$|/attention/query$")
SHARED_MODEL_LOCK = threading.RLock()

View = tuple[bool, int]  # whether flipped, and the number of 90° rotations
IDENTITY_VIEW = (False, 0)


def require_known_layer(kind: str, options: Mapping[str, Any]) -> None:
    if kind not in _COMPOSITE_LAYERS and not (kind in _LAYERS and options.keys() <= _ARGUMENTS):
        raise ValueError(f"a network may not hold the layer {kind}{options}")


def build_model(plan: list[Layer], shape: tuple[int, ...], policy: str = "float32", *, pretrained: bool = False) -> Any:
    """With `pretrained`, also load the backbone's weights from the workspace if `plan` has a pretrained one."""
    keras = load_keras()
    x = inputs = keras.Input(shape)
    for kind, options in plan:
        require_known_layer(kind, options)
        if kind == "LevelAndContrast":
            # Skin temperature varies by degrees between rooms and by tenths near a tumour, so each is scaled apart.
            level = keras.ops.mean(x, axis=(1, 2), keepdims=True)
            both = keras.ops.concatenate([x - level, keras.ops.zeros_like(x) + level], axis=-1)
            x = keras.layers.BatchNormalization(momentum=0.9)(both)
        elif kind == "AverageAndMaximum":
            pools = (keras.layers.GlobalAveragePooling2D, keras.layers.GlobalMaxPooling2D)
            x = keras.layers.Concatenate(dtype=policy)([pool(dtype=policy)(x) for pool in pools])
        elif kind == "SplitFrames":
            height, width, channels = x.shape[1], x.shape[2], x.shape[3] // options["count"]
            frames = keras.ops.reshape(x, (-1, height, width, options["count"], channels))
            x = keras.ops.reshape(keras.ops.transpose(frames, (0, 3, 1, 2, 4)), (-1, height, width, channels))
        elif kind == "PoolFrames":
            # The mean and the maximum ignore the order of the frames, and the trend over them does not.
            frames = keras.ops.cast(keras.ops.reshape(x, (-1, options["count"], x.shape[1])), "float32")
            trend = frames * np.linspace(-1, 1, options["count"], dtype=np.float32)[:, None]
            x = keras.ops.concatenate(
                [keras.ops.mean(frames, 1), keras.ops.max(frames, 1), keras.ops.mean(trend, 1)], -1
            )
        elif kind == "Trunk":
            weights_path = get_weights_path(options["name"]) if pretrained and options["pretrained"] else None
            x = attach_backbone(x, options, weights_path, policy)
        else:
            arguments = {"dtype": policy} | options
            if "l1" in options:
                arguments["kernel_regularizer"] = keras.regularizers.L1(arguments.pop("l1"))
            if "bias" in options:
                arguments["bias_initializer"] = keras.initializers.Constant(arguments.pop("bias"))
            x = getattr(keras.layers, kind)(**arguments)(x)
    model = keras.Model(inputs, x)
    for layer in model.layers:
        if hasattr(layer, "momentum"):  # a backbone's default, up to 0.9997, suits weeks of training
            layer.momentum = min(layer.momentum, 0.9)
    return model


def _list_saved_variables(model: Any) -> list[Any]:
    """Return the weights in the order of the file format."""
    layers = itertools.groupby(model.weights, lambda variable: variable.path.rpartition("/")[0])
    ranked = [
        (index + 1.5 * bool(_SAVED_AFTER_NEXT_LAYER.search(path)), list(variables))
        for index, (path, variables) in enumerate(layers)
    ]
    return [variable for _, variables in sorted(ranked, key=lambda each: each[0]) for variable in variables]


def get_flat_weights(model: Any) -> np.ndarray:
    return np.concatenate([variable.numpy().ravel() for variable in _list_saved_variables(model)])


def set_flat_weights(model: Any, flat: np.ndarray) -> None:
    variables = _list_saved_variables(model)
    ends = np.cumsum([np.prod(variable.shape) for variable in variables])
    for variable, part in zip(variables, np.split(flat, ends[:-1]), strict=True):
        variable.assign(part.reshape(variable.shape))


def compute_outputs(model: Any, x: Any, views: Sequence[View] = (IDENTITY_VIEW,)) -> np.ndarray:
    """Return the mean output over `views`."""

    def predict_batch(batch: np.ndarray) -> np.ndarray:
        return np.mean([model.predict_on_batch(apply_view(batch, *view, axes=(1, 2)).copy()) for view in views], axis=0)

    return map_batches(predict_batch, x, choose_batch_size(model, len(x), find_device().data_bytes))


def apply_view(array: np.ndarray, is_flipped: bool, rotations: int, axes: tuple[int, int] = (-2, -1)) -> np.ndarray:
    """`axes` are the height and the width. Copying the result is several times faster if they are the last two."""
    if (is_flipped, rotations) == IDENTITY_VIEW:
        return array
    return np.rot90(np.flip(array, axes[1]) if is_flipped else array, rotations, axes)


def configure_jit(model: Any) -> Any:
    model.jit_compile = load_keras().backend.backend() == "jax"
    return model


def get_shared_model(plan: Sequence[Layer], shape: tuple[int, ...]) -> Any:
    """Built and compiled once for all networks of one shape. Hold `SHARED_MODEL_LOCK` while using its weights."""
    return _build_cached_model(json.dumps(plan), shape)


@lru_cache(maxsize=2)
def _build_cached_model(plan_json: str, shape: tuple[int, ...]) -> Any:
    return configure_jit(build_model(json.loads(plan_json), shape))
