"""Whether a change leaves the results of seeded, simulated studies as they were.

    python -m benchmarks.regression record FILE.npz [--cases A,B]     # before the change
    python -m benchmarks.regression compare FILE.npz [--cases A,B]    # after it

Results depend on the processor and the library versions, so record and compare on one machine.
"""

import argparse
import io
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import dxlab
from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.simulation.thermograms import simulate_thermograms
from tests.simulated import make_clinic_table, write_files

_TOLERANCE = 1e-9


def collect_study(study, new_samples):
    """Return the held-out probabilities, the leaderboard and the reloaded bundle's probabilities."""
    model = dxlab.load_model(io.BytesIO(study.model().to_bytes()))
    return {
        "held out": study.predictions.filter(like="probability").to_numpy(float),
        "leaderboard": study.leaderboard[["auc", "auc_low", "accuracy"]].to_numpy(float),
        "bundle": model.predict_proba(new_samples),
    }


def collect_numbers(value):
    """Return every float of a JSON value, but for durations."""
    if isinstance(value, dict):
        return [each for key in sorted(value) if "seconds" not in key for each in collect_numbers(value[key])]
    if isinstance(value, list):
        return [each for item in value for each in collect_numbers(item)]
    return [value] if isinstance(value, float) else []


def run_table(directory):
    recipe = dxlab.TableRecipe(augment=2, expand=True, polynomial=2)
    study = dxlab.train(dxlab.load(make_clinic_table()), recipe=recipe, repeats=1)
    return collect_study(study, make_clinic_table(seed=5)) | {"shap": study.explain("logistic").values}


def run_search(directory):
    table = make_clinic_table(classes=("mild", "none", "severe"))
    options = {"models": "logistic,tree", "folds": 3, "grid": True, "select_curve": True, "tune": 12}
    return collect_study(dxlab.train(dxlab.load(table), **options), table)


def run_audit(directory):
    table = make_clinic_table(60).assign(site=lambda frame: np.array(["north", "south", "east"])[frame.index // 2 % 3])
    study = dxlab.train(dxlab.load(table), models="logistic,tree", repeats=1, adjust_for="site")
    return collect_study(study, table) | {"audit": np.sort(collect_numbers(dxlab.audit(study, shuffles=19)))}


def run_images(directory):
    simulation = simulate_thermograms(24, 1, diameter_mm=(30, 40), cover_mm=(1.5, 3), seed=1)
    path = write_files(directory / "simulated.zip", simulation.encode_files())
    architecture = dxlab.Architecture(filters=(4, 8), trainings=1, epochs=2)
    options = {"models": "blocks,logistic,forest_asymmetry", "folds": 2, "architecture": architecture}
    study = dxlab.train(dxlab.load(path), **options)
    sensors = dxlab.sensor_table(study.dataset).select_dtypes("number").to_numpy(float)
    return collect_study(study, path) | {"grad-cam": study.model("blocks").grad_cam(path)[0], "sensors": sensors}


def run_cells(directory):
    path = write_files(directory / "simulated.zip", encode_files(simulate_cells(10, 12)))
    architecture = dxlab.Architecture(filters=(4, 4), contrast=False, top="gap", trainings=1, epochs=2)
    recipe = dxlab.CellRecipe(size=(24, 24), filter=True, activity=(400, 620))
    options = {"models": "blocks,additive_intensity", "folds": 2, "recipe": recipe, "architecture": architecture}
    return collect_study(dxlab.train(dxlab.load(path, positive="tumour cell"), **options), path)


CASES = {"table": run_table, "search": run_search, "audit": run_audit, "images": run_images, "cells": run_cells}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--cases", default=",".join(CASES))
    options = parser.parse_args()
    results = {}
    for case in options.cases.split(","):
        with tempfile.TemporaryDirectory() as directory:
            os.environ["DXLAB_WORKSPACE"] = directory
            results |= {f"{case}: {name}": values for name, values in CASES[case](Path(directory)).items()}
    if options.action == "record":
        np.savez(options.path, **results)
        return
    recorded = np.load(options.path)
    changed = [
        name
        for name, values in results.items()
        if values.shape != recorded[name].shape
        or not np.allclose(values, recorded[name], rtol=0, atol=_TOLERANCE, equal_nan=True)
    ]
    print(f"{len(results) - len(changed)} of {len(results)} results are unchanged.")
    if changed:
        sys.exit(f"Changed: {', '.join(changed)}")


if __name__ == "__main__":
    main()
