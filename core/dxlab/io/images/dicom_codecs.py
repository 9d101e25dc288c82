"""A pydicom decoding plugin for JPEG, JPEG-LS and JPEG 2000, on imagecodecs.

A frame's own header can declare any size, so it must agree with the dataset's before memory is allocated.
"""

import io

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

_PLUGIN_NAME = "dxlab"
_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
_JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
# The plugin interface requires this name and `is_available`.
DECODER_DEPENDENCIES = dict.fromkeys((*_JPEG, *_JPEG_LS, *_JPEG_2000), ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def register_plugin() -> None:
    for decoder in map(get_decoder, DECODER_DEPENDENCIES):
        if _PLUGIN_NAME not in decoder.available_plugins:
            decoder.add_plugin(_PLUGIN_NAME, (__name__, "decode_frame"))


def get_plugin_name(syntax: str) -> str:
    """Return pydicom's `decoding_plugin` for `syntax`, which is empty where pydicom needs none."""
    return _PLUGIN_NAME if is_available(syntax) else ""


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    """Return the samples of `frame` by pixel, in the colour space that `runner` then names."""
    shape = (runner.rows, runner.columns, runner.samples_per_pixel)
    if runner.transfer_syntax in _JPEG_2000:
        values = _decode_jpeg_2000(frame, shape)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    else:
        values = _decode_jpeg(frame, shape, is_jpeg_ls=runner.transfer_syntax in _JPEG_LS)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    return values.reshape(shape).astype(runner.pixel_dtype, copy=False).tobytes()


def _decode_jpeg_2000(frame: bytes, shape: tuple[int, int, int]) -> np.ndarray:
    header = Image.open(io.BytesIO(frame), formats=["JPEG2000"])
    if (actual := (header.height, header.width, len(header.getbands()))) != shape:
        raise ValueError(f"Expected a frame of shape {shape}; received {actual}.")
    return imagecodecs.jpeg2k_decode(frame)


def _decode_jpeg(frame: bytes, shape: tuple[int, int, int], *, is_jpeg_ls: bool) -> np.ndarray:
    """The codecs reject an `out` of another shape or type, and only the frame knows its precision."""

    def decode_into(dtype: type) -> np.ndarray:
        out = np.zeros(shape if shape[2] > 1 else shape[:2], dtype)
        if is_jpeg_ls:
            return imagecodecs.jpegls_decode(frame, out=out)
        space = "RGB" if shape[2] == 3 else None  # equal spaces leave the colour conversion to pydicom
        return imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space, out=out)

    if b"\xff\xd9" not in frame[-16:]:  # libjpeg fills a truncated frame with grey
        raise ValueError("The frame has no end-of-image marker.")
    try:
        return decode_into(np.uint8)
    except ValueError:
        return decode_into(np.uint16)
