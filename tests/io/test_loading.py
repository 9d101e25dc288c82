import numpy as np
import pytest

import dxlab
from benchmarks.table_files import REAL, check_real
from dxlab.datasets.classes import infer_positive_class
from tests.simulated import make_clinic_table


def get_finding_codes(dataset):
    return {finding.code for finding in dataset.findings}


def test_column_roles_are_inferred():
    dataset = dxlab.load(make_clinic_table())
    assert (dataset.target, dataset.classes, dataset.patient_count) == ("diagnosis", ("healthy", "sick"), 45)
    assert dataset.schema.names == ["Glucose [mg/dL]", "Leptin, µg", "Age", "Therapy"]
    assert get_finding_codes(dataset) == {"repeated-patients"}
    assert not dxlab.load(make_clinic_table(), patient="patient_id").findings


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        (("0", "1"), "1"),
        (("Yes", "No"), "Yes"),
        (("benign", "malignant"), "malignant"),
        (("ckd", "notckd"), "ckd"),
        (("cancer", "control"), "cancer"),
        (("normal", "non-normal"), "non-normal"),
        (("not healthy", "healthy"), "not healthy"),
        (("1", "2"), None),
        (("2", "4"), None),
        (("f", "m"), None),
        (("benign", "normal"), None),
    ],
)
def test_positive_class_is_inferred_only_from_unambiguous_names(classes, positive):
    assert infer_positive_class(classes) == positive


def test_labels_1_and_2_require_explicit_positive_class():
    table = make_clinic_table(classes=(1, 2))
    with pytest.raises(dxlab.InputError, match="positive class"):
        dxlab.load(table)
    assert (dxlab.load(table, positive=1).labels == (table["diagnosis"] == 1)).all()


def test_multiple_positive_classes_are_merged_against_rest():
    table = make_clinic_table(classes=("a", "b", "c"))
    assert len(dxlab.load(table).classes) == 3
    assert (dxlab.load(table, positive="A, c").labels == (table["diagnosis"] != "b")).all()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Case #", np.arange(90) * 3),
        ("whatever", np.arange(90)[::-1]),
        ("SampleID", np.arange(90) * 7),
        ("vial", [f"{i * 37 % 911:04d}" for i in range(90)]),
        ("tube", [f"T{i}x" for i in range(90)]),
    ],
)
def test_identifiers_are_excluded_unless_kept(name, values):
    table = make_clinic_table().assign(**{name: values})
    assert name not in dxlab.load(table).schema.names
    assert name in dxlab.load(table, keep=name).schema.names


@pytest.mark.parametrize("name", ["Patient age", "lipid", "Platelets", "number of nodes"])
def test_measurements_are_not_detected_as_identifiers(name):
    table = make_clinic_table().assign(**{name: np.random.default_rng(0).integers(20, 400_000, 90)})
    assert name in dxlab.load(table).schema.names


def test_id_with_visit_suffix_identifies_patient():
    table = make_clinic_table()
    table["patient_id"] = "S" + table["patient_id"] + np.tile(["_1", "_2"], 45)
    assert dxlab.load(table.rename(columns={"patient_id": "name"})).patient_count == 45


def test_duplicate_rows_share_group_across_patients():
    table = make_clinic_table()
    table.iloc[10, 1:5] = table.iloc[0, 1:5]
    dataset = dxlab.load(table)
    assert len(set(dataset.groups[[0, 1, 10, 11]])) == 1
    assert len(set(dataset.groups)) == 44
    assert "duplicate-samples" in get_finding_codes(dataset)


def test_low_cardinality_rows_matching_by_chance_are_not_duplicates():
    table = make_clinic_table(200, 1)[["Therapy", "diagnosis"]]
    assert len(set(dxlab.load(table).groups)) == 200


def test_column_duplicating_target_is_excluded():
    table = make_clinic_table()
    dataset = dxlab.load(table.assign(ward=(table["diagnosis"] == "sick") + 3), target="diagnosis")
    assert "ward" not in dataset.schema.names
    assert "target-leak" in get_finding_codes(dataset)


def test_unlabelled_rows_are_counted_and_row_numbers_are_preserved():
    table = make_clinic_table()
    table.loc[1, "diagnosis"] = None
    dataset = dxlab.load(table)
    assert dataset.samples[:3].tolist() == [1, 3, 4]
    assert "skipped-samples" in get_finding_codes(dataset)


def test_locale_corrupted_numbers_abort_loading(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n23.5,0\n2.069.049.454,1\n21.1,0\n")
    with pytest.raises(dxlab.InputError, match=r"t\.csv.*'2\.069\.049\.454' in data row 2"):
        dxlab.load(tmp_path / "t.csv")


@pytest.mark.parametrize("file", REAL)
def test_real_tables_load_as_expected(real_data, file):
    check_real(real_data / "tables", file)


@pytest.mark.parametrize(
    ("file", "patients"), [("breast-cancer-wisconsin.data", 645), ("parkinsons.csv", 32), ("kidney_disease.csv", 400)]
)
def test_real_tables_have_expected_patient_counts(real_data, file, patients):
    target, positive, *_ = REAL[file]
    assert dxlab.load(real_data / "tables" / file, target=target, positive=positive).patient_count == patients
