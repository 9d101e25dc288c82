"""Whether training images have a preferred orientation, which flips and rotations would erase."""

from collections.abc import Callable
from typing import Any

import numpy as np

_GRID_SIDE = 4
_MAX_IMAGES_PER_CLASS = 128
_MAX_SIDE = 64
MIN_IMAGES_PER_CLASS = 8
_FALSE_ALARM_RATE = 0.01  # for one class, over all summaries
_DIRECTIONS = np.arange(12) * np.pi / 6


def measure_asymmetry(x: Any, y: np.ndarray, transform: Callable[[np.ndarray], np.ndarray]) -> float:
    """Return the largest significant change that `transform` makes to a class's summaries, or 0 if there is none.

    A change is the mean paired difference over its standard deviation. Classes are tested separately, since the
    orientation may be what distinguishes them.
    """
    from scipy import stats

    effect_sizes = [0.0]
    for label in np.flatnonzero(np.bincount(y) > 1):
        rows = np.flatnonzero(y == label)
        grey = np.asarray(x[rows[:: -(-len(rows) // _MAX_IMAGES_PER_CLASS)]]).mean(axis=3)
        grey = _average_to_grid(grey, *(min(side, _MAX_SIDE) for side in grey.shape[1:]))
        differences = _summarise_images(transform(grey)) - _summarise_images(grey)
        sizes = np.abs(differences.mean(axis=0)) / (differences.std(axis=0, ddof=1) + 1e-5 * grey.std() + 1e-12)
        critical_value = stats.t.isf(_FALSE_ALARM_RATE / 2 / len(sizes), len(grey) - 1)
        effect_sizes += sizes[sizes * len(grey) ** 0.5 > critical_value].tolist()
    return max(effect_sizes)


def _summarise_images(grey: np.ndarray) -> np.ndarray:
    """Return shape (images, summaries): level and edge strength by grid cell, and edge strength by direction.

    The directions are pooled over the image at two scales, so they detect an oriented shape at any position.
    """
    edges = np.hypot(*np.gradient(grey, axis=(1, 2)))
    summaries = [_average_to_grid(each, _GRID_SIDE, _GRID_SIDE).reshape(len(grey), -1) for each in (grey, edges)]
    for image in (grey, _average_to_grid(grey, *(max(2, side // 3) for side in grey.shape[1:]))):
        down, across = np.gradient(image, axis=(1, 2))
        for angle in _DIRECTIONS.tolist():
            squares = np.square((down * np.float32(np.cos(angle)) + across * np.float32(np.sin(angle))).clip(0))
            summaries.append(np.square(squares).mean(axis=(1, 2))[:, None] ** 0.25)  # strong edges dominate
    return np.hstack(summaries)


def _average_to_grid(grey: np.ndarray, height: int, width: int) -> np.ndarray:
    """A pixel on a cell boundary is shared, which keeps the averaging symmetric."""

    def build_weights(side: int, count: int) -> np.ndarray:
        edges = np.arange(count + 1)[:, None] * side / count
        return (np.diff((edges - np.arange(side)).clip(0, 1), axis=0) * count / side).astype(np.float32)

    return build_weights(grey.shape[1], height) @ grey @ build_weights(grey.shape[2], width).T
