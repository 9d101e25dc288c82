import io
import json

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import dxlab
from dxlab.io.images import store
from dxlab.io.images.decoding import decode_image, decode_images
from dxlab.services.loading import read_labelled
from tests.image_formats import encode_tiff
from tests.simulated import write_files

RNG = np.random.default_rng(0)
STACK = RNG.integers(4096, size=(5, 6, 2, 16, 20), dtype=np.uint16)  # TZCYX
WRITERS = {"imagej": {"imagej": True}, "ome": {"ome": True}, "shaped": {}}


def encode_stack(array, axes, writer="ome"):
    return encode_tiff(array, photometric="minisblack", metadata={"axes": axes}, **WRITERS[writer])


def make_time_series(path="{label}/{name}.tif"):
    return {
        path.format(label=label, name=name + label): encode_stack(
            RNG.integers(4096, size=(3, 16, 20), dtype=np.uint16), "TYX"
        )
        for label in ("sick", "well")
        for name in "abcdef"
    }


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("axes", "array", "expected", "names"),
    [
        ("ZYX", STACK[0, :, 0], STACK[:1, :, :1].max(axis=1), ("slices",)),
        ("TYX", STACK[:, 0, 0], STACK[:, 0, :1], ("time points",)),
        ("ZCYX", STACK[0], STACK[:1].max(axis=1), ("slices",)),
        ("TZCYX", STACK, STACK.max(axis=1), ("time points", "slices")),
        ("CYX", STACK[0, 0], STACK[:1, 0], ()),
    ],
    ids=range(5),
)
def test_declared_axes_never_become_channels(writer, axes, array, expected, names):
    images = list(decode_images(encode_stack(array, axes, writer)))
    np.testing.assert_array_equal([image.values for image in images], expected.transpose(0, 2, 3, 1))
    assert {image.axes for image in images} == {names}


def test_ome_positions_are_separate_images():
    with tifffile.TiffWriter(content := io.BytesIO(), ome=True) as writer:
        for plane in STACK[:, 0, 0]:
            writer.write(plane)
    images = list(decode_images(content.getvalue()))
    np.testing.assert_array_equal([image.values[..., 0] for image in images], STACK[:, 0, 0])
    assert images[0].axes == ("positions",)


def test_ome_file_that_lacks_declared_planes_is_rejected():
    content = encode_stack(STACK[:, 0, 0], "TYX").replace(b'SizeT="5"', b'SizeT="7"')
    with pytest.raises(dxlab.InputError, match="planes missing"):
        list(decode_images(content))


@pytest.mark.parametrize(("dtype", "bits"), [(np.uint8, 8), (np.uint16, 12), (np.uint16, 16)])
def test_min_is_white_is_inverted(dtype, bits):
    plane = RNG.integers(2**bits, size=(16, 20), dtype=dtype)
    content = encode_tiff(plane, photometric="miniswhite", bitspersample=bits)
    np.testing.assert_array_equal(decode_image(content).values[..., 0], 2**bits - 1 - plane.astype(int))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_matches_pillow(orientation):
    image = Image.fromarray(STACK[0, 0, 0])
    image.getexif()[274] = orientation
    content = encode_tiff(STACK[0, 0, 0], extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(decode_image(content).values[..., 0], ImageOps.exif_transpose(image))


@pytest.mark.parametrize("patient", [None, "none"])
def test_time_points_of_one_file_share_a_fold_and_are_reported(patient, tmp_path):
    dataset = dxlab.load(write_files(tmp_path / "a.zip", make_time_series()), positive="sick", patient=patient)
    assert dataset.samples[:3].tolist() == ["sick/asick.tif#1", "sick/asick.tif#2", "sick/asick.tif#3"]
    assert not np.ptp(dataset.groups.reshape(12, 3), axis=1).any() and len(set(dataset.groups)) == 12
    (finding,) = (each for each in dataset.findings if each.code == "image-stacks")
    assert "time points of 12 files" in finding.message


def test_labels_row_of_a_file_reaches_its_time_points(tmp_path):
    files = make_time_series("{name}.tif")
    files["labels.csv"] = "\n".join(["file,class", *(f"{name},{name[1:5]}" for name in files)]).encode()
    labelled = read_labelled(write_files(tmp_path / "a", files))
    assert len(labelled.samples) == 36 and list(labelled.values) == [name[1:5] for name in labelled.samples]


def test_projection_and_undeclared_pages_are_stated(tmp_path):
    def read_stacks(name, encode):
        files = {f"{label}/1.tif": encode(STACK[index, :, 0]) for index, label in enumerate(("sick", "well"))}
        return read_labelled(write_files(tmp_path / name, files))

    findings = read_stacks("slices", lambda array: encode_stack(array, "ZYX")).findings
    assert any("maximum intensity projection" in finding.message for finding in findings)
    assert "no declared axis" in read_stacks("pages", encode_tiff).describe_sources()


def test_older_study_keeps_its_packed_slices_as_channels(tmp_path):
    channels = STACK[0, :, 0].transpose(1, 2, 0)
    facts = json.dumps(["brightness", channels.shape, store.compute_digest(channels), [], 12, True, "", []])
    packed = np.frombuffer(encode_stack(STACK[0, :, 0], "ZYX"), np.uint8)
    np.savez(tmp_path / "entry.npz", facts=facts.encode(), values=packed)
    np.testing.assert_array_equal(store.read_values(tmp_path / "entry.npz"), channels)


def test_mask_of_a_file_reaches_its_time_points(tmp_path):
    mask = encode_tiff(np.pad(np.full((8, 12), 255, np.uint8), 4))
    labelled = read_labelled(write_files(tmp_path / "a", make_time_series() | {"sick/asick_mask.tif": mask}))
    assert labelled.inputs.has_mask.tolist() == [True] * 3 + [False] * 33
