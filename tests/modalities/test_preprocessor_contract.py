"""What every modality's preprocessor must do."""

import numpy as np
import pytest

import dxlab
from dxlab.datasets.modality import list_modalities
from dxlab.modalities.donor.recipe import DonorRecipe
from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.utils.serialization import Serializable, from_record, to_record
from tests.simulated import make_clinic_table, write_files
from tests.simulated_series import make_donor_files, make_series_files


def load_pictures(directory):
    rng = np.random.default_rng(0)
    for index in range(12):
        path = directory / "simulated" / ("healthy", "sick")[index % 2] / f"patient{index}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, 24 + np.pad(rng.normal(8 + index % 2, 0.5, (16, 20)), 4), "%.1f")
    return dxlab.load(directory / "simulated")


def load_cells(directory):
    path = write_files(directory / "simulated.zip", encode_files(simulate_cells(8, 5, side=12, seed=3)))
    return dxlab.load(path, positive="tumour cell")


def load_series(directory):
    return dxlab.load(write_files(directory / "simulated.zip", make_series_files(12)), sample_unit="patient")


def load_donors(directory):
    return dxlab.load(write_files(directory / "simulated.zip", make_donor_files(12, 6)), sample_unit="patient")


CASES = {
    "table": (lambda _: dxlab.load(make_clinic_table()), dxlab.TableRecipe(select=3, expand=True)),
    "images": (load_pictures, dxlab.ImageRecipe(size=(16, 32))),
    "cells": (load_cells, dxlab.CellRecipe()),
    "series": (load_series, dxlab.SeriesRecipe(size=(16, 32))),
    "donors": (load_donors, DonorRecipe()),
}


@pytest.mark.parametrize("name", list_modalities())
def test_preprocessor_learns_only_from_training_samples_and_reloads(name, tmp_path):
    load_dataset, preprocessor = CASES[name]
    dataset = load_dataset(tmp_path)
    preprocessor = preprocessor.resolve_defaults(dataset)
    assert dataset.modality.name == preprocessor.tag == name
    assert from_record(type(preprocessor), to_record(preprocessor)) == preprocessor

    is_training = np.arange(len(dataset)) % 3 > 0
    labels = dataset.labels[is_training]
    prepared = preprocessor.prepare_fold(dataset, is_training, labels, 0, "image")
    fitted = preprocessor.fit(dataset.select_rows(is_training), labels, seed=0)
    assert fitted.to_bytes() == prepared.steps.to_bytes()

    reloaded = Serializable.from_bytes(fitted.to_bytes())
    np.testing.assert_array_equal(reloaded.transform(dataset.inputs[~is_training]), np.asarray(prepared.held_out))
