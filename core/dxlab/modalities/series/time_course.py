"""Reducing any number of frames to a fixed set of maps."""

from collections.abc import Iterator, Sequence

import numpy as np

from dxlab.io.images.image_set import ImageRecord
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.series.registration import register_frame

# The maps of a view. The phases, which are smoothed frames at even times, follow them.
MEAN, CHANGE, CURVATURE, FIRST_PHASE = range(4)
MAX_PHASES = 3  # they determine the parabola, so more would add nothing


def count_phases(frame_count: int) -> int:
    return min(frame_count, MAX_PHASES)


def iter_aligned_frames(
    frames: Sequence[ImageRecord], channels: int, max_side: int, *, register: bool
) -> Iterator[np.ndarray]:
    """Yield `frames` one at a time, at the size of the last, reduced to at most `max_side`."""
    reference = frames[-1].read_values(channels)
    scale = min(1.0, max_side / max(reference.shape[:2]))
    size = [max(1, round(scale * side)) for side in reference.shape[:2]]
    reference = resize_image(reference, *size)
    for record in frames[:-1]:
        frame = resize_image(record.read_values(channels), *size)
        yield register_frame(frame, reference) if register else frame
    yield reference


def compute_map_weights(times: np.ndarray, frame_count: int) -> np.ndarray:
    """Return shape (maps, frames): each map is a weighted sum of the frames, which were taken at `times`.

    The maps come from a parabola through each pixel's values over a typical series, of `frame_count` frames. CHANGE
    is its rise from the first of those to the last. A series of another length thus has the same scale, and a
    shorter one is continued along a straight line.
    """
    positions = 2 * times / max(frame_count - 1, 1) - 1
    degree = min(len(np.unique(times)) - 1, 2 if positions.max() >= 0.5 else 1)
    coefficients = np.zeros((3, len(times)))
    coefficients[: degree + 1] = np.linalg.pinv(np.polynomial.legendre.legvander(positions, degree))
    phase_positions = np.linspace(-1, 1, count_phases(frame_count))
    phases = np.polynomial.legendre.legvander(phase_positions, 2) @ coefficients
    return np.vstack([coefficients * [[1], [2], [1]], phases]).astype(np.float32)


def summarise_frames(
    frames: Sequence[ImageRecord], channels: int, frame_count: int, max_side: int, *, register: bool
) -> np.ndarray:
    """Return the maps of one view, with shape (height, width, maps, channels)."""
    times = np.array([frame.time for frame in frames])
    if frame_count == 1:
        times = np.zeros(len(frames))  # the model has seen no change over time, so repeats are averaged
    elif (is_typical := times <= 1.25 * (frame_count - 1)).sum() > 1:
        frames, times = frames[: is_typical.sum()], times[is_typical]  # later frames have no counterpart in training
    aligned = iter_aligned_frames(frames, channels, max_side, register=register)
    weights = compute_map_weights(times, frame_count)
    return np.asarray(
        sum(frame[:, :, None] * column[:, None] for frame, column in zip(aligned, weights.T, strict=True))
    )


def compute_rate_map(frames: Sequence[ImageRecord], channels: int, max_side: int, *, register: bool) -> np.ndarray:
    """Return each pixel's mean change per frame over all of `frames`, with shape (height, width, channels)."""
    duration = max(1, round(frames[-1].time))
    return summarise_frames(frames, channels, duration + 1, max_side, register=register)[:, :, CHANGE] / duration
