import shlex
from dataclasses import replace

import numpy as np
import pytest

import dxlab
from dxlab.cli import main
from dxlab.modalities.image import audit as image_facts
from dxlab.modalities.image.overview import ImageOverview
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.model_selection.settings import Settings, design_study
from dxlab.models.neural import embedding
from dxlab.models.neural.presets import PRETRAINED
from dxlab.reporting.command import build_command
from dxlab.sensors.readings import Device, simulate_readings
from dxlab.services.study import Study
from tests.masked_images import make_files, make_mask, remove_masks
from tests.simulated import write_files

pytestmark = pytest.mark.slow


@pytest.fixture
def load_files(tmp_path_factory):
    return lambda files: dxlab.load(write_files(tmp_path_factory.mktemp("masks") / "data.zip", files))


def transform_images(recipe, dataset):
    return recipe.build_steps(dataset.schema.units).transform(dataset.inputs)


@pytest.mark.parametrize(
    ("thermal", "options", "expected"),
    [
        (False, {}, (False, False)),
        (False, {"mask": True}, (True, True)),
        (False, {"own_masks": True}, (True, True)),
        (False, {"mask": True, "own_masks": False}, (True, False)),
        (True, {}, (True, False)),
        (True, {"mask": True}, (True, False)),
        (True, {"own_masks": True}, (True, True)),
    ],
    ids=str,
)
def test_default_resolution_sets_mask_and_own_masks(load_files, thermal, options, expected):
    dataset = load_files(make_files(thermal=thermal))
    recipe = ImageRecipe(**options).resolve_defaults(dataset)
    assert (recipe.mask, recipe.own_masks) == expected
    assert recipe.resolve_defaults(dataset) == recipe
    assert ("supplied masks" in recipe.describe_steps()) == recipe.own_masks


@pytest.mark.parametrize("thermal", [False, True])
def test_supplied_masks_change_nothing_by_default(load_files, thermal):
    files = make_files(thermal=thermal)

    def compute_outputs(dataset):
        recipe = ImageRecipe().resolve_defaults(dataset)
        own_masks = image_facts.uses_supplied_masks(recipe)
        return [
            transform_images(recipe, dataset),
            ImageOverview.from_dataset(dataset, np.arange(len(dataset)), mask=True).thumbnails,
            image_facts.build_background_covariate(dataset, own_masks).inputs,
            image_facts.build_outline_covariate(dataset, own_masks).inputs,
            simulate_readings(dataset, Device()).to_numpy() if thermal else [],
        ]

    np.testing.assert_equal(compute_outputs(load_files(files)), compute_outputs(load_files(remove_masks(files))))


def test_frame_and_embedding_caches_distinguish_mask_sources(load_files, monkeypatch):
    dataset = load_files(make_files(thermal=True))
    monkeypatch.setattr(embedding.Embedder, "_embed_chunk", lambda embedder, images: embedder.steps.transform(images))
    results = []
    for own_masks in (False, True):
        steps = ImageRecipe(own_masks=own_masks).resolve_defaults(dataset).build_fixed_steps(dataset.schema)
        results.append(embedding.Embedder(steps, PRETRAINED["dinov2"], (48, 96, 1)).compute_embeddings(dataset.inputs))
    assert not np.allclose(*results)


@pytest.mark.parametrize("options", [{"own_masks": True}, {"mask": True}], ids=str)
def test_design_rejects_missing_and_empty_masks(load_files, options):
    files = make_files() | {"benign/patient2_mask.png": make_mask(0)}
    del files["benign/patient0_mask.png"]
    with pytest.raises(dxlab.InputError, match=r"2 of 12 images \('benign/patient0.png', 'benign/patient2.png'\)"):
        design_study(load_files(files), recipe=ImageRecipe(**options), models="svm")


def test_own_masks_conflicts_with_mask_off(load_files):
    with pytest.raises(dxlab.InputError, match="received mask=False"):
        ImageRecipe(mask=False, own_masks=True).resolve_defaults(load_files(make_files()))


@pytest.mark.parametrize("own_masks", [False, True])
def test_grid_uses_supplied_masks_only_with_own_masks(load_files, own_masks):
    dataset = load_files(make_files())
    settings = design_study(dataset, recipe=ImageRecipe(own_masks=own_masks), models="cnn", grid=True).settings
    assert len(settings.candidates) == 8
    assert len(settings.compared_only) == (4 if own_masks else 0)
    for candidate in settings.candidates.values():
        steps = candidate.recipe.build_steps(dataset.schema.units)
        expected = own_masks and candidate.recipe.mask
        assert steps.select_masks(dataset.inputs).has_mask.any() == expected
        assert ("supplied masks" in candidate.recipe.describe_steps()) == expected


@pytest.mark.parametrize("options", [{}, {"own_masks": True}, {"mask": True, "own_masks": False}], ids=str)
def test_repeat_command_round_trips_own_masks(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dxlab.cli.commands.train.run_study", lambda *_: None)
    dataset = dxlab.load(write_files(tmp_path / "data.zip", make_files()))
    study = Study.from_design(design_study(dataset, recipe=ImageRecipe(**options), models="svm"), tmp_path / "study")
    assert main(shlex.split(build_command(study))[1:]) == 0
    assert dxlab.open_study("repeated").settings == study.settings


def test_recipe_saved_without_own_masks_uses_each_available_mask(load_files):
    files = make_files(thermal=True)
    del files["benign/patient0_mask.png"]
    dataset = load_files(files)
    settings = design_study(dataset, models="svm").settings
    saved = settings.to_json()
    del saved["recipe"]["own_masks"]
    recipe = Settings.from_json(saved).recipe
    actual = transform_images(recipe, dataset)
    has_mask = dataset.inputs.has_mask
    supplied = replace(recipe, own_masks=True).build_steps("°C").transform(dataset.inputs[has_mask])
    np.testing.assert_array_equal(actual[has_mask], supplied)
    np.testing.assert_array_equal(actual[~has_mask], transform_images(settings.recipe, dataset)[~has_mask])
    assert image_facts.uses_supplied_masks(recipe)
