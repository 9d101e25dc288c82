import shlex

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.cli import main
from dxlab.io.tables.reading import read_table
from dxlab.reporting.command import build_command
from tests.saved_tables import encode_xlsx

IDS = [f"{number:02d}-A" for number in range(30)]
VALUES = pd.DataFrame(np.random.default_rng(0).lognormal(size=(30, 12)).round(4), IDS).add_prefix("GENE")
CLASSES = np.random.default_rng(1).permutation(["healthy", "sick"] * 15)
LABELS = pd.DataFrame({"sample": IDS, "batch": ["x", "y", "z"] * 10, "diagnosis": CLASSES}).sample(
    frac=1, random_state=0
)
TURNED = VALUES.T.rename_axis("gene").reset_index()


def assert_is_the_cohort(dataset):
    assert dataset.schema.names == list(VALUES)
    np.testing.assert_array_equal(dataset.inputs, VALUES)
    assert np.array(dataset.classes)[dataset.labels].tolist() == CLASSES.tolist()


@pytest.mark.parametrize(
    "text",
    [
        VALUES.to_csv(),
        TURNED.to_csv(index=False, sep=";", decimal=","),
        VALUES.T.to_csv(index_label=False, sep="\t"),
        VALUES.T.set_axis([f"X{name.replace('-', '.')}" for name in IDS], axis=1).to_csv(),
        "#1.2\n12\t30\n" + TURNED.assign(about="a gene")[["gene", "about", *IDS]].to_csv(index=False, sep="\t"),
    ],
    ids=["in rows", "in columns", "from R", "names mangled by R", "GCT"],
)
def test_separate_label_file_is_joined_by_id(text, tmp_path):
    (tmp_path / "values.txt").write_text(text)
    dataset = dxlab.load(tmp_path / "values.txt", labels=LABELS)
    assert_is_the_cohort(dataset)
    assert dataset.metadata["batch"].tolist() == ["x", "y", "z"] * 10


def test_labels_join_from_data_frame_index_and_second_sheet(tmp_path):
    assert_is_the_cohort(dxlab.load(VALUES.T, labels=LABELS.set_index("sample")))
    (tmp_path / "t.xlsx").write_bytes(encode_xlsx(TURNED, LABELS))
    assert_is_the_cohort(dxlab.load(tmp_path / "t.xlsx", labels_sheet="Labels"))


def test_numeric_ids_match_without_leading_zeros(tmp_path):
    VALUES.set_axis([f"{7 * n + 5:04d}" for n in range(30)]).T.to_csv(tmp_path / "t.csv")
    assert_is_the_cohort(
        dxlab.load(tmp_path / "t.csv", labels=LABELS.assign(sample=7 * LABELS.index + 5).set_index("sample"))
    )


@pytest.mark.parametrize("has_ids", [True, False])
def test_class_row_identifies_transposed_table(has_ids, tmp_path):
    frame = pd.concat([pd.Series(CLASSES, IDS, name="Class"), VALUES], axis=1)
    frame.T.to_csv(tmp_path / "t.csv", header=has_ids)
    assert_is_the_cohort(dxlab.load(tmp_path / "t.csv"))


def test_row_numbers_are_never_used_as_join_ids():
    values = VALUES.rename_axis("sample").reset_index().rename_axis("No").reset_index()[:28]
    labels = LABELS.reset_index(drop=True).rename_axis("No").reset_index()
    dataset = dxlab.load(values, labels=labels, target="diagnosis")
    assert np.array(dataset.classes)[dataset.labels].tolist() == CLASSES[:28].tolist()
    with pytest.raises(dxlab.InputError, match="names the samples"):
        dxlab.load(values, labels=labels.assign(sample="other " + labels["sample"]))


def test_unlabelled_samples_are_counted_and_conflicting_labels_are_rejected():
    dataset = dxlab.load(VALUES, labels=LABELS[3:])
    assert len(dataset) == 27 and "3 rows left out" in str(dataset.findings)
    assert len(dxlab.load(VALUES, labels=LABELS, target="batch", missing="batch=x", positive="z")) == 20
    with pytest.raises(dxlab.InputError, match="different rows for '00-A'"):
        dxlab.load(VALUES, labels=pd.concat([LABELS, LABELS.loc[[0]].assign(diagnosis="other")]))


def test_report_command_and_model_keep_read_options_and_missing_value_codes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coded = VALUES.assign(GENE0=VALUES["GENE0"].mask(np.arange(30) < 4, -999), GENE1=np.arange(30) % 3)
    coded.T.to_csv("values.csv")
    LABELS.to_csv("labels.csv", index=False)
    corrections = {"missing": -999, "as_category": "GENE1", "header_row": 1, "decimal": ".", "keep": "batch"}
    dataset = dxlab.load("values.csv", labels="labels.csv", **corrections)
    assert np.isnan(dataset.inputs).sum() == 4 and dataset.schema.is_category.sum() == 2
    study = dxlab.train(dataset, models="logistic", repeats=1, folds=3)
    assert main(shlex.split(build_command(study))[1:]) == 0
    assert dxlab.open_study("repeated").dataset.fingerprint == dataset.fingerprint

    model, new = dxlab.load_model("repeated/model.zip"), coded.assign(batch="x")
    np.testing.assert_array_equal(model.predict_proba(new), model.predict_proba(new.replace(-999, np.nan)))
    assert len(read_table("values.csv", expected=list(VALUES))) == 30
