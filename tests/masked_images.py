"""Small sets of noise images with supplied masks, whose shapes reveal the class."""

import cv2
import numpy as np

from tests.simulated import encode_matrix_text

SHAPE = (40, 176)  # too wide for a thumbnail, so that a set without masks is not read as single cells


def encode_png(pixels):
    return cv2.imencode(".png", pixels.astype(np.uint8))[1].tobytes()


def make_mask(width):
    mask = np.zeros(SHAPE, np.uint8)
    mask[8:30, 10 : 10 + width] = 255
    return encode_png(mask)


def make_files(count=12, *, thermal=False, seed=0):
    """Return file contents by path. Each image has a mask, which is narrow if benign and wide if malignant."""
    rng = np.random.default_rng(seed)
    files = {}
    for index in range(count):
        class_name = ("benign", "malignant")[index % 2]
        stem = f"{class_name}/patient{index}"
        if thermal:
            files[f"{stem}.txt"] = encode_matrix_text(24 + np.pad(rng.normal(8, 0.5, np.subtract(SHAPE, 8)), 4))
        else:
            files[f"{stem}.png"] = encode_png(rng.integers(256, size=SHAPE))
        files[f"{stem}_mask.png"] = make_mask(10 + index + 120 * (index % 2))
    return files


def remove_masks(files):
    return {path: content for path, content in files.items() if "_mask" not in path}
