"""The ONNX form of `dxlab.modalities.image.features`, for one framed image."""

import numpy as np

from dxlab.modalities.image.features import QUANTILES, get_downsampled_size
from dxlab.modalities.image.onnx.resizing import resize_image
from dxlab.utils.onnx_graph import Tensor, concatenate, stack, where

_BINS = 16


def flatten_pixels(values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return resize_image(values, *get_downsampled_size(*shape[:2]), shape[2]).reshape(1, -1).astype(float)


def compute_asymmetry(values: Tensor, region: Tensor, shape: tuple[int, ...], degree: float) -> Tensor:
    image, half = (values.transpose(2, 0, 1).running_total() / shape[2]).astype(float), shape[1] // 2
    left, right, in_left, in_right = (
        side.cut(1, 0, half).reshape(-1) for whole in (image, region) for side in (whole, whole.flipped(1))
    )
    is_one_sided = ~(in_left & in_right).any()

    def select_pixels(pixels: Tensor, kept: Tensor) -> Tensor:
        """Never empty, since a graph computes even the features that it then drops."""
        return pixels.op("Compress", kept | is_one_sided)

    sides = [select_pixels(left, in_left), select_pixels(right, in_right)]
    mirrored = select_pixels(abs(left - right), in_left & in_right)
    first, second = (
        concatenate(
            [stack([s.mean(), s.std(), _compute_fraction(s >= s.median() + degree)]), _compute_quantiles(s, QUANTILES)]
        )
        for s in sides
    )
    parts = [
        abs(first - second),
        first.at_least(second),
        stack([_compute_histogram_distance(sides), mirrored.mean()]),
        _compute_quantiles(mirrored, [0.9, 0.99]),
        _compute_fraction(mirrored >= degree).new_axes(0),
    ]
    return where(is_one_sided, np.nan, concatenate(parts)).new_axes(0)


def _compute_fraction(flags: Tensor) -> Tensor:
    return flags.astype(float).sum(0) / flags.length().astype(float)


def _compute_quantiles(values: Tensor, levels: list[float]) -> Tensor:
    ordered, index = values.sorted(), (values.length() - 1).astype(float) * levels
    low, high = (ordered.take(index.op(rounding).astype(np.int64)) for rounding in ("Floor", "Ceil"))
    return low + (high - low) * (index - index.op("Floor"))


def _compute_histogram_distance(sides: list[Tensor]) -> Tensor:
    both = concatenate(sides)
    starts = np.arange(_BINS) * ((both.max() - both.min()) / _BINS) + both.min()
    first, second = (_compute_fraction(side.new_axes(1) >= starts) for side in sides)
    tail_difference = first - second
    return abs(tail_difference - tail_difference.cut(0, 1).op("Pad", [0, 1])).sum() / 2
