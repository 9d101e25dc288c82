"""What every image reader returns, and the conversions that the readers share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from dxlab.io.images.arrays import COLOURS, as_counts
from dxlab.utils.errors import InputError

CELSIUS, BRIGHTNESS = "°C", "brightness"
DAMAGED = "a damaged image"
EMISSIVITY = "emissivity"
MAX_THUMBNAIL_SIDE = 128  # pixels a side
# Values of `Pixels.axes`. Slices are projected, pages become channels, and each index of another axis is an image.
SLICES, PAGES = "slices", "pages"
TIME_POINTS, POSITIONS, FRAMES, SHEETS = "time points", "positions", "frames", "sheets"
_CELSIUS_RANGE = (5, 45)
_MAX_MISSING_FRACTION = 0.02


@dataclass(frozen=True, eq=False)
class Pixels:
    values: np.ndarray  # shape (height, width, channels); integers keep their 8 or 16 bits
    units: str
    names: tuple[str, ...] = ()  # channel names in the file; a grey image saved as RGB keeps three
    axes: tuple[str, ...] = ()  # the file's axes besides height, width and declared channels
    settings: Mapping[str, str] = field(default_factory=dict)  # of the camera; they become metadata
    patient_id: str | None = None  # None if the format has no such field
    full_scale: int = 1  # the floating-point value that is a brightness of 1


@contextmanager
def translate_decoder_errors(reason: str = DAMAGED) -> Iterator[None]:
    """Replace a library's error, which can have any type and can quote the file's header, with `reason`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(reason) from error


def apply_orientation(values: np.ndarray, orientation: int) -> np.ndarray:
    """Return `values` upright. `orientation` is the TIFF and EXIF tag, from 1 to 8."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def convert_array(pixels: np.ndarray, names: tuple[str, ...]) -> Pixels:
    if pixels.shape[2] == 3 and (pixels == pixels[..., :1]).all():
        pixels, names = pixels[..., :1], names or COLOURS
    if pixels.dtype.kind == "f" and pixels.shape[2] == 1 and _is_thermal(pixels[np.isfinite(pixels)], pixels.shape):
        return Pixels(as_temperatures(pixels[..., 0]), CELSIUS)
    return Pixels(as_counts(pixels), BRIGHTNESS, names)


def _is_thermal(finite_values: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Large float images are temperatures, possibly in the wrong unit. Small ones must be in `_CELSIUS_RANGE`."""
    if not finite_values.size or (finite_values.min() >= 0 and finite_values.max() <= 1):
        return False
    low, high = np.quantile(finite_values[finite_values != 0], [0.02, 0.98])
    return max(shape) > MAX_THUMBNAIL_SIDE or (low >= _CELSIUS_RANGE[0] and high <= _CELSIUS_RANGE[1])


def as_temperatures(matrix: np.ndarray) -> np.ndarray:
    matrix = matrix.astype(np.float32, copy=False)
    is_finite = np.isfinite(matrix)
    if (missing_count := is_finite.size - np.count_nonzero(is_finite)) > _MAX_MISSING_FRACTION * is_finite.size:
        raise InputError(f"{missing_count / is_finite.size:.0%} of its temperatures are missing")
    sample = (matrix[is_finite] if missing_count else matrix.ravel())[::37]
    # Ignore zeros, which may be a masked background.
    typical = float(np.median(sample[sample != 0])) if sample.any() else 0.0
    if not _CELSIUS_RANGE[0] <= typical <= _CELSIUS_RANGE[1]:
        raise InputError(
            f"its typical value is {typical:g}, which is no skin or room temperature in °C; export it in °C"
        )
    return (np.where(is_finite, matrix, np.float32(typical)) if missing_count else matrix)[..., None]
