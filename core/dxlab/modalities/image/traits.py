"""Summary statistics that detect out-of-distribution images. They are part of the bundle format."""

import cv2
import numpy as np

from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.modalities.image.framing import resize_channels

_SIDE = 24
_CHANNEL_TRAITS = ("low values", "high values", "mean", "fine detail")


def list_trait_names(schema: ImageSchema) -> list[str]:
    channels = schema.channel_names or [f"channel {number + 1}" for number in range(schema.channels)]
    prefixes = [f"{name}: " for name in channels] if schema.channels > 1 else [""]
    return [*(prefix + trait for prefix in prefixes for trait in _CHANNEL_TRAITS), "likeness to the mean image"]


def measure_traits(
    images: ImageSet, schema: ImageSchema, mean_image: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return traits of shape (images, traits), and `mean_image`, which defaults to the mean of `images`."""
    thumbnails = np.stack([_make_thumbnail(each, schema) for each in images.records])
    detail = (
        np.abs(np.diff(thumbnails, axis=1)).mean(axis=(1, 2)) + np.abs(np.diff(thumbnails, axis=2)).mean(axis=(1, 2))
    ) / 2
    levels = [*np.quantile(thumbnails, [0.05, 0.95], axis=(1, 2)), thumbnails.mean(axis=(1, 2)), detail]
    shapes = _normalize_vectors((thumbnails - thumbnails.mean(axis=(1, 2), keepdims=True)).reshape(len(thumbnails), -1))
    if mean_image is None:
        mean_image = _normalize_vectors(shapes.mean(axis=0))
        # A new image is no part of the mean, so a training image is compared with the mean of the others.
        likeness = (shapes * _normalize_vectors(shapes.sum(axis=0) - shapes)).sum(axis=1)
    else:
        likeness = shapes @ mean_image
    return np.column_stack([np.stack(levels, axis=2).reshape(len(thumbnails), -1), likeness]), mean_image


def _make_thumbnail(record: ImageRecord, schema: ImageSchema) -> np.ndarray:
    values = (
        record.read_counts(schema.channels, schema.bits) if schema.is_cells else record.read_values(schema.channels)
    )
    return resize_channels(values, _SIDE, _SIDE, cv2.INTER_AREA).astype(float)


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
