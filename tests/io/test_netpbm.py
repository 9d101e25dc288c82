import numpy as np
import pytest

from dxlab.io.images.decoding import decode_image, decode_mask
from dxlab.utils.errors import InputError


def encode_netpbm(magic, values, max_value):
    header = f"{magic}\n# a comment\n{values.shape[1]} {values.shape[0]}\n{max_value}\n".encode()
    if magic in ("P2", "P3"):
        return header + " ".join(map(str, values.ravel())).encode()
    return header + values.astype("u1" if max_value < 256 else ">u2").tobytes()


@pytest.mark.parametrize("max_value", [100, 255, 4095, 65_535])
@pytest.mark.parametrize(("magic", "channel_count"), [("P2", 1), ("P5", 1), ("P3", 3), ("P6", 3)])
def test_netpbm_brightness_is_value_over_max_value(magic, channel_count, max_value):
    values = np.random.default_rng(0).integers(max_value + 1, size=(10, 12, channel_count))
    decoded = decode_image(encode_netpbm(magic, values, max_value)).values
    full_scale = 255 if max_value < 256 else 65_535
    np.testing.assert_allclose(decoded, values * full_scale / max_value, atol=0.501)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"P5 90000 90000 255\n", "50 million pixels"),
        (b"P5 10 10 255\n" + bytes(99), "damaged"),
        (b"P5 10 10 0\n" + bytes(100), "damaged"),
        (b"P5 10 10 7\n" + b"\x08" * 100, "damaged"),
    ],
    ids=["huge", "truncated", "no maximum", "above maximum"],
)
def test_invalid_netpbm_reports_rejection_reason(content, reason):
    with pytest.raises(InputError, match=reason):
        decode_image(content)


def test_pgm_mask_is_decoded():
    inside = np.pad(np.ones((4, 5), int), 3)
    np.testing.assert_array_equal(decode_mask(encode_netpbm("P5", inside, 1)), inside)
