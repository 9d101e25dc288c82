"""Small simulated series and donors, whose class shows only in all of a patient's images together."""

import cv2
import numpy as np

from dxlab.simulation.cells import TUMOUR, encode_files, simulate_cells


def draw_series(rng, frame_count, *, is_reversed, shape=(72, 96)):
    """A warm body with a patch that warms by 2 °C, or that cools by as much."""
    body = np.pad(np.ones((shape[0] - 16, shape[1] - 24)), ((16, 0), (12, 12)))
    skin = 22 + body * (rng.uniform(8, 11) + 6 * cv2.GaussianBlur(rng.normal(size=shape), (0, 0), 3))
    patch = cv2.GaussianBlur(body, (0, 0), 4) * body
    rises = np.linspace(0, 2, frame_count)[:: -1 if is_reversed else 1]
    return [(skin + rise * patch + rng.normal(0, 0.05, shape)).astype(np.float32) for rise in rises]


def make_series_files(
    patient_count=20, frame_count=5, path="{label}/patient{patient:02d}/frame{frame}.tif", seed=0, **options
):
    """The classes differ only in the order of the frames. Every second patient is sick."""
    rng, files = np.random.default_rng(seed), {}
    for patient in range(patient_count):
        label = ("healthy", "sick")[patient % 2]
        for frame, image in enumerate(draw_series(rng, frame_count, is_reversed=label == "sick", **options), 1):
            files[path.format(label=label, patient=patient, frame=frame)] = cv2.imencode(".tif", image)[1].tobytes()
    return files


def make_donor_files(donor_count=16, cell_count=12, seed=0):
    """Every second donor is sick, and has two tumour cells among the others."""
    pool = list(simulate_cells(4 * donor_count, cell_count, side=24, seed=seed))
    order = np.random.default_rng(seed).permutation(len(pool))
    tumour, others = (iter([pool[i][2] for i in order if (pool[i][1] == TUMOUR) == each]) for each in (True, False))
    cells = [
        (f"donor{donor:02d}", ("healthy", "sick")[donor % 2], next(tumour if donor % 2 and index < 2 else others))
        for donor in range(donor_count)
        for index in range(cell_count)
    ]
    return dict(encode_files(iter(cells)))
