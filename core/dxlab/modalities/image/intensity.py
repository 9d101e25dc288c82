"""Images as table rows: per-channel intensity, shape and texture, and correlations between channels."""

from functools import lru_cache

import cv2
import numpy as np

from dxlab.modalities.table.steps import ROUNDING_STEP

_QUANTILES = np.array([0.02, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0])
_RING_COUNT = 5
_VALUES_PER_BATCH = 100_000  # stays in the CPU cache
MAX_PAIRED_CHANNELS = 8  # the pair count is quadratic


def compute_intensity_features(images: np.ndarray) -> np.ndarray:
    """Return one row per image. Every feature is invariant to flips and 90° rotations."""
    size = max(1, _VALUES_PER_BATCH // images[0].size)
    return np.concatenate([_compute_batch_features(images[i : i + size]) for i in range(0, len(images), size)])


def _compute_batch_features(images: np.ndarray) -> np.ndarray:
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.result_type(images, np.float32))
    count, channels, height, width = planes.shape
    flat, smooth = planes.reshape(count, channels, -1), _apply_blur(planes, 1.0)
    contrast = np.abs(smooth - estimate_background(images)[..., None, None]).reshape(flat.shape)
    contrast = (
        np.rint(contrast / ROUNDING_STEP) * ROUNDING_STEP
    )  # exactly 0 for a constant channel, despite rounding in the blur
    levels = np.sort(flat, axis=2)[..., get_quantile_indices(height, width)]
    parts = [
        levels,
        np.stack([flat.mean(axis=2), flat.std(axis=2), contrast.sum(axis=2)], axis=2),
        _compute_shape_features(flat, contrast, height, width),
        _compute_texture_features(planes, smooth, contrast),
        _compute_channel_correlations(flat[:, :MAX_PAIRED_CHANNELS]),
    ]
    return np.hstack([part.reshape(count, -1) for part in parts]).astype(float)


def estimate_background(images: np.ndarray) -> np.ndarray:
    """Return the median of the border pixels, with shape (images, channels)."""
    return np.median(np.concatenate([images[:, 0], images[:, -1], images[:, 1:-1, 0], images[:, 1:-1, -1]], 1), axis=1)


def get_quantile_indices(height: int, width: int) -> np.ndarray:
    return np.rint(_QUANTILES * (height * width - 1)).astype(int)


@lru_cache(maxsize=4)
def build_moment_terms(height: int, width: int) -> np.ndarray:
    """Return (y, x, y², x², yx) for each pixel, relative to the centre."""
    y, x = (np.mgrid[:height, :width] - np.array([height - 1, width - 1])[:, None, None] / 2).reshape(2, -1)
    return np.stack([y, x, y * y, x * x, y * x], axis=1)


@lru_cache(maxsize=4)
def build_ring_weights(height: int, width: int) -> np.ndarray:
    y, x = build_moment_terms(height, width).T[:2]
    ring = (np.hypot(y / height, x / width) * 2 * _RING_COUNT).astype(int)[:, None] == np.arange(_RING_COUNT)
    return ring / np.maximum(ring.sum(axis=0), 1)


def _apply_blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    blurred = [cv2.GaussianBlur(plane, (0, 0), sigma) for plane in planes.reshape(-1, *planes.shape[2:])]
    return np.stack(blurred).reshape(planes.shape)


def _compute_shape_features(flat: np.ndarray, contrast: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return the foreground's area, size and elongation, and the mean value in concentric rings."""
    peak = contrast.max(axis=2, keepdims=True)
    areas = [(contrast > fraction * peak).mean(axis=2) for fraction in (0.2, 0.5, 0.8)]
    weight = (contrast - 0.2 * peak).clip(min=0)
    moments = weight @ build_moment_terms(height, width) / (weight.sum(axis=2, keepdims=True) + 1e-9)
    my, mx, yy, xx, yx = np.moveaxis(moments, 2, 0)
    yy, xx, yx = yy - my**2, xx - mx**2, yx - my * mx
    elongation = np.hypot(yy - xx, 2 * yx) / (yy + xx + 1e-3)
    rings = flat @ build_ring_weights(height, width).astype(flat.dtype)
    return np.dstack([*areas, np.sqrt((yy + xx).clip(min=0)), elongation, np.hypot(my, mx), rings])


def _compute_texture_features(planes: np.ndarray, smooth: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """Return the foreground's fine and coarse band-pass energy, absolute and relative to its brightness."""
    weight = contrast / (contrast.sum(axis=2, keepdims=True) + 1e-9)
    level = (weight * contrast).sum(axis=2) + 1e-9
    bands = [(planes - smooth).reshape(contrast.shape), (smooth - _apply_blur(smooth, 1.7)).reshape(contrast.shape)]
    energies = [np.sqrt((weight * band**2).sum(axis=2)) for band in bands]
    return np.dstack([level, *energies, *(each / level for each in energies), energies[0] / (energies[1] + 1e-9)])


def _compute_channel_correlations(flat: np.ndarray) -> np.ndarray:
    centred = flat - flat.mean(axis=2, keepdims=True)
    centred /= np.linalg.norm(centred, axis=2, keepdims=True) + 1e-9
    first, second = np.triu_indices(flat.shape[1], 1)
    return (centred @ centred.transpose(0, 2, 1))[:, first, second]
