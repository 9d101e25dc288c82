"""Files in which a row is not a sample: the long format, REDCap, grouped headers, GEO and MaxQuant."""

import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dxlab
from dxlab.cli import main
from dxlab.io.tables.reading import parse_table, read_table
from dxlab.reporting.command import build_command

IDS = [f"S{index:02d}" for index in range(30)]
CLASSES = ["healthy", "sick"] * 15
SICK = np.arange(30) % 2
WIDE = pd.DataFrame(
    (np.random.default_rng(0).normal([3, 10, 40, 140], [0.5, 1, 4, 9], (30, 4)) + SICK[:, None]).round(2),
    IDS,
    ["IL6", "TNF", "CRP", "Sodium"],
)
LABELS = pd.DataFrame({"sample": IDS, "diagnosis": CLASSES})


def make_long_table(sample="SampleID", key="Assay", value="NPX"):
    long = WIDE.rename_axis(index=sample, columns=key).stack().rename(value).reset_index()
    return long.assign(diagnosis=np.repeat(CLASSES, 4))


def train_study(source, **options):
    return dxlab.train(dxlab.load(source, **options), models="logistic", repeats=1, folds=3)


def assert_equals_wide(dataset):
    assert dataset.schema.names == list(WIDE) and dataset.labels.tolist() == SICK.tolist()
    np.testing.assert_allclose(dataset.inputs, WIDE)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0, 0.2))
def test_pivot_equals_pandas_for_any_order_and_missing_rows(seed, missing_fraction):
    long = make_long_table().sample(frac=1 - missing_fraction, random_state=seed)
    actual = read_table(long).to_frame().set_index("SampleID")
    expected = long.pivot(index="SampleID", columns="Assay", values="NPX")
    np.testing.assert_array_equal(actual.loc[expected.index, expected.columns], expected)


@pytest.mark.parametrize("order", [["Probe"], ["Größe"]])
def test_long_format_is_recognised_under_unknown_headings(order):
    long = make_long_table("Probe", "Größe", "Zahl").sort_values(order, kind="stable")
    dataset = dxlab.load(long)
    np.testing.assert_allclose(pd.DataFrame(dataset.inputs, columns=dataset.schema.names)[list(WIDE)], WIDE)


@pytest.mark.parametrize("seed", range(20))
def test_repeated_visits_are_not_pivoted(seed):
    rng = np.random.default_rng(seed)
    visits = pd.DataFrame({"patient_id": np.repeat(IDS, 4), "visit": ["base", "m1", "m3", "m6"] * 30})
    visits["urine protein"] = rng.choice(["neg", "trace", "high"], 120)
    for index in range(1 + seed % 3):
        visits[f"marker {index}"] = rng.normal(size=30).repeat(4) + rng.normal(size=120)
    assert len(read_table(visits.assign(dx=np.repeat(CLASSES, 4)))) == 120


def test_laboratory_export_keeps_units_and_splits_visits_by_date():
    first = make_long_table("patient_id", "test", "result").assign(date="2024-01-05")
    first = first.assign(unit=["pg/mL", "pg/mL", "mg/L", "mmol/L"] * 30, low=[0, 5, 0, 135] * 30)
    long = pd.concat([first, first[:40].assign(date="2024-03-01", result=first["result"][:40] + 1)], ignore_index=True)
    dataset = dxlab.load(long)
    assert [feature.title for feature in dataset.schema.features][2:] == ["CRP (mg/L)", "Sodium (mmol/L)"]
    np.testing.assert_allclose(dataset.inputs, np.vstack([WIDE, WIDE[:10] + 1]))
    assert dataset.patient_count == 30
    long.loc[6, "unit"] = "mg/dL"
    with pytest.raises(dxlab.InputError, match="mg/dL in data row 7"):
        dxlab.load(long)


def test_replicates_are_averaged():
    long = make_long_table("Sample Name", "Target Name", "CT")
    assert_equals_wide(dxlab.load(pd.concat([long.assign(CT=long["CT"] + offset) for offset in (-0.3, 0.1, 0.2)])))


def test_spectrum_gets_a_feature_for_each_frequency_and_part():
    frame = pd.DataFrame({"specimen": np.repeat(IDS, 4), "f": [100, 1000, 10_000, 100_000] * 30})
    frame = frame.assign(re=WIDE.to_numpy().ravel(), im=-WIDE.to_numpy().ravel() / 2, diagnosis=np.repeat(CLASSES, 4))
    dataset = dxlab.load(frame)
    assert dataset.schema.names[::3] == ["re 100", "re 100000", "im 10000"]
    np.testing.assert_allclose(dataset.inputs, np.hstack([WIDE, -WIDE / 2]))


def test_saved_model_pivots_one_new_patient_and_reads_wide_files(tmp_path):
    long = make_long_table().assign(LOD=np.random.default_rng(1).random(120))
    model = dxlab.load_model(train_study(long).folder / "model.zip")
    expected = model.predict_proba(WIDE)
    np.testing.assert_allclose(model.predict_batch(long[4:8]).probabilities, expected[1:2])
    partial = model.predict_batch(long[4:7])
    np.testing.assert_allclose(partial.probabilities, model.predict_proba(WIDE[1:2].assign(Sodium=np.nan)))
    assert partial.table["SampleID"].tolist() == ["S01"] and partial.flags.tolist() == ["missing: Sodium"]
    wide_model = train_study(WIDE.assign(diagnosis=CLASSES)).model()
    np.testing.assert_allclose(wide_model.predict_batch(long).probabilities, wide_model.predict_proba(WIDE))


def test_reshaping_can_be_undone_and_the_model_follows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_long_table().to_csv("long.csv", index=False)
    study = train_study("long.csv", reshape=False)
    assert len(study.dataset) == len(study.model().predict_batch("long.csv")) == 120
    assert main(shlex.split(build_command(study))[1:]) == 0
    assert dxlab.open_study("repeated").dataset.fingerprint == study.dataset.fingerprint


def test_rare_analyte_does_not_reach_the_model():
    long = make_long_table()
    assert_equals_wide(dxlab.load(pd.concat([long, long[:1].assign(Assay="HIV load")])))


def test_redcap_values_reach_the_rows_of_their_record_and_event():
    text = (
        "record_id,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,"
        "age,sym___1,sym___2,weight,crp,labs_complete,diagnosis\n"
    )
    for record in range(12):
        text += (
            f"{record},base_arm_1,,,{40 + record},{record % 2},0,{70 + record},,,\n"
            f"{record},base_arm_1,labs,1,,0,0,,{record}.1,2,\n"
            f"{record},base_arm_1,labs,2,,0,0,,{record}.2,2,\n"
            f"{record},month_3_arm_1,,,,0,0,{80 + record},,,\n"
            f"{record},end_arm_1,,,,0,0,,,,{record % 2}\n"
        )
    table = parse_table(text.encode(), "t.csv")
    frame = table.to_frame().drop(columns="redcap_event_name")
    assert len(frame) == 36 and table.structure_columns == ("redcap_event_name",)
    expected = [[1, 41, 1, 0, 71, 1.1, 1], [1, 41, 1, 0, 71, 1.2, 1], [1, 41, 1, 0, 81, np.nan, 1]]
    np.testing.assert_array_equal(frame[3:6], expected)


def test_saved_model_joins_one_redcap_record_as_in_training():
    rows = [
        row
        for index in range(30)
        for row in (
            {"record_id": index, "redcap_repeat_instance": None, "age": 30 + index, "diagnosis": CLASSES[index]},
            *({"record_id": index, "redcap_repeat_instance": n, "crp": WIDE.iloc[index, 0] + n / 9} for n in (1, 2)),
        )
    ]
    frame = pd.DataFrame(rows)
    study = train_study(frame)
    actual = study.model().predict_batch(frame[3:6]).probabilities
    np.testing.assert_allclose(actual, study.model().predict_proba(study.dataset.inputs[2:4]))


@pytest.mark.parametrize(
    "header",
    [
        "Patient,Admission,,Day 3,,Diagnosis\n,CRP,Urea,CRP,Urea,\n",
        ",Admission,,Day 3,,\nPatient,CRP,Urea,CRP,Urea,Diagnosis\n",
        "Our cohort\n\nPatient,Admission,Admission,Day 3,Day 3,Diagnosis\nPatient,CRP,Urea,CRP,Urea,Diagnosis\n",
    ],
)
def test_two_header_rows_are_joined(header):
    table = parse_table((header + WIDE.assign(d=CLASSES).to_csv(header=False)).encode(), "t.csv")
    assert list(table.columns) == ["Patient", "Admission CRP", "Admission Urea", "Day 3 CRP", "Day 3 Urea", "Diagnosis"]
    np.testing.assert_array_equal(table.to_frame().iloc[:, 1:5], WIDE)


def test_row_of_units_gives_the_units():
    text = "id,a,b,c,d\n,pg/mL,[pg/mL],mg/L,serum\n" + WIDE.to_csv(header=False)
    assert [column.unit for column in parse_table(text.encode(), "t.csv").columns.values()][1:] == [
        *("pg/mL", "pg/mL", "mg/L", "")
    ]


def format_geo_file(kind):
    ids = [f"GSM{100 + index}" for index in range(30)]
    matrix = WIDE.set_axis(ids).T.rename_axis("ID_REF")
    if kind == "matrix":
        fields = {"geo_accession": ids, "characteristics_ch1": [f"disease state: {each}" for each in CLASSES]}
        lines = ["\t".join([f"!Sample_{name}", *(f'"{v}"' for v in values)]) for name, values in fields.items()]
        table = matrix.to_csv(sep="\t")
        return (
            '!Series_title\t"a = b"\n\n'
            + "\n".join(lines)
            + f"\n!series_matrix_table_begin\n{table}!series_matrix_table_end\n"
        )
    if kind == "data set":
        text = "^DATABASE = Geo\n^DATASET = GDS1\n"
        for index, name in enumerate(CLASSES[:2]):
            text += f"^SUBSET = GDS1_{index}\n!subset_description = {name}\n"
            text += f"!subset_sample_id = {','.join(ids[index::2])}\n!subset_type = disease state\n"
        table = matrix.assign(IDENTIFIER="g")[["IDENTIFIER", *ids]].to_csv(sep="\t")
        return f"{text}#ID_REF = probe\n!dataset_table_begin\n{table}!dataset_table_end\n"
    text = "^SERIES = GSE1\n^PLATFORM = GPL1\n!platform_table_begin\nID\tSymbol\nIL6\tx\n!platform_table_end\n"
    for index, sample in enumerate(ids):
        table = matrix[sample].rename("VALUE").to_frame().assign(ABS_CALL="P")[:: -1 if index else 1].to_csv(sep="\t")
        text += f"^SAMPLE = {sample}\n!Sample_characteristics_ch1 = disease state: {CLASSES[index]}\n"
        text += (
            f"!Sample_characteristics_ch1 = sex: {'FM'[index % 3 % 2]}\n!sample_table_begin\n{table}!sample_table_end\n"
        )
    return text


@pytest.mark.parametrize("kind", ["matrix", "data set", "series"])
def test_geo_file_opens_with_its_classes(kind, tmp_path):
    (tmp_path / "t.soft").write_text(format_geo_file(kind))
    assert_equals_wide(dxlab.load(tmp_path / "t.soft"))


def test_geo_file_without_measurements_says_so():
    text = '!Series_title\t"a"\n!Sample_geo_accession\t"GSM1"\n!series_matrix_table_begin\n"ID_REF"\t"GSM1"\n'
    with pytest.raises(dxlab.InputError, match="holds no measurements"):
        parse_table(text.encode(), "t.txt")


def test_maxquant_gives_lfq_intensities_without_decoys(tmp_path):
    proteins = pd.concat([WIDE.T, WIDE.T[:1].rename(index={"IL6": "REV__1"})]).rename_axis("Protein IDs")
    frame = pd.concat([(2 * proteins).add_prefix("Intensity "), proteins.add_prefix("LFQ intensity ")], axis=1)
    frame.assign(Peptides=3, Reverse=[""] * 4 + ["+"]).to_csv(tmp_path / "proteinGroups.txt", sep="\t")
    assert_equals_wide(dxlab.load(tmp_path / "proteinGroups.txt", labels=LABELS))


@pytest.mark.parametrize("annotation", ["call", "p-value"])
def test_annotation_columns_are_not_samples_and_chance_extremes_are_not_flagged(annotation, tmp_path):
    rng = np.random.default_rng(0)

    def write_matrix(name, values):
        parts = {"gene": [f"g{index}" for index in range(400)], "Length": rng.integers(200, 9000, 400)}
        for sample, row in zip(IDS, values, strict=True):
            parts[sample] = row
            parts[f"{sample} {annotation}"] = rng.choice(["A", "P"], 400) if annotation == "call" else rng.random(400)
        pd.DataFrame(parts).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    model = train_study(write_matrix("a.csv", rng.normal(8, 1, (30, 400))), labels=LABELS).model()
    new = rng.normal(8, 1, (30, 400))
    new[4] += 3
    batch = model.predict_batch(write_matrix("b.csv", new))
    np.testing.assert_allclose(batch.values, new)
    assert np.flatnonzero(batch.flags != "").tolist() == [4]


def test_sodium_and_ids_typed_once_survive_the_pivot():
    long = make_long_table().replace("Sodium", "Na")
    long.loc[long.index % 4 > 0, ["SampleID", "diagnosis"]] = None
    dataset = dxlab.load(long.assign(comparator=np.where(long.index % 12 == 2, "<", None)))
    assert dataset.schema.names == ["IL6", "TNF", "CRP", "Na"]
    np.testing.assert_allclose(dataset.inputs, WIDE)


def test_missing_code_is_not_averaged_and_words_that_disagree_are_missing():
    long = make_long_table()
    assert_equals_wide(dxlab.load(pd.concat([long, long[2:40:4].assign(NPX=-999)])))
    words = long[::4].assign(Assay="HIV", NPX="negative")
    table = read_table(pd.concat([long, words, words[:1].assign(NPX="positive"), words[1:2]]))
    assert table["HIV"].to_strings().tolist() == ["", *["negative"] * 29]


@pytest.mark.parametrize("heading", ["Panel", "unit"])
def test_analytes_of_one_name_stay_apart(heading):
    long = make_long_table().replace("TNF", "IL6").assign(**{heading: ["mg/L", "g/dL", "mg/L", "g/dL"] * 30})
    study = train_study(long)
    assert study.dataset.schema.names == ["IL6 [mg/L]", "IL6 [g/dL]", "CRP", "Sodium"]
    np.testing.assert_allclose(study.dataset.inputs, WIDE)
    np.testing.assert_array_equal(study.model().predict_batch(long[1:4]).values, [[np.nan, *WIDE.iloc[0, 1:]]])


def test_visits_with_a_test_and_a_value_are_not_pivoted():
    rng = np.random.default_rng(0)
    visits = pd.DataFrame(rng.normal(size=(90, 3)), columns=["value", "bmi", "sbp"])
    visits = visits.assign(patient_id=np.repeat(IDS, 3), diagnosis=np.repeat(CLASSES, 3))
    for tests in (["treadmill", "bicycle", "dobutamine"] * 30, rng.choice(["treadmill", "bicycle", "step"], 90)):
        assert len(read_table(visits.assign(test=tests))) == 90


def test_saved_model_scores_each_visit_of_a_new_patient():
    long = make_long_table().assign(date="2024-01-05")
    model = train_study(long).model()
    new = pd.concat([long[:4], long[4:8].assign(SampleID="S00", date="2025-05-01")])
    np.testing.assert_allclose(model.predict_batch(new).values, WIDE[:2])


def test_redcap_record_is_the_patient_without_any_resemblance():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"no": np.arange(90) // 3, "redcap_event_name": ["a", "b", "c"] * 30})
    assert dxlab.load(frame.assign(x=rng.normal(size=90), diagnosis=rng.integers(2, size=90))).patient_count == 30


def test_numbered_subheader_is_joined_and_a_title_is_not():
    body = WIDE.assign(d=CLASSES).to_csv(header=False)
    table = parse_table(("id,Glucose,,Insulin,,class\n,0,120,0,120,\n" + body).encode(), "t.csv")
    assert list(table.columns)[1:5] == ["Glucose 0", "Glucose 120", "Insulin 0", "Insulin 120"] and len(table) == 30
    table = parse_table((",Patient: A Name,,DOB 1950-01-02,,\nid,CRP,WBC,CRP,WBC,class\n" + body).encode(), "t.csv")
    assert list(table.columns)[1:5] == ["CRP", "WBC", "CRP_2", "WBC_2"]
    table = parse_table((",,,1,2,\nid,CRP,WBC,CRP,ALT,class\n" + body).encode(), "t.csv")
    assert list(table.columns)[1:5] == ["CRP", "WBC", "CRP_2", "ALT"]


def test_first_patient_with_pending_results_is_no_row_of_units():
    text = "id,a,b,c,d,class\nS99,pending,pending,pending,pending,sick\n" + WIDE.assign(d=CLASSES).to_csv(header=False)
    assert len(parse_table(text.encode(), "t.csv")) == 31


def test_redcap_export_opens_with_moved_columns_respelled_headings_and_units():
    text = "crp,Redcap Repeat Instance,diagnosis,Record Id\n(mg/L),,,\n-,-,,\n"
    text += "".join(f",,{index % 2},{index}\n1.5,1,,{index}\n2.5,2,,{index}\n" for index in range(9))
    table = parse_table(text.encode(), "t.csv")
    assert table["crp"].unit == "mg/L" and table["diagnosis"].numbers.tolist() == [0, 0, 1, 1] * 4 + [0, 0]


def test_measured_frequencies_are_rounded_into_one_axis():
    frequencies = np.tile([0.1, 12.589, 1000, 25_119], 30) * np.random.default_rng(0).normal(1, 1e-4, 120)
    frame = make_long_table().drop(columns="Assay").rename(columns={"NPX": "Z"}).assign(**{"freq/Hz": frequencies})
    study = train_study(frame)
    assert study.dataset.schema.names == ["Z 0.1", "Z 12.6", "Z 1000", "Z 25100"]
    np.testing.assert_array_equal(study.model().predict_batch(frame[4:8]).values, WIDE[1:2])
