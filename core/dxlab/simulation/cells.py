"""Simulated thumbnails from a blood test for circulating tumour cells, in three stains at 12 bits.

A tumour cell has a nucleus inside a ring of cytokeratin and no CD45. A white cell is smaller, with CD45. A look-alike
is a white cell that took up cytokeratin, or that lies beside a fragment of it. Debris has no true nucleus.
"""

import io
from collections.abc import Iterator

import cv2
import numpy as np

NAME = "Simulated cells"
CHANNELS = ("DNA", "CK", "CD45")
KINDS = TUMOUR, WHITE, LOOK_ALIKE, DEBRIS = ("tumour cell", "white cell", "look-alike", "debris")
_OTHER_FRACTIONS = (0.55, 0.2, 0.25)


def simulate_cells(
    donors: int = 16, cells: int = 45, *, side: int | None = None, seed: int = 0
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield each cell's donor, kind and image. Every fourth donor is healthy, and each has its own staining gain."""
    for number, rng in enumerate(np.random.default_rng(seed).spawn(donors), 1):
        tumour_fraction = 0.0 if number % 4 == 0 else rng.uniform(0.15, 0.55)
        gain, dark = 2.2 * rng.lognormal(0, 0.25, 3), rng.uniform(90, 200, 3)
        for kind in rng.choice(
            KINDS, cells, p=[tumour_fraction, *((1 - tumour_fraction) * each for each in _OTHER_FRACTIONS)]
        ):
            height, width = (side, side) if side else rng.integers(38, 47, 2)
            light = cv2.GaussianBlur(_draw_stains(kind, height, width, rng), (0, 0), rng.uniform(0.6, 1.3))
            light[..., 2] = light[..., 2] + 0.04 * light[..., 1]  # spectral bleed-through
            counts = light * gain + dark
            counts = counts + rng.standard_normal(counts.shape) * np.sqrt(2 * counts)
            yield f"donor{number:02d}", str(kind), counts.clip(0, 4095).astype(np.uint16)


def encode_files(cells: Iterator[tuple[str, str, np.ndarray]]) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of TIFFs with a named page per channel, in a directory per kind and donor."""
    import tifffile

    for number, (donor, kind, image) in enumerate(cells, 1):
        content = io.BytesIO()
        tifffile.imwrite(content, image.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX", "Labels": CHANNELS})
        yield f"{kind}/{donor}/simulated{number:06d}.tif", content.getvalue()


def _draw_stains(kind: str, height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    y, x = np.mgrid[:height, :width] - (np.array([height, width]) / 2 + rng.normal(0, 1, 2))[:, None, None]

    def draw_blob(radius: float, offset: float = 0.0, stretch: float = 1.15) -> np.ndarray:
        direction, tilt, ratio = *rng.uniform(0, 2 * np.pi, 2), rng.uniform(1, stretch)
        coordinates = (x - offset * np.cos(direction) + 1j * (y - offset * np.sin(direction))) * np.exp(1j * tilt)
        return 1 / (1 + (np.hypot(coordinates.real / ratio, coordinates.imag * ratio) / radius) ** 10)

    def draw_intensity(median: float) -> np.ndarray:
        grain = cv2.GaussianBlur(rng.standard_normal((height, width)), (0, 0), 1.2)
        return median * rng.lognormal(0, 0.45) * np.exp(0.8 * grain)

    radius = rng.uniform(5, 9.5) if kind == TUMOUR else rng.uniform(4, 7)
    nucleus, body = draw_blob(radius * rng.uniform(0.55, 0.8), rng.uniform(0, 1.5)), draw_blob(radius)
    dna, ring = draw_intensity(900) * nucleus, body * (1 - 0.5 * nucleus)
    if kind == TUMOUR:
        stains = [dna, draw_intensity(650) * ring, draw_intensity(25) * body]
    elif kind == WHITE:
        stains = [dna, draw_intensity(20) * body, draw_intensity(400) * ring]
    elif kind == LOOK_ALIKE:
        stuck = ring if rng.random() < 0.5 else draw_blob(rng.uniform(3, 6), 1.1 * radius, 1.5)
        stains = [dna, draw_intensity(450) * stuck, draw_intensity(110) * ring]
    else:
        specks = sum(draw_blob(rng.uniform(1.5, 6), rng.uniform(0, 6), 2) for _ in range(rng.integers(1, 4)))
        stains = [
            draw_intensity(120) * specks,
            draw_intensity(500) * specks,
            draw_intensity(rng.choice([20, 400])) * specks,
        ]
    if rng.random() < 0.25:  # a neighbour at the edge
        neighbour = draw_blob(4.5, rng.uniform(17, 22))
        stains = [stains[0] + draw_intensity(900) * neighbour, stains[1], stains[2] + draw_intensity(400) * neighbour]
    return np.dstack(stains)
