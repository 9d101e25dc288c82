"""Recognition of image formats by a file's first bytes. No decoder is imported."""

import re

SIGNATURE_BYTES = 132
RASTER_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pnm", ".dcm")
JPEG_SIGNATURE, PNG_SIGNATURE = b"\xff\xd8", b"\x89PNG"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Without the preamble, a file starts with an element of group 2 or 8, and then its VR or a short length.
_DICOM = re.compile(rb".{128}DICM|[\x02\x08]\0.\0(?:[A-Z]{2}|.\0\0\0)", re.DOTALL)


def is_dicom(content: bytes) -> bool:
    return _DICOM.match(content) is not None


def has_image_signature(content: bytes) -> bool:
    """Return whether `content`, of which `SIGNATURE_BYTES` suffice, starts as no table does."""
    return is_dicom(content) or content.startswith((JPEG_SIGNATURE, PNG_SIGNATURE, *TIFF_SIGNATURES))
