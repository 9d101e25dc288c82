"""Image readers, selected by file content. The message of an `InputError` is the reason to skip the file."""

import re
from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from dxlab.io.images.arrays import NUMPY_SIGNATURES, read_numpy
from dxlab.io.images.flir import is_radiometric, read_flir
from dxlab.io.images.matrix import read_matrix
from dxlab.io.images.netpbm import is_netpbm, read_netpbm
from dxlab.io.images.pixels import BRIGHTNESS, CELSIUS, Pixels, as_temperatures, convert_array
from dxlab.io.images.raster import decode_pixels, read_header, read_opacity_mask, read_raster
from dxlab.io.images.signatures import TIFF_SIGNATURES, is_dicom
from dxlab.io.images.workbook import is_workbook, read_workbook
from dxlab.utils.errors import InputError

_OTHER_FORMATS = re.compile(rb"(?P<GIF>GIF8[79]a)|(?P<WebP>RIFF....WEBP)|(?P<HEIC>....ftyp(?:hei|mif1))", re.DOTALL)


def decode_images(content: bytes) -> Iterator[Pixels]:
    """Yield the images of a file: one, or one for each time point, position, frame or sheet."""
    if is_dicom(content):  # first, since its preamble may be a TIFF header
        from dxlab.io.images.dicom import read_dicom

        yield from read_dicom(content)
    elif other := _OTHER_FORMATS.match(content):
        raise InputError(f"a {other.lastgroup} file; save it as PNG or TIFF")
    elif content.startswith(TIFF_SIGNATURES):
        from dxlab.io.images.tiff import read_tiff

        yield from read_tiff(content)
    elif is_workbook(content):
        yield from read_workbook(content)
    elif content.startswith(NUMPY_SIGNATURES):
        yield convert_array(*read_numpy(content))
    elif is_netpbm(content):
        yield read_netpbm(content)
    elif (header := read_header(content)) is None:
        yield Pixels(as_temperatures(read_matrix(content)), CELSIUS)
    else:
        yield read_flir(content, header) if is_radiometric(header) else read_raster(content, header)


def decode_image(content: bytes) -> Pixels:
    """Decode a file that holds one image."""
    images = decode_images(content)
    first = next(images)
    if next(images, None) is not None:
        raise InputError(f"several images ({', '.join(first.axes)}), where one is expected")
    return first


def decode_channels(files: Mapping[str, bytes]) -> Iterator[Pixels]:
    """Decode images from one file per channel. A false-colour file is reduced to its per-pixel maximum."""
    readers = [decode_images(content) for content in files.values()]
    while parts := [part for reader in readers if (part := next(reader, None))]:
        planes = [part.values.max(axis=2) for part in parts]
        if len(parts) < len(readers) or len({(plane.shape, plane.dtype) for plane in planes}) > 1:
            raise InputError("its channels' files differ in size or bit depth")
        yield Pixels(np.dstack(planes), BRIGHTNESS, tuple(files), parts[0].axes)


def decode_mask(content: bytes) -> np.ndarray:
    """Return a Boolean mask of the pixels that are neither black nor transparent, with holes filled."""
    if is_dicom(content) or is_netpbm(content):
        inside = decode_image(content).values.max(axis=2) > 0
    else:
        inside = _decode_raster_mask(content)
    if not inside.any():
        raise InputError("an empty mask")
    outlines, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(inside.shape, np.uint8), outlines, -1, (1,), cv2.FILLED) > 0


def _decode_raster_mask(content: bytes) -> np.ndarray:
    if (header := read_header(content)) is None:
        raise InputError("named like a mask, but not an image")
    level, visible = decode_pixels(content).max(axis=2), read_opacity_mask(header)
    # JPEG compression adds noise to black areas.
    inside = level > (0.1 * level.max() if header.format in ("JPEG", "MPO") else 0)
    return inside if visible is None else visible & (inside | (not inside.any()))
