import zipfile

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dxlab.io.images.decoding import decode_image, decode_mask
from dxlab.utils.errors import InputError
from tests.simulated import encode_matrix_text, warm_patch


def encode_image(extension, pixels):
    return cv2.imencode(extension, pixels)[1].tobytes()


@given(
    seed=st.integers(0, 1000),
    marks=st.sampled_from(
        [(" ", "."), (";", "."), ("\t", "."), (",", "."), (", ", "."), (";", ","), ("\t", ","), (" ", ",")]
    ),
    line_end=st.sampled_from(["\n", "\r\n", "\r", ";\n", " \r\n\r\n"]),
    title=st.sampled_from(["", "File: IR_0012.jpg\n\n", "Temperatures in °C\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_matrix_decodes_identically_in_every_notation(seed, marks, line_end, title, encoding):
    matrix = warm_patch(seed)
    pixels = decode_image((title + encode_matrix_text(matrix, *marks, line_end).decode()).encode(encoding))
    assert pixels.units == "°C"
    np.testing.assert_array_equal(pixels.values[..., 0], matrix)


@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False, "decimal": ","}])
def test_matrix_saved_from_data_frame_is_decoded(options):
    text = pd.DataFrame(warm_patch(0)).to_csv(float_format="%.2f", **options)
    np.testing.assert_array_equal(decode_image(text.encode()).values[..., 0], warm_patch(0))


@pytest.mark.parametrize(("sep", "decimal"), [(";", ","), (",", "."), ("\t", "."), ("|", ".")])
@pytest.mark.parametrize("line_end", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize("column", [1, 17, 30])
def test_matrix_with_empty_column_is_rejected_but_empty_margin_is_accepted(sep, decimal, line_end, column):
    def encode_csv(matrix):
        options = {"sep": sep, "decimal": decimal, "lineterminator": line_end, "float_format": "%.2f"}
        return pd.DataFrame(matrix).to_csv(index=False, header=False, **options).encode()

    whole = warm_patch(0)
    with pytest.raises(InputError, match="column of the matrix is empty"):
        decode_image(encode_csv(np.where(np.arange(32) == column, np.nan, whole)))
    with_margins = np.pad(whole, ((0, 0), (2, 2)), constant_values=np.nan)
    np.testing.assert_array_equal(decode_image(encode_csv(with_margins)).values[..., 0], whole)


def test_doubled_separators_do_not_create_empty_columns():
    np.testing.assert_array_equal(decode_image(encode_matrix_text(warm_patch(0), "\t\t")).values[..., 0], warm_patch(0))


@given(
    st.binary(max_size=200) | st.text("12 .,;\n-e'", max_size=400).map(str.encode),
    st.sampled_from([b"", b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xffFLIR\0", b"II*\0"]),
)
def test_non_image_files_are_skipped_with_reason(junk, signature):
    with pytest.raises(InputError):
        decode_image(signature + junk)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (encode_matrix_text(warm_patch(0))[:-20], "row 24 has 29 values where row 1 has 32"),
        (encode_matrix_text(warm_patch(0) * 1.8 + 32), "export it in °C"),
        (encode_matrix_text(warm_patch(0))[:-6] + b"oops\n", r"not a number \(oops\)"),
        (encode_image(".png", (warm_patch(0) * 7).astype(np.uint8))[:300], "damaged"),
        (encode_image(".png", np.zeros((7200, 7200), np.uint8)), "larger than 50 million pixels"),
    ],
    ids=["cut", "fahrenheit", "word", "truncated", "huge"],
)
def test_invalid_files_report_rejection_reason(content, reason):
    with pytest.raises(InputError, match=reason):
        decode_image(content)


@pytest.mark.parametrize("extension", [".png", ".tiff"])
def test_image_decoding_preserves_16_bit_depth_and_colour(extension):
    deep = np.random.default_rng(0).integers(65536, size=(12, 16, 3), dtype=np.uint16)
    np.testing.assert_array_equal(decode_image(encode_image(extension, deep)).values, deep[..., ::-1])
    pixels = decode_image(encode_image(extension, deep[..., :1].repeat(3, axis=2)))
    assert (pixels.values.shape, pixels.units) == ((12, 16, 1), "brightness")


@pytest.mark.parametrize("style", ["grey on black", "ones", "transparent"])
def test_common_mask_encodings_are_decoded(style):
    inside = np.zeros((20, 30), bool)
    inside[5:15, 8:20] = True
    pixels = np.dstack([inside * 90] * 3 + [np.full(inside.shape, 255)])
    pixels[9, 12, :3] = 0  # a cold spot is no hole
    pixels = {"ones": inside, "transparent": np.dstack([np.full(inside.shape, 90)] * 3 + [inside * 255])}.get(
        style, pixels
    )
    np.testing.assert_array_equal(decode_mask(encode_image(".png", pixels.astype(np.uint8))), inside)


def test_real_matrices_match_numpy_parsing(real_data):
    with zipfile.ZipFile(real_data / "thermal" / "dmr_ir_originals.zip") as archive:
        for content in (archive.read(name) for name in archive.namelist() if name.endswith(".txt")):
            expected = np.loadtxt(content.decode().replace(";", " ").splitlines())
            np.testing.assert_allclose(decode_image(content).values[..., 0], expected, rtol=1e-6)


def test_flir_jpeg_decodes_to_temperatures(real_data):
    pixels = decode_image((real_data / "thermal" / "flir_radiometric.jpg").read_bytes())
    assert (pixels.values.shape, pixels.units) == ((480, 640, 1), "°C")
    assert 22 < pixels.values.min() < pixels.values.max() < 36


def test_full_width_digits_do_not_drop_rows():
    text = encode_matrix_text(warm_patch(0)).decode().replace("3", "\uff13", 4)
    np.testing.assert_array_equal(decode_image(text.encode()).values[..., 0], warm_patch(0))
