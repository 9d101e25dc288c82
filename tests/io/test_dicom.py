import io
import zipfile
from functools import partial

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

import dxlab
from dxlab.cli import main
from dxlab.io.detection import are_tables
from dxlab.io.images import dicom
from dxlab.io.images.decoding import decode_image, decode_images
from dxlab.services.loading import read_labelled
from tests.image_formats import HEADER, encode_dicom, encode_dicomdir, make_item, make_scans
from tests.simulated import write_files

RNG = np.random.default_rng(0)
STORED = RNG.integers(4096, size=(16, 20), dtype=np.uint16)
COLOUR = RNG.integers(256, size=(16, 20, 3), dtype=np.uint8)
FRAMES = RNG.integers(4096, size=(6, 16, 20), dtype=np.uint16)


def decode_plane(content):
    return decode_image(content).values[..., 0]


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ({}, STORED),
        ({"RescaleSlope": 2.5, "RescaleIntercept": -1024}, STORED * 2.5 - 1024),
        ({"RescaleSlope": None, "RescaleIntercept": None}, STORED),
        ({"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12}, 4095 - STORED),
        (
            {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "RescaleSlope": 2, "RescaleIntercept": -9},
            (4095 - STORED) * 2.0 - 9,
        ),
        ({"PixelRepresentation": 1, "BitsStored": 12}, np.where(STORED < 2048, STORED, STORED - 4096.0)),
    ],
    ids=["plain", "rescaled", "empty rescale", "inverted", "inverted and rescaled", "signed"],
)
def test_dicom_values_follow_modality_transform(elements, expected):
    np.testing.assert_array_equal(decode_plane(encode_dicom(STORED, **elements)), expected)


def test_dicom_modality_lut_is_applied():
    table = np.sqrt(np.arange(4096) * 9000).astype("<u2")
    item = make_item()
    item.add_new("LUTDescriptor", "US", [4096, 0, 16])
    item.add_new("LUTData", "OW", table.tobytes())
    np.testing.assert_array_equal(decode_plane(encode_dicom(STORED, ModalityLUTSequence=[item])), table[STORED])


def test_dicom_palette_and_planar_colour_become_rgb():
    palette = RNG.integers(65536, size=(256, 3), dtype=np.uint16)
    elements = {"PhotometricInterpretation": "PALETTE COLOR"}
    for name, column in zip(("Red", "Green", "Blue"), palette.T, strict=True):
        elements[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        elements[f"{name}PaletteColorLookupTableData"] = column.tobytes()
    indices = COLOUR[..., 0]
    np.testing.assert_array_equal(decode_image(encode_dicom(indices, **elements)).values, palette[indices])
    planar = encode_dicom(COLOUR, PlanarConfiguration=1, PixelData=COLOUR.transpose(2, 0, 1).tobytes())
    np.testing.assert_array_equal(decode_image(planar).values, COLOUR)


@pytest.mark.parametrize("pixels", [STORED, STORED.astype(np.int16) - 2000, COLOUR], ids=["grey", "signed", "colour"])
@pytest.mark.parametrize(
    ("syntax", "codec"),
    [
        (uid.ImplicitVRLittleEndian, None),
        (uid.DeflatedExplicitVRLittleEndian, None),
        (uid.RLELossless, None),
        (uid.JPEGLSLossless, lambda frame: imagecodecs.jpegls_encode(frame.view(f"u{frame.itemsize}"))),
        (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True)),
        (
            uid.JPEGLosslessSV1,
            lambda frame: imagecodecs.jpeg8_encode(
                frame.view(f"u{frame.itemsize}"), lossless=True, bitspersample=8 * frame.itemsize
            ),
        ),
    ],
    ids=["implicit", "deflated", "rle", "jpeg-ls", "jpeg 2000", "lossless jpeg"],
)
def test_lossless_transfer_syntaxes_preserve_pixels(syntax, codec, pixels):
    np.testing.assert_array_equal(decode_image(encode_dicom(pixels, syntax, codec)).values, np.atleast_3d(pixels))


def test_baseline_jpeg_is_converted_to_rgb_once():
    jpeg = cv2.imencode(".jpg", np.full((16, 20, 3), (10, 90, 200), np.uint8))[1]
    content = encode_dicom(COLOUR, uid.JPEGBaseline8Bit, lambda _: jpeg, PhotometricInterpretation="YBR_FULL_422")
    np.testing.assert_allclose(decode_image(content).values, np.full((16, 20, 3), (200, 90, 10)), atol=3)


def test_dicom_without_preamble_is_decoded():
    dataset = pydicom.dcmread(io.BytesIO(encode_dicom(STORED, uid.ImplicitVRLittleEndian)))
    dataset.preamble = None
    del dataset.file_meta
    dataset.save_as(content := io.BytesIO(), implicit_vr=True)
    np.testing.assert_array_equal(decode_plane(content.getvalue()), STORED)


def test_cine_frames_are_separate_images():
    images = list(decode_images(encode_dicom(FRAMES, NumberOfFrames=6, FrameIncrementPointer=0x00181063)))
    np.testing.assert_array_equal([image.values[..., 0] for image in images], FRAMES)
    assert images[0].axes == ("time points",)


def test_enhanced_volumes_are_rescaled_and_projected_per_time_point():
    groups = [
        make_item(
            PlanePositionSequence=[make_item(ImagePositionPatient=[0, 0, index % 3])],
            PixelValueTransformationSequence=[make_item(RescaleSlope=index + 1, RescaleIntercept=0)],
        )
        for index in range(6)
    ]
    images = list(decode_images(encode_dicom(FRAMES, NumberOfFrames=6, PerFrameFunctionalGroupsSequence=groups)))
    expected = (FRAMES * np.arange(1, 7)[:, None, None]).reshape(2, 3, 16, 20).max(axis=1)
    np.testing.assert_array_equal([image.values[..., 0] for image in images], expected)
    assert images[0].axes == ("frames", "slices")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (encode_dicom(STORED, Rows=60_000, Columns=60_000), "50 million pixels"),
        (encode_dicom(FRAMES, NumberOfFrames=2_000_000_000), "the limit is 4,000"),
        (encode_dicom(FRAMES, NumberOfFrames=900, Rows=5_000, Columns=5_000), "1 GB once decoded"),
        (encode_dicom(STORED, uid.MPEG4HP41, np.ndarray.tobytes), "MPEG-4.*export it uncompressed"),
        (encode_dicom(STORED, **HEADER)[:-50], "^a damaged DICOM file$"),
        (encode_dicom(STORED, uid.JPEGLSLossless, imagecodecs.jpegls_encode, Rows=20, Columns=16), "damaged"),
        (encode_dicom(COLOUR, uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode, Rows=8), "damaged"),
        (encode_dicom(COLOUR, uid.JPEGBaseline8Bit, lambda frame: imagecodecs.jpeg8_encode(frame)[:-99]), "damaged"),
        (encode_dicom(STORED, uid.JPEG2000, imagecodecs.jpeg2k_encode, Rows=8), "damaged"),
    ],
    ids=["pixels", "frames", "bytes", "video", "truncated", "jpeg-ls size", "jpeg size", "cut jpeg", "jpeg 2000 size"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_invalid_dicom_reports_rejection_reason(content, reason):
    with pytest.raises(dxlab.InputError, match=reason):
        decode_image(content)


def test_deflated_dicom_is_limited_while_inflating(monkeypatch):
    monkeypatch.setattr(dicom, "MAX_FILE_BYTES", 500)
    with pytest.raises(dxlab.InputError, match="once inflated"):
        decode_image(encode_dicom(STORED, uid.DeflatedExplicitVRLittleEndian))


def test_negative_and_positive_files_share_one_scale(tmp_path):
    files = {
        "a/1.dcm": encode_dicom(STORED, RescaleIntercept=-1024),
        "b/2.dcm": encode_dicom(STORED, RescaleIntercept=1024),
    }
    (low, _), (high, _) = read_labelled(write_files(tmp_path / "scans", files), conflicts="keep").inputs
    np.testing.assert_allclose((high - low) * 65_535, 2048, rtol=1e-5)


def test_fixed_range_of_frozen_backbones_keeps_negative_values(tmp_path):
    dataset = dxlab.load(write_files(tmp_path / "scans.zip", make_scans()))
    steps = dxlab.ImageRecipe(size=(16, 20)).resolve_defaults(dataset).build_fixed_steps(dataset.schema)
    hounsfield_units = dataset.inputs.records[0].read_values(1) * 65_535
    np.testing.assert_allclose(steps.transform(dataset.inputs[:1])[0], hounsfield_units / 4096, atol=1e-4)


def test_patient_id_groups_files_whose_names_say_nothing(tmp_path):
    source = write_files(tmp_path / "scans.zip", make_scans() | {"DICOMDIR": encode_dicomdir(), "list.csv": b"a\n1"})
    assert not are_tables([("scans.zip", source.read_bytes())])
    for _ in ("decoded", "cached"):
        labelled = read_labelled(source)
        assert labelled.patient_grouping.source == "DICOM PatientID" and not labelled.schema.is_cells
        assert sorted(labelled.patients) == sorted(2 * [f"SENTINELID{patient}" for patient in range(20)])
        assert "DICOMDIR" not in " ".join(finding.message for finding in labelled.findings)


def test_placeholder_patient_id_leaves_grouping_to_paths(tmp_path):
    files = make_scans(lambda _: "Anonymous", "{label}/patient{patient}/{number}.dcm")
    assert set(read_labelled(write_files(tmp_path / "scans", files)).patients) == {f"patient{n}" for n in range(20)}


def test_labels_table_joins_on_patient_id(tmp_path):
    rows = [f"{patient},{['benign', 'malignant'][patient % 2]}" for patient in range(20)]
    files = make_scans("{:05d}".format, "IM{number:04d}x") | {"l.csv": "\n".join(["id,diagnosis", *rows]).encode()}
    labelled = read_labelled(write_files(tmp_path / "scans", files))
    assert len(labelled.samples) == 40
    assert list(labelled.values) == [["benign", "malignant"][int(patient) % 2] for patient in labelled.patients]


def test_cache_entry_of_large_compressed_dicom_holds_no_header(tmp_path, workspace):
    files = {
        f"{label}/1.dcm": encode_dicom(
            np.eye(1500, k=offset, dtype=np.uint16), uid.DeflatedExplicitVRLittleEndian, PatientID=label
        )
        for offset, label in ((0, "a"), (700, "b"))
    }
    read_labelled(write_files(tmp_path / "scans", files))
    assert [np.load(path)["values"].shape for path in workspace.glob(".images/*.npz")] == [(1500, 1500, 1)] * 2


@pytest.mark.slow
def test_header_text_reaches_no_export_or_stored_image(tmp_path, workspace):
    source, study = write_files(tmp_path / "scans.zip", make_scans()), tmp_path / "study"
    assert not main(["train", str(source), "--models", "logistic", "--folds", "2", "--out", str(study)])
    assert not main(["export", str(study), "--format", "onnx", "--out", str(tmp_path / "model.onnx")])
    contents = [path.read_bytes() for path in (study / "report.html", tmp_path / "model.onnx", *study.glob("images/*"))]
    with zipfile.ZipFile(study / "model.zip") as bundle:
        contents += map(bundle.read, bundle.namelist())
    for text in ("SENTINEL", "19310417", "1931-04-17", "20190823", "2019-08-23"):
        assert not any(text.encode(code) in content for content in contents for code in ("ascii", "utf-32-le"))
    probabilities = dxlab.load_model(study / "model.zip").predict_proba(source)[:, 1]
    assert probabilities[:20].max() < probabilities[20:].min()
    dxlab.open_study(study).delete()
    assert not list(workspace.glob(".images/*.json"))
