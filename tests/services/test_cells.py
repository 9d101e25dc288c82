import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.cli import main
from dxlab.modalities.cell.steps import compute_activity
from dxlab.model_selection.settings import design_study
from dxlab.models.neural.presets import CELL
from dxlab.services.study import Study

pytestmark = pytest.mark.slow


def test_thumbnails_get_cell_defaults_and_image_recipe_stays_available(cells):
    settings = design_study(cells).settings
    assert settings.recipe.tag == "cells" and settings.networks == {"cell": CELL}
    assert "cnn" in design_study(cells, recipe=dxlab.ImageRecipe()).settings.networks


def test_folds_are_grouped_by_donor_with_per_donor_counts(cell_study, cells):
    scored = cell_study.predictions.query("model == 'auto'")
    assert scored.groupby("patient")["fold"].nunique().max() == 1 and cell_study.estimate["auc"] > 0.9
    counts = pd.DataFrame(cell_study.summary["by_donor"]).set_index("donor")
    expected = scored.groupby("patient", observed=True)[["decision", "label"]].sum()
    np.testing.assert_array_equal(counts[["called tumour cell", "labelled tumour cell"]], expected)
    assert counts["filtered"].sum() == len(cells) - len(scored) > 0
    assert set(counts["cells"] + counts["filtered"]) == {25}
    network = cell_study.leaderboard.loc["blocks"]
    scorer = cell_study.model("blocks").predictor.members["blocks"].fitted_estimator
    assert network["parameters"] == scorer.weights.shape[1] and network["seconds_per_epoch"] > 0


def test_filtered_cell_is_reported_as_filtered(cell_study, cell_zip, cells, tmp_path):
    assert (
        main(["predict", str(cell_study.folder / "model.zip"), str(cell_zip), "--out", str(tmp_path / "new.csv")]) == 0
    )
    scored, recipe = pd.read_csv(tmp_path / "new.csv"), cell_study.settings.recipe
    faint = compute_activity(recipe.get_frames(cells), recipe.activity[0]) <= recipe.activity[1]
    assert faint.any() and (scored["decision"] == "filtered").equals(pd.Series(faint, name="decision"))
    assert scored["probability"].isna().equals(pd.Series(faint, name="probability"))
    assert set(scored["sample"][~faint]) == set(cell_study.dataset.samples)


@pytest.mark.filterwarnings("ignore:The activity filter")
def test_cell_network_averages_over_rotations_and_explains_each_channel(cell_study, cells):
    model = cell_study.model("blocks")
    cell = cell_study.settings.recipe.get_frames(cells)[np.flatnonzero(cells.labels)[0]]
    views = model.predict_proba([cell, np.rot90(cell), cell[::-1]])
    np.testing.assert_allclose(views, views[[0, 0, 0]], atol=1e-5)

    unstained = cell.copy()
    unstained[..., 2] = 150
    assert not model.grad_cam([unstained], channel="cd45")[0].any()
    assert model.grad_cam([unstained], channel="CK")[0].max() > 0
    alone = [
        model.feature_maps([each], channel=2) for each in (unstained, np.dstack([cell[::-1, :, 0], unstained[..., 1:]]))
    ]
    np.testing.assert_allclose(*alone, atol=1e-6)


def test_held_out_labels_and_other_cells_do_not_affect_prediction(cell_study, cells):
    folds = np.array([int(donor[-2:]) % 2 for donor in cells.patients])
    before = replace(cells, metadata={"part": folds.astype(str)})
    leaves = (folds == 1) & (cells.patients != "donor01") & (np.arange(len(cells)) % 3 == 0)
    after = replace(before, labels=cells.labels ^ folds).select_rows(~leaves)
    options = {"architecture": replace(CELL, epochs=1, trainings=1), "models": "blocks,additive_intensity"}
    first, second = (
        dxlab.train(each, recipe=dxlab.CellRecipe(size=(16, 16)), split_by="part", **options).predictions
        for each in (before, after)
    )
    both = first.merge(second, on=["sample", "model", "fold"])
    same = both["fold"] == 1
    np.testing.assert_allclose(both["probability_x"][same], both["probability_y"][same], atol=1e-7)
    assert (both["decision_x"] == both["decision_y"])[same].all()
    assert (both["probability_x"] != both["probability_y"])[~same].all()


def test_cell_study_supports_80_10_10_split(cells):
    from dxlab.model_selection.plan import plan_holdout_split

    alone = replace(cells, patients=cells.samples, duplicate_group_ids=None, patient_grouping=None)
    study = dxlab.train(alone, models="logistic_intensity", holdout=True)
    split = plan_holdout_split(study.assignments[0])
    ((training, validation),) = split.outer.inner
    parts = [np.flatnonzero(training.train), validation, split.test]
    assert sorted(np.concatenate(parts)) == list(range(len(cells)))
    for part, share in zip(parts, (0.8, 0.1, 0.1), strict=True):
        np.testing.assert_allclose(np.bincount(cells.labels[part]), share * np.bincount(cells.labels), atol=2)
    assert set(study.predictions["sample"]) == set(cells.samples[split.test])
    assert "No donors are known" in study.summary["notes"][0]


def test_command_line_applies_cell_preset(cell_zip, monkeypatch, tmp_path):
    monkeypatch.setattr("dxlab.cli.commands.train.run_study", lambda *_: None)
    options = ["--positive", "tumour cell", "--preset", "cell-study", "--channels", "ck,1", "--no-mask", "--no-flip"]
    assert main(["train", str(cell_zip), *options, "--out", str(tmp_path / "study")]) == 0
    settings = dxlab.open_study(tmp_path / "study").settings
    assert settings.models == ("cell_study",)
    assert settings.recipe == dxlab.CellRecipe.cellsearch(
        channels=("DNA", "CK"), flip=False, binning=1, backbone_size=(60, 60)
    )


def test_deleting_study_removes_derived_cell_data(cell_zip, workspace):
    study = dxlab.train(dxlab.load(cell_zip, positive="debris"), models="tree_intensity", folds=2)
    assert len(list((workspace / ".images").iterdir())) > len(study.dataset)
    shutil.copytree(study.folder, workspace / "copy")
    study.delete()
    assert not list((workspace / ".images").iterdir())
    assert Study(workspace / "copy").dataset.inputs.records[0].read_counts(3, 12).max() > 255
