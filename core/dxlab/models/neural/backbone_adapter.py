"""Adapting a backbone to images of any size and channel count, and to dxlab's classification head."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, KERAS_BACKBONES
from dxlab.models.neural.backbones import apply_hub_backbone
from dxlab.models.neural.backend import load_keras


def attach_backbone(x: Any, options: Mapping[str, Any], weights_path: Path | None, policy: str) -> Any:
    """Return the feature maps of the backbone that `options`, of a plan's layer "Trunk", describes.

    Pretrained weights take three channels, so channels are processed in triplets and the outputs concatenated.
    """
    name, min_side, pretrained = options["name"], options["least"], options["pretrained"]
    keras = load_keras()
    spec = BACKBONE_SPECS[name]
    channels = x.shape[3]
    triplet_count = -(-channels // 3) if pretrained else 1
    with _set_dtype_policy(policy):
        if (size := spec.compute_input_size(x.shape[1], x.shape[2], min_side)) != x.shape[1:3]:
            x = keras.layers.Resizing(*size)(x)
        if pretrained:
            x = _convert_to_pretraining_range(x, triplet_count, *spec.channel_statistics)
        if name in KERAS_BACKBONES:
            with warnings.catch_warnings(action="ignore"):  # about sizes and channels other than ImageNet's
                constructor = getattr(keras.applications, spec.title)
                model = constructor(include_top=False, weights=None, input_tensor=x, input_shape=x.shape[1:])
            if weights_path:
                model.load_weights(weights_path)
            x = model.output
        else:
            x = apply_hub_backbone(x, spec, weights_path, policy, multilevel=options.get("multilevel", False))
        if triplet_count > 1:
            transposed = keras.ops.transpose(keras.ops.reshape(x, (-1, triplet_count, *x.shape[1:])), (0, 2, 3, 1, 4))
            x = keras.ops.reshape(transposed, (-1, *x.shape[1:3], triplet_count * x.shape[3]))
    return x


def _convert_to_pretraining_range(x: Any, triplet_count: int, mean: tuple[float, ...], std: tuple[float, ...]) -> Any:
    """Map `x` from [-1, 1] to the pretraining range. The last channel is repeated to complete a triplet."""
    keras = load_keras()
    height, width, channels = x.shape[1:]
    order = np.minimum(np.arange(3 * triplet_count), channels - 1).reshape(-1, 3)
    is_bgr = mean[0] < mean[2]
    x = keras.ops.take(x, (order[:, ::-1] if is_bgr else order).ravel().tolist(), axis=3)
    if triplet_count > 1:
        transposed = keras.ops.transpose(keras.ops.reshape(x, (-1, height, width, triplet_count, 3)), (0, 3, 1, 2, 4))
        x = keras.ops.reshape(transposed, (-1, height, width, 3))
    scale, offset = 0.5 / np.array(std), (0.5 - np.array(mean)) / std
    return keras.layers.Rescaling(scale.tolist(), offset.tolist())(x)


@contextmanager
def _set_dtype_policy(name: str) -> Iterator[None]:
    config = load_keras().config
    previous = config.dtype_policy()
    config.set_dtype_policy(name)
    try:
        yield
    finally:
        config.set_dtype_policy(previous)
