"""Low-dimensional image descriptors, which are similar among one patient's images."""

from collections.abc import Sequence

import numpy as np

from dxlab.io.images.store import DecodedImage

_SHAPE_COMPONENTS = 8
_MAX_FITTED_IMAGES = 2_000


def compute_descriptors(images: Sequence[DecodedImage], perceptual_hashes: np.ndarray) -> np.ndarray:
    """Shape (images, features): principal components of the perceptual hashes, colour, contrast and size."""
    centred = perceptual_hashes.astype(np.float32)
    centred -= centred.mean(axis=0)
    sample = centred[:: len(centred) // _MAX_FITTED_IMAGES + 1]
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -_SHAPE_COMPONENTS:]
    means, deviations = np.array([image.moments for image in images]).transpose(1, 0, 2)
    # Channel ratios reflect staining and illumination, independently of brightness.
    colours = means / np.maximum(np.abs(means).sum(axis=1, keepdims=True), 1e-9)
    sizes = np.array([image.shape[:2] for image in images])
    return np.column_stack([centred @ axes, means.mean(axis=1), deviations.mean(axis=1), colours.round(6), sizes])
