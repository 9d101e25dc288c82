import cv2
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.model_selection.settings import design_study
from dxlab.services.loading import read_labelled
from tests.confounded import simulate_sites
from tests.simulated import write_files


def load_confounders(source, **options):
    return {confounder.name: confounder for confounder in dxlab.load(source, **options).confounders}


def simulate_category(levels, *, shuffled, missing_columns=0):
    """The prevalence rises with the level of `Gruppe`, whose first level lacks `missing_columns` features."""
    rng = np.random.default_rng(0)
    codes = np.arange(len(levels)).repeat(100)
    table = pd.DataFrame(rng.normal(size=(len(codes), 5))).add_prefix("marker ")
    table.iloc[:100, :missing_columns] = np.nan
    labels = rng.random(len(codes)) < np.linspace(0.15, 0.85, len(levels))[codes]
    table = table.assign(Gruppe=np.array(levels)[codes], y=labels.astype(int))
    return table.sample(frac=1, random_state=0) if shuffled else table


def test_site_is_reported_with_its_auc_by_load_and_by_check():
    table = simulate_sites(1000)
    (finding,) = dxlab.load(table).findings
    assert (finding.code, finding.subject, finding.is_handled) == ("confounder", "site", False)
    assert finding.auc == pytest.approx(roc_auc_score(table["y"], table["site"] == "south"), abs=0.02)
    assert read_labelled(table).build_dataset([["0"], ["1"]]).findings == (finding,)
    assert not load_confounders(simulate_sites(1000, prevalences=(0.5, 0.5)))


@pytest.mark.parametrize(
    ("levels", "shuffled", "missing_columns", "expected"),
    [
        (("Kiel", "Bonn", "Ulm"), False, 0, True),
        (("Bonn", "Kiel", "Ulm"), True, 2, True),
        (("Bonn", "Kiel"), False, 2, True),
        (("mild", "moderate", "severe"), False, 0, False),
        (("none", "mild", "severe"), True, 1, False),
        (("f", "m"), True, 2, False),
        (("m", "f"), False, 0, False),
    ],
)
def test_site_under_any_header_needs_evidence(levels, shuffled, missing_columns, expected):
    table = simulate_category(levels, shuffled=shuffled, missing_columns=missing_columns)
    assert ("Gruppe" in load_confounders(table)) == expected


def test_post_diagnosis_columns_and_birth_dates_are_not_confounders():
    table = simulate_sites(prevalences=(0.5, 0.5)).sort_values("y", ignore_index=True)
    is_sick = table["y"] == 1
    table["stage"] = np.where(is_sick, np.where(table.index < 250, "II", "I"), "none")
    table["surgery"] = np.where(is_sick & (table.index % 3 > 0), "2020-03-01", "")
    table["date of birth"] = np.where(is_sick, "1950-03-01", "1980-03-01")
    assert not load_confounders(table, target="y", ignore="stage")


@pytest.mark.parametrize(("period_days", "expected_unit"), [(365, "year"), (91.25, "quarter"), (1, "day")])
def test_date_strata_use_the_coarsest_period_that_explains_the_class(period_days, expected_unit):
    rng = np.random.default_rng(0)
    days = rng.choice(rng.choice(730, 60, replace=False), 900)
    labels = rng.random(900) < np.where(days // period_days % 2, 0.9, 0.1)
    dates = (pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")).strftime("%d.%m.%Y 10:30")
    table = pd.DataFrame({"marker": rng.normal(size=900), "visit": dates, "y": labels.astype(int)})
    assert load_confounders(table)["visit"].strata.unit == f"{expected_unit} of 'visit'"


def test_missingness_strata_are_the_frequent_patterns():
    table = simulate_sites(prevalences=(0.5, 0.5))
    is_missing = np.random.default_rng(1).random(len(table)) < 0.1 + 0.6 * table["y"]
    strata = load_confounders(table.assign(marker=table["marker"].mask(is_missing)))["missingness"].strata
    assert strata.values.tolist() == np.where(is_missing, "no marker", "complete").tolist()


@pytest.mark.parametrize("covariate", ["file format", "image size", "mask"])
def test_image_covariates_are_detected_as_confounders(covariate, tmp_path):
    rng = np.random.default_rng(0)
    files = {}
    for index in range(40):
        planted = covariate if index % 2 and index > 4 else None
        shape = (150, 260 if planted == "image size" else 200)
        stem = f"{['healthy', 'sick'][index % 2]}/x{index}x"
        suffix = ".bmp" if planted == "file format" else ".png"
        files[stem + suffix] = cv2.imencode(suffix, rng.integers(255, size=shape, dtype=np.uint8))[1].tobytes()
        if planted == "mask":
            mask = np.pad(np.full((50, 100), 255, np.uint8), 50)
            files[f"{stem}_mask.png"] = cv2.imencode(".png", mask)[1].tobytes()
    dataset = dxlab.load(write_files(tmp_path / "images.zip", files))
    (finding,) = (each for each in dataset.findings if each.code == "confounder")
    assert (finding.subject, finding.is_handled) == (covariate, covariate == "mask")
    assert [each.name for each in design_study(dataset, models="logistic").dataset.confounders] == [covariate]


def test_real_hospital_and_thermogram_date_are_detected_as_confounders(real_data):
    heart = pd.read_csv(real_data / "tables" / "heart_three_hospitals.csv").rename(columns={"hospital": "Klinik"})
    assert set(load_confounders(heart, target="disease")) == {"Klinik", "missingness"}
    date = load_confounders(real_data / "thermal" / "dmr_ir_half_size.zip")["date"]
    assert date.strata.unit == "year"
    assert date.auc.value == pytest.approx(0.98, abs=0.015)
