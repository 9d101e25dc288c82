"""The trainer against Keras's own `train_on_batch`, and its handling of device memory."""

import itertools
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import dxlab
from dxlab.models.neural import backend, batching, training, training_feed
from dxlab.models.neural.augmentation import Augmentation, iter_batch_indices
from dxlab.models.neural.backend import load_keras
from dxlab.models.neural.keras_model import build_model, compute_outputs, get_flat_weights
from dxlab.models.neural.optimisers import compute_step_sizes
from dxlab.models.neural.presets import CELL_STUDY

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(24, 12, 16, 2)).astype("float32")
Y = np.arange(24) % 3
TINY = dxlab.Architecture(filters=(4,), contrast=False, epochs=1, steps=5, batch_size=8, schedule="steps")
ALL_STEPS = Augmentation(2, *[True] * 6)


def train_tiny_network(architecture=TINY, augmentation=ALL_STEPS):
    epochs = []
    network = training.train_network(
        architecture, (X, Y), (X, Y), 3, augmentation=augmentation, seed=0, report=epochs.append
    )
    return network.weights[0], epochs


def replace_device(monkeypatch, **changes):
    device = replace(backend.find_device(), **changes)
    for module in (training, training_feed, batching):
        monkeypatch.setattr(module, "find_device", lambda: device)


def compare_with_keras(optimiser):
    """Return the largest difference in the weights, and the relative difference in the loss."""
    keras = load_keras()
    architecture = replace(TINY, optimiser=optimiser, l1=1e-3, dropout=0.2)
    weights, (epoch,) = train_tiny_network(architecture, Augmentation())
    keras.utils.set_random_seed(0)
    model = build_model(architecture.plan_layers(3), X.shape[1:])
    options = {"learning_rate": architecture.learning_rate} | ({"momentum": 0.9} if optimiser == "sgd" else {})
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(type(keras.optimizers.get(optimiser))(**options), loss)
    rng = np.random.default_rng(0)
    Augmentation().draw_noise_buffers(X, 1, rng)
    batches = iter_batch_indices(Y, 8, rng, balanced=False)
    mean_loss = np.mean([model.train_on_batch(X[rows], Y[rows]) for rows in itertools.islice(batches, 5)])
    return float(np.abs(weights - get_flat_weights(model)).max()), abs(epoch.loss / float(mean_loss) - 1)


@pytest.mark.parametrize("optimiser", ["adam", "rmsprop", "sgd"])
def test_weights_and_loss_equal_those_of_keras(optimiser):
    assert max(compare_with_keras(optimiser)) < 1e-4


def test_trainer_runs_on_jax_with_a_compiled_loop_and_augmentation():
    program = """
import json, pytest
from tests.models.test_trainer import *
difference = max(compare_with_keras("adam"))
stepwise = train_tiny_network()[0]
replace_device(pytest.MonkeyPatch(), max_steps_per_call=4)
print(json.dumps([backend.find_device().backend, difference, float(abs(stepwise - train_tiny_network()[0]).max())]))
"""
    environment = os.environ | {"KERAS_BACKEND": "jax", "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True).stdout
    name, *differences = json.loads(output)
    assert name == "JAX" and max(differences) < 1e-4


def test_step_schedule_falls_by_a_fifth_every_thousand_batches():
    rates = compute_step_sizes(CELL_STUDY, 0, np.array([0, 999, 1000, 2500]))
    assert rates == pytest.approx([0.005, 0.005, 0.004, 0.0032])


def test_device_augmentation_equals_the_preview():
    ops, rng = load_keras().ops, np.random.default_rng(1)
    transforms = ALL_STEPS.draw_transforms(len(X), (12, 16), (12, 16), rng)
    buffers = ALL_STEPS.draw_noise_buffers(X, X.size, rng)
    on_device = ALL_STEPS.augment_batch(ops, ops.array(X), ops.array(transforms), (12, 16), buffers, 0)
    np.testing.assert_allclose(on_device, ALL_STEPS.augment_frames(X, (12, 16), np.random.default_rng(1)), atol=1e-4)


def test_running_out_of_memory_streams_the_same_batches(monkeypatch):
    expected, _ = train_tiny_network()

    def raise_out_of_memory(feed, row_count):
        raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1 GiB")

    # Enough for the padded images, and a sixteenth of it is not.
    replace_device(monkeypatch, data_bytes=256 * X[0].nbytes * 15)
    monkeypatch.setattr(training_feed.TrainingFeed, "_load_all_frames", raise_out_of_memory)
    np.testing.assert_allclose(train_tiny_network()[0], expected, atol=1e-6)


def test_scoring_batch_follows_gpu_memory_and_halves_when_it_runs_out(monkeypatch):
    model = build_model(TINY.plan_layers(3), X.shape[1:])
    expected = compute_outputs(model, X)
    replace_device(monkeypatch, is_gpu=True)
    assert [batching.choose_batch_size(model, 10_000, size) for size in (1e3, 1e6, 4e6, 1e12)] == [1, 64, 256, 2048]
    assert batching.choose_batch_size(model, 100, 1e12) == 128
    sizes = []

    def predict_small_batch(batch):
        sizes.append(len(batch))
        if len(batch) > 8:
            raise RuntimeError("CUDA out of memory")
        return model.predict_on_batch(batch)

    np.testing.assert_allclose(batching.map_batches(predict_small_batch, X, 32), expected, atol=1e-6)
    assert sizes == [32, 16, 8, 8, 8]


def test_gpu_configuration_compiles_under_xla_in_bfloat16(monkeypatch):
    """On the CPU, with the device's answer replaced: it checks the code path, and no GPU."""
    expected, _ = train_tiny_network(replace(TINY, optimiser="sgd"))
    replace_device(monkeypatch, is_gpu=True, training_policy="mixed_bfloat16")
    monkeypatch.setattr(backend, "find_device", training.find_device)
    weights, _ = train_tiny_network(replace(TINY, optimiser="sgd"))
    training._compile_network.cache_clear()
    assert weights.dtype == np.float32 and 1e-6 < np.abs(weights - expected).max() < 0.02
