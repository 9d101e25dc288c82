import re
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from benchmarks.table_files import generate_corrupt_file_checks
from dxlab.checks.duplicate_samples import find_duplicate_rows
from dxlab.io.detection import are_tables
from dxlab.io.tables import column_types
from dxlab.io.tables.formats import text
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reading import parse_table
from tests.oversized_tables import OVERSIZED, load_with_resource_limits, write_oversized
from tests.saved_tables import CLEAN, FORMATS, as_on_a_mac, assert_reads_as, make_zip
from tests.simulated import encode_matrix_text, warm_patch

pytestmark = pytest.mark.slow


def parse_content(content, **corrections):
    return parse_table(
        content.encode() if isinstance(content, str) else content, "t", options=ReadOptions(**corrections)
    )


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_table_format_round_trips_values(suffix):
    assert_reads_as(parse_content(as_on_a_mac(f"table.{suffix}", FORMATS[suffix](CLEAN))), CLEAN)


def test_zip_yields_largest_or_named_table(tmp_path):
    (tmp_path / "t.zip").write_bytes(make_zip({"few.csv": CLEAN[:20].to_csv(), "all.csv": CLEAN.to_csv()}))
    assert [len(dxlab.load(tmp_path / "t.zip", sheet=sheet)) for sheet in (None, "few.csv")] == [24, 20]


def test_table_files_are_distinguished_from_images():
    table, matrix = FORMATS["csv"](CLEAN), encode_matrix_text(warm_patch(0))
    assert are_tables([("t.zip", as_on_a_mac("t.csv", table))]) and are_tables([("a.csv", table), ("b.csv", table)])
    assert not are_tables([("t.zip", make_zip({"sick/1.txt": matrix, "well/2.txt": matrix}))])
    assert not are_tables([("t.zip", make_zip({"labels.csv": table, "1.png": b""}))])


def test_chunked_parsing_matches_single_pass(monkeypatch):
    monkeypatch.setattr(text, "_CHUNK", 256)
    monkeypatch.setattr(column_types, "_BLOCK_CELLS", 50)
    late = CLEAN.assign(Therapy=["oral"] * 23 + ["voilà\nmore"])
    for encoding in ("cp1252", "utf-8", "utf-16"):
        assert_reads_as(parse_content(late.to_csv(index=False, sep=";", decimal=",").encode(encoding)), late)


def test_wide_table_with_decimal_commas_is_parsed():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 1500)).round(4)).add_prefix("g")
    assert_reads_as(parse_content(wide.to_csv(index=False, sep=";", decimal=",")), wide)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=8), st.sampled_from([",.", ".,", " ,", "'."]))
def test_thousands_separators_are_parsed(cents, marks):
    cells = [f"{number / 100:,.2f}".translate(str.maketrans(",.", marks)) for number in cents]
    table = parse_content("x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells))
    assert table["x"].numbers.tolist() == [number / 100 for number in cents]


def test_workbook_numeric_cells_ignore_decimal_commas_in_text_cells():
    table = parse_content(
        FORMATS["xlsx"](pd.DataFrame({"gravity": [1.025, 1.015, 1.005], "typed": ["0,5", "1,5", "2,5"]}))
    )
    assert (table["gravity"].numbers[0], table["typed"].numbers[0]) == (1.025, 0.5)
    all_typed = parse_content(FORMATS["xlsx"](pd.DataFrame({"count": ["1.025", "215.000", "7"], "typed": ["0,5"] * 3})))
    assert all_typed["count"].numbers.tolist() == [1025, 215_000, 7]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["<0.5", "<0.5", "<0.5", "2"], "number"),
        (["<50", ">50", "<50", ">50"], "category"),
        (["<40", ">60"] * 4 + ["40-60"] * 2, "category"),
        (["not done"] * 20 + [f"{n}.5" for n in range(10)], "number"),
        (["none"] * 20 + ["1", "2", "3"] * 3, "category"),
    ],
)
def test_lab_values_are_numeric_and_ranges_are_categorical(cells, kind):
    assert parse_content("x,y\n" + "".join(f"{cell},{n}\n" for n, cell in enumerate(cells)))["x"].kind == kind


@pytest.mark.parametrize(
    "above", ["# made by a program, with options\n" * 300, "# counts\n#", '!Sample_title\t"a"\t"b"\n' * 40]
)
def test_comment_lines_above_header_are_skipped(above):
    table = parse_content(above + "id\tx\ty\n" + "".join(f"g{n}\t{n}\t2\n" for n in range(9)))
    assert (list(table.columns)[1:], table["x"].numbers.tolist()) == (["x", "y"], list(range(9)))


def test_every_row_is_parsed_or_reported_as_skipped():
    rows = "".join(f"{n},{n}.5,7,a\n" for n in range(40))
    table = parse_content(f"Title\nw,x,y,z\n{rows}\nw,x,y,z\n<1,2,3,a\n{rows}Total,1,2,\n")
    assert len(table) == 81
    assert [note[:12] for note in table.notes[:3]] == ["1 row above ", "2 rows of un", "1 empty row "]
    assert "'<1' in data row 41" in table.notes[3]
    assert len(parse_content(f"w,x,y,z\n{rows}\n,820,,\n")) == 40


@pytest.mark.parametrize(
    ("content", "corrections", "column", "values"),
    [
        ('x,z\n"1,234",1\n"5,678",2\n', {"decimal": "comma"}, "x", [1.234, 5.678]),
        ('x,z\n"1,234",1\n"5,678",2\n', {"decimal": "."}, "x", [1234, 5678]),
        ("x;z\n1.234;1\n5.678;2\n", {"decimal": "comma"}, "x", [1234, 5678]),
        ("400,410\n1,2\n3,4\n", {"header_row": 1}, "410", [2, 4]),
        ("a,b\nx,1\ny,2\n", {"header_row": 0}, "column_1", ["a", "x", "y"]),
        ("1,2 3,4\n5,6 7,8\n", {"separator": "space"}, "column_2", [3.4, 7.8]),
        ("Глюкоза,y\n1,a\n2,b\n".encode("cp1251"), {"encoding": "cp1251"}, "Глюкоза", [1, 2]),
        ("x,y\n-999.0,a\n2,b\n", {"missing": -999}, "x", [np.nan, 2]),
        ("x,y\n0,0\n2,1\n", {"missing": "x=0"}, "y", [0, 1]),
        ("x,y\n0,0\n2,1\n", {"missing": "x=0"}, "x", [np.nan, 2]),
        ("x,y\nlow,1\nlow,2\n3,3\n", {"as_number": "x"}, "x", [np.nan, np.nan, 3]),
        ("x,y\n1,a\n2,b\n", {"as_category": ["x"]}, "x", ["1", "2"]),
    ],
)
def test_read_options_override_detection(content, corrections, column, values):
    np.testing.assert_array_equal(parse_content(content, **corrections).to_frame()[column].tolist(), values)


def test_duplicate_row_detection_matches_pandas():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 6))
    rows[rng.random(rows.shape) < 0.05] = np.nan
    rows = np.r_[rows, -rows[:9], rows[:9, ::-1], rows[rng.integers(0, 300, 40)]]
    assert ((find_duplicate_rows(rows) != np.arange(len(rows))) == pd.DataFrame(rows).duplicated()).all()


def test_corrupt_file_yields_table_or_input_error():
    for _, check in generate_corrupt_file_checks(150, seed=0, formats=("parquet", "csv.gz", "xlsx")):
        check()
    with pytest.raises(dxlab.InputError, match="cannot be unpacked"):
        parse_content((packed := as_on_a_mac("t.csv", FORMATS["csv"](CLEAN)))[:60] + packed[61:])
    with pytest.raises(dxlab.InputError, match="SPSS file cannot be opened"):
        parse_content(b"$FL2 and then nothing")
    with pytest.raises(dxlab.InputError, match="decimal point is lost"):
        dxlab.load(pd.DataFrame({"x": ["1.234.567"] * 2, "z": ["0.5", "1.5"], "y": [0, 1]}))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are those of Linux")
def test_oversized_table_is_rejected_within_time_and_memory_limits(tmp_path):
    messages = load_with_resource_limits(write_oversized(tmp_path))
    for (name, (_, pattern)), message in zip(OVERSIZED.items(), messages, strict=True):
        assert re.search(pattern, message), (name, message)
