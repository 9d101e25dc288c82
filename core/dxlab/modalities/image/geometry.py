"""The default input sizes of the networks, from the shape and the detail of a sample of the images."""

import math
from dataclasses import dataclass

import numpy as np

from dxlab.io.images.image_set import ImageSet

NETWORK_PIXELS = 48 * 96  # for a network that is trained from random weights
_MIN_SIDE = 16
_SIDE_STEP = 8
_MAX_ASPECT = 3.0
_SAMPLE_SIZE = 32
PATCH_SIDE = 14
MIN_BACKBONE_SIDE = 8 * PATCH_SIDE
_MAX_BACKBONE_SIDE = 16 * PATCH_SIDE
# Over all images. A core embeds about 300,000 pixels a second.
_BACKBONE_PIXEL_BUDGET = {True: 1e8, False: 4e7}  # by `has_fine_detail`
_MIN_DETAIL = 0.01  # of an image's standard deviation


@dataclass(frozen=True)
class Geometry:
    height: float
    width: float
    has_fine_detail: bool  # whether halving a backbone's largest input changes most pixels

    def choose_network_size(self) -> tuple[int, int]:
        """Keeps the aspect ratio, and enlarges nothing but the tiniest images."""
        if self.height * self.width <= NETWORK_PIXELS:
            return max(round(self.height), _MIN_SIDE), max(round(self.width), _MIN_SIDE)
        return self._fit_area(NETWORK_PIXELS, _SIDE_STEP)

    def choose_backbone_size(self, image_count: int) -> tuple[int, int]:
        """Many images get a lower resolution, to bound the time that embedding takes."""
        area = min(self.height * self.width, _BACKBONE_PIXEL_BUDGET[self.has_fine_detail] / image_count)
        return self._fit_area(float(np.clip(area, MIN_BACKBONE_SIDE**2, _MAX_BACKBONE_SIDE**2)), PATCH_SIDE)

    def _fit_area(self, area: float, step: int) -> tuple[int, int]:
        aspect = float(np.clip(self.width / self.height, 1 / _MAX_ASPECT, _MAX_ASPECT))
        height, width = (step * round(math.sqrt(area * ratio) / step) for ratio in (1 / aspect, aspect))
        return height, width


def measure_geometry(images: ImageSet, *, crops_to_masks: bool) -> Geometry:
    """Return the medians over an evenly spaced sample. No label is read."""
    cache = vars(images).setdefault("_geometries", {})  # the Train page asks at every rerun
    if crops_to_masks not in cache:
        rows = []
        for values, mask in images[:: -(-len(images) // _SAMPLE_SIZE)]:
            if crops_to_masks and mask is not None:
                values = values[np.ix_(*(np.arange(each.min(), each.max() + 1) for each in mask.nonzero()))]
            rows.append((*values.shape[:2], _measure_detail(values.mean(axis=2))))
        height, width, detail = np.median(rows, axis=0)
        cache[crops_to_masks] = Geometry(float(height), float(width), bool(detail >= _MIN_DETAIL))
    return cache[crops_to_masks]


def _measure_detail(grey: np.ndarray) -> float:
    import cv2

    full = cv2.resize(grey, (_MAX_BACKBONE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    halved = cv2.resize(full, (MIN_BACKBONE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    restored = cv2.resize(halved, full.shape, interpolation=cv2.INTER_CUBIC)
    return float(np.median(np.abs(full - restored)) / max(full.std(), 1e-9))
