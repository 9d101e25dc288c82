"""The automatic mask against third-party boxes and one real mask.

python -m benchmarks.masks THERMAL_FOLDER [--sheets FOLDER]
"""

import argparse
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import dxlab
from dxlab.io.images.decoding import decode_image, decode_mask
from dxlab.modalities.image.masking import find_breasts


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def make_contact_sheet(images, masks):
    tiles = []
    for image, mask in zip(images, masks, strict=True):
        tile = cv2.applyColorMap(np.uint8(((image - 20) / 17).clip(0, 1) * 255), cv2.COLORMAP_INFERNO)
        outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        tiles.append(cv2.resize(cv2.drawContours(tile, outlines, -1, (0, 255, 0), 2), (160, 120)))
    tiles += [0 * tiles[0]] * (-len(tiles) % 12)
    return np.vstack([np.hstack(tiles[start : start + 12]) for start in range(0, len(tiles), 12)])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--sheets", type=Path, help="where to write a contact sheet of each class")
options = parser.parse_args()

dataset = dxlab.load(options.folder / "dmr_ir_half_size.zip")
images = [image[..., 0] for image, _ in dataset.inputs]
masks = dict(zip(dataset.samples, map(find_breasts, images), strict=True))
scores = []
for file, boxes in pd.read_csv(options.folder / "breast_boxes.csv").round().groupby("file"):
    if file in masks:
        union = np.zeros_like(masks[file])
        for x0, y0, x1, y1 in boxes[["x0", "y0", "x1", "y1"]].to_numpy(int):
            union[y0:y1, x0:x1] = True
        scores.append(compute_iou(masks[file], union))
print(f"IoU with the boxes' union on {len(scores)} images, quartiles: {np.percentile(scores, [25, 50, 75]).round(2)}")

with zipfile.ZipFile(options.folder / "dmr_ir_originals.zip") as archive:
    real = decode_mask(archive.read("PAC_64_DN0-esq.png"))
    found = find_breasts(decode_image(archive.read("PAC_64_DN0.txt")).values[..., 0])
_, parts = cv2.connectedComponents(found.astype(np.uint8))
same_breast = max(compute_iou(parts == part, real) for part in range(1, parts.max() + 1))
print(f"The real mask of one breast: IoU {same_breast:.2f} with that side; {found[real].mean():.0%} of it is kept")

if options.sheets:
    for label, name in enumerate(dataset.classes):
        rows = np.flatnonzero(dataset.labels == label)
        sheet = make_contact_sheet([images[row] for row in rows], [masks[dataset.samples[row]] for row in rows])
        cv2.imwrite(str(options.sheets / f"{name}.png"), sheet)
