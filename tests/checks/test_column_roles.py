import numpy as np
import pandas as pd
import pytest

import dxlab


def make_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)).round(2)).add_prefix("marker ")
    return table.assign(diagnosis=rng.choice(["healthy", "sick"], 300)), rng


def get_findings(dataset, code):
    return [finding for finding in dataset.findings if finding.code == code]


def test_yyyymmdd_is_a_date_under_any_header_and_other_long_numbers_are_not():
    table, rng = make_table()
    days = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(700, size=300), "D")
    counts = rng.normal(20_000_000, 100_000, 300).round(-1)
    dataset = dxlab.load(table.assign(drawn=days.strftime("%Y%m%d").astype(int), reads=counts))
    assert "drawn" in dataset.metadata and "reads" in dataset.schema.names


@pytest.mark.parametrize("undetected", ["<0.5", "0.5", "0"])
def test_marker_with_a_detection_limit_is_kept_with_a_finding(undetected):
    table, rng = make_table()
    is_raised = (table["diagnosis"] == "sick") ^ (np.arange(300) < 2)
    dataset = dxlab.load(table.assign(troponin=np.where(is_raised, rng.uniform(1, 9, 300).round(1), undetected)))
    assert "troponin" in dataset.schema.names
    assert [(each.subject, each.is_handled) for each in get_findings(dataset, "target-leak")] == [("troponin", False)]


@pytest.mark.parametrize(
    ("header", "values"), [("biochemical classification", ["I", "II"]), ("Zweitbefund", ["not ill", "probably sick"])]
)
def test_second_diagnosis_is_kept_with_a_finding(header, values):
    table, _ = make_table()
    second = np.array(values)[((table["diagnosis"] == "sick") ^ (np.arange(300) < 25)).astype(int)]
    dataset = dxlab.load(table.assign(**{header: second}), target="diagnosis")
    (finding,) = get_findings(dataset, "target-leak")
    assert "second diagnosis" in finding.message and "275 of 300" in finding.message
    assert header in dataset.schema.names


def test_split_column_is_recognised_and_is_no_feature():
    table, rng = make_table()
    table = table.assign(Teil=rng.choice(["TRAIN", "Test"], 300), sport=rng.choice(["none", "strength training"], 300))
    dataset = dxlab.load(table)
    assert "Teil" in dataset.metadata and "sport" in dataset.schema.names
    assert [finding.subject for finding in get_findings(dataset, "predefined-split")] == ["Teil=Test"]
