import numpy as np
import pandas as pd
import pytest

import dxlab
from tests.grouping.test_image_grouping import write_noise

pytestmark = pytest.mark.slow


def make_noise_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 4)).round(2)).add_prefix("marker ")
    return table.assign(diagnosis=rng.integers(2, size=400)), rng


@pytest.mark.parametrize("form", ["%Y%m%d", "%d%b%Y", "%Y-%m", "%Y年%m月%d日", "%Y"])
def test_date_is_a_confounder_in_any_spelling_and_never_the_patient(form):
    table, rng = make_noise_table()
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(1200, size=400) + 700 * table["diagnosis"], "D")
    dataset = dxlab.load(table.assign(x=dates.dt.strftime(form)), target="diagnosis")
    assert [each.name for each in dataset.confounders] == ["x"] and dataset.patient_count == 400


@pytest.mark.parametrize(("header", "template"), [("Hôpital", "{}"), ("site_id", "{}"), ("医院", "Hospital {}")])
def test_site_is_recognised_by_its_header_or_its_values(header, template):
    table, rng = make_noise_table()
    sites = 2 * (table["diagnosis"] ^ (rng.random(400) < 0.15)) + rng.integers(2, size=400)
    dataset = dxlab.load(
        table.assign(**{header: [template.format("ABCD"[site]) for site in sites]}), target="diagnosis"
    )
    assert [each.name for each in dataset.confounders] == [header]


@pytest.mark.parametrize(
    ("template", "name"),
    [("{site}/{number}", "directory 2"), ("{site}_{number}", "token 1"), ("{number}_15.03.{year}", "date")],
)
def test_site_or_date_in_a_path_is_a_confounder(tmp_path, template, name):
    paths = []
    for number in range(80):
        site = number % 2 ^ (number < 10)
        stem = template.format(site=("Lyon", "Paris")[site], year=2015 + 4 * site, number=number)
        paths.append(f"{('benign', 'malignant')[number % 2]}/{stem}.png")
    assert [each.name for each in dxlab.load(write_noise(tmp_path, paths)).confounders] == [name]


def test_two_confounders_are_stratified_together():
    table, rng = make_noise_table()
    table = table.assign(**{name: table["diagnosis"] ^ (rng.random(400) < 0.17) for name in ("site", "batch")})
    dataset = dxlab.load(table, target="diagnosis")
    for options in ({}, {"adjust_for": "site"}, {"adjust_for": "site, batch"}):
        adjusted = dxlab.train(dataset, models="logistic", repeats=1, **options).summary["adjusted_estimate"]
        assert set(adjusted["by"].split(",")) == {"site", "batch"} and adjusted["auc_low"] < 0.5
