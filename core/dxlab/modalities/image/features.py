"""Images as table rows, for the table models: flattened pixels, intensities, or left-right asymmetry."""

import numpy as np

from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.intensity import compute_intensity_features

_PIXEL_COLUMNS = 400
QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95, 0.995]


def compute_feature_rows(values: np.ndarray, regions: np.ndarray, view: str, *, degree: float) -> np.ndarray:
    if view == "asymmetry":
        return compute_asymmetry(values, regions, degree)
    return compute_intensity_features(values) if view == "intensity" else flatten_pixels(values)


def flatten_pixels(values: np.ndarray) -> np.ndarray:
    """Downsample each image to about 400 pixels, and flatten it."""
    size = get_downsampled_size(*values.shape[1:3])
    return np.stack([resize_image(image, *size).ravel() for image in values]).astype(float)


def get_downsampled_size(height: int, width: int) -> tuple[int, int]:
    shrink = min(1.0, (_PIXEL_COLUMNS / (height * width)) ** 0.5)
    return max(1, round(height * shrink)), max(1, round(width * shrink))


def compute_asymmetry(values: np.ndarray, regions: np.ndarray, degree: float) -> np.ndarray:
    """Return left-right asymmetry features for each image. `degree` is 1 °C in the units of `values`."""
    return np.array(
        [
            _compute_image_asymmetry(image.mean(axis=2), region, degree)
            for image, region in zip(values, regions, strict=True)
        ]
    )


def _compute_image_asymmetry(image: np.ndarray, region: np.ndarray, degree: float) -> np.ndarray:
    """Uses absolute differences only, since a tumour is as likely on either side."""
    half = image.shape[1] // 2
    left, right = image[:, :half].astype(float), image[:, ::-1][:, :half].astype(float)
    in_left, in_right = region[:, :half], region[:, ::-1][:, :half]
    both = in_left & in_right
    if not both.any():  # one breast only, so nothing to compare; these count as missing values
        return np.full(2 * (len(QUANTILES) + 3) + 5, np.nan)
    sides = [left[in_left], right[in_right]]
    summaries = np.array(
        [[s.mean(), s.std(), (s >= np.median(s) + degree).mean(), *np.quantile(s, QUANTILES)] for s in sides]
    )
    edges = np.histogram_bin_edges(np.concatenate(sides), 16)
    histograms = [np.histogram(side, edges)[0] / len(side) for side in sides]
    mirrored = np.abs(left - right)[both]
    return np.r_[
        np.abs(summaries[0] - summaries[1]),
        summaries.max(axis=0),  # each statistic's maximum over the two sides
        np.abs(histograms[0] - histograms[1]).sum() / 2,
        mirrored.mean(),
        np.quantile(mirrored, [0.9, 0.99]),
        (mirrored >= degree).mean(),
    ]
