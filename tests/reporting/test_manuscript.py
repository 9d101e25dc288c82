import io
import json
import re
import shutil
import zipfile

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import dxlab
from dxlab.cli import main
from dxlab.models.classical.points import fit_points
from dxlab.reporting.exhibits.exhibit import Analysis
from dxlab.reporting.exhibits.markers import build_markers_section
from dxlab.reporting.exhibits.sections import build_sections
from tests.simulated import make_marker_table

OPTIONS = {"models": "logistic,points", "repeats": 2}
LABEL = "Marker <b>$1$ & more"


@pytest.fixture(scope="module")
def paper_study(trained):
    def train_study():
        table = make_marker_table()
        table.loc[:2, "diagnosis"] = None
        dataset = dxlab.load(table, exclude="age=40", feature_labels={"marker": f"{LABEL} [ng/mL]"})
        return dxlab.train(dataset, baseline="age,sex", **OPTIONS)

    return trained("paper", train_study)


@pytest.fixture(scope="module")
def exhibits(paper_study):
    return {each.key: each for section in build_sections(Analysis(paper_study)) for each in section.exhibits}


def get_analysed_rows(study):
    return make_marker_table().iloc[study.dataset.samples - 1]


def test_baseline_equals_a_study_of_those_features_alone(paper_study):
    table = make_marker_table().iloc[paper_study.dataset.samples - 1]
    alone = dxlab.train(dxlab.load(table, features="age,sex"), **OPTIONS)
    added = paper_study.summary["added_value"]
    assert added["baseline_auc"] == pytest.approx(alone.estimate["auc"], abs=1e-9)
    assert added["auc_difference"] == pytest.approx(paper_study.estimate["auc"] - alone.estimate["auc"])
    assert added["auc_difference_low"] > 0 and added["p_value"] < 0.05
    assert dxlab.compare(paper_study, models=("auto", "auto@baseline")).p_value == added["p_value"]
    assert list(paper_study.ensembles["auto"].weights) == ["logistic"]

    paired = dxlab.compare(paper_study, alone)  # their row numbers differ, so the ids pair them
    assert paired.differences["auc_difference"].value == pytest.approx(added["auc_difference"])
    strangers = dxlab.train(dxlab.load(make_marker_table(seed=1).drop(columns="patient")), **OPTIONS)
    with pytest.raises(dxlab.InputError, match="share 0 patients"):
        dxlab.compare(paper_study, strangers)


@pytest.mark.usefixtures("without_reports")
def test_held_out_labels_shape_no_baseline_points_or_cutoff():
    table = make_marker_table().assign(part=np.arange(240) % 4)
    changed = table.assign(diagnosis=table["diagnosis"].mask((table["part"] == 1) & (table.index < 120), "sick"))
    before, after = (
        dxlab.train(dxlab.load(each), models="logistic,points", baseline="age", split_by="part")
        for each in (table, changed)
    )
    first, second = (each.predictions.query("fold == 1").drop(columns="label") for each in (before, after))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert {"points", "auto@baseline"} < set(first["model"])


@pytest.mark.usefixtures("without_reports")
def test_cutoffs_of_noise_score_at_chance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 30))).add_prefix("x").assign(y=np.arange(60) % 2)
    study = dxlab.train(dxlab.load(table, patient="none"), models="linear", repeats=1)
    markers = build_markers_section(Analysis(study)).exhibits[0].data
    assert (markers["sensitivity"] + markers["specificity"] - 1).mean() < 0.06  # about 0.2 without the folds


def test_odds_ratios_formula_and_nomogram_match_statsmodels(paper_study, exhibits):
    rows = get_analysed_rows(paper_study)
    design = rows[["age", "marker", "noise"]].fillna(rows["noise"].median())
    design.insert(1, "sex", (rows["sex"] == "male").astype(float))
    fit = sm.Logit(rows["diagnosis"] == "sick", sm.add_constant(design)).fit(disp=0)
    odds = exhibits["odds_ratios"].data
    assert odds["feature"].tolist() == ["age", "sex = male", "marker", "noise"]
    expected = np.c_[np.exp(np.c_[fit.params, fit.conf_int()]), fit.pvalues][1:]
    np.testing.assert_allclose(
        odds[["odds_ratio", "odds_ratio_low", "odds_ratio_high", "p_value"]], expected, rtol=1e-4
    )

    *axes, risks = (each for _, each in exhibits["nomogram"].data.groupby("axis", sort=False))
    ticks = pd.DataFrame([each.iloc[1] for each in axes])
    risk = expit(
        np.polyval(
            np.polyfit(risks["points"], np.log(1 / (1 / risks["value"].astype(float) - 1)), 1), ticks["points"].sum()
        )
    )
    assert risk == pytest.approx(fit.predict([1, *ticks["value"].replace("male", 1).astype(float)])[0], rel=1e-5)


def test_printed_points_give_the_saved_model_s_risk(paper_study, exhibits):
    rows = get_analysed_rows(paper_study).copy()
    rows.iloc[:9, rows.columns.get_loc("marker")] = np.nan
    totals = 0
    for item in exhibits["points_score"].data.itertuples():
        values = rows[item.feature]
        is_reached = values == item.value if item.condition.startswith("is") else values >= float(item.value)
        totals += item.points * (is_reached == (item.condition in ("≥", "is"))).mask(values.isna(), item.if_missing)
    risks = exhibits["points_risk"].data.set_index("points")["risk"]
    np.testing.assert_allclose(risks[totals], paper_study.model("points").predict_proba(rows)[:, 1])
    assert totals.nunique() > 4


def test_flow_and_table_one_count_the_rows(paper_study, exhibits):
    rows, flow = get_analysed_rows(paper_study), exhibits["flow"].data
    assert flow["remaining"].tolist() == [240, 237, len(rows), len(rows)] and len(rows) < 237
    characteristics = exhibits["characteristics"].data.set_index("Characteristic")
    sick, healthy = (rows["marker"][rows["diagnosis"] == name] for name in ("sick", "healthy"))
    expected = (sick.mean() - healthy.mean()) / np.sqrt((sick.var() + healthy.var()) / 2)
    assert characteristics.loc[f"{LABEL} (ng/mL)", "SMD"] == pytest.approx(expected)
    assert characteristics.loc["noise", "Missing"] == str(rows["noise"].isna().sum())
    assert characteristics.loc["sex = male", "Overall"].startswith(f"{(rows['sex'] == 'male').sum()} (")


@pytest.mark.slow
def test_manuscript_holds_the_validation_and_no_patient(paper_study, tmp_path, capsys):
    study = dxlab.open_study(shutil.copytree(paper_study.folder, tmp_path / "study"))
    site = make_marker_table(seed=2, prefix="OTHER").assign(centre=["a", "b", "c"] * 80)
    pd.concat([site.assign(marker=site["marker"] + 2), make_marker_table()[10:11]]).to_csv(
        tmp_path / "site.csv", index=False
    )
    command = ["predict", str(study.folder), str(tmp_path / "site.csv"), "--out", str(tmp_path / "scored.csv")]
    assert main([*command, "--exclude", "centre=c", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert scores["calibration_intercept_high"] < 0 and len(study.validations[0].labels) == 160
    study.label_features({"age": "Age at entry [years]"})
    report = (study.folder / "report.html").read_text()
    assert "External validation: site.csv" in report and "Age at entry (years)" in report and LABEL not in report

    assert main(["manuscript", str(study.folder), "--out", str(tmp_path / "paper")]) == 0
    assert main(["manuscript", str(study.folder), "--out", str(tmp_path / "paper")]) == 2
    files = {path.name: path.read_bytes() for path in (tmp_path / "paper").rglob("*.*")}
    text = " ".join(paragraph.text for paragraph in docx.Document(io.BytesIO(files["manuscript.docx"])).paragraphs)
    assert f"{scores['calibration_slope']:.2f}" in text and LABEL in text and "L2 penalty" in text
    cited = set(re.findall(r"([A-Z]\w+)(?: et al\.| and \w+)? (?:19|20)\d\d\)", text))
    assert {"Platt", "Riley", "Yeo"} < cited and all(name in text.partition("References")[2] for name in cited)
    assert b'width="240.94' in files["roc.svg"] and f"AUC {study.estimate['auc']:.2f}".encode() in files["roc.svg"]
    assert files["roc.pdf"].startswith(b"%PDF") and b"marker,0." in files["external_1_shift.csv"]
    files["document"] = zipfile.ZipFile(io.BytesIO(files["manuscript.docx"])).read("word/document.xml")
    assert not [name for name, content in files.items() if b"SENTINEL" in content or b"OTHER" in content]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"baseline": "height"}, "must be among the features"), ({"baseline": "age,sex,marker,noise"}, "every feature")],
)
def test_unusable_baseline_is_refused(options, message):
    with pytest.raises(dxlab.InputError, match=message):
        dxlab.train(dxlab.load(make_marker_table()), **options)


def test_few_patients_and_the_test_set_stay_out_of_the_files():
    table = make_marker_table().assign(part=np.where(np.arange(240) < 60, "test", "train"))
    table = table.assign(rare=(np.arange(240) > 237).astype(int), year=2005 + table["marker"] / 4)
    study = dxlab.train(dxlab.load(table, ignore="marker"), test_set="part=test", **OPTIONS)
    with pytest.raises(dxlab.InputError, match="own test set holds 60"):
        study.validate(table[:60])
    site = make_marker_table(seed=2, prefix="OTHER")[:40].assign(rare=0, year=2006.5, noise=[123.0, *[np.nan] * 39])
    study.validate(site)
    found = {each.key: each for section in build_sections(Analysis(study)) for each in section.exhibits}
    assert "123" not in found["external_1_shift"].table.to_csv()
    assert not any("rare" in found[key].table.to_csv() for key in ("characteristics", "odds_ratios", "single_markers"))
    expected = f"{table['year'][60:].median():,.2f} ("
    assert found["characteristics"].data.set_index("Characteristic").loc["year", "Overall"].startswith(expected)


def test_binary_predictor_gets_one_item():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    is_exposed = rng.random(200) < 0.05 + 0.9 * labels
    assert np.count_nonzero(fit_points(np.c_[is_exposed, ~is_exposed].astype(float), labels, 0).points) == 1


@pytest.mark.usefixtures("without_reports")
def test_cohorts_that_are_numbered_alike_are_not_paired():
    tables = (make_marker_table(seed).sort_values("diagnosis").assign(patient=range(1, 241)) for seed in (0, 1))
    studies = [dxlab.train(dxlab.load(each, patient="patient"), models="linear", repeats=1) for each in tables]
    with pytest.raises(dxlab.InputError, match="are unrelated"):
        dxlab.compare(*studies)
