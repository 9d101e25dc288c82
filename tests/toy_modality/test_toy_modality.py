"""A modality that is added as one package works without a change to dxlab."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

TRAIN = """
dataset = dxlab.load("train.signals", positive="sick")
study = dxlab.train(dataset, folds=2, repeats=1, out="study")
result = {
    "modality": dataset.modality.name,
    "patient_count": dataset.patient_count,
    "models": study.settings.models,
    "auc": study.estimate["auc"],
    "bundle": str(study.store.bundle_path),
    "has_report": study.store.report_path.exists(),
    "probabilities": study.model().predict_proba("new.signals").tolist(),
}
"""
PREDICT = """
model = dxlab.load_model({bundle!r})
result = {{
    "probabilities": model.predict_proba("new.signals").tolist(),
    "decisions": model.predict("new.signals").tolist(),
}}
"""


def write_signals(path, *, seed, patient_count):
    """Write two signals for each patient, with a sine wave in those of every second patient."""
    patients = np.arange(patient_count).repeat(2)
    wave = 2 * np.sin(np.arange(32) / 32 * 2 * np.pi * 3)
    signals = np.random.default_rng(seed).normal(size=(len(patients), 32)) + np.outer(patients % 2, wave)
    content = {
        "signals": signals.tolist(),
        "names": [f"recording {index}" for index in range(len(patients))],
        "patients": [f"P{patient}" for patient in patients],
        "classes": ["sick" if patient % 2 else "healthy" for patient in patients],
    }
    path.write_text(json.dumps(content))
    return content["classes"]


def run_script(script, directory):
    """Return the `result` of `script`. It runs in a new process, since the registry and the workers are cached."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])}
    command = [sys.executable, "-c", f"import json, dxlab\n{script}\nprint(json.dumps(result))"]
    process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])


def test_toy_modality_loads_trains_and_predicts_from_bundle(tmp_path):
    write_signals(tmp_path / "train.signals", seed=0, patient_count=30)
    expected_classes = write_signals(tmp_path / "new.signals", seed=1, patient_count=4)

    trained = run_script(TRAIN, tmp_path)
    assert trained["modality"] == "signals"
    assert trained["patient_count"] == 30
    assert trained["models"] == ["logistic"]
    assert trained["auc"] > 0.95
    assert trained["has_report"]

    reloaded = run_script(PREDICT.format(bundle=trained["bundle"]), tmp_path)
    np.testing.assert_allclose(reloaded["probabilities"], trained["probabilities"])
    assert reloaded["decisions"] == [int(name == "sick") for name in expected_classes]
