"""PGM and PPM files, binary or plain, of up to 16 bits."""

import re

import numpy as np

from dxlab.io.images.arrays import COLOURS
from dxlab.io.images.limits import require_usable_size
from dxlab.io.images.pixels import DAMAGED, Pixels, convert_array
from dxlab.io.images.raster import decode_pixels
from dxlab.utils.errors import InputError

_HEADER = re.compile(rb"(P[2356])" + 3 * rb"(?:\s|#[^\r\n]*+)++(\d{1,9})" + rb"\s")


def is_netpbm(content: bytes) -> bool:
    return _HEADER.match(content) is not None


def read_netpbm(content: bytes) -> Pixels:
    """Return the image with the header's maximum value scaled to 255 or 65,535."""
    header = _HEADER.match(content)
    assert header is not None
    width, height, max_value = map(int, header.groups()[1:])
    require_usable_size(height, width)
    if not 0 < max_value < 2**16:
        raise InputError(DAMAGED)
    # OpenCV scales to the maximum value in only some variants, so it gets a header that needs no scaling.
    full_scale = 255 if max_value < 2**8 else 65_535
    terminator = b"\n" if header[1] in (b"P2", b"P3") else b""  # it needs white space after the last plain value
    raster = content[header.end() :] + terminator
    values = decode_pixels(b"%s %d %d %d\n%s" % (header[1], width, height, full_scale, raster))
    if values.max() > max_value:
        raise InputError(DAMAGED)
    if max_value != full_scale:
        values = np.rint(np.arange(max_value + 1) / max_value * full_scale).astype(values.dtype)[values]
    return convert_array(values, COLOURS if values.shape[2] == 3 else ())
