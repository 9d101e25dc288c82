"""Fitted cell preprocessing: from a thumbnail of any size to a model's input."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from dxlab.io.images.image_set import ImageRecord, ImageSet
from dxlab.io.images.limits import get_full_scale
from dxlab.modalities.image.features import compute_feature_rows
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.intensity import estimate_background
from dxlab.modalities.image.steps import PixelSteps
from dxlab.utils.serialization import Key

_DISABLED = np.empty(0)


@dataclass(frozen=True)
class CellSteps(PixelSteps, tag="cell-steps"):
    channels: Annotated[np.ndarray, Key("channels")]  # indices into the file's channels
    bits: Annotated[int, Key("bits")]
    is_whole: Annotated[bool, Key("is_whole")]
    pad_crop: Annotated[bool, Key("pad_crop")]
    mirror_padding: Annotated[bool, Key("mirror_padding")]
    height: Annotated[int, Key("height")]
    width: Annotated[int, Key("width")]
    binning: Annotated[int, Key("binning")]
    eight_bit: Annotated[bool, Key("eight_bit")]
    activity: Annotated[np.ndarray, Key("activity")]  # the level and the cut-off; empty if the filter is off
    window: Annotated[int, Key("window")]  # the side of the network's input, after binning; 0 for the whole frame
    # each channel's median and standard deviation in the training cells; empty if normalise is off
    scale: Annotated[np.ndarray, Key("scale")]
    is_fixed: Annotated[bool, Key("is_fixed")] = False  # scale by the camera's range alone, as pretrained networks need
    # intensity features in double precision, which any runtime can reproduce
    is_double: Annotated[bool, Key("is_double", since=3)] = False

    @property
    def framing_steps(self) -> "CellSteps":
        """Equal for all steps that give the same frames."""
        return replace(self, activity=_DISABLED, window=0, scale=_DISABLED, is_fixed=False)

    @property
    def max_value(self) -> int:
        return 255 if self.eight_bit else get_full_scale(self.bits)

    @property
    def shape(self) -> tuple[int, int, int]:
        height, width = self.window or self.height // self.binning, self.window or self.width // self.binning
        return height, width, len(self.channels)

    def get_frames(self, images: ImageSet) -> np.ndarray:
        """Return counts of shape (cells, height, width, channels). Each cell is processed independently."""
        return images.get_cached_frames(repr(self.framing_steps), lambda: self._build_frames(images))

    def _build_frames(self, images: ImageSet) -> np.ndarray:
        dtype = np.uint8 if self.eight_bit or (self.is_whole and self.bits == 8) else np.uint16
        frames = np.stack([self._build_frame(record, images.channels) for record in images.records])
        if self.eight_bit:  # by dropping the lowest bits
            frames = np.floor(frames * np.float32(2.0 ** (8 - self.bits)))
        return (
            np.rint(frames).clip(0, np.iinfo(dtype).max).astype(dtype)
            if self.is_whole or self.eight_bit
            else frames.astype(np.float32)
        )

    def _build_frame(self, record: ImageRecord, channels: int) -> np.ndarray:
        image = record.read_counts(channels, self.bits)[..., self.channels]
        if self.pad_crop:
            image = pad_and_crop(image, self.height, self.width, None if self.mirror_padding else "background")
        size = (self.height // self.binning, self.width // self.binning)
        return image if image.shape[:2] == size else resize_image(image, *size)

    def scale_frames(self, frames: np.ndarray) -> np.ndarray:
        values = frames.astype(np.float32)
        if self.is_fixed:  # the square root raises faint stains to the contrast of a photograph
            return 2 * np.sqrt((values / np.float32(self.max_value)).clip(0, 1)) - 1
        if not self.scale.size:
            return values / np.float32(self.max_value)
        # Stains span orders of magnitude; this is linear near the background and logarithmic far above it.
        median, std = self.scale.astype(np.float32)
        return np.arcsinh((values - median) / std)

    def crop_windows(self, frames: np.ndarray) -> np.ndarray:
        (height, width, _), (frame_height, frame_width) = self.shape, frames.shape[1:3]
        top, left = (frame_height - height) // 2, (frame_width - width) // 2
        return frames[:, top : top + height, left : left + width]

    def transform(self, images: ImageSet) -> np.ndarray:
        return self.scale_frames(self.crop_windows(self.get_frames(images)))

    def extract_features(self, images: ImageSet, view: str) -> np.ndarray:
        frames = self.get_frames(images)
        return self.extract_frame_features(frames, np.ones(frames.shape[1:3], bool), view)

    def list_frame_arrays(self, images: ImageSet) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(frame.astype(np.float32), np.ones(frame.shape[:2], bool)) for frame in self.get_frames(images)]

    def extract_frame_features(self, frames: np.ndarray, region: np.ndarray, view: str) -> np.ndarray:
        values = frames * np.float32(255 / self.max_value)
        values = values.astype(float) if self.is_double and view == "intensity" else values
        return compute_feature_rows(values, np.ones(values.shape[:3], bool), view, degree=16)

    def apply_filter(self, frames: np.ndarray) -> np.ndarray:
        """Return a mask of the `frames` that pass the activity filter."""
        level, cutoff = self.activity
        return compute_activity(frames, level) > cutoff

    def compute_filter_mask(self, images: ImageSet) -> np.ndarray:
        return self.apply_filter(self.get_frames(images)) if self.activity.size else np.ones(len(images), bool)

    def project_map(self, coarse: np.ndarray, record: ImageRecord, channels: int) -> np.ndarray:
        window_map = resize_image(coarse, *self.shape[:2])
        frame_map = pad_and_crop(window_map, self.height // self.binning, self.width // self.binning, 0)
        height, width = record.read_counts(channels, self.bits).shape[:2]
        if self.pad_crop:
            return pad_and_crop(resize_image(frame_map, self.height, self.width), height, width, 0)[..., 0]
        return resize_image(frame_map, height, width)[..., 0]


def pad_and_crop(image: np.ndarray, height: int, width: int, fill: Any) -> np.ndarray:
    """Pad and crop `image` about its centre. `fill` is a number, "background", or None for reflection."""
    missing = [max(0, target - actual) for target, actual in zip((height, width), image.shape, strict=False)]
    if any(missing):
        sides = [*((padding // 2, padding - padding // 2) for padding in missing), (0, 0)]
        if fill is None:
            image = np.pad(image, sides, "symmetric")
        else:
            level = estimate_background(image[None])[0] if fill == "background" else np.float32(fill)
            image = np.pad(image - level, sides) + level
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return image[top : top + height, left : left + width]


def compute_activity(frames: np.ndarray, level: float) -> np.ndarray:
    """Return the mean of each cell's values above `level`, over all channels; 0 if there are none."""
    flat = frames.reshape(len(frames), -1)
    above = flat > level
    return (flat * above).sum(axis=1, dtype=float) / np.maximum(above.sum(axis=1), 1)


@dataclass(frozen=True, eq=False)
class LazyCellArray:
    """A view of `rows` of the frames on disk, scaled per batch so that memory use stays constant."""

    frames: np.ndarray
    rows: np.ndarray
    steps: CellSteps

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray | slice) -> "LazyCellArray":
        return replace(self, rows=self.rows[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.steps.scale_frames(self.steps.crop_windows(self.frames[self.rows]))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.steps.shape)

    def load_uncropped(self) -> np.ndarray:
        """Return the scaled frames, not cropped to the window."""
        return self.steps.scale_frames(self.frames[self.rows])
