"""PNG, JPEG, BMP and palette TIFF files: Pillow reads the header, and OpenCV the pixels."""

import io
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from dxlab.io.images.arrays import COLOURS
from dxlab.io.images.limits import TOO_LARGE, require_usable_size
from dxlab.io.images.pixels import DAMAGED, Pixels, convert_array
from dxlab.io.images.signatures import JPEG_SIGNATURE, PNG_SIGNATURE, TIFF_SIGNATURES
from dxlab.utils.errors import InputError


def read_raster(content: bytes, header: Image.Image) -> Pixels:
    pixels, visible = decode_pixels(content), read_opacity_mask(header)
    pixels = pixels if visible is None or not visible.any() else pixels * visible[..., None]
    return convert_array(pixels, COLOURS if pixels.shape[2] == 3 else ())


def read_header(content: bytes) -> Image.Image | None:
    """Open the image lazily, so that an oversized one is rejected before decompression."""
    try:
        image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "TIFF", "BMP"])
        pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    except UnidentifiedImageError:
        if not content.startswith((PNG_SIGNATURE, JPEG_SIGNATURE, *TIFF_SIGNATURES)):
            return None
        raise InputError(DAMAGED) from None
    except Image.DecompressionBombError:
        raise InputError(TOO_LARGE) from None
    except Exception as error:  # a broken header can raise nearly anything
        raise InputError(DAMAGED) from error
    require_usable_size(*image.size)
    if pages > 1:
        raise InputError(f"a TIFF of {pages} pages in false colour or rotated; save its plain intensities")
    return image


def decode_pixels(content: bytes) -> np.ndarray:
    """Decode `content` with its EXIF orientation applied."""
    pixels = None
    with suppress(cv2.error):
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise InputError(DAMAGED)
    return pixels.reshape(*pixels.shape[:2], -1)[..., ::-1]


def read_opacity_mask(image: Image.Image) -> np.ndarray | None:
    """Return where alpha > 0, or None if that is everywhere. Transparent pixels hold arbitrary colours."""
    if not image.has_transparency_data:
        return None
    try:
        visible = np.asarray(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A")) > 0
    except Exception as error:
        raise InputError(DAMAGED) from error
    return None if visible.all() else visible
