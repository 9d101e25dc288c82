"""The largest difference between the dashboard's probabilities and those of the CLI, a fresh environment and ONNX.

    python -m benchmarks.agreement [DATA ...] [--target COLUMN] [--positive CLASS] [--models A,B] [--epochs N]

Trains on each DATA, and scores all of it with `auto`. With no DATA: a simulated table, thermograms and cells. The fresh
environment is a new venv that holds the built wheel and its pinned requirements.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import dxlab
from dxlab.export.onnx.checking import TOLERANCE, run_session
from dxlab.export.onnx.inputs import onnx_inputs
from dxlab.services.exporting import Export
from dxlab.services.saved_models import SavedModel
from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.simulation.thermograms import simulate_thermograms
from dxlab.utils.onnx_graph import open_session
from tests.simulated import make_clinic_table, write_files

ROOT = Path(__file__).parents[1]


def simulate_datasets(folder):
    """Each kind's training data and positive class, and new samples."""
    for seed, name in enumerate(("training", "new")):
        make_clinic_table(200, seed=seed).to_csv(folder / f"{name} simulated table.csv", index=False)
        write_files(folder / f"{name} simulated thermograms.zip", simulate_thermograms(60, 2, seed=seed).encode_files())
        write_files(folder / f"{name} simulated cells.zip", encode_files(simulate_cells(20, 50, seed=seed)))
    kinds = {"table.csv": None, "thermograms.zip": None, "cells.zip": "tumour cell"}
    return [
        (folder / f"training simulated {k}", positive, folder / f"new simulated {k}") for k, positive in kinds.items()
    ]


def create_clean_environment(folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    venv.create(folder / "venv", with_pip=True)
    python = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    pins = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if "==" in line]
    (folder / "pins.txt").write_text("\n".join(pins))
    wanted = ["-c", folder / "pins.txt", *folder.glob("*.whl")]
    subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
    return python


def extract_probabilities(table):
    """With two classes, that of the positive one."""
    return table.filter(regex="^probability").to_numpy(float)


def measure_differences(study, new, python, folder):
    export, bundle = Export(study), folder / "model.zip"
    bundle.write_bytes(export.bundle())
    zipfile.ZipFile(bundle).extract("example.py", folder)
    command = [sys.executable, "-m", "dxlab", "predict", bundle, new, "--out", folder / "predictions.csv"]
    subprocess.run(command, check=True, capture_output=True)
    # -I keeps this checkout, and PYTHONPATH, out of the fresh environment.
    printed = subprocess.check_output([python, "-I", "example.py", bundle, new], cwd=folder)
    model, session = export.build_model(), open_session(export.onnx())
    scored = SavedModel(study.folder).run(dxlab.Model.predict_batch, new)  # as the Predict page does, in a worker
    dashboard = extract_probabilities(scored.table)
    found = {
        "CLI": extract_probabilities(pd.read_csv(folder / "predictions.csv")),
        "fresh environment": extract_probabilities(pd.read_csv(io.BytesIO(printed))),
        "ONNX": run_session(session, onnx_inputs(model, session, new))[0][:, -dashboard.shape[1] :],
    }
    return len(dashboard), {name: np.abs(each - dashboard).max() for name, each in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", type=lambda path: Path(path).resolve())
    for name in ("--target", "--positive", "--models", "--weights"):
        parser.add_argument(name)
    parser.add_argument("--epochs", type=int, help="for images")
    options, agrees = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["DXLAB_WORKSPACE"] = str(folder / "workspace")
        python = create_clean_environment(folder)
        for data, positive, new in [(each, options.positive, each) for each in options.data] or simulate_datasets(
            folder
        ):
            dataset = dxlab.load(data, target=options.target, positive=positive)
            epochs = options.epochs if dataset.kind == "images" else None
            study = dxlab.train(dataset, models=options.models, epochs=epochs, weights=options.weights, repeats=1)
            samples, found = measure_differences(study, new, python, folder)
            agrees &= all(each <= TOLERANCE for each in found.values())
            print(f"{new.name}, {samples:,} samples: " + ", ".join(f"{name} {d:.1e}" for name, d in found.items()))
            inputs = Export(study).check_onnx().inputs
            print(
                f"    members: {', '.join(study.ensembles['auto'].weights)}; ONNX takes {', '.join(inputs)}", flush=True
            )
    sys.exit(0 if agrees else f"Some differ by more than {TOLERANCE:g}.")


if __name__ == "__main__":
    main()
