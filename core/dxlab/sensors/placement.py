"""Sensor placement, computed from each image alone; nothing is fitted.

A square grid is laid on each breast so that every site stands for the same area of skin, and the two grids mirror each
other. A device takes some of the sites.
"""

import cv2
import numpy as np

GRID = 32
_GOLDEN = (5**0.5 - 1) / 2
_CONTACT_FRACTION = 0.016  # a sensor's width, as a fraction of that of both breasts: about 5 mm


def locate_sites(region: np.ndarray) -> np.ndarray:
    """Return pixel rows and columns of shape (2, breasts, GRID, GRID): top to bottom, then lateral to medial."""
    columns = np.flatnonzero(region.any(axis=0))
    from_middle, last = np.arange(region.shape[1]) - (columns[0] + columns[-1]) / 2, region.shape[1] - 1
    rows, mirrored = _place_grid((region & (from_middle >= 0))[:, ::-1])
    return np.stack([_place_grid(region & (from_middle <= 0)), (rows, last - mirrored)], axis=1)


def _place_grid(breast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    fractions, widths = (np.arange(GRID) + 0.5) / GRID, breast.sum(axis=1)
    ends = widths.cumsum()
    rows = np.searchsorted(ends, fractions * ends[-1], side="right")[:, None]
    return np.divmod(np.flatnonzero(breast)[(ends[rows] - widths[rows] * (1 - fractions)).astype(int)], breast.shape[1])


def measure_site_temperatures(image: np.ndarray, region: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """The mean of the skin that a sensor would cover at each site."""
    contact = (2 * int(_CONTACT_FRACTION * (np.ptp(coordinates[1]) + 1) / 2) + 1,) * 2
    skin = region.astype(np.float32)
    return cv2.blur(image * skin, contact)[*coordinates] / cv2.blur(skin, contact)[*coordinates]


def select_sites(by_site: np.ndarray, sensors: int) -> np.ndarray:
    """Select `sensors` / 2 sites on each breast, on a golden-ratio lattice, which is even for any count."""
    order = np.arange(sensors // 2)
    y, x = (order + 0.5) / len(order), (0.5 + order * _GOLDEN) % 1
    return by_site[..., (GRID * y).astype(int), (GRID * x).astype(int)]
