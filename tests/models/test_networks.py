import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.explain import activations
from dxlab.modalities.image.masking import find_breasts
from dxlab.model_selection.settings import design_study
from dxlab.models.neural.keras_model import build_model, get_flat_weights
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.neural.presets import PRESETS
from dxlab.results import network_maps
from dxlab.services.training.job import TrainingJob
from dxlab.simulation.thermograms import simulate_thermograms
from dxlab.storage.epochs import read_all_epochs

pytestmark = pytest.mark.slow

TINY = dxlab.Architecture(filters=(4, 4), dropout=0.2, epochs=2, trainings=2)
SMALL = dxlab.ImageRecipe(size=(16, 32))


@pytest.mark.parametrize("name", ["cnn", *PRESETS])
def test_predicted_layers_and_parameter_count_match_built_network(name):
    architecture = PRESETS.get(name, dxlab.Architecture())
    model = build_model(architecture.plan_layers(2), (50, 60, 1))
    promised = architecture.describe_layers((50, 60, 1), 2)
    assert model.count_params() == promised["parameters"].sum()
    assert model(np.zeros((1, 50, 60, 1), "float32")).shape == (1, 2)


def test_presets_match_thesis_convolution_layers():
    counts = {name: [kind for kind, _ in shape.plan_layers(2)].count("Conv2D") for name, shape in PRESETS.items()}
    assert list(counts.values()) == [6, 12, 14, 8, 6, 8, 12, 18, 14, 14, 15, 24]


def test_saved_network_with_unknown_layer_type_is_rejected():
    with pytest.raises(ValueError, match="may not hold"):
        build_model([("Lambda", {})], (8, 8, 1))


def test_grad_cam_equals_class_activation_map_with_global_average_pooling():
    plan = dxlab.Architecture(filters=(6,), top="gap", pooled=True, halvings=0).plan_layers(2)
    model, x = build_model(plan, (16, 16, 1)), np.random.default_rng(0).normal(size=(2, 16, 16, 1)).astype("float32")
    scorer, dense = FittedNetwork(json.dumps(plan), get_flat_weights(model)[None], False), model.get_weights()[-2]
    cam = (
        np.einsum("nfhw,f->nhw", activations.compute_feature_maps(scorer, x), dense[:, 1] - dense.mean(axis=1)).clip(
            min=0
        )
        / 256
    )
    np.testing.assert_allclose(
        activations.compute_grad_cam(scorer, x)[:, 1], cam.reshape(2, 8, 2, 8, 2).mean(axis=(2, 4)), atol=1e-6
    )


def test_grad_cam_localises_causal_pixels():
    plan = dxlab.Architecture(contrast=False, batch_norm=False).plan_layers(2)
    model, x = build_model(plan, (48, 96, 1)), np.zeros((1, 48, 96, 1), "float32")
    even = [np.full(weights.shape, 0.1 * (weights.ndim > 1)) for weights in model.get_weights()[:-2]]
    model.set_weights([*even, np.tile([-1.0, 1.0], (96, 1)), np.zeros(2)])
    x[0, 21:26, 25:30] = 1
    cam = activations.compute_grad_cam(FittedNetwork(json.dumps(plan), get_flat_weights(model)[None], False), x)[0, 1]
    assert [2 * np.average(axis, weights=cam) + 0.5 for axis in np.indices(cam.shape)] == pytest.approx([23, 27], abs=1)


def test_network_learns_and_is_scored_per_image_and_per_patient(image_study):
    assert image_study.leaderboard.loc["blocks", "auc"] > 0.85
    people = image_study.predictions.query("model == 'auto'").groupby("patient")[["label", "probability"]].mean()
    assert image_study.summary["by_patient"][0]["auc"] == pytest.approx(
        roc_auc_score(people["label"], people["probability"])
    )
    epochs = pd.DataFrame(read_all_epochs(image_study.folder))
    assert epochs.groupby(["fit", "training"]).ngroups == 5 * 2
    assert epochs.query("epoch > 8")["auc"].mean() > epochs.query("epoch == 1")["auc"].mean() + 0.1


def test_early_stopping_restores_epoch_with_lowest_validation_loss():
    from dxlab.metrics.calibration import softmax
    from dxlab.models.neural.training import train_network

    x, y, log = np.random.default_rng(0).normal(size=(64, 16, 16, 1)).astype("float32"), np.arange(64) % 2, []
    architecture, plain = dxlab.Architecture(epochs=40), dxlab.ImageRecipe(augment=1).augmentation
    scorer = train_network(
        architecture, (x[:32], y[:32]), (x[32:], y[32:]), 2, augmentation=plain, seed=0, report=log.append
    )
    kept = -np.log(softmax(scorer.compute_scores(x[32:]))[np.arange(32), y[32:]]).mean()
    assert len(log) < 40 and kept == pytest.approx(min(epoch.validation_loss for epoch in log), abs=1e-4)


def test_grad_cam_of_reloaded_model_localises_shallow_tumours_above_chance(image_study):
    new = simulate_thermograms(60, 1, diameter_mm=(30, 40), cover_mm=(1.5, 3), seed=2)
    tumours, model = new.truth.dropna(), dxlab.load_model(image_study.folder / "model.zip")
    images = [new.images[row] for row in tumours.index]
    hits, chances = [], []
    for tumour, image, evidence in zip(tumours.itertuples(), images, model.grad_cam(images), strict=True):
        rows, columns = np.indices(image.shape)
        near = (
            np.hypot(columns - tumour.x, rows - tumour.y) < tumour.diameter_mm / 6 + 7
        )  # its radius, and one cell of the map
        hits.append(near.flat[evidence.argmax()])
        chances.append(near[find_breasts(image)].mean())
    assert np.mean(hits) > 0.8 and np.mean(chances) < 0.16
    assert model.feature_maps(images[:2], "Convolution 2").shape == (2, 10, 12, 24)
    assert network_maps.compute_feature_maps(image_study, "blocks", 0, "Convolution 1", 3).shape == (3, 24, 48)


def test_network_reproduces_probabilities_in_new_process(image_study, thermogram_zip, simulation, tmp_path):
    command = ["predict", image_study.folder / "model.zip", thermogram_zip, "--out", tmp_path / "new.csv"]
    subprocess.run([sys.executable, "-m", "dxlab", *command], check=True)
    scored = pd.read_csv(tmp_path / "new.csv", index_col="sample").loc[simulation.truth["file"]]
    np.testing.assert_allclose(
        scored["probability"], image_study.model().predict_proba(simulation.images)[:, 1], atol=1e-5
    )
    assert not (tmp_path / "workspace").exists()


def test_held_out_labels_do_not_affect_network_predictions(thermogram_zip, simulation):
    table = simulation.truth[["file", "patient", "class"]].assign(part=np.arange(80) // 4 % 4)
    changed = table.assign(
        **{
            "class": table["class"].where(
                table["part"] != 1, table["class"].map({"sick": "healthy", "healthy": "sick"})
            )
        }
    )
    options = {
        "recipe": dxlab.ImageRecipe(size=(16, 32), rotate=True, salt_pepper=True),
        "architecture": TINY,
        "split_by": "part",
    }
    before, after = (
        dxlab.train(
            dxlab.load(thermogram_zip, labels=each), models="blocks,svm,logistic_asymmetry", **options
        ).predictions
        for each in (table, changed)
    )
    in_fold, columns = before["fold"] == 1, ["sample", "model", "probability", "decision"]
    pd.testing.assert_frame_equal(before[in_fold][columns], after[in_fold][columns], check_exact=True)
    assert (before["label"] != after["label"])[in_fold].all()
    assert (before["probability"] != after["probability"])[~in_fold].mean() > 0.9


def test_network_study_resumes_in_new_process_with_identical_result(thermogram_zip, tmp_path):
    design = design_study(dxlab.load(thermogram_zip), recipe=SMALL, architecture=replace(TINY, trainings=1), folds=4)
    study = dxlab.Study.from_design(design, tmp_path / "stopped")
    TrainingJob(study).run_to_completion(lambda status: study.read_held_out() and (study.folder / "cancel").touch())
    assert study.status.state == "cancelled" and 0 < len(study.read_held_out().folds) < 4
    subprocess.run([sys.executable, "-m", "dxlab", "resume", study.folder], check=True)
    assert study.predictions.equals(
        TrainingJob(dxlab.Study.from_design(design, tmp_path / "whole")).run_to_completion().predictions
    )


def test_image_grid_has_eight_configurations_and_auto_excludes_unmasked(thermogram_zip):
    study = dxlab.train(dxlab.load(thermogram_zip), recipe=SMALL, architecture=TINY, grid=True, folds=2, epochs=1)
    recipes = {name: candidate.recipe for name, candidate in study.settings.candidates.items()}
    assert len({(r.mask, r.augment, r.normalise) for r in recipes.values()}) == 8
    assert set(study.leaderboard.index) == {*recipes, "auto", "best"}
    ensembles = [study.ensembles["auto"], *(fold.ensembles["auto"] for fold in study.require_finished().folds)]
    assert all(recipes[name].mask for ensemble in ensembles for name in ensemble.weights)
