import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.auditing import confounder_probes, permutation_test
from dxlab.auditing.attention import measure_attention_outside
from dxlab.auditing.context import AuditContext, AuditOptions
from dxlab.auditing.covariates import list_covariates
from dxlab.confounding.metadata import parse_dates
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.strata import estimate_auc_within_strata
from dxlab.metrics.stratified_auc import compute_stratified_auc
from dxlab.model_selection.cross_validation import draw_new_folds, plan_cross_validation, run_cross_validation
from dxlab.model_selection.fitting import Fitter
from dxlab.model_selection.settings import design_study
from dxlab.results.subgroups import score_subgroups
from dxlab.services.auditing import AuditJob
from dxlab.simulation.cells import TUMOUR, simulate_cells
from dxlab.simulation.thermograms import simulate_thermograms
from tests.simulated import clean_table, make_clinic_table, write_files

pytestmark = pytest.mark.slow


def get_finding_codes(results):
    return [finding["code"] for finding in results["findings"]]


def find_confounders(dataset):
    """Return the covariates that the audit would report as confounders."""
    settings = design_study(dataset).settings
    facts = {name: compute() for name, compute in list_covariates(dataset, settings.recipe).items()}
    rows = {
        name: confounder_probes.summarise_auto_scores(confounder_probes.fit_probe(dataset, f, settings))
        | {"code": f.code}
        for name, f in facts.items()
        if f
    }
    return {name for name, row in rows.items() if confounder_probes.is_confounder(row)}


def test_audit_detects_site_confounder(audited):
    results, (site, *_) = audited.audit, audited.audit["shortcuts"]
    assert audited.estimate["auc"] > 0.72 and results["shuffles"]["p"] == 0.05
    assert np.mean(results["shuffles"]["shuffled"]) == pytest.approx(0.5, abs=0.05)
    assert site["title"] == "'site'" and site["auc"] > 0.75 and site["within_low"] < 0.5 < site["within_high"]
    assert get_finding_codes(results).count("confounder") == 1 and results["findings"][-1]["auc"] == site["auc"]
    assert "'site' alone predicts the class" in results["verdict"] and "could be chance" in results["verdict"]
    assert not results["is_sound"] and results["left_out"][0]["auc_low"] < 0.5 and not results["failures"]

    scored = audited.predictions.query("model == 'auto'").assign(site=audited.dataset.metadata["site"])
    for row in results["subgroups"]["site"]:
        own = scored[scored["site"] == row["group"]]
        assert row["auc"] == pytest.approx(roc_auc_score(own["label"], own["probability"]))


def test_audit_finds_no_signal_in_noise_while_leaky_protocols_do(tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(50, 6)).repeat(3, axis=0) + rng.normal(0, 0.05, (150, 6)))
    table = table.assign(patient=np.arange(50).repeat(3), y=(np.arange(50) % 2).repeat(3))
    study = dxlab.train(dxlab.load(table, patient="patient"), models="knn,lightgbm", repeats=1, out=tmp_path / "study")
    before = {name: (study.folder / name).read_bytes() for name in ("summary.json", "predictions.csv")}
    results = dxlab.audit(study, shuffles=19)
    assert get_finding_codes(results) == ["no-signal"] and results["verdict"].startswith("The score could be chance")
    steps = pd.DataFrame(results["inflated"]["steps"]).set_index("protocol")
    honest = steps.iloc[0]
    assert steps["inflated"].tolist() == [False, *[True] * 5] and honest["auc"] < 0.65
    assert (steps["auc"].iloc[[1, 2, 4, 5]] > honest["auc"] + 0.1).all() and steps["shuffled_auc"].iloc[-1] > 0.85
    assert steps["accuracy"].iloc[3] > honest["accuracy"]
    assert all((study.folder / name).read_bytes() == content for name, content in before.items())


def test_audit_passes_true_signal_and_resumes_after_cancellation(tmp_path):
    study = dxlab.train(dxlab.load(clean_table(1)), models="logistic", repeats=1, out=tmp_path / "study")
    AuditJob(study, AuditOptions(19)).run(
        lambda status: status.progress > 0.3 and (study.store.audit_directory / "cancel").touch()
    )
    assert study.audit is None and study.audit_status.state == "cancelled"
    kept = {path: path.stat().st_mtime_ns for path in study.store.audit_directory.glob("test-*")}
    results = dxlab.audit(study, shuffles=19)
    assert kept and all(path.stat().st_mtime_ns == time for path, time in kept.items())
    assert results["is_sound"] and not results["findings"] and "better than chance" in results["verdict"]
    assert results["shuffles"]["auc"] == pytest.approx(study.estimate["auc"], abs=1e-9)
    curve = results["learning_curve"]
    assert [point["share"] for point in curve] == [0.2, 0.4, 0.6, 0.8, 1] and curve[0]["auc"] < curve[-1]["auc"]


def test_draft_scores_equal_outer_fits_and_exclude_model_that_fails_in_one_fold(monkeypatch):
    dataset = dxlab.load(make_clinic_table())
    settings = design_study(dataset, models="linear,tree,points").settings
    folds = draw_new_folds(dataset, 0)
    expected = run_cross_validation(dataset, settings, folds)
    fit = Fitter.fit

    def fail_in_third_fold(self, candidate, *arguments):
        if candidate.model == "linear" and not self.training.train[folds == 2].any():
            raise ValueError("diverged")
        return fit(self, candidate, *arguments)

    monkeypatch.setattr(Fitter, "fit", fail_in_third_fold)
    scores = plan_cross_validation(dataset, settings, folds).score_drafts()
    assert list(scores) == ["tree"]
    for fold in expected.folds:
        np.testing.assert_array_equal(scores["tree"][fold.rows], fold.index_by_model(fold.scores)["tree"])


def test_full_audit_rerun_reproduces_study_procedure(grid_study):
    subject = AuditContext(grid_study, AuditOptions(full=True))
    again = run_cross_validation(
        grid_study.dataset, subject.settings, subject.assign_folds(grid_study.dataset)
    ).get_predictions("auto")
    np.testing.assert_allclose(
        again.probabilities, grid_study.require_finished().get_predictions("auto").probabilities, atol=1e-9
    )
    assert (
        subject.is_full_procedure
        and "quick models alone" in AuditContext(grid_study, AuditOptions()).describe_procedure()
    )


@given(st.integers(0, 1000))
def test_labels_are_permuted_by_patient(seed):
    dataset = dxlab.Dataset(
        "",
        None,
        None,
        np.r_[np.arange(12) // 2 % 2, 0, 0, 1],
        (),
        (),
        "",
        None,
        np.r_[np.arange(12) // 2, 9, 9, 9],
        duplicate_group_ids=np.arange(15),
    )
    labels = permutation_test.permute_labels(dataset, np.random.default_rng(seed)).labels
    assert (labels[:12:2] == labels[1:12:2]).all() and labels[:12].sum() == 6 and labels[12:].sum() == 1


@given(st.integers(0, 1000))
def test_stratified_auc_matches_pairwise_loop(seed):
    rng = np.random.default_rng(seed)
    scores, truth, strata = rng.integers(6, size=30) / 5, np.arange(30) % 2 == 1, rng.integers(3, size=30)
    groups = pd.factorize(rng.integers(12, size=30))[0]

    def compute_pairwise_auc(rows):
        pairs = [(i, j) for i in rows for j in rows if truth[i] and not truth[j] and strata[i] == strata[j]]
        return np.mean([(scores[i] > scores[j]) + (scores[i] == scores[j]) / 2 for i, j in pairs])

    rows = np.arange(30)
    predictions = Predictions(rows, 0 * rows, truth.astype(int), groups, np.column_stack([1 - scores, scores]))
    assert estimate_auc_within_strata(predictions, strata)[0].value == pytest.approx(compute_pairwise_auc(rows))
    expected = [compute_pairwise_auc(rows[groups != group]) for group in range(groups.max() + 1)]
    np.testing.assert_allclose(compute_stratified_auc(scores, truth, groups, strata)[0].left_out, expected)


@pytest.mark.parametrize("fault", ["column visit_date", "column site", "gaps", None])
def test_audit_detects_injected_confounders_in_tables(fault):
    table, rng = clean_table(2), np.random.default_rng(0)
    rows = (table["diagnosis"] == "sick") & (rng.random(len(table)) < 0.7)
    if fault:
        column, value = {
            "column visit_date": ("visit_date", "13.06.2023"),
            "column site": ("site", "west"),
            "gaps": ("age", np.nan),
        }[fault]
        table[column] = table[column].mask(rows, value)
    assert find_confounders(dxlab.load(table)) == {fault} - {None}


@pytest.mark.parametrize("fault", ["background", "outline", "format", "size", "column date", None])
def test_audit_detects_injected_confounders_in_images(fault, tmp_path):
    simulated, files = simulate_thermograms(40, 1, seed=5), {}
    for number, (image, truth) in enumerate(zip(simulated.images, simulated.truth.itertuples(), strict=True)):
        planted = fault if number % 2 else None
        if planted == "background":
            image = np.where(image < truth.room + 1, np.float32(16), image)
        if planted == "outline":
            image = np.roll(image, 14, axis=1)
        image = cv2.resize(image, (200, 150)) if planted == "size" else image
        date = "2019-05-04" if planted == "column date" else f"{2012 + number // 2 % 3}-01-01"
        files[f"{truth[3]}/{truth.patient}/{date}.{'tiff' if planted == 'format' else 'tif'}"] = cv2.imencode(
            ".tif", image
        )[1].tobytes()
    assert find_confounders(dxlab.load(write_files(tmp_path / "images.zip", files))) == {fault} - {None}


@pytest.mark.parametrize(
    "values", [["2019-03-14", "2020-12-01"], ["14/03/2019", "01/12/2020"], ["43538", "44166"], ["20190314", "20201201"]]
)
def test_audit_recognises_common_date_formats(values):
    assert parse_dates("visit date", np.array([*values, ""])).dt.strftime("%F").tolist()[:2] == [
        "2019-03-14",
        "2020-12-01",
    ]
    assert parse_dates("date of birth", np.array(values)) is None


def test_required_sample_size_gives_target_confidence_interval_width():
    small, large = (dxlab.load(make_clinic_table(size, 1, seed=3), ignore="Glucose [mg/dL]") for size in (200, 1800))
    first, second = (
        run_cross_validation(each, design_study(each, models="logistic").settings, np.arange(len(each)) % 5)
        for each in (small, large)
    )
    first, second = map(confounder_probes.summarise_auto_scores, (first, second))
    assert permutation_test.estimate_sample_size(first, 200, second["auc_high"] - second["auc_low"]) == pytest.approx(
        1800, rel=0.2
    )


def test_audit_measures_grad_cam_fraction_outside_mask(image_study):
    from dxlab.modalities.image.masking import find_breasts
    from dxlab.results import network_maps

    share, dataset, evidence = measure_attention_outside(image_study, "blocks"), image_study.dataset, np.zeros(2)
    for row in network_maps.sample_mean_map_rows(image_study)[1]:
        fold = image_study.require_finished().folds[image_study.assignments[0][row]]
        model = replace(
            image_study.model("blocks"),
            predictor=image_study.load_predictor(f"0-{fold.fold}", fold.ensembles["blocks"]),
        )
        image = dataset.inputs.records[row].read_values(1)[..., 0]
        (cam,) = model.grad_cam([image])
        evidence += [cam[~find_breasts(image)].sum(), cam.sum()]
    assert (
        share["outside"] == pytest.approx(evidence[0] / evidence[1], abs=1e-3)
        and share["outside"] < share["area"] + 0.1
    )


def test_audit_command_prints_findings_as_json(audited, tmp_path, capsys, monkeypatch):
    from dxlab.cli import main

    assert main(["audit", str(shutil.copytree(audited.folder, tmp_path / "copy")), "--json", "--shuffles", "19"]) == 0
    assert json.loads(capsys.readouterr().out)["findings"] == audited.audit["findings"]


def test_audit_detects_date_and_background_confounders_in_real_thermograms(real_data):
    assert find_confounders(dxlab.load(real_data / "thermal" / "dmr_ir_half_size.zip")) >= {"column date", "background"}


@pytest.mark.parametrize("lamp", [0, 30])
def test_illumination_offset_is_confounder_and_cell_fluorescence_is_not(lamp, tmp_path):
    cells = [
        (kind, image.astype(int) - np.median(image[0], axis=0).astype(int) + 300)
        for _, kind, image in simulate_cells(3, 50, side=36)
    ]
    is_tumour = np.array([kind == TUMOUR for kind, _ in cells]).astype(int)
    np.savez(
        tmp_path / "cells.npz",
        x=np.array([image for _, image in cells]) + lamp * is_tumour[:, None, None, None],
        y=is_tumour,
    )
    assert find_confounders(dxlab.load(tmp_path / "cells.npz")) == ({"background"} if lamp else set())


def test_subgroups_preserve_user_names_and_tertile_order(tmp_path):
    make_clinic_table(40).assign(ward=["A: east", "B: east"] * 40).to_csv(tmp_path / "t.csv", index=False)
    study = dxlab.train(dxlab.load(tmp_path / "t.csv"), models="logistic", repeats=1)
    assert [row["group"] for row in score_subgroups(study, "ward")] == ["A: east", "B: east"]
    low, middle, high, missing = (row["group"] for row in score_subgroups(study, "Leptin, µg"))
    assert low.startswith("up to ") and middle == f"{low[6:]} to {high[6:]}" and missing == "missing"
