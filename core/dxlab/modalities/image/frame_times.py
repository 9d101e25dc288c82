"""From the numbers of a view's frames to their times, counted in frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MIN_COMMON_START_FRACTION = 0.75
_MAX_SPAN_FACTOR = 1.25  # of a typical series, for numbers to be on its axis
_MAX_GAP_FACTOR = 3  # frame numbers that span more than this many times their count are no time axis


class FrameAxis(NamedTuple):
    """How a typical training series is numbered, which shows where another series lacks frames."""

    step: float = 0.0  # 0 if there is no such numbering
    span: float = 0.0  # from the first number to the last
    start: float = -1.0  # negative unless most series begin at the same number


def infer_frame_axis(all_numbers: Sequence[np.ndarray]) -> FrameAxis:
    """Each array holds one view's numbers in ascending order."""
    usable = [numbers for numbers in all_numbers if len(numbers) > 1 and np.diff(numbers).min() > 0]
    if not usable:
        return FrameAxis()
    step = np.quantile(np.concatenate(list(map(np.diff, usable))), 0.5, method="lower")
    starts, counts = np.unique([numbers[0] for numbers in usable], return_counts=True)
    start = starts[counts.argmax()] if counts.max() >= _MIN_COMMON_START_FRACTION * len(usable) else -1
    return FrameAxis(float(step), float(np.median(list(map(np.ptp, usable)))), float(start))


def convert_to_times(numbers: np.ndarray, axis: FrameAxis) -> np.ndarray:
    """Count from 0, so that a missing frame leaves a gap. Numbers that fit no even axis give only the order."""
    steps = np.diff(numbers)
    if not len(steps) or steps.min() <= 0:
        return np.arange(len(numbers), dtype=float)
    max_span = _MAX_SPAN_FACTOR * axis.span
    if steps.min() >= axis.step / 2 and np.ptp(numbers) <= max_span:
        # A start that is one frame late may only be a count from 1.
        is_late = axis.start >= 0 and numbers[0] >= axis.start + 2 * axis.step and numbers[-1] <= axis.start + axis.span
        return (numbers - (axis.start if is_late else numbers[0])) / axis.step
    times = (numbers - numbers[0]) / np.quantile(steps, 0.25, method="lower")
    return times if times[-1] < _MAX_GAP_FACTOR * len(times) else np.arange(len(numbers), dtype=float)


def convert_clock_times(numbers: np.ndarray) -> np.ndarray:
    """Return seconds if every number ends in a time such as 100045. A counter keeps its steps either way."""
    hours, minutes, seconds = numbers // 10_000 % 100, numbers // 100 % 100, numbers % 100
    is_clock = (numbers >= 10_000) & (hours < 24) & (minutes < 60) & (seconds < 60)
    if not is_clock.all() or np.ptp(numbers // 1_000_000):
        return numbers
    return 3_600 * hours + 60 * minutes + seconds
