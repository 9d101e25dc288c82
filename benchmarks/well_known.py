"""Each standard and pretrained network, briefly: it trains, is saved, reloads to the same numbers, and is explained.

    python -m benchmarks.well_known [--models A,B] [--weights download|FOLDER]

On simulated cells, for two epochs of a few batches. The scores mean nothing; the speeds are one worker's.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import dxlab
from benchmarks.timing import prepare_benchmark, time_call
from dxlab.execution.executor import close_shared_pool
from dxlab.model_selection.settings import design_study
from dxlab.models.neural.backbone_specs import BACKBONES, KERAS_BACKBONES
from dxlab.models.neural.weights import ensure_weights
from dxlab.services.training.job import TrainingJob
from dxlab.simulation.cells import encode_files, simulate_cells
from tests.simulated import write_files

STEPS = 4


def check_network(name, dataset, folder, weights):
    recipe = dxlab.CellRecipe(size=(40, 40), rotate=False, channels=("CK",) if name in KERAS_BACKBONES else ())
    design = design_study(dataset, recipe=recipe, models=name, holdout=True, epochs=2)
    ensure_weights(design.settings.pretrained, weights)
    networks = {each: replace(shape, steps=STEPS) for each, shape in design.settings.networks.items()}
    study = dxlab.Study.from_design(replace(design, settings=replace(design.settings, networks=networks)), folder)
    TrainingJob(study).run()
    images = [image for _, _, image in simulate_cells(1, 4, seed=9)]
    saved = dxlab.load_model(folder / "model.zip")
    np.testing.assert_allclose(saved.predict_proba(images), study.model().predict_proba(images), atol=1e-6)
    maps = [*saved.grad_cam(images), *saved.grad_cam(images, channel="CK"), saved.feature_maps(images)]
    assert all(np.isfinite(each).all() for each in maps) and maps[0].shape == images[0].shape[:2]
    row = study.leaderboard.loc[name]
    speed = f", {STEPS * networks[name].batch_size / row['seconds_per_epoch']:.0f} images a second" if networks else ""
    return f"{row['parameters']:,.0f} parameters{speed}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=",".join([*KERAS_BACKBONES, *(f"{name}_finetuned" for name in BACKBONES)]))
    parser.add_argument("--weights")
    options = parser.parse_args()
    prepare_benchmark()
    with tempfile.TemporaryDirectory() as folder:
        data = write_files(Path(folder) / "cells.zip", encode_files(simulate_cells(20, 8)))
        dataset = dxlab.load(data, positive="tumour cell")
        for name in options.models.split(","):
            seconds, line = time_call(check_network, name, dataset, Path(folder) / name, options.weights)
            print(f"{name}: {line}; {seconds:.0f} s in all", flush=True)
            close_shared_pool()


if __name__ == "__main__":
    main()
