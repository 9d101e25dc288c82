"""Occlusion maps, which explain an image model that has no gradients."""

from collections.abc import Callable

import numpy as np

_WINDOWS_PER_SIDE = 4  # of the shorter side; they overlap by half
_BATCH_SIZE = 32


def compute_occlusion_map(
    score_frames: Callable[[np.ndarray], np.ndarray], frame: np.ndarray, fill: np.ndarray
) -> np.ndarray:
    """Return how far each class's score falls when a window of `frame` is replaced by that window of `fill`.

    `frame` and `fill` have shape (height, width, channels). `score_frames` takes a batch of such arrays, and returns
    shape (frames, classes). The result has shape (classes, height, width), and is never negative.
    """
    height, width = frame.shape[:2]
    side = max(2, min(height, width) // _WINDOWS_PER_SIDE)
    tops, lefts = (
        np.linspace(0, length - side, 2 * (length - side) // side + 1).round().astype(int) for length in (height, width)
    )
    windows = np.zeros((len(tops) * len(lefts), height, width), bool)
    for window, (top, left) in zip(windows, ((top, left) for top in tops for left in lefts), strict=True):
        window[top : top + side, left : left + side] = True
    batches = (windows[start : start + _BATCH_SIZE, ..., None] for start in range(0, len(windows), _BATCH_SIZE))
    scores = np.concatenate([score_frames(np.where(batch, fill, frame)) for batch in batches])
    drops = score_frames(frame[None].copy()) - scores
    return (np.tensordot(drops.T, windows, 1) / windows.sum(axis=0).clip(1)).clip(min=0).astype(np.float32)
