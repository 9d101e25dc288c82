from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import dxlab
from dxlab.io.images.derived import get_derived_array
from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.modalities.cell.augmentation import CellAugmentation
from dxlab.modalities.cell.steps import compute_activity
from dxlab.modalities.image.intensity import compute_intensity_features
from dxlab.model_selection.settings import design_study

NAMES = ("a", "b", "c")
SCHEMA = ImageSchema("brightness", 3, NAMES, bits=12, cell_size=40)
OFF = CellAugmentation(2, rotate=False, flip=False, random_crop=False, noise=False)


def build_recipe_steps(recipe):
    return replace(recipe, channels=recipe.channels or NAMES, binning=recipe.binning or 1).build_steps(SCHEMA)


def make_single_cell_set(cell):
    return ImageSet((ImageRecord(cell),), 3)


def make_noise_image(*shape):
    return np.random.default_rng(0).integers(4096, size=shape, dtype=np.uint16)


def test_published_preprocessing_pads_crops_and_drops_four_bits():
    cell, steps = make_noise_image(50, 70, 3), build_recipe_steps(dxlab.CellRecipe.cellsearch())
    expected = np.concatenate([cell[4::-1], cell, cell[:-6:-1]])[:, 5:65] >> 4
    np.testing.assert_array_equal(steps.get_frames(make_single_cell_set(cell))[0], expected)
    np.testing.assert_allclose(steps.transform(make_single_cell_set(cell))[0], expected[10:50, 10:50] / 255, rtol=1e-6)


def test_default_preprocessing_keeps_12_bits_and_pads_with_background():
    cell = np.pad(make_noise_image(6, 6, 3), ((3, 3), (3, 3), (0, 0)), constant_values=150)
    frame = build_recipe_steps(dxlab.CellRecipe(size=(20, 20), channels=("a", "c"))).get_frames(
        make_single_cell_set(cell)
    )[0]
    np.testing.assert_array_equal(frame, np.pad(cell[..., ::2], ((4, 4), (4, 4), (0, 0)), constant_values=150))
    binned = build_recipe_steps(dxlab.CellRecipe(size=(12, 12), binning=3)).get_frames(make_single_cell_set(cell))[0]
    np.testing.assert_allclose(binned, cell.reshape(4, 3, 4, 3, 3).mean(axis=(1, 3)), atol=0.5)


def test_activity_filter_averages_pixels_above_60_and_drops_75():
    frames = np.array([[60, 60, 0], [61, 89, 60], [76, 3, 0], [255, 255, 255]], np.uint8)
    assert compute_activity(frames, 60).tolist() == [0, 75, 76, 255]
    assert build_recipe_steps(dxlab.CellRecipe.cellsearch()).apply_filter(frames).tolist() == [False, False, True, True]


def test_rotation_uses_linear_interpolation_and_reflected_borders():
    frames = ndimage.gaussian_filter(make_noise_image(1, 21, 21, 5).astype(np.float32), (0, 1, 1, 0))
    angle = 360 * np.random.default_rng(3).random()
    turned = replace(OFF, rotate=True).augment_frames(frames, (21, 21), np.random.default_rng(3))[0]
    np.testing.assert_allclose(
        turned, ndimage.rotate(frames[0], angle, reshape=False, order=1, mode="reflect"), atol=15
    )


def test_flip_has_probability_half_and_crop_offsets_cover_valid_range():
    frames = np.broadcast_to(np.dstack(np.mgrid[:60, :60]).astype(np.float32), (600, 60, 60, 2))
    mirrored = replace(OFF, flip=True).augment_frames(frames, (60, 60), np.random.default_rng(0))
    assert set(mirrored[:, 0, 0, 1]) == {0, 59} and (mirrored[:, 0, 0, 1] == 59).mean() == pytest.approx(0.5, abs=0.06)
    crops = replace(OFF, random_crop=True).augment_frames(frames, (40, 40), np.random.default_rng(0))
    assert set(crops[:, 0, 0].ravel()) == set(range(21)) and (crops - crops[:, :1, :1] == frames[:, :40, :40]).all()
    np.testing.assert_array_equal(
        OFF.augment_frames(frames[:1], (40, 40), np.random.default_rng(0)), frames[:1, 10:50, 10:50]
    )


def test_intensity_features_are_invariant_to_rotation_and_flip():
    cells = make_noise_image(3, 16, 16, 2)
    features = compute_intensity_features(cells)
    np.testing.assert_allclose(
        compute_intensity_features(np.rot90(cells, 1, (1, 2))[:, ::-1]), features, rtol=2e-3, atol=1e-4
    )
    assert features[0, -1] == pytest.approx(np.corrcoef(cells[0].reshape(-1, 2).T)[0, 1], abs=1e-5)


def test_saliency_map_is_restored_to_thumbnail_coordinates():
    cell = np.zeros((51, 70, 3), np.uint16)
    cell[20, 30] = 4000
    steps = build_recipe_steps(dxlab.CellRecipe.cellsearch())
    placed = steps.project_map(steps.transform(make_single_cell_set(cell))[0, ..., 0], ImageRecord(cell), 3)
    np.testing.assert_array_equal(placed > 0, cell[..., 0] > 0)


def test_derived_rows_are_computed_once_by_first_caller():
    images, done = ImageSet(tuple(ImageRecord(np.full((8, 8), n), digest=str(n)) for n in range(1300)), 1), []

    def compute_rows(part):
        done.append(len(part))
        return np.array([[picture.source[0, 0]] for picture in part.records])

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: get_derived_array(images, b"method", compute_rows), range(3)))
    assert all((each[:, 0] == np.arange(1300)).all() for each in results)
    assert sorted(done) == [276, 512, 512]


def test_cell_filter_never_silently_empties_dataset(cells):
    assert design_study(cells).settings.recipe.activity is None
    with pytest.raises(dxlab.InputError, match="needs a level and a cut-off"):
        dxlab.CellRecipe(filter=True)
    with pytest.raises(dxlab.InputError, match=r"would drop \d+ of \d+ other, \d+ of \d+ tumour cell"):
        design_study(cells, recipe=dxlab.CellRecipe.cellsearch(activity=(60, 200)))


def test_published_filter_thresholds_are_rejected_on_real_cells(real_data):
    with pytest.raises(dxlab.InputError, match="do not suit these cells"):
        design_study(dxlab.load(real_data / "cells.zip"), recipe=dxlab.CellRecipe.cellsearch())
