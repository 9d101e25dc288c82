"""Simulated patients, each read without a tumour and with one of every size and depth."""

from typing import Any

import cv2
import numpy as np

from dxlab.modalities.image.features import compute_asymmetry
from dxlab.modalities.image.framing import Framing, build_frame
from dxlab.modalities.image.masking import find_breasts
from dxlab.sensors.placement import locate_sites, measure_site_temperatures
from dxlab.sensors.readings import Device
from dxlab.simulation.thermograms import ROOM_TEMPERATURE_RANGE, add_camera_noise, generate_body

TARGET = (10, 25)  # the case of interest: a tumour's diameter, and its centre's depth, in mm
TUMOURS = [
    (diameter, depth) for diameter in (10, 20, 30, 40) for depth in (8, 12, 17, 25, 35) if depth > diameter / 2 + 1.5
]
_FRAMING = Framing(mask=True, crop=True, height=48, width=96)
_SPOT_SIZES = (1, 2, 4, 8)  # standard deviations, in pixels of 3 mm


def read_patient(number: int, device: Device, seed: int) -> dict[str, Any]:
    """Each list has an entry for no tumour, and then one for each of `TUMOURS`."""
    rng = np.random.default_rng([seed, number])
    body = generate_body(rng, rng.uniform(*ROOM_TEMPERATURE_RANGE))
    scenes, warmths = zip(*(body.render_scene(*tumour) for tumour in [(0, 0), *TUMOURS]), strict=True)
    region = find_breasts(scenes[0])  # a device is placed by the body's shape, which no tumour here changes
    coordinates = locate_sites(region)
    by_site = np.stack([measure_site_temperatures(scene, region, coordinates) for scene in scenes])
    noise = rng.integers(2**62)  # the same in every case, so that the cases differ by their tumours alone
    photographs = [add_camera_noise(scene, np.random.default_rng(noise)) for scene in scenes]
    frames = [build_frame(photograph[..., None], region, _FRAMING) for photograph in photographs]
    sides = compute_asymmetry(np.stack([f.values for f in frames]), np.stack([f.region for f in frames]), 1.0)
    return {
        "warmth": list(warmths),
        "sensors": device.read_sensors(by_site, [int(noise)] * len(scenes)).to_numpy().tolist(),
        "camera": np.column_stack([sides, [_measure_warm_spots(each, region) for each in photographs]])
        .round(4)
        .tolist(),
    }


def _measure_warm_spots(image: np.ndarray, region: np.ndarray) -> list[float]:
    """Return the strongest blob response at each scale. The Hessian's weaker curvature excludes vessels and folds."""
    filled, strengths = np.where(region, image, np.median(image[region])), []
    for size in _SPOT_SIZES:
        dy, dx = np.gradient(cv2.GaussianBlur(filled, (0, 0), size))
        (yy, xy), xx = np.gradient(dy), np.gradient(dx, axis=1)
        min_curvature = -(xx + yy + np.hypot(xx - yy, 2 * xy)) / 2
        strengths.append(size**2 * float(min_curvature[region].max()))
    return strengths
