"""Masking, cropping and resizing: stateless steps, which are computed once per image."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Framing:
    mask: bool
    crop: bool
    height: int
    width: int


@dataclass(frozen=True, eq=False)
class Frame:
    values: np.ndarray  # shape (height, width, channels), in the original units
    region: np.ndarray  # the pixels that the mask keeps
    box: tuple[slice, slice]  # the crop, in original coordinates

    def restore_mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return `region` in the coordinates of the original image, which has `shape`."""
        full_mask = np.zeros(shape[:2], bool)
        full_mask[self.box] = cv2.resize(self.region.astype(np.float32), full_mask[self.box].shape[::-1]) > 0.5
        return full_mask


def build_frame(image: np.ndarray, mask: np.ndarray | None, framing: Framing) -> Frame:
    region, box = np.ones(image.shape[:2], bool), (slice(0, image.shape[0]), slice(0, image.shape[1]))
    if framing.mask:
        assert mask is not None
        region = mask
        if framing.crop:
            left, top, width, height = cv2.boundingRect(region.astype(np.uint8))
            box = (slice(top, top + height), slice(left, left + width))
    weight = region[box].astype(np.float32)[..., None]
    # Averaging over kept pixels alone keeps the ambient temperature from bleeding into the edge.
    cover = resize_image(weight, framing.height, framing.width)
    values = resize_image(image[box] * weight, framing.height, framing.width) / np.maximum(cover, 1e-6)
    kept = cover[..., 0] >= min(0.5, cover.max())
    # A constant fill leaves no outline for a network to learn from.
    return Frame(np.where(kept[..., None], values, values[kept].mean(axis=0)), kept, box)


def resize_image(image: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinks = image.shape[0] >= height or image.shape[1] >= width
    return resize_channels(image, height, width, cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def resize_channels(image: np.ndarray, height: int, width: int, method: int) -> np.ndarray:
    """Return shape (height, width, channels). `method` is an OpenCV interpolation flag."""
    image = image.reshape(*image.shape[:2], -1)
    channel_starts = range(0, image.shape[2], 4)  # OpenCV's channel limit
    return np.dstack(
        [cv2.resize(image[..., start : start + 4], (width, height), interpolation=method) for start in channel_starts]
    )
