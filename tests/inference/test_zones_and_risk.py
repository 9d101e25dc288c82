import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.cli import main
from dxlab.inference.sample_explanation import compute_feature_curve
from dxlab.results.operating_point import OperatingPoint, list_changed_decisions

GOAL = dxlab.Goal("sensitivity", 0.95, rule_in_kind="specificity", rule_in_value=0.95)


def simulate_patients(count, prevalence, seed):
    rng = np.random.default_rng(seed)
    is_sick = rng.random(count) < prevalence
    markers = {"marker": rng.normal(1.3 * is_sick), "other": rng.normal(size=count)}
    return pd.DataFrame(markers | {"diagnosis": np.where(is_sick, "sick", "healthy")})


@pytest.fixture
def zoned_study(trained, tmp_path):
    study = trained("zoned_study", lambda: dxlab.train(dxlab.load(simulate_patients(900, 0.4, 0)), models="logistic"))
    study = dxlab.open_study(shutil.copytree(study.folder, tmp_path / "study"))
    study.save_goal(GOAL)
    return study


def test_saved_zones_meet_both_goals_on_new_patients_and_risk_matches_prevalence(zoned_study, tmp_path):
    new = simulate_patients(30_000, 0.05, 1)
    new.drop(columns="diagnosis").to_csv(tmp_path / "new.csv", index=False)
    arguments = [
        zoned_study.folder / "model.zip",
        tmp_path / "new.csv",
        "--out",
        tmp_path / "out.csv",
        "--prevalence",
        0.05,
    ]
    assert main(["predict", *map(str, arguments), "--patient-out", str(tmp_path / "patients.csv")]) == 0
    scored, is_sick = pd.read_csv(tmp_path / "out.csv"), new["diagnosis"] == "sick"
    assert (scored["zone"][is_sick] != "rule out").mean() == pytest.approx(0.95, abs=0.03)
    assert (scored["zone"][~is_sick] != "rule in").mean() == pytest.approx(0.95, abs=0.03)
    assert scored["decision"].eq(scored["zone"] != "rule out").all()
    true_risk = 1 / (1 + 19 * np.exp(1.3**2 / 2 - 1.3 * new["marker"]))
    assert (scored["risk"] - true_risk).abs().mean() < 0.008
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "patients.csv")[["zone", "risk"]], scored[["zone", "risk"]])
    with pytest.raises(dxlab.InputError, match="`prevalence` must be a fraction"):
        zoned_study.model().predict_table(new[:3], prevalence=5)


def test_recalibration_moves_both_thresholds_and_keeps_risk(zoned_study):
    model, site = zoned_study.model(), simulate_patients(4_000, 0.1, 2)
    recalibrated = dxlab.load_model(io.BytesIO(model.validate(site).recalibration.model.to_bytes()))
    before, after = (each.predict_table(site, prevalence=0.2) for each in (model, recalibrated))
    assert recalibrated.rule_in_threshold < model.rule_in_threshold - 0.2
    assert (after["zone"][site["diagnosis"] == "healthy"] == "rule in").mean() == pytest.approx(0.05, abs=0.002)
    assert (before["risk"] - after["risk"]).abs().mean() < 0.03


def test_zones_of_fold_ignore_its_labels(zoned_study):
    held_out = zoned_study.require_finished()
    is_first = (held_out.fold == 0) & (held_out.repeat == 0)
    labels = held_out.labels.copy()
    labels[held_out.rows[is_first]] ^= 1
    flipped = type(held_out)(held_out.folds, labels, held_out.groups).compute_zones("auto", GOAL)
    zones = held_out.compute_zones("auto", GOAL)
    assert (flipped == zones)[is_first].all() and (flipped != zones).any()


def test_counts_and_changed_decisions_match_predictions_file(zoned_study):
    table = pd.read_csv(zoned_study.folder / "predictions.csv").query("model == 'auto'")
    point = OperatingPoint.from_study(zoned_study, "auto", GOAL)
    counts = pd.crosstab(table["label"], table["zone"]) / zoned_study.settings.repeats
    assert [point.counts.tn, point.counts.fn] == counts["rule out"].tolist()
    assert [point.rule_in.counts.fp, point.rule_in.counts.tp] == counts["rule in"].tolist()
    low, high = (OperatingPoint.from_study(zoned_study, "auto", dxlab.Goal("fixed", each)) for each in (0.3, 0.5))
    changes = list_changed_decisions(zoned_study, low, high)
    assert set(changes["sample"].astype(int)) == set(table.query("0.3 <= probability < 0.5")["sample"])
    assert set(changes["before"] + ">" + changes["after"]) == {"sick>healthy"}


def test_crossing_goals_leave_no_indeterminate_zone(zoned_study):
    model = zoned_study.model(goal=replace(GOAL, value=0.5, rule_in_value=0.5))
    assert model.rule_in_threshold == model.threshold
    assert set(model.predict_table(simulate_patients(200, 0.5, 3))["zone"]) == {"rule out", "rule in"}


def test_feature_curve_equals_predictions_of_changed_patients(zoned_study):
    model = zoned_study.model()
    values, probabilities = compute_feature_curve(model, np.array([0.2, -1.0]), 0)
    np.testing.assert_allclose(probabilities, model.predict_proba(pd.DataFrame({"marker": values, "other": -1.0})))
    assert 0.2 in values and values.min() < -1 and values.max() > 2
