import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.auditing.context import AuditContext, AuditOptions
from dxlab.cli import main
from dxlab.datasets.corrections import Correction, apply_corrections, list_corrections
from dxlab.io.corrections import read_corrections
from dxlab.io.images.image_set import ImageRecord
from dxlab.modalities.image.mask_review import find_mask, rank_masks
from dxlab.model_selection.matched_plan import plan_final_training_set, plan_study_splits
from dxlab.model_selection.settings import design_study
from dxlab.results.label_review import rank_doubtful_labels

WRONG_ROWS = [3, 10, 41, 77]
OPTIONS = {"models": "logistic", "repeats": 1}


def make_table(classes=("healthy", "sick")):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=100)
    table = pd.DataFrame({"marker": 6 * truth + rng.normal(size=100), "noise": rng.normal(size=100)})
    truth[WRONG_ROWS] ^= 1
    return table.assign(diagnosis=np.array(classes)[truth])


def test_corrections_change_the_training_and_not_the_headline_labels(tmp_path):
    table = make_table()
    original = dxlab.train(dxlab.load(table), **OPTIONS)
    doubts = rank_doubtful_labels(original.dataset, original.require_finished()).head(4)
    assert sorted(doubts.index) == WRONG_ROWS
    corrections = pd.DataFrame({"sample": doubts["sample"], "label": [*doubts["suggested"][:3], None]})
    study = dxlab.train(dxlab.load(table, corrections=corrections), **OPTIONS)

    before, after = (each.predictions.query("model == 'auto'") for each in (original, study))
    pd.testing.assert_frame_equal(before[["sample", "fold", "label"]], after[["sample", "fold", "label"]])
    assert study.estimate["auc"] == pytest.approx(roc_auc_score(after["label"], after["probability"]))
    labels = study.dataset.corrected_labels[after["sample"] - 1]
    expected = roc_auc_score(labels[labels >= 0], after["probability"][labels >= 0])
    assert study.summary["corrections"]["auc"] == pytest.approx(expected) and expected > study.estimate["auc"] + 0.02
    assert (after["probability"] - 0.5).abs().mean() > (before["probability"] - 0.5).abs().mean() + 0.02
    report = (study.folder / "report.html").read_text()
    assert "3 samples relabelled, 1 sample excluded" in report and "--corrections corrections.csv" in report
    logged = dxlab.load(table, corrections=study.folder / "corrections.csv")
    assert list_corrections(logged) == list_corrections(dxlab.open_study(study.folder).dataset) != {}
    assert AuditContext(study, AuditOptions()).dataset.corrected_labels is None


@pytest.mark.parametrize("holdout", [False, True])
def test_excluded_samples_reach_no_fit_and_are_still_tested(holdout):
    dataset = apply_corrections(dxlab.load(make_table()), dict.fromkeys(WRONG_ROWS, Correction(-1)))
    splits = plan_study_splits(dataset, np.arange(100)[None] % (10 if holdout else 5), 0, holdout=holdout)
    for training in [plan_final_training_set(dataset, 0), *(each for split in splits for each in split.training_sets)]:
        assert not training.train[WRONG_ROWS].any()
        assert not any(np.isin(rows, WRONG_ROWS).any() for _, rows in training.inner)
    assert 10 in splits[0].test


@pytest.mark.parametrize(
    "content",
    [b"sample,label\n4,sick\n11,\n", b"Fixes\r\n\r\n Label ;SAMPLE;why\r\nSICK;4.0;typo\r\n;11;\r\nsick;4;again\r\n"],
)
def test_corrections_are_read_as_users_type_them(content):
    assert read_corrections(content, dxlab.load(make_table())) == {3: Correction(1), 10: Correction(-1)}


def test_minus_sign_is_a_class_and_not_an_exclusion():
    dataset = replace(dxlab.load(make_table()), classes=("-", "+"))
    assert read_corrections(b"sample,label\n1,-\n2,-\n", dataset) == {0: Correction(0), 1: Correction(0)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\n4,sick", "need the columns"),
        ("sample,label\n400,sick", "lacks 1 sample: '400'"),
        ("sample,label\n4,ill", "no class 'ill'"),
        ("sample,label\n4,sick\n4,healthy", "two different"),
        ("sample,label,original_label\n1,sick,healthy\n1,sick,sick", "original label"),
        ("sample,label,mask_top,mask_bottom,mask_left,mask_right\n4,sick,0.5,0.2,0,1", "box needs"),
        ("sample,label,mask_top,mask_bottom,mask_left,mask_right\n4,sick,0,1,0,1", "no masks"),
        ("sample,label\n" + "".join(f"{row},sick\n" for row in range(1, 100)), "too little to train on"),
    ],
)
def test_unusable_corrections_are_refused(content, message, tmp_path):
    (tmp_path / "fixes.csv").write_text(content)
    with pytest.raises(dxlab.InputError, match=message):
        dxlab.train(dxlab.load(make_table(), corrections=tmp_path / "fixes.csv"), **OPTIONS)


def test_check_counts_the_corrected_classes(tmp_path, capsys):
    (table := make_table()).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "fixes.csv").write_text("sample,label\n4,\n")
    main(["check", str(tmp_path / "data.csv"), "--corrections", str(tmp_path / "fixes.csv"), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report["classes"] == table["diagnosis"].drop(3).value_counts().to_dict() and report["samples"] == 99


def test_bad_mask_is_listed_first_and_can_be_adjusted(thermogram_zip):
    dataset = dxlab.load(thermogram_zip)
    steps, records = dxlab.ImageRecipe().resolve_defaults(dataset).build_steps("°C"), list(dataset.inputs.records)
    covered = records[17].read_values(1).copy()
    covered[:, 85:] = 22
    records[17] = ImageRecord(covered)
    assert rank_masks(replace(dataset.inputs, records=tuple(records)), steps).index[0] == 17

    name = dataset.samples[5].partition("/")[2].replace("/", "\\")
    content = f"sample,label,mask_top,mask_bottom,mask_left,mask_right\n{name},healthy,0.5,0.75,0.25,0.5"
    adjusted = apply_corrections(dataset, read_corrections(content.encode(), dataset))
    mask = find_mask(adjusted.inputs, 5, steps)[1]
    assert mask[60:90, 40:80].sum() == mask.sum() > 600
    assert not np.array_equal(steps.transform(adjusted.inputs)[5], steps.transform(dataset.inputs)[5])


def test_corrections_of_filtered_and_test_samples_are_not_counted():
    table = make_table().assign(part=np.array(["train", "train", "test", "other"])[np.arange(100) % 4])
    corrections = pd.DataFrame({"sample": [1, 3, 4], "label": None})
    dataset = dxlab.load(table, exclude="part=other", corrections=corrections)
    design = design_study(dataset, test_set="part=test")
    messages = " ".join(finding.message for finding in design.dataset.findings)
    assert "1 sample excluded" in messages and "take no corrections" in messages
