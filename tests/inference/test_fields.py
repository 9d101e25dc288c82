"""Detecting and scoring the cells of whole fields."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import dxlab
from dxlab.modalities.cell.detection import cut_thumbnails, find_cells
from dxlab.simulation.cells import TUMOUR, encode_files, simulate_cells
from dxlab.simulation.fields import compose_field
from tests.simulated import write_files


def draw_nuclei(centres, peaks, radius=6):
    rows, columns = np.mgrid[:150, :200]
    discs = [peak * (np.hypot(rows - y, columns - x) < radius) for (y, x), peak in zip(centres, peaks, strict=True)]
    background = 200 + 0.5 * columns + np.random.default_rng(0).normal(0, 10, rows.shape)
    return (background + np.max(discs, axis=0)).astype(np.uint16)[..., None]


@pytest.mark.parametrize("is_inverted", [False, True])
def test_touching_faint_and_border_nuclei_are_each_found_once(is_inverted):
    centres = np.array([[3, 100], [40, 40], [40, 52], [100, 60], [110, 150]])
    field = draw_nuclei(centres, [900, 900, 900, 150, 2000])
    found = find_cells(4095 - field if is_inverted else field, ["stain"], 40)
    assert len(found) == len(centres) and cdist(found, centres).min(axis=0).max() <= 3


def test_empty_or_constant_field_has_no_cell():
    field = draw_nuclei([(0, 0)], [0])
    field[20::30, 20::30] = 65_535  # hot pixels
    assert not len(find_cells(field, ["DAPI"], 40))
    assert not len(find_cells(np.zeros((130, 130, 2), np.float32), ["a", "b"], 40))


def test_named_nuclear_stain_is_preferred_to_a_brighter_channel():
    field = np.dstack([draw_nuclei([(30, 30)], [3000]), draw_nuclei([(100, 100)], [300])])
    assert cdist(find_cells(field, ["CK", "Hoechst"], 40), [(100, 100)]).max() <= 2


def test_thumbnail_is_centred_and_padded_with_the_background():
    field = np.full((50, 60, 1), 7, np.uint16)
    field[0, 59] = 99
    (thumbnail,) = cut_thumbnails(field, np.array([[0, 59]]), 10)
    assert thumbnail.shape == (10, 10, 1) and thumbnail[5, 5] == 99 and (thumbnail == 7).sum() == 99


def test_field_gives_a_prediction_for_each_cell(cell_study):
    model = cell_study.model("additive_intensity")
    _, kinds, thumbnails = zip(*simulate_cells(1, 40, side=40, seed=7), strict=True)
    field, centres = compose_field(thumbnails, (400, 500), 40, np.random.default_rng(0))
    batch = model.predict_batch([field, thumbnails[0]])
    located = batch.table.dropna(subset="x")
    distances = cdist(located[["y", "x"]].astype(float), centres)
    assert len(located) == len(batch) - 1 and (distances.min(axis=0) < 8).mean() > 0.9
    is_tumour = np.array(kinds)[distances.argmin(axis=1)] == TUMOUR
    assert located["probability"][is_tumour].mean() > located["probability"][~is_tumour].mean() + 0.4
    assert batch.table["sample"].iloc[-1] == "2"
    with pytest.raises(dxlab.InputError, match="No cell was found"):
        model.predict_batch([np.full_like(field, 150)])


def test_donor_without_cells_gets_a_row_and_fields_are_not_validated(cell_study, tmp_path):
    thumbnails = [cell for *_, cell in simulate_cells(1, 6, side=40, seed=7)]
    field, _ = compose_field(thumbnails, (200, 200), 40, np.random.default_rng(0))
    files = encode_files([("donor1", "sick", field), ("donor2", "healthy", np.full_like(field, 150))])
    source, model = write_files(tmp_path / "new", files), cell_study.model("additive_intensity")
    donors = model.predict_patients(source).set_index("patient")
    assert donors.loc["donor1", "sample_count"] > 3 and donors.loc["donor2", "sample_count"] == 0
    with pytest.raises(dxlab.InputError, match="field's class"):
        model.validate(source)
