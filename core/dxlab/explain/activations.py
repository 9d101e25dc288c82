"""A network's feature maps, and Grad-CAM."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, BackboneSpec
from dxlab.models.neural.backend import load_keras
from dxlab.models.neural.keras_model import SHARED_MODEL_LOCK
from dxlab.models.neural.network import FittedNetwork
from dxlab.utils.errors import InputError, format_list

_MIN_MAP_HEIGHT = 10
_MIN_BACKBONE_MAP_HEIGHT = 5  # its stages lie many layers apart, so that an earlier one's gradient is mostly noise
_SMOOTHING_SIGMA = 0.7  # positions of the map
_BATCH_SIZE = 32


def _get_backbone(scorer: FittedNetwork) -> BackboneSpec | None:
    return next(
        (BACKBONE_SPECS[options["name"]] for kind, options in json.loads(scorer.plan_json) if kind == "Trunk"), None
    )


def list_layer_names(scorer: FittedNetwork) -> list[str]:
    """Return the names of the activated convolutions and poolings in depth order, or of a backbone's stages."""
    if backbone := _get_backbone(scorer):
        return [f"Stage {number + 1}" for number in range(len(backbone.stages))]
    kinds = [
        {"Activation": "Convolution", "MaxPooling2D": "Pooling"}.get(kind) for kind, _ in json.loads(scorer.plan_json)
    ]
    named = [kind for kind in kinds if kind]
    return [f"{kind} {named[: index + 1].count(kind)}" for index, kind in enumerate(named)]


def _list_map_layers(scorer: FittedNetwork, model: Any) -> list[Any]:
    if backbone := _get_backbone(scorer):
        return [model.get_layer(name) for name in backbone.stages]
    return [layer for layer in model.layers if type(layer).__name__ in ("Activation", "MaxPooling2D")]


@lru_cache(maxsize=8)
def _split_model(model: Any, layer: Any) -> tuple[Any, Callable[[Any, Any], Any]]:
    """Return the model up to `layer`, and the remainder as a function of that layer's output and the images."""
    keras = load_keras()
    body = keras.Model(model.input, layer.output)
    try:
        head = keras.Model(layer.output, model.output)
        return body, lambda maps, x: head(maps)
    except ValueError:  # a skip connection bypasses `layer`, as everywhere in NASNet
        head = keras.Model([layer.output, model.input], model.output)
        return body, lambda maps, x: head([maps, keras.ops.convert_to_tensor(x)])


def compute_feature_maps(
    scorer: FittedNetwork, x: np.ndarray, layer: str | None = None, filters: int = 10, channel: int = 0
) -> np.ndarray:
    """Return the first ensemble member's maps, with shape (images, filters, height, width).

    A pretrained backbone takes the channels in triplets; the maps are those of the triplet that holds `channel`.
    """
    names = list_layer_names(scorer)
    if layer is not None and layer not in names:
        raise InputError(f"The network has no layer '{layer}'. Choose among {format_list(names, 40)}.")
    with SHARED_MODEL_LOCK:
        model = scorer.load_keras_model(x.shape[1:])
        body, _ = _split_model(model, _list_map_layers(scorer, model)[names.index(layer or names[0])])
        maps = load_keras().ops.convert_to_numpy(body(x))
    triplet_count = len(maps) // len(x)
    return maps[min(channel // 3, triplet_count - 1) :: triplet_count, ..., :filters].transpose(0, 3, 1, 2)


def compute_grad_cam(scorer: FittedNetwork, x: np.ndarray, without: np.ndarray | None = None) -> np.ndarray:
    """Return coarse maps of the evidence for each class, with shape (images, classes, height, width).

    Each position is weighted by its own gradient (HiResCAM). The mean gradient would spread the evidence of a global
    maximum over the whole image. Averages over the ensemble members, and over flips where `scorer` predicts on them.
    `without` holds the same images with a region removed, and restricts the result to the evidence that it adds.
    """
    from scipy.ndimage import gaussian_filter

    maps, starts = [], range(0, len(x), _BATCH_SIZE)
    backbone = _get_backbone(scorer)
    with SHARED_MODEL_LOCK:
        for member_index in range(len(scorer.weights)):
            model = scorer.load_keras_model(x.shape[1:], member_index)
            layers = [each for each in _list_map_layers(scorer, model) if type(each).__name__ != "MaxPooling2D"]
            min_height = _MIN_BACKBONE_MAP_HEIGHT if backbone else _MIN_MAP_HEIGHT
            layer = [layers[0], *(each for each in layers if each.output.shape[1] >= min_height)][-1]
            body, head = _split_model(model, layer)
            for direction in (1, -1) if scorer.averages_flips and not backbone else (1,):
                both = [np.ascontiguousarray(each[:, :, ::direction]) for each in (x, without) if each is not None]
                parts = [
                    _compute_batch_cam(
                        body,
                        head,
                        model.output.shape[-1],
                        *(each[at : at + _BATCH_SIZE] for each in both),
                        is_transformer=bool(backbone and backbone.is_transformer),
                    )
                    for at in starts
                ]
                signed = np.concatenate(parts)
                if layer is not layers[-1]:  # the gradient through a stride has a checkerboard pattern
                    signed = gaussian_filter(signed, _SMOOTHING_SIGMA, axes=(2, 3))
                maps.append(_align_maps(signed.clip(min=0), body)[..., ::direction])
    return np.mean(maps, axis=0)


def _trace_main_path(body: Any) -> list[tuple[Any, Any]]:
    """Return the layers from input to output, each with its input tensor. At a merge, follow the first branch."""
    flatten = load_keras().tree.flatten
    producers = {id(output): each for each in body.operations for output in flatten(each.output)}
    path, tensor = [], body.output
    while tensor is not body.input:
        layer = producers[id(tensor)]
        tensor = flatten(layer.input)[0]
        path.append((layer, tensor))
    return path[::-1]


def _align_maps(maps: np.ndarray, body: Any) -> np.ndarray:
    """Resample `maps` to half the input size, correcting the offset that asymmetric padding causes."""
    for axis in (1, 2):
        first, step = 0.0, 1.0
        for layer, layer_input in _trace_main_path(body):
            if window := getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None):
                stride, width = layer.strides[0], window[0]
                padding = max((layer.output.shape[axis] - 1) * stride + width - layer_input.shape[axis], 0) // 2
                first, step = first + step * ((width - 1) / 2 - padding), step * stride
            elif type(layer).__name__ == "ZeroPadding2D":
                first -= step * layer.padding[axis - 1][0]
            elif type(layer).__name__ == "Resizing":
                step = layer_input.shape[axis] / layer.output.shape[axis]
                first = (step - 1) / 2
        size, basis = body.input.shape[axis], np.eye(maps.shape[axis + 1], dtype=np.float32)
        coordinates = ((np.arange(size // 2) + 0.5) * size / (size // 2) - 0.5 - first) / step
        weights = np.array([np.interp(coordinates, np.arange(len(basis)), row) for row in basis], np.float32)
        maps = np.moveaxis(np.tensordot(maps, weights, (axis + 1, 0)), -1, axis + 1)
    return maps


def _compute_batch_cam(
    body: Any, head: Any, n_classes: int, x: np.ndarray, without: np.ndarray | None = None, *, is_transformer: bool
) -> np.ndarray:
    ops, activations, weights = load_keras().ops, body(x), []
    contrasts = np.eye(n_classes, dtype="float32") - np.float32(1 / n_classes)  # a class against the mean
    for contrast in contrasts[:-1]:
        gradient = ops.grad(lambda maps, c=contrast: ops.sum(ops.multiply(head(maps, x), c)))(activations)
        weights.append(ops.convert_to_numpy(gradient))
    weights.append(-np.sum(weights, axis=0))  # the contrasts sum to zero
    if is_transformer and without is None:  # a token also encodes its position, which would draw stripes
        without = np.zeros_like(x if x.shape[3] > 3 else x[:1])
    added = ops.convert_to_numpy(activations if without is None else activations - body(without))
    if is_transformer:  # its class token is repeated at every position, and locates nothing
        added = added * (np.ptp(added, axis=(1, 2), keepdims=True) > 0)
    maps = np.einsum("nhwf,cnhwf->nchw", added, np.array(weights))
    return maps.reshape(len(x), -1, *maps.shape[1:]).sum(axis=1)  # over a backbone's channel triplets
