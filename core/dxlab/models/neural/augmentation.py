"""Random augmentation of training images: drawn on the host, and applied by batch on the device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np

from dxlab.models.neural.symmetry import MIN_IMAGES_PER_CLASS, measure_asymmetry

_MIN_CROP_FRACTION = 0.85
# In standard deviations of the training images.
_NOISE_STD = 0.05
_SALT_AMPLITUDE = 3.0
_SALT_PEPPER_FRACTION = 0.003  # of all pixels
MAX_NOISE_OFFSET = 1 << 16
_SYMMETRIES = {"vertical_flip": partial(np.flip, axis=1), "rotate": partial(np.rot90, axes=(1, 2))}
# NumPy with the interface of `keras.ops`, for the pages, which do not load Keras.
_NUMPY_OPS = SimpleNamespace(
    **vars(np), cast=np.ndarray.astype, slice=lambda buffer, start, size: buffer[start[0] :][: size[0]]
)

Size = tuple[int, ...]


class NoiseBuffers(NamedTuple):
    """Each batch takes a slice at a random offset, which is ten times cheaper than drawing it."""

    gaussian: Any
    specks: Any  # the value of each salt or pepper pixel, and NaN elsewhere


@dataclass(frozen=True)
class Augmentation:
    degree: int = 1  # an epoch has this many images for each real one; 1 is off
    flip: bool = False
    vertical_flip: bool | None = False  # None leaves it to `resolve_symmetries`
    rotate: bool | None = False
    random_crop: bool = False
    noise: bool = False
    salt_pepper: bool = False

    @property
    def symmetries(self) -> tuple[bool, bool]:
        """Whether predictions may be averaged over flips, and over 90° rotations."""
        return self.degree > 1 and self.flip, False

    def resolve_symmetries(self, x: Any, y: np.ndarray) -> Self:
        """Turn on each undecided transform that the training images `x` of every class allow."""
        undecided = {name: transform for name, transform in _SYMMETRIES.items() if getattr(self, name) is None}
        return replace(
            self, **{name: self.degree > 1 and self._allows_transform(x, y, each) for name, each in undecided.items()}
        )

    def _allows_transform(self, x: Any, y: np.ndarray, transform: Callable[[np.ndarray], np.ndarray]) -> bool:
        is_testable = np.unique(y, return_counts=True)[1].min() >= MIN_IMAGES_PER_CLASS
        return bool(is_testable) and measure_asymmetry(x, y, transform) == 0

    def draw_transforms(self, count: int, frame: Size, window: Size, rng: np.random.Generator) -> np.ndarray:
        """Return affine matrices of shape (count, 2, 3), from a window's (row, column, 1) to the frame's."""
        draws = rng.random((count, 6))
        signs = np.where(draws[:, :2] < 0.5 * np.array([self.vertical_flip, self.flip], bool), -1, 1)
        rotations = build_rotations(bool(self.rotate) * np.floor(4 * draws[:, 2]) * np.pi / 2).round()
        crop_fractions = 1 - self.random_crop * (1 - _MIN_CROP_FRACTION) * draws[:, 3:4]
        # A frame that is not square is stretched to the window after its rotation.
        linear = crop_fractions[..., None] * np.array(frame)[:, None] * rotations * (signs / window)[:, None]
        return centre_transforms(linear, (draws[:, 4:] - 0.5) * (1 - crop_fractions) * frame, frame, window)

    def draw_noise_buffers(self, sample: np.ndarray, value_count: int, rng: np.random.Generator) -> NoiseBuffers:
        """`sample` holds training images, which set the scale, and `value_count` is the size of a batch."""
        mean, std, size = sample.mean(), sample.std(), MAX_NOISE_OFFSET + value_count
        gaussian = rng.standard_normal(size if self.noise else 1, np.float32) * np.float32(_NOISE_STD * std)
        specks = np.full(size if self.salt_pepper else 1, np.nan, np.float32)
        indices = rng.integers(len(specks), size=round(_SALT_PEPPER_FRACTION * len(specks)))
        specks[indices] = mean + _SALT_AMPLITUDE * std * (-1.0) ** np.arange(len(indices))
        return NoiseBuffers(gaussian, specks)

    def augment_batch(
        self, ops: Any, frames: Any, transforms: Any, window: Size, buffers: NoiseBuffers, noise_offset: Any
    ) -> Any:
        """`ops` is `keras.ops` or its NumPy equivalent, and the arrays are of that library."""
        batch = _warp_frames(ops, frames, transforms, window)

        def slice_buffer(buffer: Any) -> Any:
            shape = tuple(batch.shape)
            return ops.reshape(ops.slice(buffer, [noise_offset], [int(np.prod(shape))]), shape)

        if self.noise:
            batch = batch + slice_buffer(buffers.gaussian)
        if self.salt_pepper:
            specks = slice_buffer(buffers.specks)
            batch = ops.where(ops.isnan(specks), batch, specks)
        return batch

    def augment_frames(self, frames: np.ndarray, window: Size, rng: np.random.Generator) -> np.ndarray:
        """Return one augmented copy of each frame, of the size `window`, computed in NumPy."""
        transforms = self.draw_transforms(len(frames), frames.shape[1:3], window, rng)
        buffers = self.draw_noise_buffers(frames, frames.size, rng)
        return self.augment_batch(_NUMPY_OPS, frames, transforms, window, buffers, 0)


def build_rotations(radians: np.ndarray) -> np.ndarray:
    """Return matrices of shape (angles, 2, 2)."""
    cosine, sine = np.cos(radians), np.sin(radians)
    return np.stack([cosine, sine, -sine, cosine], axis=1).reshape(-1, 2, 2)


def centre_transforms(linear: np.ndarray, shifts: np.ndarray, frame: Size, window: Size) -> np.ndarray:
    """Return the affine matrices that map the window's centre to the frame's centre plus `shifts`."""
    offsets = (np.array(frame) - 1) / 2 + shifts - linear @ ((np.array(window) - 1) / 2)
    return np.concatenate([linear, offsets[..., None]], axis=2, dtype=np.float32)


def _warp_frames(ops: Any, frames: Any, transforms: Any, window: Size) -> Any:
    """Bilinear sampling with reflected borders. Keras's own affine transform does not compile under XLA."""
    count, height, width, channels = frames.shape
    rows = ops.reshape(ops.arange(window[0], dtype="float32"), (1, -1, 1))
    columns = ops.reshape(ops.arange(window[1], dtype="float32"), (1, 1, -1))
    corners, fractions = [], []
    for axis, side in enumerate((height, width)):
        per_row, per_column, offset = (transforms[:, axis, index][:, None, None] for index in range(3))
        position = ops.abs(per_row * rows + (offset + 0.5) + per_column * columns)
        position = ops.clip(side - 0.5 - ops.abs(position - side), 0.0, side - 1.0)
        corners.append(ops.minimum(ops.floor(position), side - 2.0))
        fractions.append((position - corners[-1])[..., None])
    starts = ops.reshape(ops.arange(count, dtype="int32") * (height * width), (-1, 1, 1))
    indices = starts + ops.cast(corners[0] * width + corners[1], "int32")
    pixels = ops.reshape(frames, (-1, channels))

    def interpolate_row(first: int) -> Any:
        left, right = (ops.take(pixels[first + step :], indices, axis=0) for step in (0, 1))
        return left + fractions[1] * (right - left)

    top = interpolate_row(0)
    return top + fractions[0] * (interpolate_row(width) - top)


def iter_batch_indices(y: np.ndarray, size: int, rng: np.random.Generator, *, balanced: bool) -> Iterator[np.ndarray]:
    pending = np.empty(0, int)
    while True:
        while len(pending) < size:
            pending = np.r_[pending, rng.permutation(_sample_balanced_indices(y, rng) if balanced else len(y))]
        yield pending[:size]
        pending = pending[size:]


def _sample_balanced_indices(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return every row index, with the smaller classes oversampled to the size of the largest."""
    counts = np.bincount(y)
    return np.concatenate(
        [np.resize(rng.permutation(np.flatnonzero(y == label)), counts.max()) for label in np.flatnonzero(counts)]
    )
