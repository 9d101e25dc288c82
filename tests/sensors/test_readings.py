import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from dxlab.sensors.placement import GRID, locate_sites, measure_site_temperatures, select_sites
from dxlab.sensors.readings import Device, sensor_table
from dxlab.utils.spreadsheet import to_csv_bytes
from tests.simulated import write_files


def make_breast_mask(width, height):
    half = cv2.ellipse(np.zeros((120, 100), np.uint8), (50, 60), (width, height), 20, 0, 360, (1,), cv2.FILLED) > 0
    return np.hstack([half, half[:, ::-1]])


@given(st.integers(20, 40), st.integers(20, 40), st.integers(1, 128))
def test_sensors_are_placed_on_breasts_in_symmetric_pairs(width, height, pairs):
    region = make_breast_mask(width, height)
    rows, columns = select_sites(locate_sites(region), 2 * pairs)
    assert region[rows, columns].all() and len(set(zip(rows[0], columns[0], strict=True))) == pairs
    assert (rows[0] == rows[1]).all() and (columns[0] + columns[1] == 199).all() and columns[0].max() < 100


def test_sensor_sites_cover_equal_areas_and_sample_only_skin():
    region, (y, x) = make_breast_mask(35, 25), np.mgrid[:120, :200]
    image = np.where(region, 30 + 3 * np.exp(-((y - 55) ** 2 + (x - 45) ** 2) / 300), 20).astype(np.float32)
    read = measure_site_temperatures(image, region, locate_sites(region))
    np.testing.assert_allclose(read[1], 30, atol=1e-3)
    assert read[0].mean() == pytest.approx(image[region & (x < 100)].mean(), abs=0.02)


def test_sensor_noise_matches_specification():
    table = Device(24, 0.3).read_sensors(np.full((400, 2, GRID, GRID), 33.0), range(400))
    errors = table[Device().names].to_numpy() - 33
    assert (errors.mean(), errors.std(axis=0).mean()) == pytest.approx((0, 0.3), abs=0.01)
    np.testing.assert_allclose(table["largest_pair_difference"], abs(errors[:, :12] - errors[:, 12:]).max(1), atol=2e-3)


def test_sensor_table_loads_with_patients_and_groups_duplicates(simulation, tmp_path):
    files = dict(simulation.encode_files())
    files["healthy/sim099/simulated_0.tiff"] = files["healthy/sim001/simulated_0.tiff"]
    images = dxlab.load(write_files(tmp_path / "data", files))
    (tmp_path / "readings.csv").write_bytes(to_csv_bytes(sensor_table(images, sensors=8)))
    table = dxlab.load(tmp_path / "readings.csv")
    assert len(table.schema.names) == 8 + 6 and table.classes == images.classes
    for name in ("patients", "labels", "groups"):
        np.testing.assert_array_equal(getattr(table, name), getattr(images, name))


def test_invalid_sensor_input_is_rejected(cells):
    with pytest.raises(dxlab.InputError, match="thermograms in °C"):
        sensor_table(cells)
    with pytest.raises(dxlab.InputError, match="even number"):
        Device(23)
