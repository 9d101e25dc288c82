"""The ONNX form of `dxlab.modalities.image.intensity`, in double precision."""

import cv2
import numpy as np

from dxlab.modalities.image.intensity import (
    MAX_PAIRED_CHANNELS,
    build_moment_terms,
    build_ring_weights,
    get_quantile_indices,
)
from dxlab.modalities.table.steps import ROUNDING_STEP
from dxlab.utils.onnx_graph import Tensor, concatenate, stack


def compute_intensity_features(image: Tensor, shape: tuple[int, ...]) -> Tensor:
    (height, width, channels), planes = shape, image.transpose(2, 0, 1)
    once = _apply_blur(planes, height, width, 1.0)
    flat, smooth, smoother = (each.reshape(0, -1) for each in (planes, once, _apply_blur(once, height, width, 1.7)))
    contrast = (abs(smooth - estimate_background(image).new_axes(1)) / ROUNDING_STEP).op("Round") * ROUNDING_STEP
    parts = [
        flat.sorted(1).take(get_quantile_indices(height, width), 1),
        stack([flat.mean(1), flat.std(1), contrast.sum(1)], 1),
        concatenate([_compute_shape_features(contrast, height, width), flat @ build_ring_weights(height, width)], 1),
        _compute_texture_features(contrast, [flat - smooth, smooth - smoother]),
    ]
    if channels > 1:
        centred = flat - flat.mean(1, keep=True)
        centred /= (centred * centred).sum(1, keep=True).op("Sqrt") + 1e-9
        first, second = (centred.take(each) for each in np.triu_indices(min(channels, MAX_PAIRED_CHANNELS), 1))
        parts.append((first * second).sum(1))
    return concatenate([part.reshape(1, -1) for part in parts], 1)


def estimate_background(image: Tensor) -> Tensor:
    between = image.cut(0, 1, -1)
    return concatenate([image.take(0), image.take(-1), between.take(0, 1), between.take(-1, 1)]).median()


def _apply_blur(planes: Tensor, height: int, width: int, sigma: float) -> Tensor:
    """The blur of an identity matrix is the blur's linear operator, borders included."""
    for side in (width, height):
        planes = (planes @ cv2.GaussianBlur(np.eye(side), (0, 1), sigma)).transpose(0, 2, 1)
    return planes


def _compute_shape_features(contrast: Tensor, height: int, width: int) -> Tensor:
    peak = contrast.max(1, keep=True)
    areas = [(contrast > fraction * peak).astype(float).sum(1) / (height * width) for fraction in (0.2, 0.5, 0.8)]
    weight = (contrast - 0.2 * peak).at_least(0)
    moments = weight @ build_moment_terms(height, width) / (weight.sum(1, keep=True) + 1e-9)
    my, mx, yy, xx, yx = (moments.take(column, 1) for column in range(5))
    yy, xx, yx = yy - my * my, xx - mx * mx, yx - my * mx
    elongation = _compute_hypot(yy - xx, 2 * yx) / (yy + xx + 1e-3)
    return stack([*areas, (yy + xx).at_least(0).op("Sqrt"), elongation, _compute_hypot(my, mx)], 1)


def _compute_hypot(first: Tensor, second: Tensor) -> Tensor:
    return (first * first + second * second).op("Sqrt")


def _compute_texture_features(contrast: Tensor, bands: list[Tensor]) -> Tensor:
    weight = contrast / (contrast.sum(1, keep=True) + 1e-9)
    level = (weight * contrast).sum(1) + 1e-9
    fine, coarse = ((weight * band * band).sum(1).op("Sqrt") for band in bands)
    return stack([level, fine, coarse, fine / level, coarse / level, fine / (coarse + 1e-9)], 1)
