"""What augmentation and live reporting add to Keras's `fit` on ready-made tensors, in one of dxlab's workers.

Both sides train the same network on as many images, and score the same validation images after each epoch.
Compilation is left out on both sides.
"""

import statistics
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import dxlab
from benchmarks.speed.comparison import Comparison
from benchmarks.timing import time_call
from dxlab.io.images.image_set import ImageSchema
from dxlab.modalities.cell.steps import LazyCellArray
from dxlab.models.neural.devices import get_network_pool
from dxlab.models.neural.presets import CELL, PRESETS
from dxlab.storage.epochs import log_epoch


def as_cells(x):
    """Counts that are scaled batch by batch, as a study's are."""
    schema = ImageSchema("brightness", 3, ("a", "b", "c"), bits=12, cell_size=x.shape[1])
    steps = dxlab.CellRecipe(channels=schema.channel_names, size=x.shape[1:3], binning=1).build_steps(schema)
    frames = (500 + 100 * x).astype("uint16")
    return LazyCellArray(frames, np.arange(len(x)), replace(steps, scale=np.array([[500.0] * 3, [100.0] * 3])))


def compare_training_speed(architecture, recipe, shape, images, rounds):
    import keras

    from dxlab.models.neural.keras_model import build_model
    from dxlab.models.neural.training import train_network

    x, y = np.random.default_rng(0).normal(size=(2 * images, *shape)).astype("float32"), np.arange(2 * images) % 2
    training, validation = (x[:images], y[:images]), (x[-images // 3 :], y[-images // 3 :])
    plain = build_model(architecture.plan_layers(2), shape)
    plain.compile(architecture.optimiser, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    own = (as_cells(training[0]), training[1]) if recipe.tag == "cells" else training
    augmentation, pairs = recipe.augmentation, []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds + 1):
            epochs = []

            def report_epoch(epoch, epochs=epochs):
                epochs.append(epoch)
                log_epoch(Path(folder), "0-0", "cnn", 0, epoch)

            ours = partial(train_network, architecture, own, validation, 2, augmentation=augmentation)
            seconds, _ = time_call(ours, seed=0, report=report_epoch)
            options = {"batch_size": architecture.batch_size, "epochs": len(epochs), "validation_data": validation}
            pairs.append((seconds, time_call(plain.fit, x, y, verbose=0, **options)[0]))
    return pairs[1:]


def compare_with_keras(data, folder):
    cases = {
        "the small CNN, 768 images of 48 × 96": (
            dxlab.Architecture(epochs=4),
            dxlab.ImageRecipe(),
            (48, 96, 1),
            768,
            3,
        ),
        "CNN 2, 96 images of 96 × 128": (replace(PRESETS["cnn2"], epochs=2), dxlab.ImageRecipe(), (96, 128, 1), 96, 5),
        "the cell CNN, 1,536 cells of 60 × 60 × 3": (replace(CELL, epochs=3), dxlab.CellRecipe(), (60, 60, 3), 1536, 3),
    }
    for name, case in cases.items():
        ours, theirs = map(
            statistics.median, zip(*get_network_pool().submit(compare_training_speed, *case).result(), strict=True)
        )
        yield Comparison(f"Training {name}", "Keras's `fit`", theirs, ours, within=1.1)
