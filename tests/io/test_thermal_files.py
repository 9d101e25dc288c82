import subprocess

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.io.detection import are_tables
from dxlab.io.images.decoding import decode_image, decode_images
from dxlab.services.loading import read_labelled
from tests.image_formats import encode_flir, encode_flir_photograph, encode_ods, encode_xlsx
from tests.saved_tables import make_zip
from tests.simulated import warm_patch, write_files

MATRIX = warm_patch(0)
ROWS = MATRIX.astype(float).round(2).tolist()


@pytest.mark.parametrize(("orientation", "turn_count"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_flir_orientation_is_applied(orientation, turn_count):
    pixels = decode_image(encode_flir(MATRIX, 0.95, orientation))
    np.testing.assert_allclose(pixels.values[..., 0], np.rot90(MATRIX, turn_count), atol=0.01)
    assert pixels.settings == {"emissivity": "0.95"}


def test_flir_temperatures_stored_upright_are_not_rotated_again():
    assert decode_image(encode_flir(MATRIX.T, orientation=6, photograph_shape=MATRIX.shape)).values.shape == (32, 24, 1)


def test_flir_file_with_damaged_record_count_is_rejected():
    content = encode_flir(MATRIX)
    offset = content.index(b"FFF") + 0x1C
    with pytest.raises(dxlab.InputError, match="cannot be read"):
        decode_image(content[:offset] + b"\xff" + content[offset + 1 :])


def test_plain_jpeg_made_by_flir_opens_as_photograph():
    pixels = decode_image(encode_flir_photograph((24, 32)))
    assert (pixels.units, pixels.values.shape) == ("brightness", (24, 32, 3))


@pytest.mark.parametrize("is_confounded", [True, False])
def test_emissivity_is_confounder_only_if_it_differs_by_class(is_confounded, tmp_path):
    files = {
        f"{['healthy', 'sick'][index % 2]}/{index}.jpg": encode_flir(
            warm_patch(index), [0.98, 0.95][(index if is_confounded else index // 2) % 2]
        )
        for index in range(32)
    }
    dataset = dxlab.load(write_files(tmp_path / "a.zip", files))
    assert set(dataset.metadata["emissivity"]) == {"0.95", "0.98"}
    subjects = [finding.subject for finding in dataset.findings if finding.code == "confounder"]
    assert subjects == (["emissivity"] if is_confounded else [])


@pytest.mark.parametrize(
    "content",
    [
        encode_xlsx(ROWS),
        encode_ods(ROWS),
        encode_xlsx([["File: IR_0012.jpg"], ["Emissivity", 0.98], [], *([None, *row] for row in ROWS)]),
        encode_xlsx([[None, *range(32)], *([index, *row] for index, row in enumerate(ROWS))]),
        encode_xlsx([[f"X{index}" for index in range(32)], *ROWS]),
        encode_xlsx([[str(value).replace(".", ",") for value in row] for row in ROWS]),
        encode_xlsx([["Notes"], ["Room", 22]], ROWS, ROWS[::-1], hidden=[2]),
    ],
    ids=["xlsx", "ods", "title", "indices", "numbered header", "text", "other sheets"],
)
def test_workbook_matrix_decodes_to_temperatures(content):
    pixels = decode_image(content)
    assert pixels.units == "°C"
    np.testing.assert_array_equal(pixels.values[..., 0], MATRIX)


def test_each_matrix_sheet_is_an_image():
    images = decode_images(encode_xlsx(ROWS, ROWS[::-1]))
    np.testing.assert_array_equal([image.values[..., 0] for image in images], [MATRIX, MATRIX[::-1]])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (encode_xlsx([*ROWS[:5], [*ROWS[5][:9], None, *ROWS[5][10:]], *ROWS[6:]]), "row 6 has 31 values"),
        (encode_xlsx((MATRIX + 273.15).tolist()), "export it in °C"),
        (encode_xlsx(ROWS, stray=(1_000_000, 16_000)), "stray value"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
    ],
    ids=["blank", "kelvin", "stray", "damaged"],
)
def test_invalid_workbook_is_rejected_and_next_one_is_read(content, reason):
    with pytest.raises(dxlab.InputError, match=reason):
        decode_image(content)
    assert decode_image(encode_xlsx(ROWS)).values.shape == (24, 32, 1)


def test_workbooks_share_one_subprocess_and_numeric_labels_stay_labels(tmp_path, monkeypatch):
    children = []
    popen = subprocess.Popen

    def record_child(command, **options):
        child = popen(command, **options)
        children.extend([child] if "workbook_converter" in command[-1] else [])
        return child

    monkeypatch.setattr(subprocess, "Popen", record_child)
    files = {f"{index}.xlsx": encode_xlsx(warm_patch(index).tolist()) for index in range(10, 22)}
    header = ["id", "class", *(f"marker {index}" for index in range(8))]
    files["labels.xlsx"] = encode_xlsx([header, *([index, index % 2, *ROWS[index][:8]] for index in range(10, 22))])
    labelled = read_labelled(write_files(tmp_path / "a.zip", files))
    assert list(labelled.values) == ["0", "1"] * 6
    assert len(children) <= 1 and all(child.poll() is not None for child in children)


def test_zip_of_workbooks_is_images_only_if_they_hold_matrices():
    frame = pd.DataFrame(ROWS).add_prefix("marker ").rename(columns={"marker 0": "id", "marker 1": "age"})
    table, matrix = encode_xlsx([list(frame), *ROWS]), encode_xlsx(ROWS)
    assert not are_tables([("a.zip", make_zip({"1.xlsx": matrix, "2.xlsx": matrix}))])
    assert are_tables([("a.zip", make_zip({"1.xlsx": table, "2.xlsx": table}))])
    assert are_tables([("a.zip", make_zip({"1.xlsx": table}))])
