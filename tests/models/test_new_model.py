"""A model that is added as one file, in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dxlab
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

CENTROID_MODULE = """
import os
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.models.estimator import Estimator
from dxlab.models.fitted_estimator import FittedEstimator
from dxlab.models.spaces import make_log_range
from dxlab.utils.serialization import Key


@dataclass(frozen=True)
class FittedCentroids(FittedEstimator, tag="centroids"):
    centroids: Annotated[np.ndarray, Key("centroids")]
    process_id: Annotated[int, Key("process_id")]

    def compute_scores(self, x):
        return x @ self.centroids.T - (self.centroids**2).sum(axis=1) / 2


def fit_centroids(x, y, seed, *, shrinkage=1.0):
    centroids = [x[y == label].sum(axis=0) / ((y == label).sum() + shrinkage) for label in range(y.max() + 1)]
    return FittedCentroids(np.array(centroids), os.getpid())


ESTIMATORS = {
    "nearest_centroid": Estimator(
        title="Nearest centroid", colour="#117733", fit=fit_centroids, space={"shrinkage": make_log_range(0.1, 10)}
    )
}
"""
TRAIN_SCRIPT = """
import os, shutil, dxlab
study = dxlab.train(dxlab.load("simulated.csv"), models="nearest_centroid", folds=2, repeats=1, tune=2)
assert study.estimate["auc"] > 0.65, study.estimate
assert study.model("nearest_centroid").predictor.members["nearest_centroid"].fitted_estimator.process_id != os.getpid()
shutil.copy(study.folder / "model.zip", "model.zip")
"""
PREDICT_SCRIPT = """
import sys, dxlab, pandas
assert dxlab.load_model("model.zip").predict_proba(pandas.read_csv("simulated.csv")).shape == (90, 2)
assert "onnx" not in sys.modules
"""


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(Path(dxlab.__file__).parent, tmp_path / "site" / "dxlab")


def run_script(script, package):
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    return subprocess.run(
        [sys.executable, "-c", script], cwd=package.parents[1], env=environment, capture_output=True, text=True
    )


def test_model_in_one_file_trains_in_workers_and_reloads_in_a_new_process(package, tmp_path):
    (package / "models" / "classical" / "centroid.py").write_text(CENTROID_MODULE)
    make_clinic_table().to_csv(tmp_path / "simulated.csv", index=False)
    for script in (TRAIN_SCRIPT, PREDICT_SCRIPT):
        result = run_script(script, package)
        assert result.returncode == 0, result.stderr


def test_duplicate_model_name_is_rejected(package):
    (package / "models" / "classical" / "centroid.py").write_text(CENTROID_MODULE.replace("nearest_centroid", "svm"))
    assert "received 'svm'" in run_script("import dxlab.models.registry", package).stderr


def test_every_added_backbone_is_registered(package):
    with (package / "models" / "neural" / "backbone_specs.py").open("a") as module:
        module.write(
            "BACKBONES |= {f'added{n}': BACKBONES['resnet18'] for n in range(15)}\nBACKBONE_SPECS |= BACKBONES\n"
        )
    script = "from dxlab.models.registry import IMAGE_MODELS; print(sum('added' in name for name in IMAGE_MODELS))"
    assert run_script(script, package).stdout.strip() == "30"  # each one frozen and fine-tuned
