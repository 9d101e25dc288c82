"""FLIR radiometric JPEGs."""

import io

from PIL import ExifTags, Image

from dxlab.io.images.limits import require_usable_size
from dxlab.io.images.pixels import (
    CELSIUS,
    EMISSIVITY,
    Pixels,
    apply_orientation,
    as_temperatures,
    translate_decoder_errors,
)
from dxlab.utils.errors import InputError

_UNREADABLE = "a FLIR image whose temperatures cannot be read"
_SEGMENT_HEADER_BYTES = 8
_RECORD_COUNT_BYTES = slice(0x1C, 0x20)  # in the FFF header
_MAX_RECORDS = 1_000  # cameras write a few dozen


def _join_flir_segments(header: Image.Image) -> bytes:
    segments = (data for marker, data in getattr(header, "applist", ()) if marker == "APP1")
    return b"".join(data[_SEGMENT_HEADER_BYTES:] for data in segments if data.startswith(b"FLIR\0"))


def is_radiometric(header: Image.Image) -> bool:
    """Return whether a JPEG has FLIR's own APP1 segments. The EXIF make is FLIR in plain photographs too."""
    return bool(_join_flir_segments(header))


def read_flir(content: bytes, header: Image.Image) -> Pixels:
    """Return upright temperatures, computed with the emissivity that the file records."""
    import flyr

    if int.from_bytes(_join_flir_segments(header)[_RECORD_COUNT_BYTES]) > _MAX_RECORDS:  # flyr would loop for minutes
        raise InputError(_UNREADABLE)
    with translate_decoder_errors(_UNREADABLE):
        thermogram = flyr.unpack(io.BytesIO(content))
        temperatures = thermogram.celsius
        orientation = header.getexif().get(ExifTags.Base.Orientation, 1)
    height, width = temperatures.shape
    require_usable_size(height, width)
    # The tag describes the JPEG, so it does not apply to temperatures that are stored at right angles to it.
    if (height - width) * (header.height - header.width) >= 0:
        temperatures = apply_orientation(temperatures, orientation)
    settings = {EMISSIVITY: f"{thermogram.metadata['emissivity']:.3g}"}
    return Pixels(as_temperatures(temperatures), CELSIUS, settings=settings)
