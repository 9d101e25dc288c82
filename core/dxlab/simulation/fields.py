"""Fields of known cells, composed from thumbnails."""

from collections.abc import Sequence

import numpy as np

_EDGE_FADE = 0.2  # of a thumbnail's radius


def compose_field(
    thumbnails: Sequence[np.ndarray], shape: tuple[int, int], min_distance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a 16-bit field, and each thumbnail's centre as (row, column). Overlapping light adds up.

    Each thumbnail fades out towards its edge, which also removes most of its neighbours.
    """
    margin = max(max(each.shape[:2]) for each in thumbnails) // 2 + 1
    borders = [np.concatenate([each[0], each[-1], each[:, 0], each[:, -1]]).astype(float) for each in thumbnails]
    backgrounds = [np.median(border, axis=0) for border in borders]
    noise = np.median([border.std(axis=0) for border in borders], axis=0)
    field = np.median(backgrounds, axis=0) + noise * rng.standard_normal((*shape, len(noise)))
    centres = np.empty((0, 2), int)
    for thumbnail, background in zip(thumbnails, backgrounds, strict=True):
        candidates = rng.integers(margin, np.subtract(shape, margin), (200, 2))
        is_free = np.linalg.norm(candidates[:, None] - centres, axis=2).min(axis=1, initial=np.inf) >= min_distance
        if not is_free.any():
            raise ValueError(f"{len(thumbnails)} cells do not fit a field of {shape} at min_distance={min_distance}.")
        centres = np.vstack([centres, candidates[is_free][0]])
        height, width = thumbnail.shape[:2]
        rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        weight = ((0.8 - np.hypot(rows, columns)) / _EDGE_FADE).clip(0, 1)[..., None]
        top, left = centres[-1] - (height // 2, width // 2)
        field[top : top + height, left : left + width] += weight * (thumbnail - background)
    return np.rint(field).clip(0, 4095).astype(np.uint16), centres
