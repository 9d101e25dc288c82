import io

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from dxlab.io.images.decoding import decode_image
from dxlab.services.loading import read_labelled
from tests.simulated import write_files

pytestmark = pytest.mark.slow

STAINS = ["CD45", "CK", "DAPI"]
CELLS = np.random.default_rng(0).integers(4096, size=(24, 20, 22, 3), dtype=np.uint16)
KINDS = np.repeat(["ctc", "non-ctc"], 12)


def encode_tiff(array, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, array, **options)
    return content.getvalue()


def encode_npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def encode_npz(**arrays):
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def encode_multipage_tiff(cell):
    with tifffile.TiffWriter(content := io.BytesIO()) as writer:
        for plane in cell.transpose(2, 0, 1):
            writer.write(plane)
    return content.getvalue()


WRITERS = {
    "pages": lambda cell: encode_tiff(cell.transpose(2, 0, 1), photometric="minisblack"),
    "as tifffile guesses": lambda cell: encode_tiff(cell.transpose(2, 0, 1)),
    "compressed": lambda cell: encode_tiff(cell.transpose(2, 0, 1), photometric="minisblack", compression="lzw"),
    "big-endian": lambda cell: encode_tiff(cell.transpose(2, 0, 1), photometric="minisblack", byteorder=">"),
    "imagej": lambda cell: encode_tiff(cell.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}),
    "ome": lambda cell: encode_tiff(
        cell.transpose(2, 0, 1), ome=True, photometric="minisblack", metadata={"axes": "CYX"}
    ),
    "page by page": encode_multipage_tiff,
    "channels last": encode_npy,
    "channels first": lambda cell: encode_npy(cell.transpose(2, 0, 1)),
    "64-bit": lambda cell: encode_npy(cell.astype(np.int64)),
    "an array a channel": lambda cell: encode_npz(
        **{f"c{n}": plane for n, plane in enumerate(cell.transpose(2, 0, 1))}
    ),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(
    shape=st.tuples(st.integers(8, 30), st.integers(8, 30), st.integers(1, 7)),
    bits=st.sampled_from([8, 12, 16]),
    writer=st.sampled_from(list(WRITERS)),
)
def test_cell_decodes_identically_in_every_format(shape, bits, writer):
    cell = np.random.default_rng(0).integers(2**bits, size=shape).astype(np.uint8 if bits == 8 else np.uint16)
    pixels = decode_image(WRITERS[writer](cell))
    assert pixels.units == "brightness"
    np.testing.assert_array_equal(pixels.values, cell)


def test_tiff_variants_are_decoded():
    cell = np.random.default_rng(0).integers(4096, size=(16, 16, 30), dtype=np.uint16)
    for content in (
        encode_tiff(cell, photometric="minisblack", planarconfig="contig"),
        encode_npy(cell),
        encode_npy(cell.transpose(2, 0, 1)),
    ):
        np.testing.assert_array_equal(decode_image(content).values, cell)
    np.testing.assert_array_equal(decode_image(encode_tiff(cell[..., 0], bitspersample=12)).values, cell[..., :1])
    opaque = np.dstack([CELLS[0], np.full((20, 22), 65535, np.uint16)])
    np.testing.assert_array_equal(decode_image(encode_tiff(opaque, photometric="rgb")).values, CELLS[0])
    named = encode_tiff(CELLS[0].transpose(2, 0, 1), ome=True, metadata={"axes": "CYX", "Channel": {"Name": STAINS}})
    assert list(decode_image(named).names) == STAINS


@given(st.sampled_from(list(WRITERS)), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_corrupt_cell_is_decoded_or_rejected_without_crash(writer, place, junk):
    content = WRITERS[writer](CELLS[0, :8, :8, :2])
    try:
        assert decode_image(content[:place] + junk + content[place + len(junk) :]).values.ndim == 3
    except dxlab.InputError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (encode_tiff(np.zeros((5, 2, 9, 9), np.uint16), photometric="minisblack"), "does not name its axes"),
        (encode_tiff(np.zeros((70, 9, 9), np.uint16)), "70 channels or pages"),
        (encode_npy(np.full((9, 9, 2), np.nan)), "missing or infinite"),
        (encode_npy(np.full((9, 9), None)), "pickled"),
        (encode_npy(CELLS[0])[:-5], "damaged"),
    ],
    ids=range(5),
)
def test_invalid_cells_report_rejection_reason(content, reason):
    with pytest.raises(dxlab.InputError, match=reason):
        decode_image(content)


def make_files_per_channel(pattern, names=STAINS):
    return {
        pattern.format(kind=kind, cell=f"cell{number:02d}", channel=name): encode_tiff(plane)
        for number, (kind, cell) in enumerate(zip(KINDS, CELLS, strict=True))
        for name, plane in zip(names, cell.transpose(2, 0, 1), strict=True)
    }


def make_files_per_cell(extension, write):
    return {
        f"{kind}/cell{n:02d}.{extension}": write(cell) for n, (kind, cell) in enumerate(zip(KINDS, CELLS, strict=True))
    }


LAYOUTS = {
    "pages": make_files_per_cell("tif", WRITERS["pages"]),
    "composites": make_files_per_cell("png", lambda cell: cv2.imencode(".png", cell[..., ::-1])[1].tobytes()),
    "arrays": make_files_per_cell("npy", encode_npy),
    "suffix": make_files_per_channel("{kind}/{cell}_{channel}.tif"),
    "numbered": make_files_per_channel("{kind}/{cell}_{channel}.ome.tif", ["Ch2", "Ch6", "Ch11"]),
    "prefix": make_files_per_channel("{kind}/{channel}-{cell}.TIF", ["C1", "C2", "C3"]),
    "folder a channel": make_files_per_channel("{kind}/{channel}/{cell}.tif"),
    "folder a cell": make_files_per_channel("{kind}/{cell}/{channel}.tif"),
    "stack a class": {"ctc.npy": encode_npy(CELLS[:12]), "non-ctc.npy": encode_npy(CELLS[12:].transpose(0, 3, 1, 2))},
    "stack with labels": {"cells.npz": encode_npz(images=CELLS, labels=KINDS)},
    "two files": {"x.npy": encode_npy(CELLS), "y.npy": encode_npy((KINDS == "ctc").astype(int))},
    "two sets": {
        "a.npz": encode_npz(x_test=CELLS[:12], y_test=KINDS[:12, None], x_train=CELLS[12:], y_train=KINDS[12:, None])
    },
    "stack and table": {"cells.npy": encode_npy(CELLS), "labels.csv": "\n".join(["class", *KINDS]).encode()},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_loads_identical_12_bit_cells(layout, tmp_path):
    dataset = dxlab.load(write_files(tmp_path / "cells.zip", LAYOUTS[layout]))
    assert dataset.schema.is_cells and dataset.schema.bits == 12
    # In "two sets", each set holds one class.
    expected_codes = {"predefined-split", "confounder"} if layout == "two sets" else set()
    assert {finding.code for finding in dataset.findings} == expected_codes
    np.testing.assert_array_equal([picture.read_counts(3, 12) for picture in dataset.inputs.records], CELLS)
    np.testing.assert_array_equal(dataset.labels, KINDS == "ctc")
    assert dataset.patient_count == 24


def test_standalone_npz_loads_with_donors(tmp_path):
    np.savez(tmp_path / "cells.npz", x=CELLS[..., 0], y=KINDS, donors=np.arange(24) % 6)
    dataset = dxlab.load(tmp_path / "cells.npz", channel_names="DNA")
    assert (dataset.patient_count, dataset.schema.channel_names, dataset.samples[1]) == (6, ("DNA",), "cells.npz/#2")
    with pytest.raises(dxlab.InputError, match="have 1 channel"):
        dxlab.load(tmp_path / "cells.npz", channel_names="DNA,CK")


@pytest.mark.parametrize("pattern", ["{kind}/{cell}_{channel}.tif", "{kind}/{channel}/{cell}.tif"])
@pytest.mark.parametrize("names", [["0", "1", "2"], ["left", "right", "front"]])
def test_frames_and_views_are_not_treated_as_channels(pattern, names, tmp_path):
    assert len(dxlab.load(write_files(tmp_path / "views.zip", make_files_per_channel(pattern, names)))) == 72


def test_cells_with_missing_channel_are_reported(tmp_path):
    files = {name: content for name, content in LAYOUTS["suffix"].items() if name != "ctc/cell03_CK.tif"}
    labelled = read_labelled(write_files(tmp_path / "a.zip", files))
    assert len(labelled.samples) == 23 and "no file for 'CK'" in labelled.findings[0].message
    assert list(labelled.schema.channel_names) == STAINS
    labelled = read_labelled(
        write_files(tmp_path / "b.zip", LAYOUTS["pages"] | {"ctc/one.tif": encode_tiff(CELLS[0, ..., 0])})
    )
    assert len(labelled.samples) == 24 and "holds 1 channel, where the others hold 3" in labelled.findings[0].message


def test_model_matches_channels_by_name_and_rejects_unknown_channels(tmp_path):
    dataset = dxlab.load(write_files(tmp_path / "a.zip", LAYOUTS["pages"]), channel_names=["DAPI", "CK", "CD45"])
    model = dxlab.train(dataset, models="logistic_intensity", folds=2).model()
    expected = model.predict_proba(CELLS)
    renamed = make_files_per_channel("{kind}/{cell}_{channel}.tif", ["dapi", "ck", "cd45"])
    for new in (write_files(tmp_path / "b", renamed), tmp_path / "a.zip", CELLS.transpose(0, 3, 1, 2).astype(float)):
        np.testing.assert_allclose(model.predict_proba(new), expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(CELLS[0]), expected[:1], atol=1e-9)
    with pytest.raises(dxlab.InputError, match="the model takes 'DAPI', 'CK', 'CD45'"):
        model.predict_proba(
            write_files(tmp_path / "c", make_files_per_channel("{cell}_{channel}.tif", ["DAPI", "GFP", "CD3"]))
        )
    for wrong, reason in ((CELLS[..., :2], "takes 3 channels"), (CELLS / 4095, "run up to 1,")):
        with pytest.raises(dxlab.InputError, match=reason):
            model.predict_proba(list(wrong))


def test_real_cells_load_with_expected_schema_and_class_counts(real_data):
    dataset = dxlab.load(real_data / "cells.zip")
    assert (dataset.schema.bits, dataset.schema.cell_size, dataset.has_patients) == (12, 40, False)
    pd.testing.assert_series_equal(dataset.get_class_counts(), pd.Series(500, ["G1", "G2", "Prophase", "S_phase"]))
