import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dxlab.io.tables.reading import parse_table, read_table
from dxlab.utils.errors import InputError
from tests.simulated import make_clinic_table

CLEAN = make_clinic_table(patients=12)


def parse_text(text):
    return parse_table(text.encode(), "table.csv")


def assert_reads_as_clean(table):
    assert list(table.columns) == list(CLEAN)
    for name in ("Glucose [mg/dL]", "Leptin, µg", "Age"):
        np.testing.assert_array_equal(table[name].numbers, CLEAN[name])
    for name in ("patient_id", "Therapy", "diagnosis"):
        assert table[name].to_strings().tolist() == CLEAN[name].tolist()


@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    missing=st.sampled_from(["", "?", "NA", "n/a", "-", "#N/A"]),
    above=st.sampled_from(["", "\n", "Blood tests, spring\n\n", "Export\nWard 3\n"]),
    below=st.sampled_from(["", "\n\n", "Source: the lab\n", "Total\n"]),
)
def test_table_parses_identically_in_every_text_style(
    separator, decimal, encoding, line_end, quoting, missing, above, below
):
    text = CLEAN.to_csv(
        index=False, sep=separator, decimal=decimal, quoting=quoting, na_rep=missing, lineterminator="\n"
    )
    assert_reads_as_clean(parse_table((above + text + below).replace("\n", line_end).encode(encoding), "t"))


@given(st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=20))
def test_numbers_are_read_exactly(numbers):
    table = parse_text("x,y\n" + "".join(f"{number!r},a\n" for number in numbers))
    assert table["x"].numbers.tolist() == numbers


@given(st.text(alphabet="ab1.,;\"' \t\n-e\0", max_size=80) | st.binary(max_size=60))
def test_arbitrary_content_yields_table_or_input_error(content):
    try:
        table = parse_table(content if isinstance(content, bytes) else content.encode(), "t")
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert len(table.to_frame()) == len(table) > 0


def test_workbook_is_detected_by_content_and_largest_sheet_is_selected():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        pd.DataFrame({"About": ["Simulated patients"]}).to_excel(writer, sheet_name="Notes")
        CLEAN.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_reads_as_clean(parse_table(buffer.getvalue(), "really_excel.csv"))
    with pytest.raises(InputError, match="no sheet 'Other'.*'Notes', 'Data'"):
        parse_table(buffer.getvalue(), "t.xlsx", sheet="Other")


def test_data_frame_parses_identically_to_its_file():
    assert_reads_as_clean(read_table(CLEAN))


@pytest.mark.parametrize("word", ["Tuë Sôrä-Saçfärâ µ", "👩‍🔬 µ", "血糖値", "Глюкоза"])
def test_utf8_is_never_detected_as_another_encoding(word):
    assert list(parse_text(f"{word},y\n1,a\n2,b\n").columns) == [word, "y"]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("<0.5", 0.5),
        ("> 12", 12),
        ("−3.5", -3.5),
        ("(3.5)", -3.5),
        ("3.5-", -3.5),
        ("\uff11\uff12", 12),
        ("45 %", 45),
        ("1 234.5", 1234.5),
        ("2,5", 2.5),
    ],
)
def test_hand_typed_number_formats_are_parsed(cell, number):
    assert parse_text(f"x;y\n{cell};a\n1.25;b\n2.75;a\n")["x"].numbers[0] == number


def test_few_non_numeric_values_keep_column_numeric_and_are_reported():
    table = parse_text("x,y\n1,a\n2,b\nclotted,a\n4,b\n5,a\n")
    assert table["x"].kind == "number"
    assert "'clotted' in data row 3" in table.notes[0]


def test_ambiguous_comma_is_resolved_from_file_or_rejected():
    assert parse_text('x,z\n"1,234",0.5\n"5,678",1.5\n')["x"].numbers.tolist() == [1234, 5678]
    assert parse_text('x,z\n"1,234","0,5"\n"5,678","1,5"\n')["x"].numbers.tolist() == [1.234, 5.678]
    with pytest.raises(InputError, match="'1,234' in data row 1.*thousands or decimals"):
        parse_text('x,z\n"1,234",1\n"5,678",2\n')


@pytest.mark.parametrize(
    "text", ["1,2.5,a\n2,3.5,b\n3,4.5,a\n4,5.5,b\n", "'a','x','y'\n'b','x','n'\n'a','z','y'\n'b','z','n'\n"]
)
def test_columns_without_a_header_are_numbered(text):
    table = parse_text(text)
    assert (list(table.columns), len(table)) == (["column_1", "column_2", "column_3"], 4)


def test_units_row_is_not_a_sample():
    table = parse_text("age,weight,y\nyears,kg,\n" + "40,70,a\n50,80,b\n" * 4)
    assert table["age"].numbers.tolist() == [40, 50] * 4


def test_duplicate_and_empty_column_names_are_made_unique():
    assert list(parse_text("x,x,,y\n1,2,3,a\n4,5,6,b\n").columns) == ["x", "x_2", "column_3", "y"]


def test_label_spelling_variants_are_merged():
    column = parse_text("x,y\n1,Sick\n2, sick \n3,sick\n4,SICK.\n5,well\n")["y"]
    assert column.to_strings().tolist() == ["sick"] * 4 + ["well"]


@pytest.mark.parametrize("date", ["2020-01-0{}", "0{}/02/2020", "{} Mar 2021", "4383{}", "2020010{}"])
def test_dates_are_detected_in_any_format(date):
    assert (
        parse_text("Visit date,y\n" + "".join(f"{date.format(day)},a\n" for day in range(1, 6)))["visit_date"].kind
        == "date"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,a\n2,5,b\n3,a\n", "Row 3 has 3 cells"),
        ('x,y,z\n1,"a,2\n2,b,3\n3,a,4\n', "Row 2 opens a quote"),
    ],
)
def test_unreadable_table_error_names_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_text(text)


def test_null_byte_is_corruption_inside_table_and_padding_after_it():
    rows = b"".join(b"%d,%d\n" % (number, number % 2) for number in range(200))
    assert len(parse_table(b"a,b\n" + rows + b"\0", "t.csv")) == 200
    with pytest.raises(InputError, match="Row 202 holds a zero byte"):
        parse_table(b"a,b\n" + rows + b"1,\x001\n2,0\n", "t.csv")
