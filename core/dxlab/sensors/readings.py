"""A device's readings, as a table with a row for each thermogram."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.derived import get_derived_array
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.adapters.audit import AuditAdapter
from dxlab.modalities.image.masking import find_breasts
from dxlab.sensors.placement import locate_sites, measure_site_temperatures, select_sites
from dxlab.utils.errors import InputError, require_range
from dxlab.utils.serialization import Key

MAX_SENSORS = 256
MAX_NOISE = 5.0


@dataclass(frozen=True)
class Device:
    sensors: Annotated[int, Key("sensors")] = 24
    noise: Annotated[float, Key("noise")] = 0.1  # the standard deviation of a reading, in °C

    def __post_init__(self) -> None:
        require_range("The number of sensors", self.sensors, 2, MAX_SENSORS)
        require_range("The sensors' noise in °C", self.noise, 0, MAX_NOISE)
        if self.sensors % 2:
            raise InputError(f"Each breast gets half of the sensors, so give an even number; received {self.sensors}.")

    @property
    def names(self) -> list[str]:
        """A patient who faces the camera has the right breast on the image's left."""
        return [f"{side}_{number + 1}" for side in ("right", "left") for number in range(self.sensors // 2)]

    def describe_sensors(self) -> str:
        return f"{self.sensors} sensors with {self.noise:g} °C of noise"

    def read_sensors(self, by_site: np.ndarray, seeds: Iterable[int]) -> pd.DataFrame:
        """Return the noisy readings, and row summaries that are invariant to a warm spot's location."""
        exact = select_sites(by_site, self.sensors).astype(float)
        errors = [np.random.default_rng([seed, self.sensors]).normal(0, self.noise, exact.shape[1:]) for seed in seeds]
        readings = exact + errors
        flat, difference = readings.reshape(len(readings), -1), readings[:, 0] - readings[:, 1]
        summaries = {
            "mean": flat.mean(axis=1),
            "spread": flat.std(axis=1),
            "hottest_above_median": flat.max(axis=1) - np.median(flat, axis=1),
            "between_breasts": np.abs(difference.mean(axis=1)),
            "mean_pair_difference": np.abs(difference).mean(axis=1),
            "largest_pair_difference": np.abs(difference).max(axis=1),
        }
        return pd.DataFrame(dict(zip(self.names, flat.T, strict=True)) | summaries).round(3)


def holds_temperatures(dataset: Dataset) -> bool:
    return AuditAdapter.get(dataset.modality).holds_temperatures(dataset)


def require_temperatures(dataset: Dataset) -> None:
    if not holds_temperatures(dataset):
        raise InputError(f"Sensors are sampled from thermograms in °C, and '{dataset.name}' holds none.")


def _measure_images(images: ImageSet) -> np.ndarray:
    def measure_image(image: np.ndarray) -> np.ndarray:
        region = find_breasts(image)
        return measure_site_temperatures(image, region, locate_sites(region))

    return np.stack([measure_image(values.mean(axis=2)) for values, _ in images.drop_masks()])


def simulate_readings(dataset: Dataset, device: Device, seed: int = 0) -> pd.DataFrame:
    """Seed each image's noise from its digest, so that duplicates remain duplicates and can share a fold."""
    require_temperatures(dataset)
    seeds = (int(image.digest, 16) ^ seed for image in narrow_type(dataset.inputs, ImageSet).records)
    return device.read_sensors(
        get_derived_array(narrow_type(dataset.inputs, ImageSet), b"sensor sites 2", _measure_images), seeds
    )


def sensor_table(
    dataset: Dataset, *, sensors: int = Device.sensors, noise: float = Device.noise, seed: int = 0
) -> pd.DataFrame:
    """Sample the readings of a simulated device from each thermogram.

    Args:
        dataset: Thermograms in °C.
        sensors: The device's number of sensors, which must be even and from 2 to 256.
        noise: The standard deviation of a reading in °C, from 0 to 5.
        seed: With each image's content, it determines the noise.

    Returns:
        A table for `dxlab.load`, with a row for each thermogram: `patient`, a column for each sensor, six summaries of
        the readings, and `class`.

    Raises:
        InputError: If `dataset` holds no temperatures, or `sensors` or `noise` is invalid.
    """
    table = simulate_readings(dataset, Device(sensors, noise), seed)
    table.insert(0, "patient", dataset.patients)
    return table.assign(**{"class": np.array(dataset.classes)[dataset.labels]})
