"""Checks a machine with a GPU, on simulated images. The exit status is 1 if a result is wrong.

    python -m benchmarks.gpu [--models A,B] [--patients N]

1. A saved model gives the same probabilities on the GPU and on the CPU.
2. Changing one fold's labels changes none of that fold's predictions.
3. The time of the default study, on the GPU and on the CPUs.
4. Images a second in training, beside plain Keras `fit` with its default settings on ready-made tensors. dxlab's side
   includes augmenting and validating. Neither side counts its first epoch, which compiles.

Each part runs in a process of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import dxlab
from benchmarks.timing import time_call
from dxlab.models.neural.backend import find_device, load_keras
from dxlab.models.neural.devices import describe_unusable_gpu
from dxlab.models.neural.gpus import VISIBLE_GPUS_VARIABLE, list_gpus
from dxlab.models.registry import IMAGE_MODELS
from dxlab.simulation.thermograms import simulate_thermograms

_CPU_ONLY = {VISIBLE_GPUS_VARIABLE: "", "JAX_PLATFORMS": "cpu"}
# Two trainings on a GPU are otherwise not identical.
_DETERMINISTIC = {"XLA_FLAGS": "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"}
_MAX_DIFFERENCE = 0.01  # a GPU multiplies at reduced precision
_MIN_AUC = 0.8
_STEPS = {True: 16, False: 2}  # in a timed epoch, by whether the device is a GPU


def describe_device(directory):
    device = find_device()
    return [f"{device.name}, {device.backend}", device.is_gpu, describe_unusable_gpu(device, list_gpus())]


def time_default_study(directory, name):
    seconds, study = time_call(dxlab.train, dxlab.load(directory / "images"), out=directory / name)
    return [seconds, study.leaderboard.loc["cnn", "auc"]]


def score_images(directory, name):
    study = dxlab.open_study(directory / name)
    return study.model("cnn").predictor.predict_probabilities(study.dataset.inputs[:64]).tolist()


def measure_label_influence(directory):
    """Return the largest change in the predictions of the fold whose labels are inverted, and in the others."""
    dataset = dxlab.load(directory / "images")
    parts = dataset.groups // 2 % 3
    before = replace(dataset, metadata={"part": parts.astype(str)})
    options = {"architecture": dxlab.Architecture(epochs=2, trainings=1), "split_by": "part"}
    first, second = (
        dxlab.train(each, **options).predictions
        for each in (before, replace(before, labels=before.labels ^ (parts == 1)))
    )
    changes = (first["probability"] - second["probability"]).abs()
    return [changes[first["fold"] == 1].max(), changes[first["fold"] != 1].max()]


def compare_throughput(directory, name):
    from dxlab.models.neural.keras_model import build_model
    from dxlab.models.neural.training import train_network

    keras = load_keras()
    architecture = replace(IMAGE_MODELS[name].architecture, steps=_STEPS[find_device().is_gpu], epochs=3)
    count = architecture.steps * architecture.batch_size
    x, y = np.random.default_rng(0).standard_normal((count, 250, 300, 1), np.float32), np.arange(count) % 2
    epochs, marks = [], []
    augmentation = dxlab.ImageRecipe().augmentation
    train_network(architecture, (x, y), (x[:32], y[:32]), 2, augmentation=augmentation, seed=0, report=epochs.append)
    plain = build_model(architecture.plan_layers(2), x.shape[1:])
    plain.compile(architecture.optimiser, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    mark = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: marks.append(time.perf_counter()))
    plain.fit(x, y, batch_size=architecture.batch_size, epochs=3, verbose=0, callbacks=[mark])
    return [count / min(epoch.seconds for epoch in epochs[1:]), count / np.diff(marks).min()]


def run_checks(directory, models):
    """Return whether every result is right. Speeds are only printed."""

    def run_part(function, *arguments, variables=None):
        command = [sys.executable, "-m", "benchmarks.gpu", "--part", function.__name__, directory, *arguments]
        environment = os.environ | {"DXLAB_WORKSPACE": str(directory / "workspace")} | (variables or {})
        output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
        return json.loads(output.splitlines()[-1])

    device, is_gpu, advice = run_part(describe_device)
    print(f"{device}." + f" These are no GPU figures. {advice}" * (not is_gpu), flush=True)
    seconds, auc = run_part(time_default_study, "gpu")
    cpu_seconds, cpu_auc = run_part(time_default_study, "cpu", variables=_CPU_ONLY)
    print(f"Default study: {seconds:.0f} s; on the CPUs {cpu_seconds:.0f} s; {cpu_seconds / seconds:.1f} times")
    print(f"The network's AUC: {auc:.3f}; on the CPUs {cpu_auc:.3f}")
    difference = np.abs(np.subtract(*(run_part(score_images, "gpu", variables=each) for each in ({}, _CPU_ONLY)))).max()
    print(f"One model's probabilities differ from the CPU's by up to {difference:.1e}", flush=True)
    own_change, other_change = run_part(measure_label_influence, variables=_DETERMINISTIC)
    print(f"A fold's labels move its predictions by {own_change:.1e}, and the others by {other_change:.1e}", flush=True)
    for name in models:
        ours, plain = run_part(compare_throughput, name)
        print(f"{name}: {ours:,.0f} images a second; plain Keras {plain:,.0f}; {ours / plain:.2f} times", flush=True)
    return difference <= _MAX_DIFFERENCE and auc >= _MIN_AUC and own_change == 0 < other_change


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", default="cnn4,resnet50", help="the networks to time at 250 × 300")
    parser.add_argument("--patients", type=int, default=200, help="with two images each")
    options = parser.parse_args()
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        simulation = simulate_thermograms(options.patients, 2, diameter_mm=(30, 40), cover_mm=(1.5, 3), seed=1)
        for name, content in simulation.encode_files():
            path = Path(directory, "images", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        is_correct = run_checks(Path(directory), list(filter(None, options.models.split(","))))
    print(f"{'Passed' if is_correct else 'FAILED'} in {time.perf_counter() - start:.0f} s")
    return int(not is_correct)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        print(json.dumps(globals()[sys.argv[2]](Path(sys.argv[3]), *sys.argv[4:])))
    else:
        sys.exit(main())
