"""Saves simulated studies in today's format, for every later release to open: python -m tests.formats.save"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dxlab
from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.storage.store import FORMAT
from tests.simulated import make_clinic_table, write_files
from tests.simulated_series import make_donor_files, make_series_files


def save_reference_study(name, dataset, new, **options):
    """With the probabilities that each model gave to `new`."""
    target = Path(__file__).parent / f"{FORMAT}-simulated-{name}"
    if target.with_suffix(".zip").exists():
        raise SystemExit(f"{target.name}.zip exists, and must stay as it was saved.")
    with tempfile.TemporaryDirectory() as folder:
        study = dxlab.train(dataset, folds=2, repeats=1, out=Path(folder) / "study", **options)
        study.save_goal(dxlab.Goal("sensitivity", 0.9, rule_in_kind="specificity", rule_in_value=0.9))
        if name == "table":
            study.label_features({"Therapy": "Treatment"})
            study.validate(make_clinic_table(12, seed=1).drop(columns=study.dataset.patient_grouping.source))
        dxlab.audit(study, shuffles=19)
        (study.folder / "report.html").unlink()  # megabytes of Plotly, and never read back
        new.to_csv(Path(folder) / "new.csv", index=False) if name == "table" else shutil.copytree(
            new, Path(folder) / "new"
        )
        (new,) = Path(folder).glob("new*")
        np.savez(
            Path(folder) / "expected.npz", **{each: study.model(each).predict_proba(new) for each in study.ensembles}
        )
        shutil.make_archive(str(target), "zip", folder)


if __name__ == "__main__":
    table = make_clinic_table(16)
    save_reference_study(
        "table",
        dxlab.load(table, corrections=pd.DataFrame({"sample": [1], "label": [None]})),
        table[:6],
        tune=1,
        baseline="Glucose [mg/dL]",
    )
    with tempfile.TemporaryDirectory() as images:
        rng = np.random.default_rng(0)
        for number in range(12):
            path = Path(images) / "simulated" / ("healthy", "sick")[number % 2] / f"patient{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(path, 24 + np.pad(rng.normal(8 + number % 2, 0.5, (16, 20)), 4), "%.1f")
        recipe, folder = dxlab.ImageRecipe(size=(16, 32)), Path(images) / "simulated"
        shape = dxlab.Architecture(filters=(4, 4), epochs=1, trainings=1)
        save_reference_study(
            "images",
            dxlab.load(folder),
            folder,
            recipe=recipe,
            architecture=shape,
            models="blocks,svm,logistic_asymmetry",
        )
    with tempfile.TemporaryDirectory() as cells:
        folder = write_files(Path(cells) / "simulated", encode_files(simulate_cells(8, 5, side=12, seed=3)))
        dataset = dxlab.load(folder, positive="white cell")
        recipe = dxlab.CellRecipe(channels=("DNA", "CD45"), eight_bit=True, filter=True, activity=(5, 20), window=10)
        save_reference_study(
            "cells", dataset, folder, recipe=recipe, architecture=shape, models="blocks,logistic_intensity"
        )
    with tempfile.TemporaryDirectory() as series:
        ages = pd.DataFrame({"patient": [f"patient{n:02d}" for n in range(10)], "age": np.arange(50, 60)})
        files = make_series_files(10, 3, shape=(24, 32)) | {"ages.csv": ages.to_csv(index=False).encode()}
        folder = write_files(Path(series) / "simulated", files)
        dataset = dxlab.load(folder, sample_unit="patient", keep="age")
        recipe = dxlab.SeriesRecipe(size=(16, 32))
        save_reference_study(
            "series", dataset, folder, recipe=recipe, architecture=shape, models="blocks,logistic_asymmetry"
        )
    with tempfile.TemporaryDirectory() as donors:
        folder = write_files(Path(donors) / "simulated", make_donor_files(10, 4))
        save_reference_study("donors", dxlab.load(folder, sample_unit="patient"), folder, models="logistic_intensity")
