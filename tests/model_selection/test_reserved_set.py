from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.datasets.finding import Finding
from dxlab.model_selection.settings import design_study
from dxlab.results.headline import build_headline
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

QUICK = {"models": "logistic", "repeats": 1, "test_set": "Part=TEST"}


def simulate_split(first_test_row=120):
    return make_clinic_table(80).assign(part=np.where(np.arange(160) >= first_test_row, "test", "train"))


def test_test_set_is_scored_once_and_does_not_affect_training():
    table = simulate_split()
    is_test = table["part"] == "test"
    changed = table.copy()
    changed.loc[is_test, "diagnosis"] = table["diagnosis"].map({"sick": "healthy", "healthy": "sick"})
    changed.loc[is_test, "Glucose [mg/dL]"] *= 1.5
    changed.loc[is_test, "Therapy"] = "another"
    study, other = (dxlab.train(dxlab.load(each, target="diagnosis"), **QUICK) for each in (table, changed))
    model, other_model = (dxlab.load_model(each.folder / "model.zip") for each in (study, other))
    np.testing.assert_array_equal(model.predict_proba(table), other_model.predict_proba(table))
    assert (model.schema, model.threshold) == (other_model.schema, other_model.threshold)
    assert model.reference.to_bytes() == other_model.reference.to_bytes()
    assert study.dataset.fingerprint == other.dataset.fingerprint
    assert "part" not in model.schema.names

    estimate = study.summary["test_estimate"]
    probabilities = model.predict_proba(table[is_test])[:, 1]
    assert (estimate["samples"], estimate["patients"], len(study.dataset)) == (40, 20, 120)
    assert estimate["auc"] == pytest.approx(roc_auc_score(table["diagnosis"][is_test] == "sick", probabilities))
    written = pd.read_csv(study.folder / "test_predictions.csv")
    assert written["sample"].tolist() == list(range(121, 161))
    np.testing.assert_allclose(written["probability"], probabilities)
    np.testing.assert_allclose(
        pd.read_csv(other.folder / "test_predictions.csv")["probability"], model.predict_proba(changed[is_test])[:, 1]
    )
    for text in (build_headline(study.summary), model.card, study.report()):
        assert "On the test set of 40 samples" in text


def test_extended_study_keeps_its_test_set_and_delete_removes_it():
    study = dxlab.train(dxlab.load(simulate_split(), target="diagnosis"), tune=2, folds=2, **QUICK)
    extended = dxlab.extend(dxlab.open_study(study.folder), trials=3)
    assert extended.summary["test_estimate"]["samples"] == 40
    extended.delete()
    assert not extended.folder.exists()


def test_training_sample_of_test_patient_is_excluded_and_reported():
    dataset = dxlab.load(simulate_split(first_test_row=121), target="diagnosis")
    dataset = replace(dataset, findings=(Finding("predefined-split", "A split.", "part=test"),))
    design = design_study(dataset, **QUICK)
    assert (len(design.dataset), len(design.test_dataset)) == (120, 39)
    assert not set(design.dataset.patients) & set(design.test_dataset.patients)
    (finding,) = design.dataset.findings
    assert finding.is_handled
    assert finding.message.endswith("sharing a patient or a duplicate with it: 1 sample.")
    assert design_study(dataset, split_by="part").dataset.findings[0].is_handled


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("visit=1", "80 of the 80 training samples share a patient"),
        ("part", "COLUMN=VALUE"),
        ("ward=test", "no column 'ward'"),
        ("part=test,val", "no value 'val'"),
        ("part=test,train", "none is left to train on"),
    ],
)
def test_invalid_test_set_is_rejected(selector, message):
    dataset = dxlab.load(simulate_split().assign(visit=np.arange(160) % 2), target="diagnosis")
    with pytest.raises(dxlab.InputError, match=message):
        design_study(dataset, test_set=selector)


def test_image_study_supports_test_set_and_adjustment(thermogram_zip):
    dataset = dxlab.load(thermogram_zip)
    side = {"set": np.where(dataset.groups % 4 == 0, "test", "train"), "camera": (dataset.groups // 2 % 2).astype(str)}
    options = {"models": "logistic_asymmetry", "folds": 3, "test_set": "set=test", "adjust_for": "camera"}
    study = dxlab.train(replace(dataset, metadata=side), **options)
    assert study.summary["test_estimate"]["patients"] == 10
    assert study.summary["test_estimate"]["auc"] > 0.7
    assert study.summary["adjusted_estimate"]["by"] == "camera"
