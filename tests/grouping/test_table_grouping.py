import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

import dxlab
from dxlab.cli import main
from dxlab.grouping.patients import list_alternatives
from dxlab.services.loading import read_labelled
from tests.clustered import simulate_table

pytestmark = pytest.mark.slow


def make_visits(patient_count=60, visit_count=4, seed=0, correlation=0.8, width=6):
    """A table with no identifier and with labels that are random by patient, and each row's patient."""
    rng = np.random.default_rng(seed)
    patients = np.arange(patient_count).repeat(visit_count)
    values = correlation**0.5 * rng.normal(size=(patient_count, width))[patients]
    values += (1 - correlation) ** 0.5 * rng.normal(size=values.shape)
    table = pd.DataFrame(values.round(3)).add_prefix("marker ")
    return table.assign(diagnosis=rng.permutation(np.arange(patient_count) % 2)[patients]), patients


def make_independent(row_count=300, seed=0):
    table, _ = make_visits(row_count, 1, seed)
    return table.assign(**{"marker 0": table["marker 0"] + table["diagnosis"]})


def count_split_patients(dataset, patients):
    return int((pd.Series(dataset.groups).groupby(np.asarray(patients)[dataset.samples - 1]).nunique() > 1).sum())


def assert_same_partition(actual, expected):
    assert pd.factorize(actual)[0].tolist() == pd.factorize(np.asarray(expected))[0].tolist()


@pytest.mark.parametrize("header", ["full_name", "SEQN", "Patienten-Nr", "患者编号", "animal"])
@pytest.mark.parametrize("template", ["{}", "73{:03d}", "Surname{0} Given{0}", "{:04d}", "AB-{}/x"])
def test_identifier_is_found_under_any_header_in_shuffled_rows(header, template):
    table, patients = make_visits()
    table.insert(3, header, [template.format(patient + 1) for patient in patients])
    shuffled = table.sample(frac=1, random_state=0)
    dataset = dxlab.load(shuffled)
    assert_same_partition(dataset.patients, patients[shuffled.index])
    assert dataset.patient_grouping.source == header
    assert header not in dataset.schema.names and header not in dataset.metadata


@settings(max_examples=40)
@given(st.integers(0, 10_000))
@example(6167)  # two patients have over nine visits, so their visit numbers have two digits
def test_simulated_identifier_groups_patients_and_keeps_measurements(seed):
    simulated = simulate_table(seed, is_clustered=True)
    if simulated.id_header is not None and simulated.description.endswith(("none", "first visit only")):
        dataset = dxlab.load(simulated.frame, target="diagnosis")
        assert count_split_patients(dataset, simulated.patients) == 0
        assert simulated.id_header not in dataset.schema.names
        assert set(simulated.measurements) <= set(dataset.schema.names)


def test_independent_tables_rarely_get_a_grouping_and_keep_their_measurements():
    tables = [simulate_table(seed, is_clustered=False) for seed in range(60)]
    loaded = [read_labelled(each.frame, target="diagnosis") for each in tables]
    assert sum(len(set(each.groups)) < len(each.groups) for each in loaded) <= 3
    assert all(set(a.measurements) <= set(b.schema.names) for a, b in zip(tables, loaded, strict=True))


@pytest.mark.parametrize("name", ["PT", "platelets", "score"])
def test_measurement_is_neither_identifier_nor_patient(name):
    table, rng = make_independent(), np.random.default_rng(1)
    values = {
        "PT": rng.integers(60, 100, 300) + 20 * table["diagnosis"],
        "platelets": rng.normal(250_000, 60_000, 300).round(-2),
        "score": (pd.Series(table["marker 0"]).rank(pct=True) * 100).round(),
    }
    table.insert(0, name, values[name])
    dataset = dxlab.load(table)
    assert name in dataset.schema.names and dataset.patient_count == 300


def test_age_at_yearly_visits_and_constant_height_stay_features():
    table, patients = make_visits(20, 10)
    rng = np.random.default_rng(0)
    table["age"] = rng.integers(30, 70, 20)[patients] + np.tile(np.arange(10), 20)
    table["height"] = rng.choice(np.arange(150, 195), 20, replace=False)[patients]
    dataset = dxlab.load(table.assign(nr=patients + 1))
    assert {"age", "height"} <= set(dataset.schema.names) and dataset.patient_grouping.source == "nr"


def test_crossed_identifier_without_shared_label_is_only_an_alternative():
    table, patients = make_visits()
    table = table.assign(nurse_id=np.random.default_rng(0).integers(100, 115, 240), record_id=patients + 500)
    labelled = read_labelled(table)
    assert_same_partition(labelled.patients, patients)
    assert [rival.key for rival in list_alternatives(labelled.search, labelled.selection)] == ["nurse_id", "none"]
    chosen = dxlab.load(table, patient="nurse_id")
    assert chosen.patient_count == 15
    assert any(finding.code == "repeated-patients" and not finding.is_handled for finding in chosen.findings)


def test_nested_identifiers_group_by_outer_level():
    table, families = make_visits(40, 6)
    dataset = dxlab.load(table.assign(patient_id=np.arange(240) // 2, kin=[f"F{each}" for each in families]))
    assert dataset.patient_count == 120 and count_split_patients(dataset, families) == 0


def test_crossing_groupings_that_both_share_the_label_ask_the_user():
    table, patients = make_visits(120, 4)
    plates = np.random.default_rng(0).integers(12, size=480) + 12 * table["diagnosis"]
    table = table.assign(who=[f"W{each}" for each in patients], tray=[f"T{each}" for each in plates])
    with pytest.raises(dxlab.InputError, match="'who', 'tray'.*--patient"):
        dxlab.load(table)
    assert dxlab.load(table, patient="who").patient_count == 120


def test_cell_table_is_grouped_by_image_and_not_by_object_number():
    table, images = make_visits(12, 25, correlation=0.5)
    dataset = dxlab.load(table.assign(ImageNumber=images + 1, ObjectNumber=np.tile(np.arange(1, 26), 12)))
    assert_same_partition(dataset.patients, images)
    assert not {"ImageNumber", "ObjectNumber"} & set(dataset.schema.names)


def test_three_record_ids_give_three_patients():
    table, patients = make_visits(3, 12)
    assert dxlab.load(table.assign(record_id=np.array([100, 220, 304])[patients])).patient_count == 3


def test_shared_first_names_do_not_group_and_phone_is_not_a_feature():
    rng = np.random.default_rng(0)
    table = make_independent(100).assign(record_id=np.arange(1, 101), first_name=[f"n{i % 97}x" for i in range(100)])
    dataset = dxlab.load(table.assign(phone=rng.integers(5_550_000_000, 5_560_000_000, 100)))
    assert (dataset.patient_count, dataset.patient_grouping.source) == (100, "record_id")
    assert dataset.schema.names == [f"marker {index}" for index in range(6)]


def test_subject_numbers_restarting_per_site_are_distinguished():
    table, patients = make_visits(120, 4)
    dataset = dxlab.load(table.assign(subject=patients % 40 + 1, site=np.array(["a", "b", "c"])[patients // 40]))
    assert_same_partition(dataset.patients, patients)


@pytest.mark.parametrize("options", [{}, {"patient": "nr"}])
def test_identifier_on_first_visit_only_is_forward_filled(options):
    table, patients = make_visits()
    dataset = dxlab.load(table.assign(nr=pd.Series(patients + 1).mask(np.arange(240) % 4 > 0)), **options)
    assert_same_partition(dataset.patients, patients)
    assert any("filled down" in finding.message for finding in dataset.findings)


def test_merged_cells_are_forward_filled(tmp_path):
    table, patients = make_visits(20, 3)
    workbook = Workbook()
    sheet = workbook.active
    for row in [[], [None, "nr", *table], *([None, p + 1, *v] for p, v in zip(patients, table.values, strict=True))]:
        sheet.append(row)
    for top in range(3, 63, 3):
        for column in (2, 9):  # the identifier and the diagnosis
            sheet.merge_cells(start_row=top, end_row=top + 2, start_column=column, end_column=column)
    workbook.save(tmp_path / "merged.xlsx")
    dataset = dxlab.load(tmp_path / "merged.xlsx")
    assert dataset.patients.tolist() == [str(patient + 1) for patient in patients]
    assert dataset.labels.tolist() == table["diagnosis"].tolist()


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_blank_identifiers_do_not_create_patients(is_shuffled):
    table, patients = make_visits(correlation=0.97)
    table = table.assign(patient=pd.Series(patients + 1).mask(np.arange(240) % 11 == 0))
    table = table.sample(frac=1, random_state=0) if is_shuffled else table
    dataset = dxlab.load(table)
    assert (len(dataset), dataset.patient_count) == (240, 60)
    assert count_split_patients(dataset, patients[table.index]) == 0
    assert any("blank in 22 rows" in finding.message for finding in dataset.findings)


@pytest.mark.parametrize("is_sorted_by_class", [False, True])
def test_adjacent_rows_without_identifier_get_contiguous_folds(is_sorted_by_class):
    table, patients = make_visits(80, 5, correlation=0.65)
    table = table.sort_values("diagnosis", kind="stable") if is_sorted_by_class else table
    dataset = dxlab.load(table)
    assert (dataset.patient_grouping.method, dataset.patient_grouping.source) == ("inferred", "row order")
    assert count_split_patients(dataset, patients[table.index]) <= 6
    honest, leaky = (dxlab.train(d, models="forest", repeats=1) for d in (dataset, dxlab.load(table, patient="none")))
    assert honest.estimate["auc_low"] < 0.5 < leaky.estimate["auc_low"]


def test_shuffled_visits_without_identifier_are_grouped_by_constant_values():
    table, patients = make_visits(120, 4, correlation=0.4)
    rng = np.random.default_rng(0)
    table = table.assign(age=rng.integers(20, 85, 120)[patients], height=rng.integers(150, 195, 120)[patients])
    shuffled = table.sample(frac=1, random_state=0)
    dataset = dxlab.load(shuffled)
    assert count_split_patients(dataset, patients[shuffled.index]) == 0 and dataset.patient_count > 110
    assert {"age", "height"} <= set(dataset.schema.names)


@pytest.mark.parametrize("keys", [["diagnosis"], ["marker 0"], ["diagnosis", "marker 1"], ["site", "diagnosis"]])
@pytest.mark.parametrize("seed", range(3))
def test_sorted_independent_rows_are_not_grouped(keys, seed):
    table = make_independent(seed=seed)
    table["marker 2"] += table["marker 0"] + table["marker 1"]
    table["site"] = np.array(["a", "b", "c"])[np.arange(300) % 3]
    table["marker 3"] += np.arange(300) % 3
    assert dxlab.load(table.sort_values(keys)).patient_grouping.method == "none"


def test_check_reports_grouping_and_alternatives(tmp_path, capsys):
    table, patients = make_visits()
    table.assign(Tier=[f"T{each}" for each in patients]).to_csv(tmp_path / "t.csv", index=False)
    main(["check", str(tmp_path / "t.csv"), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert (report["patients"], report["grouping"]["source"]) == (60, "Tier")
    assert "same class in 100% of pairs" in report["grouping"]["evidence"]
    assert [(rival["key"], rival["group_count"]) for rival in report["grouping"]["rivals"]] == [("none", 240)]


def test_real_recordings_are_grouped_under_any_header_and_without_one(real_data):
    table = pd.read_csv(real_data / "tables" / "parkinsons.csv")
    people = table["name"].str.rpartition("_")[0]
    for ids in (table["name"], people, pd.factorize(people)[0] + 1):
        assert_same_partition(dxlab.load(table.drop(columns="name").assign(Nummer=ids)).patients, people)
    anonymous = dxlab.load(table.drop(columns="name"))
    assert dxlab.train(anonymous, models="forest", repeats=2).estimate["auc"] < 0.9


def rank_patients_within_classes(table, patients):
    return pd.Series(patients).groupby(table["diagnosis"]).rank(method="dense").astype(int)


@pytest.mark.parametrize(
    "build_columns",
    [
        lambda table, patients: {"Kod": rank_patients_within_classes(table, patients)},
        lambda table, patients: {"Kod": [f"{100 + p}.{row % 4 + 1}" for row, p in enumerate(patients)]},
        lambda table, patients: {"Kod": 110101199003070000 + patients},
        lambda table, patients: {"Kod": [f"{p + 1:0{row % 2 * 5}}" for row, p in enumerate(patients)]},
        lambda table, patients: {
            "a": np.array(list("abcdefgh"))[patients % 8],
            "b": np.array(list("stuvwxyz"))[patients // 8],
        },
    ],
    ids=["restarts in each class", "visit as a decimal", "18 digits", "mixed padding", "two name columns"],
)
def test_unusual_identifiers_group_shuffled_patients(tmp_path, build_columns):
    table, patients = make_visits()
    shuffled = table.assign(**build_columns(table, patients)).sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "t.csv", index=False)
    dataset = dxlab.load(tmp_path / "t.csv", target="diagnosis")
    assert count_split_patients(dataset, patients[shuffled.index]) == 0 and dataset.patient_count >= 30


def test_visits_ordered_by_round_are_grouped():
    table, patients = make_visits(correlation=0.6)
    stacked = table.iloc[np.argsort(np.arange(240) % 4, kind="stable")]
    assert_same_partition(dxlab.load(stacked).patients, patients[stacked.index])


def test_grouping_detects_few_or_unequally_sized_patients():
    table, patients = make_visits(8, 30)
    lettered = table.assign(Kod=np.array(list("ABCDEFGH"))[patients]).sample(frac=1, random_state=0)
    assert dxlab.load(lettered).patient_count == 8
    table, patients = make_visits(102, 60)
    unequal = table.assign(Kod=13 * patients + 1000)[(patients < 2) | (np.arange(len(table)) % 60 == 0)]
    assert dxlab.load(unequal.sample(frac=1, random_state=0)).patient_count == 102


@pytest.mark.parametrize("mark", ['"', "idem", "同上", "0"])
def test_ditto_marks_are_forward_filled(mark):
    table, patients = make_visits()
    ids = pd.Series([f"{patient + 1}" for patient in patients]).mask(np.arange(240) % 4 > 0, mark)
    assert_same_partition(dxlab.load(table.assign(patient_id=ids)).patients, patients)


def test_identifier_on_unlabelled_first_visit_is_forward_filled():
    table, patients = make_visits()
    is_first = np.arange(240) % 4 == 0
    table = table.assign(
        patient_id=np.where(is_first, patients + 1, np.nan), diagnosis=table["diagnosis"].mask(is_first)
    )
    assert_same_partition(dxlab.load(table).patients, patients[~is_first])


def test_predictive_category_and_sorted_measurement_stay_features():
    table, rng = make_independent(600), np.random.default_rng(0)
    codes = rng.integers(30, size=600)
    table["diagnosis"] = (rng.random(600) < rng.beta(0.7, 0.7, 30)[codes]).astype(int)
    table = table.assign(mutation=[f"p.R{100 + 7 * code}H" for code in codes])
    table["platelets"] = np.sort(rng.choice(250_000, 600, replace=False)) + 150_000
    dataset = dxlab.load(table, target="diagnosis")
    assert dataset.patient_count == 600 and {"mutation", "platelets"} <= set(dataset.schema.names)


def test_empty_patient_column_is_named():
    with pytest.raises(dxlab.InputError, match="'patient_id' is empty"):
        dxlab.load(make_independent().assign(patient_id=np.nan), patient="patient_id")


@pytest.mark.parametrize("name", ["mammographic", "tissue"])
def test_training_parts_of_clean_real_tables_get_no_grouping(name, real_data):
    """Equal age and margin share a class by the margin alone, and tissue types form a few long runs."""
    table = pd.read_csv(real_data / "panel" / f"{name}.csv")
    for fold in range(5):
        part = table[table["fold"] != fold].drop(columns="fold")
        assert read_labelled(part, target="y").patient_grouping.method == "none"


def test_equal_age_and_predictive_grade_do_not_identify_a_patient():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        grade = rng.choice(5, 800, p=[0.4, 0.03, 0.13, 0.3, 0.14])
        table = pd.DataFrame({"age": rng.normal(50 + 3 * grade, 13).round(), "grade": grade})
        is_typical = rng.random(800) < 0.8
        typical_shapes = np.where(grade > 0, 3, rng.integers(2, size=800))
        table["shape"] = np.where(is_typical, typical_shapes, rng.integers(4, size=800))
        table["density"] = (rng.random(800) < 0.9).astype(int)
        table["diagnosis"] = (rng.random(800) < np.where(grade == 0, 0.1, 0.7)).astype(int)
        assert read_labelled(table, target="diagnosis").patient_grouping.method == "none"
