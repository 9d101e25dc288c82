import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

import dxlab
from dxlab.results.operating_point import OperatingPoint
from dxlab.services.study_list import list_studies
from tests.simulated import make_clinic_table


def test_summary_can_be_recomputed_from_predictions_file(study):
    predictions = pd.read_csv(study.folder / "predictions.csv", dtype={"patient": str})
    summary = json.loads((study.folder / "summary.json").read_text())
    assert list(predictions)[:6] == ["sample", "patient", "repeat", "fold", "model", "label"]
    assert list(predictions)[6:] == ["probability", "decision", "predicted_class", "threshold"]
    assert len(predictions) == 90 * 2 * 15
    assert (predictions.groupby(["patient", "repeat"])["fold"].nunique() == 1).all()
    assert summary["estimate"] == summary["models"][0] and summary["estimate"]["name"] == "auto"
    for row in summary["models"]:
        repeats = [part for _, part in predictions[predictions["model"] == row["name"]].groupby("repeat")]
        assert row["auc"] == pytest.approx(np.mean([roc_auc_score(p["label"], p["probability"]) for p in repeats]))
        assert row["accuracy"] == pytest.approx(np.mean([accuracy_score(p["label"], p["decision"]) for p in repeats]))


def test_multiclass_study_preserves_class_names(three_class_study):
    predictions, names = three_class_study.predictions, ["mild", "none", "severe"]
    probabilities = predictions[[f"probability_{name}" for name in names]].to_numpy()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (predictions["decision"] == np.array(names)[probabilities.argmax(axis=1)]).all()
    assert set(three_class_study.model().predict(make_clinic_table(classes=names))) == set(names)


def test_class_absent_from_some_fits_is_still_scored():
    table = make_clinic_table(33, 1)
    table.loc[:2, "diagnosis"] = "rare"
    study = dxlab.train(dxlab.load(table), folds=2, repeats=1)
    assert not study.summary["failures"] and study.predictions["probability_rare"].between(0, 1).all()


def test_saved_threshold_applies_to_bundle_and_estimate(study, tmp_path):
    copy, goal = dxlab.open_study(shutil.copytree(study.folder, tmp_path / "copy")), dxlab.Goal("sensitivity", 0.95)
    copy.save_goal(goal)
    model, point = dxlab.load_model(copy.folder / "model.zip"), OperatingPoint.from_study(study, "auto", goal)
    assert model.threshold == point.threshold < study.model().threshold
    assert model.about["scores"]["sensitivity"] == point.scores["sensitivity"].value
    reopened = dxlab.open_study(copy.folder)
    assert (reopened.get_goal(), reopened.estimate["auc"]) == (goal, study.estimate["auc"])
    assert reopened.estimate["sensitivity"] == point.scores["sensitivity"].value > study.estimate["sensitivity"]


def test_studies_are_listed_renamed_and_deleted_with_their_data(study, workspace):
    shutil.copytree(study.folder, workspace / "one")
    list_studies()[0].set_name("  First   try ")
    assert [each.name for each in list_studies()] == ["First try"]
    list_studies()[0].delete()
    assert not list(workspace.iterdir())


def test_nonempty_output_directory_is_never_written_to(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(dxlab.InputError, match="not empty"):
        dxlab.train(dxlab.load(make_clinic_table()), out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_same_seed_reproduces_results_and_different_seed_does_not():
    first, again, other = (
        dxlab.train(dxlab.load(make_clinic_table()), models="forest", repeats=1, seed=s).predictions for s in (1, 1, 2)
    )
    assert first.equals(again) and not first["fold"].equals(other["fold"])
