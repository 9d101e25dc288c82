import itertools

import numpy as np
import pytest

import dxlab
from dxlab.io.images.image_set import ImageRecord, ImageSet
from dxlab.modalities.image.features import compute_asymmetry
from dxlab.modalities.image.framing import Framing, build_frame
from dxlab.modalities.image.masking import find_body, find_breasts
from dxlab.models.neural.augmentation import Augmentation, iter_batch_indices
from tests.simulated import warm_patch


def transform(image, **options):
    steps = dxlab.ImageRecipe(**{"mask": True, "size": (48, 96)} | options).build_steps("°C")
    return steps.transform(ImageSet((ImageRecord(image),), 1))[0, ..., 0]


def test_automatic_mask_includes_tumours_and_excludes_background(simulation):
    masks = [find_breasts(image) for image in simulation.images]
    assert all(
        image[mask].min() > room + 3
        for image, mask, room in zip(simulation.images, masks, simulation.truth["room"], strict=True)
    )
    tumours = simulation.truth.dropna()
    assert np.mean([masks[row.Index][round(row.y), round(row.x)] for row in tumours.itertuples()]) > 0.9
    assert all(mask.sum() < 0.45 * find_body(image).sum() for image, mask in zip(simulation.images, masks, strict=True))


@pytest.mark.parametrize(
    "image", [np.full((30, 40), 30), warm_patch(0, (8, 400)), warm_patch(0, (300, 8)), np.eye(50) * 30]
)
def test_any_image_yields_nonempty_mask_and_finite_input(image):
    assert np.isfinite(transform(image.astype(np.float32))).all()


def test_pixels_outside_mask_do_not_affect_network_input(simulation):
    image, mask = simulation.images[0][..., None], find_breasts(simulation.images[0])
    other_room = np.where(mask[..., None], image, 5).astype(np.float32)
    for crop in (True, False):
        first, second = (build_frame(each, mask, Framing(True, crop, 48, 96)).values for each in (image, other_room))
        np.testing.assert_array_equal(first, second)


def test_temperatures_stay_in_degrees_until_they_are_scaled():
    image = warm_patch(0, (16, 16))
    plain = {"mask": False, "size": (16, 16)}
    np.testing.assert_allclose(transform(image, normalise=False, **plain), image)
    np.testing.assert_allclose(transform(image, temperatures=(20, 40), **plain), (image - 30) / 10, atol=1e-6)
    np.testing.assert_allclose(
        transform(image + 2, standardise=True, normalise=False, **plain),
        (image - image.mean()) / image.std(),
        atol=1e-4,
    )


@pytest.mark.parametrize("step", ["flip", "vertical_flip", "rotate", "random_crop", "noise", "salt_pepper"])
def test_each_augmentation_alters_repeated_images_and_balances_classes(step):
    x, y = np.stack([warm_patch(seed) for seed in range(10)])[..., None], np.array([0] * 8 + [1] * 2)
    original = x.copy()
    rows = next(iter_batch_indices(y, 32, np.random.default_rng(0), balanced=True))
    batch = Augmentation(2, **{step: True}).augment_frames(x[rows], (24, 32), np.random.default_rng(0))
    assert y[rows].sum() == 16 and batch.shape == (32, 24, 32, 1) and (x == original).all()
    assert (np.abs(batch - x[rows]).max(axis=(1, 2, 3)) > 0.01).sum() >= 8


def test_flips_and_rotations_equal_those_of_numpy():
    image = np.random.default_rng(0).normal(size=(9, 9, 2)).astype(np.float32)
    views = np.stack([np.rot90(each, turns) for each in (image, image[::-1]) for turns in range(4)])
    batch = Augmentation(2, flip=True, rotate=True).augment_frames(
        np.stack([image] * 80), (9, 9), np.random.default_rng(0)
    )
    matches = np.abs(batch[:, None] - views).max(axis=(2, 3, 4)) < 1e-5
    assert matches.any(axis=1).all() and matches.any(axis=0).all()


def test_unbalanced_batches_hold_each_image_once_per_epoch():
    batches = iter_batch_indices(np.arange(12) // 9, 4, np.random.default_rng(0), balanced=False)
    assert sorted(np.concatenate(list(itertools.islice(batches, 3)))) == list(range(12))


def test_asymmetry_feature_is_equal_for_left_and_right_hot_spots():
    image = np.full((1, 10, 20, 1), 32, np.float32)
    image[0, :2, :5] += 2
    left, right = (compute_asymmetry(each, np.ones((1, 10, 20), bool), 1.0)[0] for each in (image, image[:, :, ::-1]))
    np.testing.assert_allclose(left, right)
    assert left[:3] == pytest.approx([0.2, 0.6, 0.1])  # mean, spread, share of hot spots
