"""Ordering a dataset's masks for review. No label is read."""

import cv2
import numpy as np
import pandas as pd

from dxlab.io.images.derived import get_derived_array
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.image.steps import ImageSteps

# For each trait of a mask, the descriptions of a low and of a high value.
_TRAITS = {
    "area": ("small", "large"),
    "row": ("high", "low"),
    "column": ("far left", "far right"),
    "aspect": ("narrow", "flat"),
    "balance": ("lopsided", "lopsided"),
    "level": ("dark or cold", "bright or warm"),
    "spread": ("uniform", "uneven"),
}
_CHUNK_ROWS = 64
_MAD_TO_STD = 1.4826
_MIN_SCALE = 0.01
_UNUSUAL_SCORE = 3.0


def find_mask(images: ImageSet, row: int, steps: ImageSteps) -> tuple[np.ndarray, np.ndarray]:
    """Return the image's mean over its channels, and the mask that `steps` keep."""
    one = steps.select_masks(images[[row]])
    ((image, own_mask),) = one
    mask = steps.find_region(image, one.records[0], own_mask)
    assert mask is not None
    return image.mean(axis=2), mask


def rank_masks(images: ImageSet, steps: ImageSteps) -> pd.DataFrame:
    """Return a `score` and a `reason` by row, the mask that is least like the others of its view first."""

    def measure_chunk(chunk: ImageSet) -> np.ndarray:
        return np.array([_measure_mask(*find_mask(chunk, row, steps)) for row in range(len(chunk))])

    method = f"mask traits {list(_TRAITS)} {steps.mask_source}".encode()
    traits = pd.DataFrame(get_derived_array(images, method, measure_chunk, _CHUNK_ROWS), columns=list(_TRAITS))
    views = np.array([record.is_side_view for record in images.records])
    deviations = traits - traits.groupby(views).transform("median")
    scores = deviations / (_MAD_TO_STD * deviations.abs().groupby(views).transform("median")).clip(lower=_MIN_SCALE)
    reasons = [
        f"unusually {_TRAITS[name][int(scores.at[row, name] > 0)]}" * bool(abs(scores.at[row, name]) >= _UNUSUAL_SCORE)
        for row, name in scores.abs().idxmax(axis=1).items()
    ]
    table = pd.DataFrame({"score": np.linalg.norm(scores, axis=1), "reason": reasons})
    return table.sort_values("score", ascending=False, kind="stable")


def _measure_mask(image: np.ndarray, mask: np.ndarray) -> list[float]:
    """Return `_TRAITS`, none of which depends on the image's size or units."""
    moments, (height, width) = cv2.moments(mask.astype(np.uint8), binaryImage=True), mask.shape
    area, scale = max(moments["m00"], 1), max(float(image.std()), 1e-9)
    left, _, mask_width, _ = cv2.boundingRect(mask.astype(np.uint8))
    kept = image[mask] if mask.any() else image
    return [
        np.log(area / mask.size),
        moments["m01"] / area / height,
        moments["m10"] / area / width,
        np.log((moments["mu20"] + 1) / (moments["mu02"] + 1)) / 2,
        (moments["m10"] / area - left) / max(mask_width, 1),
        float(kept.mean() - image.mean()) / scale,
        float(kept.std()) / scale,
    ]
