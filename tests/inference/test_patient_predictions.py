"""One row for each new patient, and the patients that new images' paths name."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest

from dxlab.cli import main
from dxlab.io.images.collection import collect_images
from dxlab.io.images.files import list_uploaded_files
from dxlab.modalities.image.labelling import ModelTarget
from dxlab.modalities.image.new_images import NewImages
from dxlab.simulation.cells import encode_files, simulate_cells
from tests.simulated import make_clinic_table, write_files


def describe_paths(paths):
    def encode_image(seed):
        content = io.BytesIO()
        Image.fromarray(np.random.default_rng(seed).integers(256, size=(16, 16), dtype=np.uint8)).save(content, "PNG")
        return content.getvalue()

    collection = collect_images(
        list_uploaded_files((f"{path}.png", encode_image(n)) for n, path in enumerate(paths)), "new"
    )
    options = {"collection": collection, "target": ModelTarget("class", ("benign", "malignant"))}
    table, _ = NewImages("new", np.array(collection.paths), collection.images, [], **options).build_table()
    return (
        pd.DataFrame()
        if table is None
        else table.to_frame().set_axis(collection.paths).loc[[f"{path}.png" for path in paths]]
    )


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["north/a", "north/b", "south/a", "south/b"], ["north", "north", "south", "south"]),
        (["new/donor1/a", "new/donor1/b", "new/donor2/a"], ["donor1", "donor1", "donor2"]),
        (["x/donor1/a", "x/donor2/a", "y/donor1/a"], ["x/donor1", "x/donor2", "y/donor1"]),
        (["PAC_62_DN0", "PAC_62_DN1", "PAC_62_DN2"], ["PAC_62"] * 3),
        (["T0312.1.1.D.00", "T0312.1.1.D.01", "T0313.1.1.D.00"], ["T0312", "T0312", "T0313"]),
        (["IMG_001", "IMG_002", "IMG_003"], None),
        (["2024-01-05_a", "2024-01-05_b"], None),
    ],
)
def test_unlabelled_paths_name_patients_and_no_class(paths, expected):
    frame = describe_paths(paths)
    assert "class" not in frame and (frame["patient"].tolist() if "patient" in frame else None) == expected


@pytest.mark.parametrize("names", [("Benign", "malignant"), ("healthy", "sick")])
def test_directories_named_like_classes_stay_classes(names):
    frame = describe_paths([f"{name}/{letter}" for name in names for letter in "abc"])
    assert frame["class"].tolist() == [name for name in names for _ in range(3)] and "patient" not in frame


def test_donor_directories_below_the_classes_name_the_donors():
    frame = describe_paths([f"{parent}/{letter}" for parent in ("healthy/Ann", "sick/Bo") for letter in "ab"])
    assert frame["patient"].tolist() == ["Ann", "Ann", "Bo", "Bo"]


def test_patient_rows_equal_a_groupby_of_the_samples(study):
    table = make_clinic_table().iloc[:12].assign(visitor=["B", "a", "A", ""] * 3)
    model = study.model()
    patients = model.predict_patients(table, patient="visitor").set_index("patient")
    samples = model.predict_batch(table).predictions
    rows = samples[table["visitor"].str.lower().to_numpy() == "a"]
    assert patients["sample_count"].tolist() == [3, 6, 1, 1, 1] and patients.index[2] == "(no id) sample 4"
    assert patients.loc["a", "probability"] == pytest.approx(rows["probability"].mean())
    assert patients.loc["a", "decision"] == (rows["probability"].mean() >= model.threshold)
    interval = binomtest(rows["decision"].sum(), 6).proportion_ci(method="wilson")
    assert patients.loc["a", ["positive_fraction_low", "positive_fraction_high"]].tolist() == pytest.approx(
        list(interval), abs=1e-6
    )


def test_command_counts_each_new_donors_cells(cell_study, tmp_path, capsys):
    files = [(path.partition("/")[2], content) for path, content in encode_files(simulate_cells(3, 12, seed=9))]
    outputs = ["--out", str(tmp_path / "cells.csv"), "--patient-out", str(tmp_path / "donors.csv")]
    assert (
        main(["predict", str(cell_study.folder / "model.zip"), str(write_files(tmp_path / "new", files)), *outputs])
        == 0
    )
    cells, donors = (pd.read_csv(tmp_path / name) for name in ("cells.csv", "donors.csv"))
    assert "class" not in cells and "Not validated" not in capsys.readouterr().err
    assert donors["patient"].tolist() == ["donor01", "donor02", "donor03"] and donors["decision"].isna().all()
    assert (donors["sample_count"] + donors["unscored_count"] == 12).all()
    assert (
        donors["positive_count"].tolist()
        == (cells["decision"].astype(str) == "1").groupby(cells["patient"]).sum().tolist()
    )
