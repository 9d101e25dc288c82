"""Simulated inputs of any size."""

import io
import itertools
import zipfile

import cv2
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.simulation.thermograms import simulate_thermograms

_DRAWN = 5_000  # drawing takes longer than reading, so further cells are these with fresh noise


def make_table(rows, columns=20, seed=7):
    """Half of the markers are skewed, as lab values are."""
    x, y = make_classification(rows, columns, n_informative=6, flip_y=0.1, random_state=seed)
    x[:, ::2] = np.exp(x[:, ::2] / 2)
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(y=y)


def write_table(path, rows, columns=20, has_ids=False):
    ids = {"patient": [f"P{row:06d}" for row in range(rows)]} if has_ids else {}
    make_table(rows, columns).assign(**ids).to_csv(path, index=False)
    return path


def write_matrices(folder, count, frames=20):
    for patient, image in enumerate(simulate_thermograms(-(-count // frames), 1).images):
        text, home = io.BytesIO(), folder / ("SAUDÁVEIS", "DOENTES")[patient % 2] / str(patient) / "Matrizes"
        np.savetxt(text, cv2.resize(image, (640, 480)), "%.2f")
        home.mkdir(parents=True)
        # Frames differ in their first value, which is enough not to be exact copies.
        for frame in range(min(frames, count - frames * patient)):
            (home / f"PAC_{patient}_DN{frame}.txt").write_bytes(b"20.%02d" % frame + text.getvalue()[5:])
    return sorted(folder.glob("**/*.txt"))


def write_cells(path, count):
    drawn, rng = list(simulate_cells(50, _DRAWN // 50, side=60)), np.random.default_rng(0)
    cells = (
        (donor, kind, image ^ rng.integers(4, size=image.shape, dtype=np.uint16))
        for donor, kind, image in itertools.islice(itertools.cycle(drawn), count)
    )
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in encode_files(cells):
            archive.writestr(name, content)
