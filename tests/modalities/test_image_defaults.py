"""The defaults that follow from the images: sizes, symmetries, models and the networks' budget."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import dxlab
from dxlab.modalities.image.geometry import Geometry
from dxlab.model_selection.network_budget import resolve_architectures
from dxlab.model_selection.settings import design_study
from dxlab.models.neural.augmentation import Augmentation
from dxlab.models.neural.weights import get_weights_path


def make_textures(count, shape, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(count, *shape)), (0, 1.5, 1.5))
    return (noise / noise.std()).astype(np.float32)


def load_images(directory, images):
    for index, image in enumerate(images):
        path = directory / "data" / ("healthy", "sick")[index % 2] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return dxlab.load(directory / "data")


def to_bytes(textures):
    return (128 + 30 * textures).clip(0, 255).astype(np.uint8)


def test_default_sizes_keep_the_aspect_ratio(tmp_path):
    settings = design_study(load_images(tmp_path, to_bytes(make_textures(12, (400, 200))))).settings
    assert (settings.recipe.size, settings.recipe.backbone_size) == ((96, 48), (322, 154))
    assert settings.models == ("cnn", "logistic", "logistic_intensity") and not settings.networks["cnn"].contrast


def test_backbone_resolution_follows_size_detail_and_count():
    cases = [(28, True, 100), (512, True, 1_000), (512, True, 4_000), (512, False, 3_000), (512, True, 10**6)]
    sides = [Geometry(side, side, has_detail).choose_backbone_size(count)[0] for side, has_detail, count in cases]
    assert sides == [112, 224, 154, 112, 112]
    assert Geometry(28, 28, True).choose_network_size() == (28, 28)


def test_small_images_are_cells_only_if_their_border_is_background(tmp_path):
    textures = make_textures(12, (32, 32))
    assert load_images(tmp_path / "tiles", to_bytes(textures)).modality.name == "images"
    is_inside = np.hypot(*np.mgrid[-16:16, -16:16]) < 9
    noise = np.random.default_rng(0).normal(0, 0.5, textures.shape)
    assert load_images(tmp_path / "cells", to_bytes(is_inside * textures + noise)).modality.name == "cells"


def test_backbone_input_of_a_scan_uses_its_range(tmp_path):
    dataset = load_images(tmp_path, (5000 + 100 * make_textures(12, (140, 140))).astype(np.uint16))
    steps, shape = dxlab.ImageRecipe().resolve_defaults(dataset).build_backbone_steps(dataset)
    assert shape == (140, 140, 1) and steps.transform(dataset.inputs).std() == pytest.approx(1 / 3, abs=0.02)


def test_default_models_gain_the_backbone_once_its_weights_are_available(thermogram_zip):
    dataset = dxlab.load(thermogram_zip)
    offline = design_study(dataset).settings
    assert offline.models == ("cnn", "logistic", "svm", "logistic_asymmetry")
    assert offline.networks["cnn"] == dxlab.Architecture() and offline.recipe.rotate is False
    assert design_study(dataset, may_fetch_weights=True).settings.models == (*offline.models, "dinov2_frozen")
    get_weights_path("dinov2").parent.mkdir()
    get_weights_path("dinov2").touch()
    assert design_study(dataset).settings.pretrained == ["dinov2"]
    assert design_study(dataset, models="logistic").settings.models == ("logistic",)


@pytest.mark.parametrize("count", [60, 500, 3_000, 30_000])
def test_network_budget_bounds_the_training_unless_epochs_are_given(thermogram_zip, count):
    small = dxlab.load(thermogram_zip)
    recipe = dxlab.ImageRecipe().resolve_defaults(small)
    dataset = small.select_rows(np.arange(count) % len(small))

    def count_images(names, epochs=None):
        network = resolve_architectures(dataset, recipe, names, epochs, None)["cnn"]
        return network.trainings * network.epochs * (network.steps * network.batch_size or 1.2 * count)

    assert count_images(["cnn"]) <= max(30_500, 1.81 * count)
    assert 0.6 * count <= count_images(["cnn", "dinov2_frozen"]) <= max(5_500, 0.61 * count)
    assert count_images(["cnn"], epochs=16) == 4 * 16 * 1.2 * count


ROWS = np.arange(24)[:, None]
STRIPES = np.sin(ROWS + np.random.default_rng(1).uniform(0, 7, (80, 1, 1))) + np.zeros(24)
LABELS = np.arange(80) % 2


def draw_triangles():
    """Return triangles at random positions, which point up in one class and down in the other."""
    triangle = np.pad(4.0 * (np.abs(np.arange(9) - 4) <= np.arange(9)[:, None] / 2), (0, 15))
    shifts = np.random.default_rng(2).integers(16, size=(80, 2))
    images = np.stack([np.roll(triangle, shift, (0, 1)) for shift in shifts])
    return np.where(LABELS[:, None, None], images, images[:, ::-1])


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (ROWS / 24, (False, False)),
        # In the next three, the classes together are symmetric and each alone is not.
        (np.where(LABELS[:, None, None], ROWS < 6, ROWS >= 18), (False, False)),
        (np.where(LABELS[:, None, None], STRIPES, STRIPES.transpose(0, 2, 1)), (True, False)),
        (draw_triangles(), (False, False)),
    ],
)
def test_augmentation_adds_only_the_symmetries_of_every_class(pattern, expected):
    x = (make_textures(80, (24, 24), seed=1) + pattern)[..., None]
    undecided = Augmentation(2, vertical_flip=None, rotate=None)
    resolved = undecided.resolve_symmetries(x, LABELS)
    assert (resolved.vertical_flip, resolved.rotate) == expected


def test_isotropic_images_are_almost_always_rotated_unless_the_user_declines():
    samples = [make_textures(80, (24, 24), seed)[..., None] for seed in range(60)]
    assert np.mean([Augmentation(2, rotate=None).resolve_symmetries(x, LABELS).rotate for x in samples]) > 0.9
    assert not Augmentation(2, rotate=False).resolve_symmetries(samples[0], LABELS).rotate


def test_cells_are_rotated_unless_a_class_has_one_orientation():
    augmentation, textures = dxlab.CellRecipe().augmentation, make_textures(80, (24, 24))
    oriented = np.where(LABELS[:, None, None], STRIPES, STRIPES.transpose(0, 2, 1))
    assert augmentation.resolve_symmetries((textures + ROWS / 48)[..., None], LABELS).rotate
    assert not augmentation.resolve_symmetries((textures + 2 * oriented)[..., None], LABELS).rotate
