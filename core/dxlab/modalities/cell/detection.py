"""Finding the cells in a field, by their nuclei."""

import re
from collections.abc import Sequence

import cv2
import numpy as np

_NUCLEAR_STAIN = re.compile(r"dapi|dna|hoechst|draq|nucle", re.IGNORECASE)
_SMOOTHING_SIGMA = 1.2  # pixels
_MIN_SIGNAL_TO_NOISE = 6.0
_MIN_SIGNAL_FRACTION = 0.06  # of a typical nucleus's peak
_EDGE_FRACTION = 0.4  # of the local peak, so that a bright nucleus is no wider than a faint one
_MIN_RADIUS_FRACTION = 0.35  # of a typical nucleus's
_MIN_SEPARATION = 1.7  # in radii of a typical nucleus
_MIN_RADIUS = 1.5  # pixels
_SAMPLE_STRIDE = 3


def find_cells(field: np.ndarray, channel_names: Sequence[str], cell_side: int) -> np.ndarray:
    """Return each cell's centre as (row, column), in reading order.

    `field` has the shape (height, width, channels), and `cell_side` is the side of a thumbnail.
    """
    signal, noise = _select_nuclear_signal(field, channel_names, cell_side)
    window = np.ones((2 * max(1, cell_side // 8) + 1,) * 2, np.uint8)
    local_peaks = cv2.dilate(signal, window)
    peak_values = signal[(signal == local_peaks) & (signal > _MIN_SIGNAL_TO_NOISE * noise)]
    if not peak_values.size:
        return np.empty((0, 2), int)
    # Weighted by height, since compression artefacts make many low peaks.
    typical_peak = np.quantile(peak_values, 0.5, weights=peak_values, method="inverted_cdf")
    is_strong = local_peaks > max(_MIN_SIGNAL_TO_NOISE * noise, _MIN_SIGNAL_FRACTION * typical_peak)
    mask = (is_strong & (signal > _EDGE_FRACTION * local_peaks)).astype(np.uint8)
    return _split_nuclei(mask, cell_side)


def _select_nuclear_signal(field: np.ndarray, names: Sequence[str], cell_side: int) -> tuple[np.ndarray, float]:
    """Take the channel that is named as a nuclear stain, or else the one whose cells stand out most from the noise."""
    named = [index for index, name in enumerate(names) if _NUCLEAR_STAIN.search(name)]
    candidates = [_remove_background(field[..., index], cell_side) for index in named[:1] or range(field.shape[2])]
    return max(candidates, key=lambda each: np.quantile(each[0][::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE], 0.995) / each[1])


def _remove_background(plane: np.ndarray, cell_side: int) -> tuple[np.ndarray, float]:
    """Return the smoothed plane less its background, with the cells positive, and the noise's standard deviation."""
    # The median removes hot pixels.
    smooth = cv2.GaussianBlur(cv2.medianBlur(plane.astype(np.float32), 3), (0, 0), _SMOOTHING_SIGMA)
    low, median, high = np.quantile(smooth[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE], [0.001, 0.5, 0.999])
    if median - low > 2 * (high - median):  # cells are dark in transmitted light
        smooth = -smooth
    # The lower envelope, unlike a median, still finds the background where cells cover most of the field.
    window = (2 * cell_side + 1,) * 2
    signal = smooth - cv2.blur(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones(window, np.uint8)), window)
    # The darkest pixels are background: these quantiles lie 2 and 1 standard deviations below its mean.
    darkest, dark = np.quantile(signal[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE], [0.023, 0.159])
    # Integer counts have at least rounding noise, even where JPEG has flattened the background.
    min_noise = 0.3 if plane.dtype.kind in "ui" else 1e-4 * (high - low) + 1e-12
    noise = max(float(dark - darkest), min_noise)
    return signal - np.float32(dark + noise), noise


def _split_nuclei(mask: np.ndarray, cell_side: int) -> np.ndarray:
    """Return the maxima of the distance to the mask's edge, of which touching nuclei have one each."""
    from scipy.spatial import KDTree

    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    small_contours = [each for each in contours if cv2.contourArea(each) < cell_side**2 / 2]
    cv2.drawContours(mask, small_contours, -1, 1, cv2.FILLED)  # fills nucleoli
    distance = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5)
    smooth = cv2.GaussianBlur(distance, (0, 0), 1.0)
    points = np.argwhere((smooth == cv2.dilate(smooth, np.ones((3, 3), np.uint8))) & (distance >= _MIN_RADIUS))
    if not len(points):
        return points
    radii = distance[tuple(points.T)]
    if not (is_cell_sized := radii <= cell_side / 2).any():  # a larger object is a bubble or a smear
        return points[:0]
    points, radii = points[is_cell_sized], radii[is_cell_sized]
    typical_radius = float(np.quantile(radii, 0.5, weights=radii, method="inverted_cdf"))
    is_kept = radii >= _MIN_RADIUS_FRACTION * typical_radius
    neighbours = KDTree(points).query_ball_point(points, _MIN_SEPARATION * np.maximum(typical_radius, radii))
    for index in np.argsort(-smooth[tuple(points.T)], kind="stable"):
        if is_kept[index]:
            is_kept[neighbours[index]] = False
            is_kept[index] = True
    return points[is_kept]


def cut_thumbnails(field: np.ndarray, centres: np.ndarray, side: int) -> list[np.ndarray]:
    """Return a copy of the square around each centre. Past the field's edge, it holds the background."""
    background = np.median(field[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE], axis=(0, 1)).astype(field.dtype)
    padded = np.full((field.shape[0] + side, field.shape[1] + side, field.shape[2]), background)
    padded[side // 2 :, side // 2 :][: field.shape[0], : field.shape[1]] = field
    return [padded[row : row + side, column : column + side].copy() for row, column in centres]
