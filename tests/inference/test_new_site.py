import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import ks_2samp, norm
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score

import dxlab
from dxlab.cli import main
from dxlab.inference.sample_explanation import explain_image, explain_row
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_probability_scores
from dxlab.services.saved_models import list_uploaded_models, save_upload
from dxlab.simulation.thermograms import simulate_thermograms
from dxlab.utils.spreadsheet import to_excel_bytes
from tests.simulated import clean_table, make_clinic_table, write_files

pytestmark = pytest.mark.slow

GLUCOSE = "Glucose [mg/dL]"


def make_external_site_table(patients=150, seed=1, **options):
    table = make_clinic_table(patients, 1, seed=seed, **options)
    return table.assign(patient_id="B" + table["patient_id"])


@pytest.fixture(scope="module")
def model(study):
    return study.model("logistic")


def reload_model(model):
    return dxlab.load_model(io.BytesIO(model.to_bytes()))


def modify_bundle_file(model, name, change):
    """The bundle's bytes, with one of its files changed."""
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as old, zipfile.ZipFile(content, "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if name in each else old.read(each))
    return content.getvalue()


def test_prediction_flags_unusual_values_and_passes_extra_columns_through(model, tmp_path):
    table = (
        make_clinic_table()[:4]
        .fillna(9)
        .assign(Therapy=["oral", "surgery", None, "oral"], decision=["<5", "7", "8", "9"])
    )
    table.loc[3, "Age"] = 200
    table.iloc[:, ::-1].rename(columns={"Age": " AGE"}).to_csv(tmp_path / "new.csv", index=False, sep=";")
    scored = reload_model(model).predict_batch(tmp_path / "new.csv")
    flags = ["", "unseen category: Therapy", "missing: Therapy", "outside the training range: Age"]
    assert scored.table["flags"].tolist() == flags
    assert scored.table["patient_id"].tolist() == ["001", "001", "002", "002"]
    assert scored.table["decision_2"].tolist() == ["<5", "7", "8", "9"]
    assert sum("in 1 of 4 samples" in note for note in scored.notes) == 3


def test_validation_accepts_transposed_table_with_separate_label_file(model, tmp_path):
    table = make_external_site_table()
    table.drop(columns="diagnosis").set_index("patient_id").T.to_csv(tmp_path / "turned.csv")
    table[["patient_id", "diagnosis"]][::-1].to_csv(tmp_path / "labels.csv", index=False)
    assert (
        model.validate(tmp_path / "turned.csv", labels=tmp_path / "labels.csv").scores == model.validate(table).scores
    )


def test_validation_matches_scikit_learn_at_frozen_threshold(model):
    table = make_external_site_table()
    scores, truth = model.validate(table).scores, table["diagnosis"] == "sick"
    probability = model.predict_proba(table)[:, 1]
    assert scores["auc"].value == pytest.approx(roc_auc_score(truth, probability))
    assert scores["brier"].value == pytest.approx(brier_score_loss(truth, probability))
    found = recall_score(truth, probability >= model.threshold)
    half = 1.96 * (found * (1 - found) / truth.sum()) ** 0.5
    assert scores["sensitivity"].value == pytest.approx(found)
    assert scores["sensitivity"].high - scores["sensitivity"].low == pytest.approx(2 * half, rel=0.06)


@pytest.mark.parametrize(
    ("classes", "positive"), [(("HEALTHY ", "Sick"), None), ((0, 1), None), (("no", "yes"), None), ((2, 1), 1)]
)
def test_validation_scores_are_invariant_to_class_spelling(model, classes, positive):
    expected = model.validate(make_external_site_table()).scores
    assert model.validate(make_external_site_table(classes=classes), positive=positive).scores == expected


def test_validation_requires_mapping_for_ambiguous_classes(model):
    with pytest.raises(dxlab.InputError, match="Name the positive class"):
        model.validate(make_external_site_table(classes=(2, 1)))


@pytest.mark.parametrize("positive_count", [1, 2, 4])
def test_auc_interval_covers_true_value_with_few_positive_patients(positive_count):
    rng, labels = np.random.default_rng(0), np.r_[np.ones(positive_count, int), np.zeros(45, int)]
    rows, covered = np.arange(len(labels)), []
    for _ in range(300):
        probability = norm.cdf(rng.normal(size=len(labels)) + 1.4 * labels)
        predictions = Predictions(rows, 0 * rows, labels, rows, np.c_[1 - probability, probability], is_external=True)
        auc = compute_probability_scores(predictions)["auc"]
        covered.append(auc.low <= norm.cdf(1.4 / 2**0.5) <= auc.high)
    assert np.mean(covered) >= 0.94


@pytest.mark.parametrize("patient_count", [1, 2])
def test_validation_counts_one_or_two_patient_ids_and_gives_no_narrow_interval(model, patient_count):
    table = make_external_site_table(60)
    table["patient_id"] = [f"P{index % patient_count}" for index in range(len(table))]
    validation = model.validate(table)
    assert validation.patients == patient_count and f"{patient_count} of 'sick'" in validation.warnings[0]
    assert validation.scores["auc"].low < 0.5 and np.isnan(validation.scores["calibration_slope"].low)
    with pytest.raises(dxlab.InputError, match="patient"):
        dxlab.train(dxlab.load(table))


def test_validation_accepts_controls_alone_and_leaves_predictive_values_undefined(model):
    table = make_external_site_table().query("diagnosis == 'healthy'").assign(diagnosis="volunteer")
    with pytest.raises(dxlab.InputError, match="'sick' if they are negative"):
        model.validate(table)
    scores = model.validate(table, positive="sick").scores
    assert scores["specificity"].value == (model.predict(table) == 0).mean()
    assert np.isnan([scores[name].value for name in ("ppv", "npv", "f1", "observed_to_expected")]).all()
    assert model.validate(table, positive="volunteer").scores["sensitivity"].value == model.predict(table).mean()


def test_validation_reports_and_excludes_training_patients(model):
    new = make_external_site_table()
    copy = make_clinic_table()[:1].assign(patient_id="renamed")
    revisit = make_clinic_table()[10:11].assign(**{GLUCOSE: 101.5})
    validation = model.validate(pd.concat([new, copy, revisit]))
    assert validation.to_json()["in_training"] == [151, 152] and "2 patients" in validation.warnings[0]
    assert validation.scores == model.validate(new).scores
    with pytest.raises(dxlab.InputError, match="nothing to validate on"):
        model.validate(make_clinic_table())


def test_validation_treats_coinciding_ids_across_sites_as_distinct_patients(model):
    validation = model.validate(make_clinic_table(150, 1, seed=1))
    assert not validation.in_training.any() and "taken as other people" in " ".join(validation.notes)


def test_bundle_fingerprints_training_rows_only_when_values_cannot_leak(model, tmp_path):
    assert "cannot tell" in " ".join(reload_model(model).validate(make_external_site_table()).notes)
    table = clean_table(3).query("diagnosis != 'other'")
    table = table.assign(**{f"assay {n}": np.random.default_rng(n).normal(size=len(table)).round(3) for n in range(6)})
    bundle = reload_model(dxlab.train(dxlab.load(table[:80]), models="logistic", repeats=1).model())
    table[70:].to_excel(tmp_path / "new.xlsx", index=False)
    assert bundle.validate(tmp_path / "new.xlsx").to_json()["in_training"] == list(range(1, 11))


def test_validation_measures_distribution_shift_and_flags_unit_mismatch(model):
    assert not model.validate(make_external_site_table()).shift["shifted"].any()
    table = make_external_site_table()
    table[GLUCOSE] /= 18
    table["Age"] += 20
    shift = model.validate(table).shift.set_index("input")
    assert shift.index[shift["shifted"]].tolist() == [GLUCOSE, "Age"] and shift["other_unit"].sum() == 1
    assert shift.loc["Age", "shift"] == pytest.approx(
        ks_2samp(table["Age"], make_clinic_table()["Age"]).statistic, abs=0.06
    )


def test_recalibration_corrects_offset_on_new_patients_and_preserves_ranking(model):
    site, later = (
        make_external_site_table(200, seed).assign(**{GLUCOSE: lambda t: t[GLUCOSE] + 15}) for seed in (1, 2)
    )
    moved = reload_model(model.validate(site).recalibration.model)
    before, after = (each.validate(later).scores for each in (model, moved))
    assert after["auc"].value == pytest.approx(before["auc"].value)
    assert after["brier"].value < 0.8 * before["brier"].value
    assert after["specificity"].value > before["specificity"].value + 0.15 and "recalibrated on 200" in moved.card


def test_multiclass_validation_matches_classes_by_name(three_class_study):
    table, model = make_external_site_table(classes=("mild", "none", "severe")), three_class_study.model("logistic")
    accuracy = (model.predict(table) == table["diagnosis"]).mean()
    assert model.validate(table).scores["accuracy"].value == pytest.approx(accuracy)


def test_single_patient_shap_values_sum_to_prediction(model):
    patient = {GLUCOSE: 125, "Leptin, µg": None, "Age": 50, "Therapy": "oral"}
    explained = explain_row(reload_model(model), patient)
    np.testing.assert_allclose(explained.base + explained.values.sum(axis=0), model.predict_proba(patient)[0])
    assert explained.to_frame(model.schema).set_index("column")["shap"].idxmax() == GLUCOSE


def test_out_of_distribution_and_duplicate_images_are_flagged(image_study, simulation, tmp_path):
    model = reload_model(image_study.model("logistic"))
    files = dict(simulate_thermograms(12, 1, diameter_mm=(30, 40), cover_mm=(1.5, 3), seed=9).encode_files())
    name, content = simulation.encode_files()[0]
    folder = write_files(tmp_path / "new", files | {name.replace("0", "9"): content})
    validation = model.validate(folder)
    assert validation.in_training.sum() == 1 and validation.patients == 12
    assert (validation.batch.flags != "").sum() <= 1
    image = simulation.images[0]
    odd = [image + 6, image[::-1], np.random.default_rng(0).uniform(25, 35, image.shape)]
    assert all(flag.startswith("unlike") for flag in model.predict_batch(odd).flags)
    assert explain_image(model, image).method == "Occlusion"


def test_bundle_example_and_command_reproduce_model_predictions(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.zip").write_bytes(model.to_bytes())
    zipfile.ZipFile("model.zip").extractall()
    make_external_site_table().to_csv("DATA", index=False)
    (command, example) = [line.split() for line in model.card.splitlines() if line.startswith("    ")]
    printed = subprocess.check_output([sys.executable, *example[1:]], text=True)
    assert main([*command[1:], "--json", "--recalibrate", "moved.zip"]) == 0
    assert (
        json.loads(capsys.readouterr().out)["patients"] == 150 and dxlab.load_model("moved.zip").about["recalibrated"]
    )
    for table in (pd.read_csv(io.StringIO(printed)), pd.read_csv("predictions.csv")):
        np.testing.assert_allclose(table["probability"], model.predict_proba("DATA")[:, 1], atol=1e-12)


def test_model_card_states_whether_training_rows_are_stored(study, model):
    assert "No training rows" in model.card and "**Training rows**, transformed, in knn" in study.model("knn").card


def test_excel_output_escapes_formulas():
    texts = ["=1+1", "{=1+1}", "http://127.0.0.1/", "007"]
    sheet = openpyxl.load_workbook(
        io.BytesIO(to_excel_bytes(pd.DataFrame({"=A": texts, "n": [1.5, None, 2, 3]})))
    ).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=A", *texts]]
    assert [cell.value for cell in sheet["B"]] == ["n", 1.5, None, 2, 3] and not sheet["A4"].hyperlink


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("model.json", lambda old: old.replace(b'"threshold": ', b'"threshold": 7')),
        ("model.json", lambda old: old.replace(b'"scores"', b'"other"')),
        ("model.json", lambda old: b"[]"),
        ("members/", lambda old: old[:200]),
        ("members/", lambda old: recompress_arrays(old)),
        ("members/", lambda old: recompress_arrays(old, np.savez, **{"scorer.content": np.arange(99, dtype=np.uint8)})),
        ("reference", lambda old: b"\x80\x04cos\nsystem\n."),
    ],
)
def test_tampered_bundle_upload_is_rejected_and_not_stored(study, name, change):
    with pytest.raises(dxlab.InputError, match="theirs.zip: This is not a dxlab model, or it is damaged"):
        save_upload("theirs.zip", modify_bundle_file(study.model("xgboost"), name, change))
    assert not list_uploaded_models()


def recompress_arrays(content, save=np.savez_compressed, **changes):
    buffer = io.BytesIO()
    save(buffer, **dict(np.load(io.BytesIO(content))) | changes)
    return buffer.getvalue()
