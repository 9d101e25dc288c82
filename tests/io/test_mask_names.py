import numpy as np
import pytest

from dxlab.io.images.collection import collect_images
from dxlab.io.images.files import list_uploaded_files
from dxlab.io.images.masks import find_mask_paths
from tests.masked_images import SHAPE, encode_png, make_mask

IMAGE = encode_png(np.random.default_rng(0).integers(256, size=SHAPE))


def collect_files(files):
    return collect_images(list_uploaded_files(files.items()), "data")


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("benign (2).png", "benign (2)_mask_1.png"),
        ("x.png", "x_mask2.png"),
        ("x.png", "x-seg-02.png"),
        ("x.png", "X_Mask (2).PNG"),
        ("x.png", "x_mask_left_2.png"),
        ("x.png", "x_mask_2_left.png"),
        ("x.png", "x_left_mask_2.png"),
        ("case7.png", "case7_roi_1.png"),
        ("images/x.png", "masks/x_mask_1.png"),
        ("images/x.png", "annotations/x_mask_1.png"),
        ("images/x_roi_1.png", "masks/x_roi_1.png"),
    ],
)
def test_numbered_mask_is_paired_with_its_image(image, mask):
    collection = collect_files({image: IMAGE, mask: make_mask(20)})
    assert collection.paths == [image]
    assert collection.masks == {mask: image}


@pytest.mark.parametrize(
    "paths",
    [
        ["roi_001.png", "roi_002.png"],
        ["case7_roi_1.png", "case7_roi_2.png", "case8.png"],
        ["with_mask_1.png", "without_mask_1.png"],
        ["case7.csv", "case7_roi_1.png"],
        ["case7.json", "case7_seg_1.png"],
        ["benign/case7.png", "malignant/case7_roi_1.png"],
        ["x.png", "x_segment2.png", "x_2.png", "x_android2.png"],
    ],
    ids=str,
)
def test_ordinary_image_names_are_not_masks(paths):
    assert find_mask_paths(paths) == set()


def test_numbered_file_with_its_own_mask_is_an_image():
    assert find_mask_paths(["x.png", "x_roi_1.png", "x_roi_1_mask.png"]) == {"x_roi_1_mask.png"}


def test_numbered_mask_is_merged_with_the_first_mask():
    ((_, mask),) = collect_files({"x.png": IMAGE, "x_mask.png": make_mask(5), "x_mask_1.png": make_mask(30)}).images
    assert mask.sum() == 22 * 30


def test_small_region_of_an_oversized_mask_survives_resizing():
    pixels = np.zeros(np.multiply(SHAPE, 8))
    pixels[80, 80] = 255
    ((_, mask),) = collect_files({"x.png": IMAGE, "x_mask.png": encode_png(pixels)}).images
    assert np.argwhere(mask).tolist() == [[10, 10]]
