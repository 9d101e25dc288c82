"""Cells that hold more than a plain number: units, flags, pairs, labels and ids."""

import io
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from dxlab.checks.duplicate_samples import find_duplicate_rows
from dxlab.cli import main
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reading import parse_table, read_table
from dxlab.utils.units import normalize_unit

RNG = np.random.default_rng(0)
SICK = np.arange(80) % 2
CLINIC = pd.DataFrame(
    {
        "glucose": (5 + SICK + RNG.normal(0, 0.6, 80)).round(1),
        "crp": RNG.lognormal(size=80).round(2),
        "diagnosis": np.where(SICK, "sick", "healthy"),
    }
)


def parse_column(cells, name="x", **options):
    text = f"{name};diagnosis\n" + "".join(f"{cell};{index % 2}\n" for index, cell in enumerate(cells))
    return parse_table(text.encode(), "t.csv", options=ReadOptions(header_row=1, **options))


def train_model(source, **options):
    return dxlab.train(dxlab.load(source, **options), models="logistic", repeats=1, folds=3).model()


@given(
    st.lists(st.integers(1, 99_999), min_size=3, max_size=12),
    st.sampled_from(["mmol/L", "kg", "µg/dL", "10^9/L", "x10^3/uL", "mm Hg", "°C", "mL/min/1.73m2", "Jahre", "岁"]),
    st.sampled_from(".,"),
)
def test_number_with_unit_is_read_with_its_unit(hundredths, unit, mark):
    cells = [f"{value / 100:.2f} {unit}".replace(".", mark, 1) for value in hundredths]
    column = parse_column(cells)["x"]
    assert (column.kind, column.unit, column.other_units) == ("number", unit, "")
    np.testing.assert_allclose(column.numbers, np.array(hundredths) / 100)


def test_flags_are_not_units():
    column = parse_column(["10.1 H", "3.2 L", "5.5", "11.0*", "12.5 (H)", "2.0↓", "<0.5 L", "H 13.5", "9.9H"])["x"]
    assert column.numbers.tolist() == [10.1, 3.2, 5.5, 11, 12.5, 2, 0.5, 13.5, 9.9] and not column.unit
    column = parse_column(["4.8 mmol/L", "10.1 mmol/l H", "2.1 L mmol/L", "5.0mmol/L"])["x"]
    assert (column.numbers.tolist(), column.unit, column.other_units) == ([4.8, 10.1, 2.1, 5], "mmol/L", "")
    assert parse_column(["3.1 L", "4.2 L", "2.9 L"])["x"].unit == "L"


@pytest.mark.parametrize(
    "cells",
    [
        ["1 mild", "2 moderate", "3 severe"],
        ["1023A", "1024A", "1025L"],
        ["1st", "2nd", "3rd", "4th"],
        ["2a", "2b", "3a"],
        ["1+", "2+", "3+"],
        ["0/0", "0/1", "1/1"],
        ["1/40", "1/80", "1/160", "1/320", "1/640"],
        [f"{100 + 17 * index}/{15 + index % 6}" for index in range(20)],
        [f"{1 + index % 12}/{2001 + index}" for index in range(20)],
    ],
)
def test_codes_that_start_with_a_digit_stay_categories(cells):
    table = parse_column(cells * 3)
    assert list(table.columns) == ["x", "diagnosis"] and table["x"].kind == "category"


def test_spellings_of_a_unit_are_equal_and_prefixes_are_not():
    for spellings in (["µg/L", "ug/l", "mcg/L"], ["x10^9/L", "10*9/l"], ["kOhm", "kΩ"], ["yrs", "yr"]):
        assert len(set(map(normalize_unit, spellings))) == 1
    assert len(set(map(normalize_unit, ["mΩ", "MΩ", "Ω", "mg/L", "mg/dL", "g/L"]))) == 6


def test_mixed_units_are_refused_with_the_cells_named():
    cells = [f"{value} mmol/L" for value in CLINIC["glucose"]]
    cells[6] = "99 mg/dL"
    with pytest.raises(dxlab.InputError, match="'glucose' is mostly in mmol/L, but has 99 mg/dL in data row 7"):
        dxlab.load(CLINIC.assign(glucose=cells))
    assert dxlab.load(CLINIC.assign(glucose=cells), ignore="glucose").schema.names == ["crp"]


def test_unit_and_scale_are_checked_at_prediction(tmp_path):
    trained = train_model(CLINIC.assign(glucose=CLINIC["glucose"].astype(str) + " mmol/L"))
    (tmp_path / "model.zip").write_bytes(trained.to_bytes())
    model = dxlab.load_model(tmp_path / "model.zip")
    assert model.schema.features[0].title == "glucose (mmol/L)"
    np.testing.assert_array_equal(
        model.predict_proba({"glucose": "5.5 MMOL/L", "crp": 1}), model.predict_proba({"glucose": 5.5, "crp": 1})
    )
    with pytest.raises(dxlab.InputError, match="is in mg/dL, but the model was trained in mmol/L"):
        model.predict_proba({"glucose": "99 mg/dL", "crp": 1})
    unlabelled = CLINIC.drop(columns="diagnosis")
    assert model.predict_batch(unlabelled).warning is None
    for factor in (18, 1 / 18):
        warning = model.predict_batch(unlabelled.assign(glucose=factor * CLINIC["glucose"])[:5]).warning
        assert "Far off the training scale: 'glucose'" in warning and "crp" not in warning


def test_pairs_and_complex_numbers_become_two_features():
    systolic, diastolic = RNG.integers(100, 180, 80), RNG.integers(55, 100, 80)
    impedance = RNG.normal(500, 50, 80).round(1) - 1j * RNG.normal(80, 9, 80).round(1)
    frame = CLINIC.assign(bp=[f"{a}/{b} mmHg" for a, b in zip(systolic, diastolic, strict=True)], z=impedance)
    dataset = dxlab.load(frame)
    assert dataset.schema.names[2:] == ["bp (first)", "bp (second)", "z (real)", "z (imaginary)"]
    np.testing.assert_array_equal(dataset.inputs[:, 2:].T, [systolic, diastolic, impedance.real, impedance.imag])
    assert dxlab.load(frame, ignore=["bp", "z"]).schema.names == ["glucose", "crp"]
    model = train_model(frame)
    np.testing.assert_allclose(model.predict_proba(frame[3:4]), model.predict_proba(dataset.inputs[3:4]))
    table = parse_column(["5,5 - j2,5", "1e3+4i", "-3-0,5j Ohm"])
    assert table["x (real)"].numbers.tolist() == [5.5, 1000, -3]
    assert table["x (imaginary)"].numbers.tolist() == [-2.5, 4, -0.5]


def test_percent_format_reads_as_displayed_and_hidden_sheet_is_passed_over():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        hidden, sheet = workbook.add_worksheet("old"), workbook.add_worksheet("data")
        for row in range(1_500):
            hidden.write_row(row, 0, [row, 1, 2, 3, 4])
        sheet.activate()
        hidden.hide()
        formats = [workbook.add_format({"num_format": each}) for each in ("0.0%", '0"%"')]
        sheet.write_row(1, 1, ["ki67", "quoted", "plain"])
        for row in range(1_200):
            for column, style in enumerate([*formats, None], 1):
                sheet.write(row + 2, column, row / 1000, style)
    table = parse_table(content.getvalue(), "t.xlsx")
    assert table.sheet == "data" and [column.unit for column in table.columns.values()] == ["%", "", ""]
    np.testing.assert_allclose(table.to_frame().T, np.outer([100, 1, 1], np.arange(1_200) / 1000))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_keep_numbers(suffix, tmp_path):
    frame = pd.DataFrame({"pain": [0, 3, 10, 7], "age": [40, 999, 61, 55], "sex": [1, 2, 2, 1], "arm": [1, 2, 3, 3]})
    labels = {
        "pain": {0: "none", 10: "worst"},
        "age": {999: "refused"},
        "sex": {1: "male", 2: "female"},
        "arm": {1: "other", 2: "Other", 3: "drug"},
    }
    getattr(pyreadstat, f"write_{suffix}")(frame, tmp_path / f"t.{suffix}", variable_value_labels=labels)
    table = read_table(tmp_path / f"t.{suffix}")
    assert table["pain"].kind == "number" and table["pain"].numbers.tolist() == [0, 3, 10, 7]
    np.testing.assert_array_equal(table["age"].numbers, [40, np.nan, 61, 55])
    assert table["sex"].kind == "category" and table["sex"].to_strings().tolist()[:2] == ["male", "female"]
    assert table["arm"].distinct_count == 3


@pytest.mark.parametrize(
    "ids",
    [
        [str(110105194912310000 + index) for index in range(80)],
        [f"{1 + index // 21}.{1 + index % 21}" for index in range(80)],
    ],
    ids=["18 digits", "site and subject"],
)
@pytest.mark.parametrize("heading", ["patient_id", "Pazient"])
def test_ids_stay_text_through_join_export_and_prediction(ids, heading, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.concat([pd.DataFrame({heading: ids}), CLINIC], axis=1)
    frame.drop(columns="diagnosis").to_csv("data.csv", index=False)
    frame[[heading, "diagnosis"]][::-1].to_csv("labels.csv", index=False)
    dataset = dxlab.load("data.csv", labels="labels.csv", patient=heading)
    assert dataset.patients.tolist() == ids and dataset.labels.tolist() == SICK.tolist()
    assert main(["check", "data.csv", "--labels", "labels.csv", "--export", "clean.csv"]) == 0
    assert pd.read_csv("clean.csv", dtype=str)[heading].tolist() == ids
    frame[8:11].to_csv("new.csv", index=False)
    assert train_model("data.csv", labels="labels.csv").predict_table("new.csv")[heading].tolist() == ids[8:11]


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("cp949", ["정상", "양성", "악성"]),
        ("cp932", ["正常", "良性", "悪性"]),
        ("gb18030", ["正常", "良性", "恶性"]),
        ("cp1251", ["здоров", "болен"]),
        ("cp1252", ["bénin", "à risque", "µ²"]),
    ],
)
def test_legacy_code_page_is_decoded(encoding, classes):
    text = "x,class\n" + "".join(f"{index},{classes[index % len(classes)]}\n" for index in range(60))
    assert set(parse_table(text.encode(encoding), "t.csv")["class"].categories.categories) == set(classes)


@pytest.mark.parametrize(("encoding", "classes"), [("cp949", ["양", "악"]), ("cp932", ["陽性", "陰性"])])
def test_code_page_is_requested_where_the_text_is_too_short_to_tell(encoding, classes):
    content = ("x,class\n" + "1,{}\n2,{}\n".format(*classes) * 10).encode(encoding)
    with pytest.raises(dxlab.InputError, match="--encoding"):
        parse_table(content, "t.csv")
    assert parse_table(content, "t.csv", options=ReadOptions(encoding=encoding))["class"].distinct_count == 2


def test_dash_is_a_value_beside_plus_signs():
    frame = CLINIC.assign(dipstick=np.where(SICK, RNG.choice(["+", "++", "-"], 80), RNG.choice(["-", "+"], 80)))
    model = train_model(frame)
    row = frame[frame["dipstick"] == "-"][:1]
    assert "-" in model.schema.features[2].categories and model.predict_batch(row).flags.tolist() == [""]
    assert parse_column(["a", "-", "b"])["x"].distinct_count == 2


def test_huge_value_and_repeated_column_are_named(tmp_path):
    table = read_table(CLINIC.assign(crp=CLINIC["crp"].mask(CLINIC.index == 7, 1e308)))
    assert "'1e+308' in data row 8" in table.notes[0] and np.isnan(table["crp"].numbers[7])
    (tmp_path / "new.csv").write_text("glucose,crp,glucose\n98,1,5.5\n")
    with pytest.raises(dxlab.InputError, match="two different columns named 'glucose'"):
        train_model(CLINIC).predict_proba(tmp_path / "new.csv")


def test_missing_codes_and_category_codes_get_findings():
    rng, sick = np.random.default_rng(1), np.arange(400) % 2
    frame = pd.DataFrame(
        {
            "glucose": rng.normal(100, 15, 400).round(),
            "bmi": rng.normal(27, 4, 400).round(1),
            "smoker": rng.integers(2, size=400),
            "age": rng.integers(20, 100, 400),
            "pregnancies": rng.poisson(2, 400),
            "grade": 1 + sick + rng.integers(3, size=400),
            "pain": np.where(sick ^ (rng.random(400) < 0.2), 2, rng.choice([1, 3], 400)),
            "diagnosis": sick,
        }
    )
    frame.loc[:20, "glucose"], frame.loc[30:35, "bmi"], frame.loc[50:55, "smoker"] = 0, -999, 9

    def list_subjects(**options):
        return {each.subject for each in dxlab.load(frame, patient="none", **options).findings if "code" in each.code}

    assert list_subjects() == {"0", "-999", "9", "pain"}
    assert not list_subjects(missing=["glucose=0", "bmi=-999", "smoker=9"], as_category="pain")


def test_nearly_empty_rows_are_not_duplicates():
    rng = np.random.default_rng(0)
    inputs = np.full((2_000, 40), np.nan)
    inputs[:, 0], inputs[:600, 1:] = rng.integers(20, size=2_000), rng.normal(size=(600, 39))
    inputs[599] = inputs[3]
    assert np.flatnonzero(find_duplicate_rows(inputs) != np.arange(2_000)).tolist() == [599]


def test_arff_with_tabs_and_trailing_comments():
    header = "@relation r\n@attribute x numeric\n@attribute 'the class' {'a, b',c}\n@data\n"
    table = parse_table((header + "1.5\t'a, b' % first\n2,c%second\n?\tc\n4, c, {2}\n").encode(), "t.arff")
    np.testing.assert_array_equal(table["x"].numbers, [1.5, 2, np.nan, 4])
    assert table["the class"].to_strings().tolist() == ["a, b", "c", "c", "c"] and len(table.columns) == 2


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("fvc", ["2.9 L", "3.1 L", "2900 mL"]),
        ("glucose (mmol/L)", ["4.7", "5.1", "5.3", "5.0 mg/dL"]),
        ("glucose", ["4.7", "5.1", "5.3", "105 mg/dL"]),
        ("age", ["13", "8", "15", "13 mo"]),
        ("ki67", ["43.1%", "20.5%", "35.0%", "0.414"]),
    ],
)
def test_unit_that_disagrees_with_the_other_cells_is_a_conflict(name, cells):
    assert parse_column(cells, name)[name].other_units
    assert not parse_column(cells, name, as_number=name)[name].other_units


def test_text_after_a_few_numbers_is_never_kept_as_a_unit():
    plain = list(map(str, range(55, 75)))
    for cell in ("63 kg", "63 Smith", "63 HIV/AIDS"):
        column = parse_column([*plain, cell])["x"]
        assert not column.unit and not column.other_units and column.number_count == 20 + cell.endswith("kg")


def test_powers_of_ten_are_numbers_and_ids_like_them_are_not_respelled():
    assert parse_column(["4.5x10^3", "2 x 10^5", "7"])["x"].numbers.tolist() == [4_500, 200_000, 7]
    ids = [f"{11 + index // 2}{'E2' if index % 2 else '0E1'}" for index in range(80)]
    assert dxlab.load(CLINIC.assign(patient_id=ids), patient="patient_id").patients.tolist() == ids


def test_percent_cells_of_an_opendocument_sheet_read_as_displayed():
    def format_row(*cells):
        return f"<table:table-row><table:table-cell/>{''.join(cells)}</table:table-row>"

    number = '<table:table-cell office:value-type="{}" office:value="0.25"/>'
    heading = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = format_row(*map(heading.format, "ab")) + format_row(*map(number.format, ["percentage", "float"])) * 3
    spaces = "".join(f' xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content{spaces}><office:body><office:spreadsheet><table:table table:name='s'>{rows}"
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert parse_table(content.getvalue(), "t.ods").to_frame().to_numpy().tolist() == [[25, 0.25]] * 3
