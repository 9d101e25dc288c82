"""The ONNX form of `framing.resize_image` for an image of any size, rounding as OpenCV does.

ONNX's Resize has no area averaging. And features count the pixels above a level, so a last bit that differs would now
and then change a count, and with it a probability in its third decimal.
"""

import numpy as np

from dxlab.utils.onnx_graph import Tensor, concatenate, count_to, where

_MIN_OVERLAP = 1e-3  # of a pixel, which OpenCV leaves out of an average


def resize_image(image: Tensor, height: int, width: int, channels: int) -> Tensor:
    """Return shape (height, width, channels), in single precision."""
    rows, columns = _Axis(image.length(0), height), _Axis(image.length(1), width)
    both = rows.shrinks & columns.shrinks
    by_column = image.transpose(1, 0, 2)
    shrunk = rows.resample_image(columns.resample_image(by_column, both).transpose(1, 0, 2), both)
    shrunk = where(rows.is_multiple & columns.is_multiple, _average_blocks(image, rows, columns, channels), shrunk)
    return where(
        rows.shrinks | columns.shrinks,
        shrunk,
        rows.resample_enlarged(columns.resample_enlarged(by_column).transpose(1, 0, 2)),
    )


class _Axis:
    def __init__(self, source_length: Tensor, target_length: int) -> None:
        self.source_length = source_length.astype(float)
        self.target_length = target_length
        self.zoom = target_length / self.source_length
        self.scale = self.zoom.op("Reciprocal")
        self.shrinks = self.source_length >= target_length
        self.block = self.scale.op("Round").at_least(1)
        self.is_multiple = abs(self.scale - self.block) < np.finfo(float).eps

    def resample_image(self, image: Tensor, by_area: Tensor) -> Tensor:
        """Resample the first axis. Each output pixel is a weighted sum of consecutive input pixels."""
        run = count_to(self.scale.op("Ceil") + 2).new_axes(1)
        area, line = self._compute_area_weights(run), self._compute_linear_weights(run)
        positions, weights = (where(by_area, *pair) for pair in zip(area, line, strict=True))
        return (self.take_pixels(image, positions) * weights.new_axes(2, 3)).running_total()

    def resample_enlarged(self, image: Tensor) -> Tensor:
        """As on x86, where a step between two neighbours is one fused multiply-add: it rounds only once."""
        centres = ((np.arange(self.target_length) + 0.5) * (self.source_length / self.target_length) - 0.5).clip(
            0, self.source_length - 1
        )
        first = centres.op("Floor")
        low, high = self.take_pixels(image, first), self.take_pixels(image, first + 1)
        fraction = (centres - first).astype(np.float32).astype(float).new_axes(1, 2)
        return ((high - low).astype(float) * fraction + low.astype(float)).astype(np.float32)

    def take_pixels(self, image: Tensor, positions: Tensor, axis: int = 0) -> Tensor:
        return image.take(positions.clip(0, self.source_length - 1).astype(np.int64), axis)

    def _compute_area_weights(self, run: Tensor) -> tuple[Tensor, Tensor]:
        start = np.arange(self.target_length) * self.scale
        stop, positions = start + self.scale, start.op("Floor") + run
        overlap = stop.at_most(positions + 1).at_most(self.source_length) - start.at_least(positions)
        weights = where(overlap > _MIN_OVERLAP, overlap, 0) / self.scale.at_most(self.source_length - start)
        return positions, weights.astype(np.float32)

    def _compute_linear_weights(self, run: Tensor) -> tuple[Tensor, Tensor]:
        """Linear interpolation, for an image that shrinks along one axis only."""
        new = np.arange(self.target_length)
        first = (new * self.scale).op("Floor")
        past = (new + 1 - (first + 1) * self.zoom).astype(np.float32).at_least(0)
        fraction = past - past.op("Floor")
        return first + run, where(run.equals(0), 1 - fraction, where(run.equals(1), fraction, 0))


def _average_blocks(image: Tensor, rows: _Axis, columns: _Axis, channels: int) -> Tensor:
    """For integer factors. OpenCV sums block pixels in fours, but those of a 2 × 2 block of one channel in pairs."""
    for axis, side in ((1, columns), (0, rows)):
        image = side.take_pixels(
            image, count_to(side.block).new_axes(1) + np.arange(side.target_length) * side.block, axis
        )
    shape = (rows.target_length, columns.target_length, channels)
    pixels = image.transpose(0, 2, 1, 3, 4).reshape(-1, *shape)
    count, size = pixels.length(), image.graph.add_constant(4)
    if channels in (1, 4):
        size = where(rows.block.equals(2) & columns.block.equals(2), 2, size)
    grouped = count - count % size
    # A group of zeros in front changes no sum, and avoids an empty tensor for small blocks.
    groups = pixels.cut(0, 0, grouped).op("Pad", image.graph.add_integers([size, *[0] * 7]))
    sums = groups.reshape(-1, size, *shape).transpose(1, 0, 2, 3, 4).running_total()
    return concatenate([sums, pixels.cut(0, grouped)]).running_total() * count.astype(np.float32).op("Reciprocal")
