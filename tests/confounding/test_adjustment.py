import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.auditing import leakage, permutation_test
from dxlab.auditing.context import AuditContext, AuditOptions
from dxlab.cli import main
from dxlab.datasets.patient_grouping import PatientGrouping
from dxlab.model_selection.matched_plan import plan_final_training_set, plan_study_splits
from dxlab.model_selection.settings import design_study
from dxlab.reporting.command import build_command
from dxlab.results.headline import build_headline
from dxlab.results.summary import can_pool_patients
from tests.confounded import compute_expected_auc, simulate_sites
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

QUICK = {"models": "logistic", "repeats": 1}


def select_auto(study):
    return study.predictions.query("model == 'auto'")


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """One table, trained without and with adjustment."""
    dataset = dxlab.load(simulate_sites(600))
    return [
        dxlab.train(dataset, adjust_for=name, out=tmp_path_factory.mktemp("sites"), **QUICK) for name in (None, "SITE")
    ]


def test_headline_leads_with_auc_within_strata(studies):
    study = dxlab.open_study(studies[0].folder)
    predictions = select_auto(study)
    adjusted = study.summary["adjusted_estimate"]
    assert adjusted["by"] == "site"
    assert adjusted["auc"] == pytest.approx(compute_expected_auc(predictions, simulate_sites(600)["site"]))
    assert study.estimate["auc"] == pytest.approx(roc_auc_score(predictions["label"], predictions["probability"]))
    assert adjusted["auc_low"] < adjusted["auc"] < study.estimate["auc"] - 0.05
    report = (study.folder / "report.html").read_text()
    for text in (
        build_headline(study.summary),
        dxlab.load_model(study.folder / "model.zip").card,
        report[report.index("<h1>") :],
    ):
        text = text.replace("\\", "")
        assert text.index(f"AUC of {adjusted['auc']:.2f}") < text.index(f"pooled AUC is {study.estimate['auc']:.2f}")


def test_adjusted_model_ignores_site_offset_and_survives_its_reversal(studies):
    plain, adjusted = (study.model() for study in studies)
    assert adjusted.schema.names == ["offset", "marker"]
    probes = pd.DataFrame({"offset": [0, 3], "marker": 0.6, "site": ["north", "south"]})
    assert np.ptp(plain.predict_proba(probes)[:, 1]) > 0.5
    assert np.ptp(adjusted.predict_proba(probes)[:, 1]) < 0.15
    reversed_sites = simulate_sites(2000, prevalences=(0.85, 0.15), seed=1)
    plain_auc, adjusted_auc = (
        roc_auc_score(reversed_sites["y"], model.predict_proba(reversed_sites)[:, 1]) for model in (plain, adjusted)
    )
    assert plain_auc < 0.5 < 0.72 < adjusted_auc
    assert [finding.is_handled for study in studies for finding in study.dataset.findings] == [False, True]


def test_every_training_set_has_one_class_ratio_in_all_strata():
    table = simulate_sites(900, prevalences=(0.2, 0.6, 1.0))
    design = design_study(dxlab.load(table), adjust_for="site", **QUICK)
    splits = plan_study_splits(design.dataset, design.assignments, 0)
    assert not any(split.outer.train[split.test].any() for split in splits)
    for training in (plan_final_training_set(design.dataset, 0), *(split.outer for split in splits)):
        prevalences = table[training.train].groupby("site")["y"].mean()
        assert prevalences.to_dict() == pytest.approx(dict.fromkeys(["north", "south"], table["y"].mean()), abs=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"adjust_for": "site", "models": "logistic", "tune": 3},
        {"adjust_for": "visit", "models": "logistic"},
    ],
)
def test_matching_reads_no_held_out_label(options):
    table = simulate_sites(240, prevalences=(0.3, 0.7)).assign(part=np.arange(240) // 2 % 4)
    table["visit"] = [f"{2020 + row % 2}-{1 + row // 40 * 2:02d}-01" for row in range(240)]
    changed = table.assign(y=table["y"].mask(table["part"] == 1, table.index // 40 % 2))
    before, after = (
        dxlab.train(dxlab.load(each, target="y"), split_by="part", **options).predictions for each in (table, changed)
    )
    in_fold = before["fold"] == 1
    columns = ["sample", "model", "probability", "decision"]
    pd.testing.assert_frame_equal(before[in_fold][columns], after[in_fold][columns], check_exact=True)
    assert (before[~in_fold]["probability"] != after[~in_fold]["probability"]).mean() > 0.9


def test_audit_reruns_are_matched(studies):
    for options, tolerance in ((AuditOptions(19), 1e-6), (AuditOptions(), 0.005)):  # the default is uncalibrated
        subject = AuditContext(studies[1], options)
        auc = permutation_test.run_permutation(subject, 0)["auc"]
        assert auc == pytest.approx(studies[1].estimate["auc"], abs=tolerance)
    assert leakage.score_leaky_protocols(subject, False)["samples"] == studies[1].matched_mask.sum()


def test_permutation_within_strata_preserves_class_counts():
    table = simulate_sites()
    labels = permutation_test.permute_labels(
        dxlab.load(table), np.random.default_rng(0), table["site"].to_numpy(str)
    ).labels
    assert pd.Series(labels).groupby(table["site"]).sum().tolist() == table.groupby("site")["y"].sum().tolist()
    assert (labels != table["y"]).any()


def test_inseparable_confounder_is_stated_and_cannot_be_adjusted_for():
    dataset = dxlab.load(simulate_sites(120, prevalences=(0, 1, 0, 1)), target="y")
    for options in (QUICK, {"models": "logistic", "split_by": "site"}):
        summary = dxlab.train(dataset, **options).summary
        assert summary["adjusted_estimate"]["auc"] is None
        assert build_headline(summary).startswith("This data cannot separate 'site' from the disease")
    with pytest.raises(dxlab.InputError, match="Cannot adjust for 'site'.*cannot separate"):
        design_study(dataset, adjust_for="site")


@pytest.mark.parametrize(
    ("name", "message"),
    [("ward", "no column 'ward' to adjust for"), ("constant", "has one value"), ("site", "at least 4 are needed")],
)
def test_adjust_for_rejects_invalid_arguments(name, message):
    table = simulate_sites(80, prevalences=(0, 1)).assign(constant="a")
    table.loc[:5, "y"] = 1 - table["y"][:6]
    with pytest.raises(dxlab.InputError, match=message):
        design_study(dxlab.load(table, target="y"), adjust_for=name)


def test_split_by_compares_within_folds_and_lists_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = simulate_sites(360, prevalences=(0.15, 0.5, 0.85, 1))
    table.to_csv("sites.csv", index=False)
    assert main(shlex.split("train sites.csv --split-by site --models logistic,tree --out study")) == 0
    study = dxlab.open_study("study")
    for model, predictions in study.predictions.groupby("model", observed=True):
        assert study.leaderboard["auc"][model] == pytest.approx(compute_expected_auc(predictions, table["site"]))
    assert study.summary["pooled_estimate"]["auc"] > study.estimate["auc"] + 0.05
    by_fold = {row["value"]: row for row in study.summary["by_fold"]}
    north = select_auto(study)[table["site"].to_numpy() == "north"]
    assert by_fold["north"]["auc"] == pytest.approx(roc_auc_score(north["label"], north["probability"]))
    assert (by_fold["west"]["auc"], by_fold["west"]["classes"]) == (None, {"0": 0, "1": 90})
    assert "One class only, and so no AUC: 'west'" in capsys.readouterr().out
    assert "One class only, and so no AUC: &#39;west&#39;" in (study.folder / "report.html").read_text()


def test_repeat_command_keeps_adjustment_and_test_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_sites().assign(part=np.arange(300) // 60).to_csv("sites.csv", index=False)
    study = dxlab.train(dxlab.load("sites.csv", target="y"), adjust_for="site", test_set="part=0,4", **QUICK)
    assert main(shlex.split(build_command(study))[1:]) == 0
    repeated = dxlab.open_study("repeated")
    assert repeated.predictions.equals(study.predictions)
    assert repeated.summary["test_estimate"] == study.summary["test_estimate"]


def test_combine_accepts_adjusted_study_with_test_set():
    table = simulate_sites().assign(patient=np.arange(300), part=np.arange(300) // 60)
    first = dxlab.train(dxlab.load(table, target="y"), adjust_for="site", test_set="part=0", **QUICK)
    second = dxlab.train(dxlab.load(table, target="y"), split_by="part", models="logistic")
    combination = dxlab.combine([first, second])
    assert combination.rows[0]["patients"] == 240
    assert combination.rows[0]["auc"] > 0.7
    assert any("not adjusted for 'site'" in note for note in combination.notes)


@pytest.mark.parametrize(
    ("method", "expected"), [("none", "Each row was taken as one patient."), ("inferred", "groups were inferred.")]
)
def test_headline_and_card_state_the_grouping(method, expected):
    dataset = replace(dxlab.load(make_clinic_table(visits=1)), patient_grouping=PatientGrouping(method, "", ""))
    study = dxlab.train(dataset, **QUICK)
    assert build_headline(study.summary).endswith(expected)
    assert expected in study.model().card.replace("\\", "")


@pytest.mark.parametrize(("mixed_count", "expected"), [(5, True), (6, False)])
def test_patients_are_pooled_unless_over_a_quarter_have_both_classes(mixed_count, expected):
    dataset = dxlab.load(make_clinic_table(20))
    labels = dataset.labels.copy()
    labels[: 2 * mixed_count : 2] ^= 1
    assert can_pool_patients(replace(dataset, labels=labels)) == expected
