"""Backbones from KerasHub, unrolled into one flat graph that Grad-CAM and the ONNX converter can traverse."""

import io
import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dxlab.models.neural.backbone_specs import HUB_WEIGHTS_FILE, BackboneSpec
from dxlab.models.neural.backend import load_keras
from dxlab.utils.compat.keras import replay_model


def apply_hub_backbone(x: Any, spec: BackboneSpec, weights_path: Path | None, policy: str, *, multilevel: bool) -> Any:
    """Return the feature maps of `x`. With `multilevel`, a transformer's come from three depths."""
    shape = (spec.patch, spec.patch, 3) if spec.is_transformer else x.shape[1:]
    backbone = _load_hub_model(spec, weights_path, shape, policy)
    if spec.is_transformer:
        return _apply_transformer(x, backbone, spec, multilevel)
    return replay_model(backbone, x, _inline_layer)


def is_composite(layer: Any) -> bool:
    """Whether `layer` is one of KerasHub's blocks, whose `call` consists of standard layers and operations."""
    return type(layer).__module__.startswith("keras_hub.")


def expand_composite(block: Any) -> Any:
    """Return the layers and operations of `block` as a functional model."""
    keras = load_keras()
    inputs = keras.Input(batch_shape=block.input.shape, dtype=block.input.dtype)
    return keras.Model(inputs, block.call(inputs))


def _load_hub_model(spec: BackboneSpec, weights_path: Path | None, shape: tuple[int, ...], policy: str) -> Any:
    """KerasHub reads a local directory, so it contacts no server."""
    load_keras()
    import keras_hub

    with tempfile.TemporaryDirectory() as directory, redirect_stdout(io.StringIO()):  # it prints each ported tensor
        Path(directory, "config.json").write_text(json.dumps(spec.hub_config))
        if weights_path:
            shutil.copyfile(weights_path, Path(directory, HUB_WEIGHTS_FILE))
        return keras_hub.models.Backbone.from_preset(
            directory, load_weights=weights_path is not None, image_shape=shape, dtype=policy
        )


def _inline_layer(layer: Any) -> Callable[..., Any]:
    """Standard layers are copied, since `layer.output` would otherwise refer to KerasHub's graph."""
    keras = load_keras()

    def apply_layer(*inputs: Any, **options: Any) -> Any:
        if is_composite(layer):
            return keras.layers.Identity(name=layer.name)(
                replay_model(expand_composite(layer), inputs[0], _inline_layer)
            )
        if not isinstance(layer, keras.Layer):
            return type(layer).from_config(layer.get_config())(*inputs)
        if getattr(layer, "groups", 1) > 1:  # TensorFlow has no CPU kernel for a grouped convolution
            arguments = {"use_bias": layer.use_bias, "dtype": layer.dtype_policy, "name": layer.name}
            copy = keras.layers.DepthwiseConv2D(layer.kernel_size, layer.strides, layer.padding, **arguments)
        else:
            copy = type(layer).from_config(layer.get_config())
        output = copy(*inputs)
        copy.set_weights(
            [value.reshape(each.shape) for value, each in zip(layer.get_weights(), copy.weights, strict=True)]
        )
        return output

    return apply_layer


def _apply_transformer(x: Any, backbone: Any, spec: BackboneSpec, multilevel: bool) -> Any:
    """Concatenate each patch token with the class token, so that their average is the input of DINOv2's heads."""
    keras = load_keras()
    embeddings, blocks = backbone.embeddings, backbone.encoder.layers
    x = embeddings.patch_embeddings.projection(x)
    grid = x.shape[1:3]
    tokens = _define_token_layer()(tuple(embeddings.position_embeddings.shape))
    x = tokens(x)
    tokens.set_weights([embeddings.position_embeddings.numpy(), embeddings.cls_token.numpy()])
    outputs = [x := block(x) for block in blocks]
    # Earlier blocks hold the texture that the last one, which describes objects, has discarded.
    levels = [outputs[len(blocks) * third // 3 - 1] for third in ((1, 2, 3) if multilevel else (3,))]
    x = keras.layers.Reshape((-1, x.shape[2]))(keras.layers.Concatenate()(levels)) if multilevel else x
    x = keras.layers.Reshape((outputs[0].shape[1], -1))(_inline_layer(backbone.layernorm)(x))
    x = keras.ops.concatenate([x[:, 1:], keras.ops.repeat(x[:, :1], grid[0] * grid[1], axis=1)], axis=-1)
    return keras.layers.Reshape((*grid, -1), name=spec.stages[-1])(x)


@cache
def _define_token_layer() -> type:
    import cv2

    keras = load_keras()

    class Tokens(keras.Layer):  # type: ignore[name-defined]
        """Flattens the patch grid, prepends the class token, and adds position embeddings.

        KerasHub's layer takes square images only, and its interpolation differs between back ends.
        """

        def __init__(self, positions_shape: tuple[int, int, int]) -> None:
            super().__init__()
            self.positions = self.add_weight(positions_shape, "zeros")
            self.class_token = self.add_weight((1, 1, positions_shape[2]), "zeros")

        def build(self, shape: tuple[int, ...]) -> None:
            source_side = round((self.positions.shape[1] - 1) ** 0.5)
            identity = np.eye(source_side, dtype=np.float32)
            self.resampling = np.kron(
                *(cv2.resize(identity, (source_side, side), interpolation=cv2.INTER_CUBIC) for side in shape[1:3])
            )

        def call(self, patches: Any) -> Any:
            ops = keras.ops
            row = ops.reshape(patches, (-1, len(self.resampling), patches.shape[3]))
            row = row + ops.matmul(ops.cast(self.resampling, row.dtype), self.positions[0, 1:])
            return ops.concatenate([ops.zeros_like(row[:, :1]) + self.class_token + self.positions[:, :1], row], axis=1)

    return Tokens
