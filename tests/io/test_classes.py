import json

import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import dxlab
from dxlab.cli import main
from dxlab.services.examples import EXAMPLES
from dxlab.services.loading import read_labelled
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

TABLE = make_clinic_table(60, 1, classes=tuple("abcd"))


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"merge": [["b", "A"]]}, {"a + b": 30, "c": 15, "d": 15}),
        ({"merge": ["a", "b"], "drop": "d", "positive": "c"}, {"a + b": 30, "c": 15}),
        ({"merge": ["a,b", "c,d"], "positive": "a"}, {"c + d": 30, "a + b": 30}),
        ({"merge": "a,b", "positive": "a + b"}, {"c + d": 30, "a + b": 30}),
        ({"drop": ["a"]}, {"b": 15, "c": 15, "d": 15}),
    ],
)
def test_classes_can_be_merged_and_dropped(options, counts):
    dataset = dxlab.load(TABLE, **options)
    assert list(dataset.get_class_counts().items()) == list(counts.items())
    rows = TABLE.iloc[dataset.samples - 1]
    assert all(own in dataset.classes[label] for own, label in zip(rows["diagnosis"], dataset.labels, strict=True))
    np.testing.assert_array_equal(dataset.inputs[:, 0], rows["Glucose [mg/dL]"])
    assert any("15 samples left out" in finding.message for finding in dataset.findings) == ("drop" in options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge": ["a,b", "b,c"]}, "more than once"),
        ({"merge": "a"}, "two or more"),
        ({"drop": "a,b,c"}, "Fewer than two"),
        ({"drop": "a,b"}, "Name the positive class"),
        ({"drop": "a", "positive": "a"}, "no class 'a'"),
        ({"drop": "e"}, "no class 'e'"),
    ],
)
def test_invalid_class_grouping_error_names_cause(options, message):
    with pytest.raises(dxlab.InputError, match=message):
        dxlab.load(TABLE, **options)


def test_check_reports_class_counts_after_grouping(tmp_path, capsys):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    assert main(["check", str(tmp_path / "t.csv"), "--merge", "a,b", "--drop", "d", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["samples"], report["classes"]) == (45, {"a + b": 30, "c": 15})


def test_breast_tissue_presets_group_classes(real_data):
    labelled = read_labelled(real_data / "tables" / "BreastTissue.xls")
    counts = [labelled.to_dataset(each).get_class_counts().tolist() for each in EXAMPLES["tissue"].groupings.values()]
    assert counts == [[85, 21], [70, 36], [49, 21], [36, 21, 49], [22, 21, 14, 15, 16, 18]]


def test_per_class_scores_match_scikit_learn(three_class_study):
    held_out = three_class_study.predictions.query("model == 'auto'")
    for row in three_class_study.summary["by_class"]:
        truth = held_out["label"] == row["class"]
        assert row["auc"] == pytest.approx(roc_auc_score(truth, held_out[f"probability_{row['class']}"]))
        assert row["sensitivity"] == pytest.approx(recall_score(truth, held_out["decision"] == row["class"]))


def test_rare_class_is_scored_once_per_sample():
    table = make_clinic_table(60, 1)
    table.loc[:2, "diagnosis"] = "rare"
    study = dxlab.train(dxlab.load(table), repeats=1, recipe=dxlab.TableRecipe(augment=2))
    assert not study.summary["failures"]
    assert study.predictions.query("model == 'auto'")["sample"].tolist() == list(range(1, 61))
    assert [finding["code"] for finding in study.summary["findings"]].count("few-events") == 1
